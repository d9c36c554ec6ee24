// One GPU, as its kernels' host code sees it. Work is only noted here, in the calling thread's round
// (round.cuh). It runs, and its results reach the host, after the call has returned.
#pragma once

#include <algorithm>
#include <type_traits>
#include <utility>
#include <vector>

#include "core/backend.h"
#include "core/streams.h"
#include "cuda/device/round.cuh"

namespace sf::cuda {

class Device {
 public:
  // The device of the calling dispatcher, set up at first use. It lasts for the process.
  static Device& open(int index);

  void zero(void* data, size_t bytes);
  void copy(void* to, const void* from, size_t bytes);
  // `from` may be reused at once; `to` is written when the round ends, at the latest.
  void upload(void* to, const void* from, size_t bytes) { round().upload(to, from, bytes, false); }
  void download(void* to, const void* from, size_t bytes) { round().download(to, from, bytes); }

  // Runs an SF_KERNEL, in one launch with the round's other calls of it.
  template <auto kKernel, int kBlockThreads = kThreads, class... Values>
  void share(dim3 grid, size_t sharedBytes, const Values&... values) {
    round().share<kKernel, kBlockThreads>(grid, sharedBytes, values...);
  }

  // Runs a __global__ kernel in a launch of its own.
  template <class... Parameters>
  void launch(void (*kernel)(Parameters...), dim3 grid, int threads, size_t sharedBytes,
              std::type_identity_t<Parameters>... arguments) {
    round().alone([=](cudaStream_t stream) {
      launchKernel(kernel, grid, dim3(threads), sharedBytes, stream, arguments...);
    });
  }

  // Runs work(first, count) over `total` items, in runs that fit. Work allocates before it
  // changes anything, so a run that does not fit is tried again at half the size.
  template <class Work>
  void inRuns(size_t total, size_t floatsEach, Work work) {
    size_t most = std::max<size_t>(1, kRunFloats / floatsEach);
    for (size_t first = 0; first < total;) {
      const size_t count = std::min(most, total - first);
      try {
        work(first, static_cast<int>(count));
        first += count;
      } catch (const OutOfDeviceMemory&) {
        if (count == 1) throw;
        most = count / 2;
      }
    }
  }

  Round& round();
  void releaseIdleMemory() noexcept;

 private:
  static constexpr size_t kRunFloats = size_t{1} << 28;

  Device() = default;

  Round rounds_[kStreams];
  cudaMemPool_t pool_ = nullptr;  // which some virtual GPUs lack
};

// Device memory, freed in stream order. It starts as garbage.
template <class T>
class Buffer {
 public:
  Buffer(Device& device, size_t count)
      : device_(device),
        bytes_(count * sizeof(T)),
        data_(count > 0 ? static_cast<T*>(device.round().allocate(bytes_)) : nullptr) {}
  Buffer(Device& device, std::span<const T> values) : Buffer(device, values.size()) {
    device.round().upload(data_, values.data(), bytes_, true);
  }
  Buffer(Buffer&& other) noexcept
      : device_(other.device_), bytes_(other.bytes_), data_(std::exchange(other.data_, nullptr)) {}
  ~Buffer() {
    if (data_ != nullptr) device_.round().release(data_, bytes_);
  }

  T* get() const { return data_; }
  void download(T* to, size_t count) const { device_.download(to, data_, count * sizeof(T)); }

 private:
  Device& device_;
  size_t bytes_;
  T* data_;
};

// Part of an array as a kernel sees it: the array itself if it is resident, or else a copy.
class Mirror {
 public:
  Mirror(Device& device, Floats whole, size_t first, size_t size)
      : device_(device), source_(whole.data + first), size_(size), copy_(device, whole.resident ? 0 : size) {}

  float* get() const { return copy_.get() != nullptr ? copy_.get() : source_; }
  float* fetch() const {
    if (copy_.get() != nullptr) device_.upload(copy_.get(), source_, size_ * sizeof(float));
    return get();
  }
  void commit() const {
    if (copy_.get() != nullptr) copy_.download(source_, size_);
  }

 private:
  Device& device_;
  float* source_;
  size_t size_;
  Buffer<float> copy_;
};

}  // namespace sf::cuda
