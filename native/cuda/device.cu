#include "cuda/device.cuh"

#include <cstring>

#include "core/failure.h"

namespace sf::cuda {

void check(cudaError_t status, const char* call, const char* file, int line) {
  if (status == cudaSuccess) return;
  cudaGetLastError();  // or the next launch would report this failure as its own
  if (status == cudaErrorMemoryAllocation) {
    throw OutOfDeviceMemory(
        "the GPU is out of memory. Use a smaller size or fewer images, or free the card.");
  }
  throw DeviceFailure(std::string("CUDA failed: ") + cudaGetErrorString(status) + " (" + call + ", " + file +
                      ":" + std::to_string(line) + ")");
}

Device& Device::open(int index) {
  // Each GPU has a thread of its own, which never ends.
  static thread_local Device* own = nullptr;
  if (own == nullptr) own = new Device;
  SF_CHECK(cudaSetDevice(index));
  // Freed memory stays with the process up to this much, since most calls need the same scratch again.
  uint64_t kept = 2 * kRunFloats * sizeof(float);
  cudaMemPool_t pool = nullptr;
  SF_CHECK(cudaDeviceGetDefaultMemPool(&pool, index));
  SF_CHECK(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &kept));
  if (own->stream_ == nullptr) SF_CHECK(cudaStreamCreateWithFlags(&own->stream_, cudaStreamNonBlocking));
  for (Slot& slot : own->slots_) {
    if (slot.data == nullptr) SF_CHECK(cudaMallocHost(reinterpret_cast<void**>(&slot.data), kSlotBytes));
    if (slot.done == nullptr) SF_CHECK(cudaEventCreateWithFlags(&slot.done, cudaEventDisableTiming));
  }
  return *own;
}

void* Device::allocate(size_t bytes) {
  void* data = nullptr;
  SF_CHECK(cudaMallocAsync(&data, bytes, stream_));
  return data;
}

// Freeing fails only once the context is lost, which the next checked call reports.
void Device::release(void* data) noexcept {
  if (data != nullptr) cudaFreeAsync(data, stream_);
}

void Device::zero(void* data, size_t bytes) { SF_CHECK(cudaMemsetAsync(data, 0, bytes, stream_)); }

void Device::copy(void* to, const void* from, size_t bytes) {
  SF_CHECK(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDeviceToDevice, stream_));
}

void Device::Slot::deliver() {
  for (const Delivery& delivery : deliveries) std::memcpy(delivery.to, delivery.from, delivery.bytes);
  deliveries.clear();
  used = 0;
}

// Pinned room for up to `bytes`, in the first slot.
std::pair<char*, size_t> Device::stage(size_t bytes) {
  Slot& slot = slots_[0];
  if (slot.used == kSlotBytes) {
    SF_CHECK(cudaEventRecord(slot.done, stream_));
    std::swap(slot, slots_[1]);
    SF_CHECK(cudaEventSynchronize(slot.done));
    slot.deliver();
  }
  const size_t given = std::min(bytes, kSlotBytes - slot.used);
  return {slot.data + std::exchange(slot.used, roundUp<size_t>(slot.used + given, 64)), given};
}

void Device::upload(void* to, const void* from, size_t bytes) {
  for (size_t done = 0; done < bytes;) {
    const auto [pinned, size] = stage(bytes - done);
    std::memcpy(pinned, static_cast<const char*>(from) + done, size);
    SF_CHECK(cudaMemcpyAsync(static_cast<char*>(to) + done, pinned, size, cudaMemcpyHostToDevice, stream_));
    done += size;
  }
}

void Device::download(void* to, const void* from, size_t bytes) {
  for (size_t done = 0; done < bytes;) {
    const auto [pinned, size] = stage(bytes - done);
    SF_CHECK(cudaMemcpyAsync(pinned, static_cast<const char*>(from) + done, size, cudaMemcpyDeviceToHost,
                             stream_));
    slots_[0].deliveries.push_back({static_cast<char*>(to) + done, pinned, size});
    done += size;
  }
}

void Device::finish() {
  SF_CHECK(cudaStreamSynchronize(stream_));
  slots_[1].deliver();
  slots_[0].deliver();
}

void Device::abandon() noexcept {
  cudaStreamSynchronize(stream_);  // a failure is already on its way to the caller
  for (Slot& slot : slots_) {
    slot.deliveries.clear();
    slot.used = 0;
  }
}

}  // namespace sf::cuda

namespace sf {

CudaStatus cudaStatus() {
  CudaStatus status;
  status.built = true;
  int count = 0;
  cudaError_t error = cudaDriverGetVersion(&status.driverVersion);
  if (error == cudaSuccess) error = cudaRuntimeGetVersion(&status.runtimeVersion);
  if (error == cudaSuccess) error = cudaGetDeviceCount(&count);
  for (int index = 0; index < count && error == cudaSuccess; ++index) {
    cudaDeviceProp properties{};
    error = cudaGetDeviceProperties(&properties, index);
    if (error == cudaSuccess) {
      status.devices.push_back(
          {properties.name, properties.major, properties.minor, properties.totalGlobalMem});
    }
  }
  if (error != cudaSuccess) status.error = cudaGetErrorString(error);
  return status;
}

}  // namespace sf
