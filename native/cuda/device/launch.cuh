// The two pieces of CUDA syntax that are not C++, and a check that only a test can make. The test runtime's
// cuda_runtime.h defines them too, which lets the same sources run on the host.
#pragma once

#include <cuda_runtime.h>

#include "core/portable.h"

#ifdef __CUDACC__
template <class... Parameters>
void launchKernel(void (*kernel)(Parameters...), dim3 grid, dim3 block, size_t sharedBytes,
                  cudaStream_t stream, Parameters... arguments) {
  kernel<<<grid, block, sharedBytes, stream>>>(arguments...);
}

template <class T>
__device__ __forceinline__ T* dynamicShared() {
  extern __shared__ float4 sharedStorage[];
  return reinterpret_cast<T*>(sharedStorage);
}

template <class T>
void checkArgument(const T& /*argument*/, cudaStream_t /*stream*/) {}
#endif

namespace sf::cuda {

constexpr int kWarp = 32;
constexpr unsigned kAllLanes = 0xFFFFFFFFu;
constexpr int kThreads = 256;  // in a block, unless a kernel says otherwise

__device__ __forceinline__ int threadInBlock() { return static_cast<int>(threadIdx.x); }
__device__ __forceinline__ size_t threadInGrid() {
  return static_cast<size_t>(blockIdx.x) * blockDim.x + threadIdx.x;
}
inline unsigned blocksFor(size_t threads) {
  return static_cast<unsigned>(ceilDiv<size_t>(threads, kThreads));
}

// Sums are taken in a fixed order, and every thread gets the same bits.
template <class T>
__device__ __forceinline__ T warpSum(T value) {
  SF_UNROLL
  for (int distance = kWarp / 2; distance > 0; distance /= 2)
    value += __shfl_xor_sync(kAllLanes, value, distance);
  return value;
}

SF_INLINE constexpr size_t sumBytes(int threads) { return threads / kWarp * sizeof(double); }
constexpr size_t kSumBytes = sumBytes(kThreads);

// Uses the first sumBytes of shared memory, which are free again on return.
template <int kBlockThreads = kThreads>
__device__ __forceinline__ double blockSum(double value) {
  auto* warps = dynamicShared<double>();
  value = warpSum(value);
  if (threadInBlock() % kWarp == 0) warps[threadInBlock() / kWarp] = value;
  __syncthreads();
  double total = 0;
  for (int warp = 0; warp < kBlockThreads / kWarp; ++warp) total += warps[warp];
  __syncthreads();
  return total;
}

}  // namespace sf::cuda
