// What the parts of the host runtime share.
#pragma once

#include <cuda_runtime.h>

#include <mutex>

namespace host {

// Mapped from the file that SPARSE_FRAME_HOST_PANEL names, so that tests can read and set it.
struct Panel {
  int64_t launches, waits, liveBytes, bytesMoved;
  int64_t memoryLimit;   // 0 for none
  int64_t spoilResults;  // if set, whatever is copied to the host is wrong
  int64_t hideSymbols;   // if set, dlsym finds nothing
};
Panel& panel();

// Held by every call of the runtime, and so while anything runs.
std::unique_lock<std::mutex> lock();
int currentDevice();
cudaError_t fail(cudaError_t error);
void enqueue(cudaStream_t stream, std::function<void()> work);

// Memory that starts as garbage and ends at an unmapped page.
class Guarded {
 public:
  explicit Guarded(size_t bytes);
  Guarded(const Guarded&) = delete;
  Guarded& operator=(const Guarded&) = delete;
  ~Guarded();

  void spoil() const { std::memset(data, 0xFF, bytes); }
  // Closing also checks that nothing was written just outside.
  void setOpen(bool open) const;

  char* data;
  size_t bytes;

 private:
  char* pages_;
  size_t mapped_;
};

// A device's memory can be touched only while that device's work runs.
void openDeviceMemory(int device, bool open);
void runKernel(dim3 grid, dim3 block, size_t sharedBytes, bool reversed, const std::function<void()>& thread);

}  // namespace host
