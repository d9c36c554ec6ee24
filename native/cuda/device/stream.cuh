// One CUDA stream, with its memory and transfers. Work is queued, and only wait() waits for it.
#pragma once

#include <span>
#include <vector>

#include "cuda/device/check.cuh"

namespace sf::cuda {

// Part of a download, and where on the host it belongs.
struct Delivery {
  void* to;
  size_t offset, bytes;
};

class Stream {
 public:
  static constexpr size_t kSlotBytes = size_t{4} << 20;

  // May be called again after a failure. Without a pool, memory is slower to get and to free.
  void open(bool pooled);
  cudaStream_t handle() const { return stream_; }

  void* allocate(size_t bytes);
  void release(void* data) noexcept;

  // `from` may be reused at once; `to` is written by wait() at the latest.
  void upload(void* to, const void* from, size_t bytes);
  void download(void* to, const void* from, size_t bytes);
  // One transfer of up to kSlotBytes, whose parts go to different places.
  void download(std::span<const Delivery> parts, const void* from, size_t bytes);

  void wait();
  // After a failure: waits, and writes nothing more to the host.
  void abandon() noexcept;

 private:
  // Transfers pass through two pinned slots, so that the host copies one while the bus moves the other.
  struct Slot {
    void deliver();

    char* data = nullptr;
    size_t used = 0;
    cudaEvent_t done = nullptr;
    std::vector<Delivery> deliveries;
  };

  size_t stage(size_t bytes);

  bool pooled_ = false;
  cudaStream_t stream_ = nullptr;
  Slot slots_[2];
};

}  // namespace sf::cuda
