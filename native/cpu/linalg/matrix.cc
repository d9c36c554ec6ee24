#include "cpu/linalg/matrix.h"

#include <algorithm>
#include <cmath>
#include <stdexcept>

#include "cpu/simd/vector.h"

namespace sf::cpu::SF_ISA {
namespace {

using Loose = double __attribute__((vector_size(sizeof(Vd)), aligned(8)));
SF_INLINE Loose& at(double* place) { return *reinterpret_cast<Loose*>(place); }
SF_INLINE Vd at(const double* place) { return *reinterpret_cast<const Loose*>(place); }

// How a product reads and writes a row, of which `count` numbers are left.
template <class Real>
struct Row;

template <>
struct Row<float> {
  using Vector = Vf;
  static SF_INLINE Vf read(const float* from, int count) { return loadFirst(from, count); }
  static SF_INLINE void write(float* to, Vf value, int count) { storeFirst(to, value, count); }
};

template <>
struct Row<double> {
  using Vector = Vd;
  static SF_INLINE Vd read(const double* from, int /*count*/) { return at(from); }
  static SF_INLINE void write(double* to, Vd value, int /*count*/) { at(to) = value; }
};

template <class Real>
constexpr int kWidth = sizeof(Vf) / sizeof(Real);

// A tile's sums fill three quarters of the registers.
constexpr int kTileRows = kRegisters / 4;
constexpr int kTileVectors = 3;

// The last vector of each row has `last` numbers.
template <int kRows, int kVectors, class Real>
SF_INLINE void tile(int k, int last, LeftOf<Real> a, BlockOf<const Real> b, BlockOf<Real> c, Into into) {
  using Vector = typename Row<Real>::Vector;
  Vector sums[kRows][kVectors] = {};
  for (int l = 0; l < k; ++l) {
    Vector right[kVectors];
    SF_UNROLL
    for (int v = 0; v < kVectors; ++v) right[v] = Row<Real>::read(b[l] + v * kWidth<Real>, kWidth<Real>);
    SF_UNROLL
    for (int r = 0; r < kRows; ++r) {
      const Real left = a.data[r * a.down + l * a.across];
      SF_UNROLL
      for (int v = 0; v < kVectors; ++v) sums[r][v] += left * right[v];
    }
  }
  const Real sign = into == Into::kSubtract ? -1 : 1;
  SF_UNROLL
  for (int r = 0; r < kRows; ++r) {
    SF_UNROLL
    for (int v = 0; v < kVectors; ++v) {
      Real* to = c[r] + v * kWidth<Real>;
      const int count = v + 1 < kVectors ? kWidth<Real> : last;
      Row<Real>::write(to, into == Into::kSet ? sums[r][v] : Row<Real>::read(to, count) + sign * sums[r][v],
                       count);
    }
  }
}

template <class Real, int kVectors, int kRows = kTileRows>
void strip(int m, int k, int last, LeftOf<Real> a, BlockOf<const Real> b, BlockOf<Real> c, Into into) {
  for (; m >= kRows; m -= kRows, a.data += kRows * a.down, c = c.from(kRows, 0))
    tile<kRows, kVectors>(k, last, a, b, c, into);
  if constexpr (kRows > 1) {
    if (m > 0) strip<Real, kVectors, kRows / 2>(m, k, last, a, b, c, into);
  }
}

template <class Real>
SF_INLINE void product(int m, int n, int k, LeftOf<Real> a, BlockOf<const Real> b, BlockOf<Real> c, Into into,
                       bool upper) {
  for (int l = 0; l < k; l += kDepth<Real>) {
    const LeftOf<Real> left{a.data + l * a.across, a.down, a.across};
    for (int j = 0; j < n;) {
      const int rest = ceilDiv(n - j, kWidth<Real>);
      // Two strips of two vectors are quicker than one of three and one of one.
      const int vectors = rest == kTileVectors + 1 ? 2 : lesser(rest, kTileVectors);
      const int end = j + vectors * kWidth<Real>;
      const int last = kWidth<Real> - greater(end - n, 0);
      const auto run = vectors == 3 ? strip<Real, 3> : vectors == 2 ? strip<Real, 2> : strip<Real, 1>;
      run(upper ? lesser(m, end) : m, lesser(kDepth<Real>, k - l), last, left, b.from(l, j), c.from(0, j),
          into);
      j = end;
    }
    if (into == Into::kSet) into = Into::kAdd;
  }
}

// Substitution through a diagonal block of `size` rows, which are held in registers.
template <bool kForward, int kSize = kPad>
void substitute(ConstBlock u, int size, Block x, int n) {
  if constexpr (kSize > 1) {
    if (size < kSize) return substitute<kForward, kSize - 1>(u, size, x, n);
  }
  for (int j = 0; j < n; j += kDoubleLanes) {
    Vd solved[kSize];
    SF_UNROLL
    for (int step = 0; step < kSize; ++step) {
      const int i = kForward ? step : kSize - 1 - step;
      Vd rest = at(x[i] + j);
      SF_UNROLL
      for (int s = 0; s < step; ++s) rest -= (kForward ? u[s][i] : u[i][kSize - 1 - s]) * solved[s];
      at(x[i] + j) = solved[step] = rest * u[i][i];
    }
  }
}

// Returns the product of the pivots' roots.
double factorDiagonal(Block u, int size) {
  double product = 1;
  for (int i = 0; i < size; ++i) {
    if (!(u[i][i] > 0)) throw std::domain_error("a covariance is not positive definite, or is not finite");
    const double root = std::sqrt(u[i][i]), reciprocal = 1 / root;
    product *= root;
    for (int j = i + 1; j < size; ++j) u[i][j] *= reciprocal;
    u[i][i] = reciprocal;
    for (int r = i + 1; r < size; ++r) {
      for (int j = r; j < size; ++j) u[r][j] -= u[i][r] * u[i][j];
    }
  }
  return product;
}

}  // namespace

void multiply(int m, int n, int k, Left a, ConstBlock b, Block c, Into into, bool upper) {
  product(m, n, k, a, b, c, into, upper);
}

void multiply(int m, int n, int k, LeftOf<float> a, BlockOf<const float> b, BlockOf<float> c, Into into) {
  product(m, n, k, a, b, c, into, false);
}

void crossProduct(ConstBlock a, ConstBlock b, int rows, Block c, int height) {
  constexpr int kRows = 32;
  const int width = static_cast<int>(a.stride);
  for (int i = 0; i < rows; i += kRows) {
    const int count = lesser(kRows, rows - i), next = lesser(kRows, rows - i - count);
    prefetch(a.from(i + count, 0), next);
    prefetch(b.from(i + count, 0), next);
    multiply(height, width, count, transposed(a.from(i, 0)), b.from(i, 0), c,
             i == 0 ? Into::kSet : Into::kAdd, true);
  }
}

double factorRows(Block rows, int size, int width, std::span<const int> tops) {
  double logDet = 0;
  for (int i = 0; i < size; i += kPad) {
    const int count = lesser(kPad, size - i);
    int top = 0, end = width;
    if (!tops.empty()) {
      top = std::ranges::min(tops.subspan(i, count));
      for (end = size; tops[end - 1] >= i + count;) --end;
      end = roundUp(end, kPad);
    }
    const Block above = rows.from(top, i), own = rows.from(i, i);
    multiply(count, end - i, i - top, transposed(above), above, own, Into::kSubtract);
    logDet += 2 * std::log(factorDiagonal(own, count));
    substitute<true>(own, count, own.from(0, kPad), end - i - kPad);
  }
  return logDet;
}

void solveLower(ConstBlock u, int size, Block x, int n) {
  for (int i = 0; i < size; i += kPad) {
    const int count = lesser(kPad, size - i);
    multiply(count, n, i, transposed(u.from(0, i)), x, x.from(i, 0), Into::kSubtract);
    substitute<true>(u.from(i, i), count, x.from(i, 0), n);
  }
}

void solveUpper(ConstBlock u, int size, Block x, int n) {
  for (int i = (size - 1) / kPad * kPad; i >= 0; i -= kPad) {
    const int end = lesser(i + kPad, size);
    multiply(end - i, n, size - end, plain(u.from(i, end)), x.from(end, 0), x.from(i, 0), Into::kSubtract);
    substitute<false>(u.from(i, i), end - i, x.from(i, 0), n);
  }
}

}  // namespace sf::cpu::SF_ISA
