// A stand-in for the CUDA runtime, so that the real .cu files compile as C++ and run without a GPU.
// It is for tests only, and strict wherever hardware is: see memory.cc, streams.cc and fibers.cc.
// It can also run nothing, and only count: see internal.h.
// It shows nothing about speed, or about races between blocks.
#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <functional>
#include <type_traits>

// NOLINTBEGIN(bugprone-reserved-identifier)
// The tag lets a test count the kernels in the addon.
#define __global__ __attribute__((abi_tag("kernel")))
#define __device__
#define __forceinline__ inline
#define __launch_bounds__(...)

enum cudaError_t : uint8_t {
  cudaSuccess,
  cudaErrorInvalidValue,
  cudaErrorMemoryAllocation,
  cudaErrorInvalidConfiguration,
  cudaErrorNotSupported,
  cudaErrorIllegalAddress,
  cudaErrorUnsupportedPtxVersion,
  cudaErrorNoKernelImageForDevice
};
enum cudaMemcpyKind : uint8_t { cudaMemcpyHostToDevice, cudaMemcpyDeviceToHost, cudaMemcpyDeviceToDevice };
enum cudaMemPoolAttr : uint8_t { cudaMemPoolAttrReleaseThreshold, cudaMemPoolReuseAllowInternalDependencies };
enum cudaDeviceAttr : uint8_t { cudaDevAttrMemoryPoolsSupported };
constexpr unsigned cudaStreamNonBlocking = 1, cudaEventBlockingSync = 1, cudaEventDisableTiming = 2;

using cudaStream_t = struct HostStream*;
using cudaEvent_t = struct HostEvent*;
using cudaMemPool_t = struct HostPool*;

struct cudaDeviceProp {
  char name[256];
  int major, minor;
  size_t totalGlobalMem;
};

struct dim3 {
  constexpr dim3(unsigned x = 1, unsigned y = 1, unsigned z = 1) : x(x), y(y), z(z) {}
  unsigned x, y, z;
};

namespace host {

// Ends the process, for what on a GPU would be undefined or would lose the context.
[[noreturn]] void fault(const char* message);

void useDevicePointer(const void* pointer, bool written, cudaStream_t stream);
void enqueueKernel(const void* kernel, dim3 grid, dim3 block, size_t sharedBytes, cudaStream_t stream,
                   std::function<void()> thread);
void* sharedMemory();
// Waits for the warp, and returns the values that its 32 lanes gave.
const uint64_t* exchange(unsigned mask, uint64_t value);

}  // namespace host

struct float4 {
  float4() = default;
  float4(float x, float y, float z, float w) : x(x), y(y), z(z), w(w) {}
  float4& operator=(const float4& other) = default;
  float4(const float4& other) {
    if (reinterpret_cast<uintptr_t>(&other) % 16 != 0) host::fault("misaligned vector load");
    x = other.x, y = other.y, z = other.z, w = other.w;
  }
  float x, y, z, w;
};

extern dim3 threadIdx, blockIdx, blockDim, gridDim;

void __syncthreads();
inline void __syncwarp() { host::exchange(0xFFFFFFFFu, 0); }

template <class T>
T __shfl_sync(unsigned mask, T value, int lane) {
  uint64_t bits = 0;
  std::memcpy(&bits, &value, sizeof value);
  std::memcpy(&value, host::exchange(mask, bits) + lane, sizeof value);
  return value;
}

template <class T>
T __shfl_xor_sync(unsigned mask, T value, int distance) {
  return __shfl_sync(mask, value, static_cast<int>(threadIdx.x % 32) ^ distance);
}

inline unsigned __ballot_sync(unsigned mask, bool vote) {
  const uint64_t* votes = host::exchange(mask, vote ? 1 : 0);
  unsigned result = 0;
  for (int lane = 0; lane < 32; ++lane) result |= static_cast<unsigned>(votes[lane]) << lane;
  return result;
}

template <class T>
T __ldg(const T* from) {
  return *from;
}
inline int __popc(unsigned bits) { return __builtin_popcount(bits); }
inline double rsqrt(double value) { return 1 / std::sqrt(value); }
inline int __ffs(int bits) { return __builtin_ffs(bits); }
inline float __fmul_rn(float a, float b) { return a * b; }
// NOLINTEND(bugprone-reserved-identifier)

template <class T>
T* dynamicShared() {
  return static_cast<T*>(host::sharedMemory());
}

// A pointer that is not to const counts as written.
template <class T>
void checkArgument([[maybe_unused]] const T& argument, [[maybe_unused]] cudaStream_t stream) {
  if constexpr (std::is_pointer_v<T>)
    host::useDevicePointer(argument, !std::is_const_v<std::remove_pointer_t<T>>, stream);
}

template <class... Parameters>
void launchKernel(void (*kernel)(Parameters...), dim3 grid, dim3 block, size_t sharedBytes,
                  cudaStream_t stream, Parameters... arguments) {
  // NOLINTNEXTLINE(bugprone-sizeof-expression): a pointer's own size is what counts
  static_assert((std::is_trivially_copyable_v<Parameters> && ...) && (sizeof(Parameters) + ... + 0) <= 4096);
  (checkArgument(arguments, stream), ...);
  host::enqueueKernel(reinterpret_cast<const void*>(kernel), grid, block, sharedBytes, stream,
                      [=] { kernel(arguments...); });
}

const char* cudaGetErrorString(cudaError_t error);
cudaError_t cudaGetLastError();
cudaError_t cudaDriverGetVersion(int* version);
cudaError_t cudaRuntimeGetVersion(int* version);
cudaError_t cudaGetDeviceCount(int* count);
cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int device);
cudaError_t cudaSetDevice(int device);
cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int device);
cudaError_t cudaDeviceSynchronize();
cudaError_t cudaMemPoolTrimTo(cudaMemPool_t pool, size_t kept);
cudaError_t cudaDeviceGetDefaultMemPool(cudaMemPool_t* pool, int device);
cudaError_t cudaMemPoolSetAttribute(cudaMemPool_t pool, cudaMemPoolAttr attribute, void* value);

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned flags);
cudaError_t cudaStreamSynchronize(cudaStream_t stream);
cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned flags);
cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream);
cudaError_t cudaEventSynchronize(cudaEvent_t event);

cudaError_t cudaMallocHost(void** data, size_t bytes);
cudaError_t cudaMalloc(void** data, size_t bytes);
cudaError_t cudaFree(void* data);
cudaError_t cudaMallocAsync(void** data, size_t bytes, cudaStream_t stream);
cudaError_t cudaFreeAsync(void* data, cudaStream_t stream);
cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind kind,
                            cudaStream_t stream);
