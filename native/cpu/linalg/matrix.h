// Dense algebra on row-major blocks, whose rows are padded to kPad if they hold doubles. Every sum runs in
// index order, so a result does not depend on the tiling.
#pragma once

#include <cstddef>
#include <span>

#include "core/dissection.h"

namespace sf::cpu::SF_ISA {

template <class Real>
struct BlockOf {
  Real* data;
  ptrdiff_t stride;
  Real* operator[](ptrdiff_t row) const { return data + row * stride; }
  BlockOf from(ptrdiff_t row, ptrdiff_t column) const { return {data + row * stride + column, stride}; }
  operator BlockOf<const Real>() const { return {data, stride}; }
};
using Block = BlockOf<double>;
using ConstBlock = BlockOf<const double>;

// A left factor is read a number at a time, so it may lie either way.
template <class Real>
struct LeftOf {
  const Real* data;
  ptrdiff_t down, across;
};
using Left = LeftOf<double>;
inline Left plain(ConstBlock block) { return {block.data, block.stride, 1}; }
inline Left transposed(ConstBlock block) { return {block.data, 1, block.stride}; }

// Tiles read a block by columns, which the processor does not foresee.
inline void prefetch(ConstBlock block, int rows) {
  for (const double* line = block[0]; line < block[rows]; line += kPad) __builtin_prefetch(line, 0, 2);
}

enum class Into { kSet, kAdd, kSubtract };

// A product adds up this many terms at a time, so that the rows of b which a tile reads stay in the first
// cache.
template <class Real>
constexpr int kDepth = sizeof(Real) == sizeof(float) ? 192 : 128;

// c (m x n) takes a (m x k) times b (k x n). With `upper`, what lies below its diagonal may be skipped.
void multiply(int m, int n, int k, Left a, ConstBlock b, Block c, Into into, bool upper = false);
// Only the rows of b need padding, to whole vectors.
void multiply(int m, int n, int k, LeftOf<float> a, BlockOf<const float> b, BlockOf<float> c, Into into);

// Writes at least the upper triangle of the first `height` rows of a'b, for two tall blocks of one width.
void crossProduct(ConstBlock a, ConstBlock b, int rows, Block c, int height);

// Replaces the first `size` rows of a symmetric matrix by those of U, where U'U is the matrix. The
// diagonal is stored as its reciprocal. Returns the log determinant of the leading square.
// `tops`, if given, is the first row that is not zero in each column, and zeros outside that skyline are
// skipped.
double factorRows(Block rows, int size, int width, std::span<const int> tops = {});

// Replace x (size x n) by inverse(U') x, and by inverse(U) x.
void solveLower(ConstBlock u, int size, Block x, int n);
void solveUpper(ConstBlock u, int size, Block x, int n);

}  // namespace sf::cpu::SF_ISA
