// The Newton step of the fit. A warp for each row scales G by how often two signs agree; then one block runs
// conjugate gradients with its vectors in shared memory. The latency of reading the matrix from L2 bounds it.
#include "cuda/kernels.cuh"
#include "cuda/sampler.cuh"

namespace sf::cuda {
namespace {

constexpr int kSolverThreads = 1024;

SF_KERNEL weighKernel(const CouplingView& coupling, const uint32_t* __restrict__ signs, int count,
                      float* __restrict__ blocks) {
  const int row = static_cast<int>(threadInGrid() / kWarp);
  if (row >= coupling.size) return;
  for (int i = coupling.rowStart[row] * kBlock + threadInBlock() % kWarp;
       i < coupling.rowStart[row + 1] * kBlock; i += kWarp) {
    // Beyond the last weight, G is zero.
    const int column = lesser(coupling.blockColumn[i / kBlock] + i % kBlock, coupling.size - 1);
    int differing = 0;
    for (int word = 0; word < ceilDiv(count, kChainsInWord); ++word)
      differing += __popc(signs[word * coupling.size + row] ^ signs[word * coupling.size + column]);
    blocks[i] = coupling.blocks[i] * agreementOf(differing, count);
  }
}

// out = (blocks + diag(damping)) x.
__device__ __forceinline__ void multiply(const CouplingView& coupling, const float* __restrict__ blocks,
                                         const float* __restrict__ damping, const float* x, float* out) {
  const int lane = threadInBlock() % kWarp;
  const int offset = 4 * (lane % kLanesInBlock);
  for (int row = threadInBlock() / kWarp; row < coupling.size; row += kSolverThreads / kWarp) {
    float total = 0;
    for (int b = coupling.rowStart[row] + lane / kLanesInBlock; b < coupling.rowStart[row + 1];
         b += kBlocksInWarp) {
      const float4 a = __ldg(reinterpret_cast<const float4*>(blocks + b * kBlock + offset));
      const float4 v = *reinterpret_cast<const float4*>(x + coupling.blockColumn[b] + offset);
      total += a.x * v.x + a.y * v.y + a.z * v.z + a.w * v.w;
    }
    total = warpSum(total);
    if (lane == 0) out[row] = total + damping[row] * x[row];
  }
}

SF_KERNEL solveKernel(const CouplingView& coupling, const float* __restrict__ blocks,
                      const float* __restrict__ damping, const float* __restrict__ gradient,
                      float* __restrict__ step) {
  float* direction = dynamicShared<float>() + sumBytes(kSolverThreads) / sizeof(float);
  float* residual = direction + coupling.padded;
  float* product = residual + coupling.padded;
  const auto forEachOwn = [&](auto visit) {
    for (int i = threadInBlock(); i < coupling.size; i += kSolverThreads) visit(i);
  };
  const auto sumOf = [&](auto term) {
    double total = 0;
    forEachOwn([&](int i) { total += term(i); });
    return blockSum<kSolverThreads>(total);
  };
  const auto scaled = [&](int i) { return residual[i] / (1 + damping[i]); };

  for (int i = threadInBlock(); i < coupling.padded; i += kSolverThreads) direction[i] = 0;
  forEachOwn([&](int i) {
    residual[i] = gradient[i];
    step[i] = 0;
  });
  StepSearch search;
  while (search.goesOn(sumOf([&](int i) { return double{residual[i]} * scaled(i); }))) {
    forEachOwn([&](int i) { direction[i] = scaled(i) + search.keep * direction[i]; });
    __syncthreads();
    multiply(coupling, blocks, damping, direction, product);
    __syncthreads();
    const float length = search.lengthFor(sumOf([&](int i) { return double{direction[i]} * product[i]; }));
    forEachOwn([&](int i) {
      step[i] += length * direction[i];
      residual[i] -= length * product[i];
    });
  }
}

}  // namespace

void precondition(const Preconditioning& job) {
  const auto& sampler = owned<DeviceSampler>(*job.sampler);
  Device& device = sampler.device;
  const size_t size = sampler.size;
  const Buffer<uint32_t> signs(device, std::span(job.signs, ceilDiv(job.count, kChainsInWord) * size));
  const Buffer<float> damping(device, std::span(job.damping, size));
  const Buffer<float> gradient(device, std::span(job.gradient, size));
  const Buffer<float> blocks(device, sampler.blockFloats);
  const Buffer<float> step(device, size);
  device.share<weighKernel>(blocksFor(size * kWarp), 0, sampler.view, signs.get(), job.count, blocks.get());
  device.share<solveKernel, kSolverThreads>(
      1, sumBytes(kSolverThreads) + 3 * sizeof(float) * sampler.view.padded, sampler.view, blocks.get(),
      damping.get(), gradient.get(), step.get());
  step.download(job.step, size);
}

}  // namespace sf::cuda
