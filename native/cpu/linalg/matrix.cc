#include "cpu/linalg/matrix.h"

#include <algorithm>
#include <cmath>
#include <stdexcept>

#include "cpu/linalg/tile.h"

namespace sf::cpu::SF_ISA {
namespace {

using Loose = double __attribute__((vector_size(sizeof(Vd)), aligned(8)));
SF_INLINE Loose& at(double* place) { return *reinterpret_cast<Loose*>(place); }
SF_INLINE Vd at(const double* place) { return *reinterpret_cast<const Loose*>(place); }

// kDepth rows of b stay in the first cache.
constexpr int kTileVectors = 3, kDepth = 128;

template <int kRows, int kVectors>
SF_INLINE void tile(int k, Left a, ConstBlock b, Block c, Into into) {
  Vd sums[kRows][kVectors] = {};
  sumTile(
      sums, k, [&](int r, int l) { return a.data[r * a.down + l * a.across]; },
      [&](int l, int v) { return at(b[l] + v * kDoubleLanes); });
  const double sign = into == Into::kSubtract ? -1 : 1;
  SF_UNROLL
  for (int r = 0; r < kRows; ++r) {
    SF_UNROLL
    for (int v = 0; v < kVectors; ++v) {
      Loose& out = at(c[r] + v * kDoubleLanes);
      out = into == Into::kSet ? sums[r][v] : out + sign * sums[r][v];
    }
  }
}

template <int kVectors, int kRows = kTileRows>
void strip(int m, int k, Left a, ConstBlock b, Block c, Into into) {
  for (; m >= kRows; m -= kRows, a.data += kRows * a.down, c = c.from(kRows, 0))
    tile<kRows, kVectors>(k, a, b, c, into);
  if constexpr (kRows > 1) {
    if (m > 0) strip<kVectors, kRows / 2>(m, k, a, b, c, into);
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
  for (int l = 0; l < k; l += kDepth) {
    const Left left{a.data + l * a.across, a.down, a.across};
    for (int j = 0; j < n;) {
      const int rest = (n - j) / kDoubleLanes, vectors = rest == 4 ? 2 : lesser(rest, kTileVectors);
      const int end = j + vectors * kDoubleLanes;
      const auto run = vectors == 3 ? strip<3> : vectors == 2 ? strip<2> : strip<1>;
      run(upper ? lesser(m, end) : m, lesser(kDepth, k - l), left, b.from(l, j), c.from(0, j), into);
      j = end;
    }
    if (into == Into::kSet) into = Into::kAdd;
  }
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
