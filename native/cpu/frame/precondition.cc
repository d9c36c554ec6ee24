// The Newton step of the fit, by conjugate gradients. The matrix has the blocks of G, each
// entry scaled by how often the two signs agree, which bit sets count 32 chains at a time.
#include <algorithm>
#include <bit>

#include "cpu/frame/blocks.h"
#include "cpu/simd/kernels.h"

namespace sf::cpu::SF_ISA {
namespace {

// The gradient is noisy, so a rough solution does as well as an exact one.
constexpr double kTolerance = 1e-2;
constexpr int kMostIterations = 200;

void weighBlocks(const Coupling& coupling, const float* responses, int count, float* blocks) {
  const int words = ceilDiv(count, 32), size = coupling.padded;
  Aligned<uint32_t> signs(static_cast<size_t>(words) * size);
  for (int chain = 0; chain < count; ++chain) {
    const float* r = responses + static_cast<size_t>(chain) * coupling.size;
    uint32_t* bits = &signs[static_cast<size_t>(chain / 32) * size];
    for (int i = 0, n = coupling.size; i < n; ++i) bits[i] |= static_cast<uint32_t>(r[i] < 0) << (chain % 32);
  }
  for (int row = 0; row < coupling.size; ++row) {
    for (int b = coupling.rowStart[row]; b < coupling.rowStart[row + 1]; ++b) {
      int differing[kBlock] = {};
      for (const uint32_t* bits = signs.data(); bits != signs.data() + signs.size(); bits += size) {
        for (int i = 0; i < kBlock; ++i)
          differing[i] += std::popcount(bits[row] ^ bits[coupling.blockColumn[b] + i]);
      }
      for (int i = 0; i < kBlock; ++i) {
        const float agreement = static_cast<float>(count - 2 * differing[i]) / static_cast<float>(count);
        blocks[b * kBlock + i] = coupling.blocks[b * kBlock + i] * agreement;
      }
    }
  }
}

// out = (blocks + diag(damping)) x. The matrix is symmetric, so rows serve as columns.
void multiply(const Coupling& coupling, const float* blocks, const float* damping, const float* x,
              float* out) {
  for (int i = 0; i < coupling.size; ++i) out[i] = damping[i] * x[i];
  for (int row = 0; row < coupling.size; ++row) addRow(coupling, blocks, row, x[row], out);
}

double dot(const Aligned<float>& a, const Aligned<float>& b) {
  Dot result;
  result.add(a.data(), b.data(), static_cast<int>(a.size()));
  return result.total();
}

}  // namespace

void precondition(const Coupling& coupling, const float* responses, int count, const float* damping,
                  const float* gradient, float* step) {
  static thread_local Aligned<float> buffer;
  float* blocks = reserve(buffer, coupling.blocks.size());
  weighBlocks(coupling, responses, count, blocks);

  const int size = coupling.size;
  Aligned<float> residual(coupling.padded), scaled(residual), direction(residual), product(residual);
  std::copy_n(gradient, size, residual.begin());
  std::fill_n(step, size, 0.0f);
  double start = 0, previous = 1;
  for (int iteration = 0; iteration < kMostIterations; ++iteration) {
    for (int i = 0; i < size; ++i) scaled[i] = residual[i] / (1 + damping[i]);
    const double left = dot(residual, scaled);
    if (iteration == 0) start = left;
    if (!(left > kTolerance * kTolerance * start)) break;
    const auto keep = static_cast<float>(left / previous);
    previous = left;
    for (int i = 0; i < size; ++i) direction[i] = scaled[i] + keep * direction[i];
    multiply(coupling, blocks, damping, direction.data(), product.data());
    const auto length = static_cast<float>(left / dot(direction, product));
    for (int i = 0; i < size; ++i) {
      step[i] += length * direction[i];
      residual[i] -= length * product[i];
    }
  }
}

}  // namespace sf::cpu::SF_ISA
