// Dense products and solves. A product's task is a block of the result, whose columns are packed so
// that lanes run along them. Arithmetic bounds the speed, unless one side is only a few rows.
#include <algorithm>
#include <cmath>

#include "cpu/simd/cholesky.h"
#include "cpu/simd/kernels.h"
#include "cpu/threads.h"

namespace sf::cpu::SF_ISA {
namespace {

constexpr int kTileRows = kRegisters / 3, kTileColumns = 2 * kLanes;
constexpr int kBlockRows = 240, kBlockColumns = 256, kDepth = 256;

// Copies `depth` rows of b from (top, left) as panels of kTileColumns, padded with zeros.
void pack(const Matrix& b, int top, int depth, int left, int columns, float* to) {
  for (int first = 0; first < columns; first += kTileColumns, to += depth * kTileColumns) {
    const int count = lesser(kTileColumns, columns - first);
    const float* from = b.at(top, left + first);
    if (count < kTileColumns) std::fill_n(to, depth * kTileColumns, 0.0f);
    if (b.across == 1) {
      for (int k = 0; k < depth; ++k) std::copy_n(from + k * b.down, count, to + k * kTileColumns);
      continue;
    }
    for (int j = 0; j < count; ++j) {
      for (int k = 0; k < depth; ++k) to[k * kTileColumns + j] = from[j * b.across + k];
    }
  }
}

SF_INLINE void addTile(const Matrix& a, int top, int rows, int first, int depth, const float* panel,
                       int columns, float* out, size_t pitch) {
  const float* from[kTileRows];
  SF_UNROLL
  for (int i = 0; i < kTileRows; ++i) from[i] = a.at(top + lesser(i, rows - 1), first);
  Vf sums[kTileRows][2] = {};
  for (size_t k = 0; k < depth * a.across; k += a.across, panel += kTileColumns) {
    const Vf low = load(panel), high = load(panel + kLanes);
    SF_UNROLL
    for (int i = 0; i < kTileRows; ++i) {
      sums[i][0] += from[i][k] * low;
      sums[i][1] += from[i][k] * high;
    }
  }
  SF_UNROLL
  for (int i = 0; i < kTileRows; ++i) {
    SF_UNROLL
    for (int half = 0; half < 2; ++half) {
      const int count = columns - half * kLanes;
      if (i >= rows || count <= 0) continue;
      float* to = out + i * pitch + half * kLanes;
      storeFirst(to, first == 0 ? sums[i][half] : loadFirst(to, count) + sums[i][half], count);
    }
  }
}

}  // namespace

void multiply(const Matrix& a, const Matrix& b, float* out, int threads) {
  const int across = ceilDiv(b.columns, kBlockColumns);
  parallelFor(threads, ceilDiv(a.rows, kBlockRows) * across, [&](int task) {
    const int top = task / across * kBlockRows, bottom = lesser(top + kBlockRows, a.rows);
    const int left = task % across * kBlockColumns, columns = lesser(kBlockColumns, b.columns - left);
    static thread_local Aligned<float> buffer;
    float* panels = reserve(buffer, size_t{kDepth} * kBlockColumns);
    for (int first = 0; first < a.columns; first += kDepth) {
      const int depth = lesser(kDepth, a.columns - first);
      pack(b, first, depth, left, columns, panels);
      for (int i = top; i < bottom; i += kTileRows) {
        for (int j = 0; j < columns; j += kTileColumns) {
          addTile(a, i, bottom - i, first, depth, panels + j * depth, columns - j,
                  out + static_cast<size_t>(i) * b.columns + left + j, b.columns);
        }
      }
    }
  });
}

void solve(const Systems& job, int threads) {
  const size_t size = job.size;
  const int inner = job.count == 1 ? threads : 1;
  parallelFor(threads, job.count, [&](int system) {
    const float* matrix = job.matrices + system * size * size;
    Envelope factor((std::vector<int>(size)));
    double largest = 0;
    for (int i = 0; i < job.size; ++i) {
      for (int j = 0; j <= i; ++j) factor.at(i, j) = matrix[i * size + j];
      largest = greater(largest, factor.at(i, i));
    }
    factor.factor(1e-12 * largest + 1e-30);
    parallelFor(inner, ceilDiv(job.sides, kDoubleLanes), [&](int task) {
      const int lanes = lesser(kDoubleLanes, job.sides - task * kDoubleLanes);
      float* values = job.values + (static_cast<size_t>(system) * job.sides + task * kDoubleLanes) * size;
      Aligned<Vd> x(size);
      for (int lane = 0; lane < lanes; ++lane) {
        for (size_t i = 0; i < size; ++i) x[i][lane] = values[lane * size + i];
      }
      factor.solve(x.data());
      for (int lane = 0; lane < lanes; ++lane) {
        for (size_t i = 0; i < size; ++i) values[lane * size + i] = static_cast<float>(x[i][lane]);
      }
    });
  });
}

}  // namespace sf::cpu::SF_ISA
