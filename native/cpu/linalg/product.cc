// Products and solves of the caller's float32 matrices, which are copied in blocks into the layout of
// matrix.h. A product's task is a block of the result. Arithmetic bounds the speed, unless a side is thin.
#include <algorithm>

#include "cpu/linalg/matrix.h"
#include "cpu/simd/kernels.h"
#include "cpu/simd/vector.h"
#include "cpu/threads.h"

namespace sf::cpu::SF_ISA {
namespace {

constexpr int kSide = 384;  // of a block, at most
constexpr int kWholeTiles = 3 * kLanes;
// An odd number of cache lines, so that a column is spread over all of the cache.
constexpr int kPitch = kSide + 16;

// Copies a block of a matrix that lies either way. Its rows are padded with zeros to whole vectors.
void copyBlock(const Matrix from, int top, int rows, int left, int columns, BlockOf<float> to) {
  if (from.across == 1) {
    for (int i = 0; i < rows; ++i) {
      for (int j = 0; j < columns; j += kLanes)
        store(to[i] + j, loadFirst(from.at(top + i, left + j), columns - j));
    }
    return;
  }
  for (int j = 0; j < columns; j += kLanes) {
    for (int i = 0; i < rows; i += kLanes) {
      Vf square[kLanes];
      SF_UNROLL
      for (int lane = 0; lane < kLanes; ++lane)
        square[lane] = j + lane < columns ? loadFirst(from.at(top + i, left + j + lane), rows - i) : Vf{};
      transpose(square);
      for (int row = 0; row < lesser(kLanes, rows - i); ++row) store(to[i + row] + j, square[row]);
    }
  }
}

void multiplyBlock(const Matrix& a, const Matrix& b, int top, int rows, int left, int columns,
                   BlockOf<float> out) {
  static thread_local Aligned<float> buffer;
  const BlockOf<float> lefts{reserve(buffer, size_t{kSide + kDepth<float>} * kPitch), kPitch};
  const BlockOf<float> rights = lefts.from(kSide, 0);
  for (int first = 0; first < a.columns; first += kDepth<float>) {
    const int depth = lesser(kDepth<float>, a.columns - first);
    // Rows are read where they lie. Columns would cost a cache line for each term.
    const bool inPlace = a.across == 1;
    if (!inPlace) copyBlock(a, top, rows, first, depth, lefts);
    const LeftOf<float> factor = inPlace ? LeftOf<float>{a.at(top, first), static_cast<ptrdiff_t>(a.down), 1}
                                         : LeftOf<float>{lefts.data, lefts.stride, 1};
    copyBlock(b, first, depth, left, columns, rights);
    multiply(rows, columns, depth, factor, rights, out.from(top, left), first == 0 ? Into::kSet : Into::kAdd);
  }
}

}  // namespace

void multiply(const Matrix& a, const Matrix& b, float* out, int threads) {
  // A matrix times its own transpose needs only the blocks on and below the diagonal.
  const bool symmetric =
      a.values == b.values && a.rows == b.columns && a.down == b.across && a.across == b.down;
  const int down = ceilDiv(a.rows, kSide);
  const int height = roundUp(ceilDiv(a.rows, down), kWholeTiles);
  const int wanted = roundUp(ceilDiv(b.columns, kSide), down < threads ? threads : 1);
  const int width = symmetric ? height : roundUp(ceilDiv(b.columns, wanted), kWholeTiles);
  const int across = ceilDiv(b.columns, width);
  const BlockOf<float> result{out, b.columns};
  parallelFor(threads, ceilDiv(a.rows, height) * across, [&](int task) {
    const int top = task / across * height;
    const int left = task % across * width;
    if (symmetric && left > top) return;
    const int rows = lesser(height, a.rows - top);
    const int columns = lesser(width, b.columns - left);
    multiplyBlock(a, b, top, rows, left, columns, result);
    if (!symmetric || left == top) return;
    for (int j = left; j < left + columns; ++j) {
      for (int i = top; i < top + rows; ++i) result[j][i] = result[i][j];
    }
  });
}

void solve(const Systems& job, int threads) {
  constexpr int kColumns = 96;  // in a task
  const size_t size = job.size;
  const int width = roundUp(job.size, kPad);
  parallelFor(threads, job.count, [&](int system) {
    Aligned<double> factor(size * width);
    const Block upper{factor.data(), width};
    for (int i = 0; i < job.size; ++i) std::copy_n(job.matrices + (system * size + i) * size, size, upper[i]);
    factorRows(upper, job.size, width);
    parallelFor(job.count == 1 ? threads : 1, ceilDiv(job.sides, kColumns), [&](int task) {
      const int count = lesser(kColumns, job.sides - task * kColumns), padded = roundUp(count, kPad);
      float* values = job.values + system * size * job.sides + task * kColumns;
      Aligned<double> solution(size * padded);
      const Block x{solution.data(), padded};
      for (int i = 0; i < job.size; ++i)
        std::copy_n(values + static_cast<size_t>(i) * job.sides, count, x[i]);
      solveLower(upper, job.size, x, padded);
      if (!job.half) solveUpper(upper, job.size, x, padded);
      for (int i = 0; i < job.size; ++i)
        std::copy_n(x[i], count, values + static_cast<size_t>(i) * job.sides);
    });
  });
}

}  // namespace sf::cpu::SF_ISA
