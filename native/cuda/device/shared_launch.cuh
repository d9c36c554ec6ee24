// Lets one launch serve many calls. A kernel is written for a single job, as a device function that ignores
// blockIdx.z and gridDim. Its launch has a table with each call's arguments and grid, and block z is the
// call.
#pragma once

#include <type_traits>

#include "cuda/device/launch.cuh"

// Marks such a function.
#define SF_KERNEL __device__ __forceinline__ void

namespace sf::cuda {

// A tuple that can be copied as bytes, and unpacked on either side.
template <class... Types>
struct Arguments {
  template <auto kKernel, class... Unpacked>
  __device__ __forceinline__ void run(const Unpacked&... unpacked) const {
    kKernel(unpacked...);
  }
  void check(cudaStream_t /*stream*/) const {}
};

template <class First, class... Rest>
struct Arguments<First, Rest...> {
  explicit Arguments(const First& first, const Rest&... rest) : first(first), rest(rest...) {}

  template <auto kKernel, class... Unpacked>
  __device__ __forceinline__ void run(const Unpacked&... unpacked) const {
    rest.template run<kKernel>(unpacked..., first);
  }
  void check(cudaStream_t stream) const {
    checkArgument(first, stream);
    rest.check(stream);
  }

  First first;
  Arguments<Rest...> rest;
};

template <class Function>
struct EntryOf;

// One call's row in the table.
template <class... Parameters>
struct EntryOf<void (*)(Parameters...)> {
  EntryOf(dim3 grid, const std::remove_cvref_t<Parameters>&... values)
      : blocksX(grid.x), blocksY(grid.y), arguments(values...) {}

  unsigned blocksX, blocksY;
  Arguments<std::remove_cvref_t<Parameters>...> arguments;
};

// The largest blocks are told that one at a time will do, or the compiler would spill registers to fit two.
template <auto kKernel, int kBlockThreads, class Entry>
__global__ void __launch_bounds__(kBlockThreads, kBlockThreads / 1024)
    sharedKernel(const Entry* __restrict__ table) {
  const Entry& entry = table[blockIdx.z];
  if (blockIdx.x < entry.blocksX && blockIdx.y < entry.blocksY) entry.arguments.template run<kKernel>();
}

// Launches a table of grid.z entries, which is given as the host and as the device have it.
using Launcher = void (*)(dim3 grid, size_t sharedBytes, cudaStream_t stream, const void* onHost,
                          const void* onDevice);

template <auto kKernel, int kBlockThreads, class Entry>
void launchTable(dim3 grid, size_t sharedBytes, cudaStream_t stream, const void* onHost,
                 const void* onDevice) {
  for (unsigned call = 0; call < grid.z; ++call)
    static_cast<const Entry*>(onHost)[call].arguments.check(stream);
  launchKernel(sharedKernel<kKernel, kBlockThreads, Entry>, grid, dim3(kBlockThreads), sharedBytes, stream,
               static_cast<const Entry*>(onDevice));
}

}  // namespace sf::cuda
