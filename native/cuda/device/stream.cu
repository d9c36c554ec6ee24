#include "cuda/device/stream.cuh"

#include <algorithm>
#include <cstring>
#include <utility>

#include "core/portable.h"

namespace sf::cuda {

void Stream::open(bool pooled) {
  pooled_ = pooled;
  if (stream_ == nullptr) SF_CHECK(cudaStreamCreateWithFlags(&stream_, cudaStreamNonBlocking));
  for (Slot& slot : slots_) {
    if (slot.data == nullptr) SF_CHECK(cudaMallocHost(reinterpret_cast<void**>(&slot.data), kSlotBytes));
    // A thread that waits for it sleeps, and leaves its core to the jobs.
    if (slot.done == nullptr)
      SF_CHECK(cudaEventCreateWithFlags(&slot.done, cudaEventDisableTiming | cudaEventBlockingSync));
  }
}

void* Stream::allocate(size_t bytes) {
  void* data = nullptr;
  SF_CHECK(pooled_ ? cudaMallocAsync(&data, bytes, stream_) : cudaMalloc(&data, bytes));
  return data;
}

// Freeing fails only once the context is lost, which the next checked call reports.
void Stream::release(void* data) noexcept {
  if (pooled_) {
    cudaFreeAsync(data, stream_);
  } else {
    cudaStreamSynchronize(stream_);
    cudaFree(data);
  }
}

void Stream::Slot::deliver() {
  for (const Delivery& delivery : deliveries)
    std::memcpy(delivery.to, data + delivery.offset, delivery.bytes);
  deliveries.clear();
  used = 0;
}

// Makes room in the first slot, and returns its offset there.
size_t Stream::stage(size_t bytes) {
  constexpr size_t kCacheLine = 64;
  Slot& slot = slots_[0];
  if (slot.used + bytes > kSlotBytes) {
    SF_CHECK(cudaEventRecord(slot.done, stream_));
    std::swap(slot, slots_[1]);
    if (slot.used > 0) SF_CHECK(cudaEventSynchronize(slot.done));
    slot.deliver();
  }
  return std::exchange(slot.used, roundUp(slot.used + bytes, kCacheLine));
}

void Stream::upload(void* to, const void* from, size_t bytes) {
  for (size_t done = 0; done < bytes; done += kSlotBytes) {
    const size_t size = std::min(kSlotBytes, bytes - done);
    const size_t offset = stage(size);
    char* pinned = slots_[0].data + offset;
    std::memcpy(pinned, static_cast<const char*>(from) + done, size);
    SF_CHECK(cudaMemcpyAsync(static_cast<char*>(to) + done, pinned, size, cudaMemcpyHostToDevice, stream_));
  }
}

void Stream::download(void* to, const void* from, size_t bytes) {
  for (size_t done = 0; done < bytes; done += kSlotBytes) {
    const Delivery part{static_cast<char*>(to) + done, 0, std::min(kSlotBytes, bytes - done)};
    download({&part, 1}, static_cast<const char*>(from) + done, part.bytes);
  }
}

void Stream::download(std::span<const Delivery> parts, const void* from, size_t bytes) {
  const size_t offset = stage(bytes);
  SF_CHECK(cudaMemcpyAsync(slots_[0].data + offset, from, bytes, cudaMemcpyDeviceToHost, stream_));
  for (const Delivery& part : parts)
    slots_[0].deliveries.push_back({part.to, offset + part.offset, part.bytes});
}

void Stream::wait() {
  SF_CHECK(cudaEventRecord(slots_[0].done, stream_));
  SF_CHECK(cudaEventSynchronize(slots_[0].done));
  slots_[1].deliver();
  slots_[0].deliver();
}

void Stream::abandon() noexcept {
  cudaStreamSynchronize(stream_);  // a failure is already on its way to the caller
  for (Slot& slot : slots_) {
    slot.deliveries.clear();
    slot.used = 0;
  }
}

}  // namespace sf::cuda
