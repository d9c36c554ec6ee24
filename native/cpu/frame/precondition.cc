// The Newton step of the fit, by conjugate gradients. The matrix has the blocks of G, each
// entry scaled by how often the two signs agree, which bit sets count 32 chains at a time.
#include <algorithm>
#include <bit>

#include "cpu/frame/blocks.h"
#include "cpu/simd/kernels.h"

namespace sf::cpu::SF_ISA {
namespace {

void weighBlocks(const Coupling& coupling, const Preconditioning& job, float* blocks) {
  const size_t words = ceilDiv(job.count, kChainsInWord);
  const size_t size = coupling.padded;
  Aligned<uint32_t> signs(words * size);
  for (size_t word = 0; word < words; ++word)
    std::copy_n(job.signs + word * coupling.size, coupling.size, &signs[word * size]);
  for (int row = 0; row < coupling.size; ++row) {
    for (int b = coupling.rowStart[row]; b < coupling.rowStart[row + 1]; ++b) {
      int differing[kBlock] = {};
      for (const uint32_t* bits = signs.data(); bits != signs.data() + signs.size(); bits += size) {
        for (int i = 0; i < kBlock; ++i)
          differing[i] += std::popcount(bits[row] ^ bits[coupling.blockColumn[b] + i]);
      }
      for (int i = 0; i < kBlock; ++i)
        blocks[b * kBlock + i] = coupling.blocks[b * kBlock + i] * agreementOf(differing[i], job.count);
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

void precondition(const Coupling& coupling, const Preconditioning& job) {
  static thread_local Aligned<float> buffer;
  float* blocks = reserve(buffer, coupling.blocks.size());
  weighBlocks(coupling, job, blocks);

  const int size = coupling.size;
  Aligned<float> residual(coupling.padded), scaled(residual), direction(residual), product(residual);
  std::copy_n(job.gradient, size, residual.begin());
  std::fill_n(job.step, size, 0.0f);
  for (StepSearch search;;) {
    for (int i = 0; i < size; ++i) scaled[i] = residual[i] / (1 + job.damping[i]);
    if (!search.goesOn(dot(residual, scaled))) return;
    for (int i = 0; i < size; ++i) direction[i] = scaled[i] + search.keep * direction[i];
    multiply(coupling, blocks, job.damping, direction.data(), product.data());
    const float length = search.lengthFor(dot(direction, product));
    for (int i = 0; i < size; ++i) {
      job.step[i] += length * direction[i];
      residual[i] -= length * product[i];
    }
  }
}

}  // namespace sf::cpu::SF_ISA
