// Dense float32 products, and solves in float64. A product's task is a block of the result. Both sides are
// packed into panels, and lanes run along the columns. Arithmetic bounds the speed, unless a side is thin.
#include <algorithm>

#include "cpu/linalg/matrix.h"
#include "cpu/linalg/tile.h"
#include "cpu/simd/kernels.h"
#include "cpu/threads.h"

namespace sf::cpu::SF_ISA {
namespace {

constexpr int kVectors = kRegisters > 16 ? 3 : 2, kTileColumns = kVectors * kLanes;
constexpr int kSide = 384, kDepth = 192;

// Copies `depth` rows of b from (top, left) as panels of kWidth columns, padded with zeros.
template <int kWidth>
void pack(const Matrix& b, int top, int depth, int left, int columns, float* to) {
  for (int first = 0; first < columns; first += kWidth, to += depth * kWidth) {
    for (int j = 0; j < kWidth; j += kLanes) {
      const int count = std::clamp(columns - first - j, 0, lesser(kLanes, kWidth - j));
      const float* from = b.at(top, left + (count > 0 ? first + j : 0));
      for (int k = 0; k < depth && b.across == 1; ++k)
        storeFirst(to + k * kWidth + j, loadFirst(from + k * b.down, count), kWidth - j);
      for (int k = 0; k < depth && b.across > 1; k += kLanes) {
        Vf square[kLanes];
        SF_UNROLL
        for (int i = 0; i < kLanes; ++i)
          square[i] = i < count ? loadFirst(from + i * b.across + k, depth - k) : Vf{};
        transpose(square);
        for (int i = 0; i < lesser(kLanes, depth - k); ++i)
          storeFirst(to + (k + i) * kWidth + j, square[i], kWidth - j);
      }
    }
  }
}

void addTile(const float* left, const float* right, int depth, int rows, int columns, bool fresh, float* out,
             size_t pitch) {
  Vf sums[kTileRows][kVectors] = {};
  sumTile(
      sums, depth, [&](int i, int k) { return left[k * kTileRows + i]; },
      [&](int k, int v) { return load(right + k * kTileColumns + v * kLanes); });
  SF_UNROLL
  for (int i = 0; i < kTileRows; ++i) {
    SF_UNROLL
    for (int v = 0; v < kVectors; ++v) {
      const int count = columns - v * kLanes;
      if (i >= rows || count <= 0) continue;
      float* to = out + i * pitch + v * kLanes;
      storeFirst(to, fresh ? sums[i][v] : loadFirst(to, count) + sums[i][v], count);
    }
  }
}

}  // namespace

void multiply(const Matrix& a, const Matrix& b, float* out, int threads) {
  // A matrix times its own transpose needs only the blocks on and below the diagonal.
  const bool symmetric =
      a.values == b.values && a.rows == b.columns && a.down == b.across && a.across == b.down;
  const int down = ceilDiv(a.rows, kSide), height = roundUp(ceilDiv(a.rows, down), kTileColumns);
  const int wanted = roundUp(ceilDiv(b.columns, kSide), down < threads ? threads : 1);
  const int width = symmetric ? height : roundUp(ceilDiv(b.columns, wanted), kTileColumns);
  const int across = ceilDiv(b.columns, width);
  const size_t pitch = b.columns;
  parallelFor(threads, ceilDiv(a.rows, height) * across, [&](int task) {
    const int top = task / across * height, rows = lesser(height, a.rows - top);
    const int left = task % across * width, columns = lesser(width, b.columns - left);
    if (symmetric && left > top) return;
    static thread_local Aligned<float> buffer;
    float *lefts = reserve(buffer, size_t{2} * kDepth * kSide), *rights = lefts + kDepth * kSide;
    for (int first = 0; first < a.columns; first += kDepth) {
      const int depth = lesser(kDepth, a.columns - first);
      pack<kTileRows>(a.transposed(), first, depth, top, rows, lefts);
      pack<kTileColumns>(b, first, depth, left, columns, rights);
      for (int j = 0; j < columns; j += kTileColumns) {
        for (int i = 0; i < rows; i += kTileRows) {
          addTile(lefts + i * depth, rights + j * depth, depth, rows - i, columns - j, first == 0,
                  out + (top + i) * pitch + left + j, pitch);
        }
      }
    }
    for (int j = left; symmetric && left < top && j < left + columns; ++j) {
      for (int i = top; i < top + rows; ++i) out[j * pitch + i] = out[i * pitch + j];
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
