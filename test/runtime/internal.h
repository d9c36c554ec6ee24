// What the parts of the host runtime share.
#pragma once

#include <cuda_runtime.h>

#include <deque>
#include <mutex>

struct HostStream {
  size_t end() const { return finished + queue.size(); }

  int device;
  std::deque<std::function<void()>> queue;
  size_t finished = 0;
};

namespace host {

// Mapped from the file that SPARSE_FRAME_HOST_PANEL names, so that tests can read and set it.
struct Panel {
  int64_t launches, waits, copies, allocations, liveBytes, bytesUp, bytesDown, trims;
  int64_t kernelsLaunched;  // how many different ones
  int64_t watchingNs;       // the processor time that `busyDevice` has taken

  int64_t memoryLimit;   // 0 for none
  int64_t spoilResults;  // if set, whatever is copied to the host is wrong
  int64_t hideSymbols;   // if set, dlsym finds nothing
  int64_t noPools;       // if set, the devices have no memory pools
  int64_t oldDriver;     // if set, launches fail as they do for PTX that is too new
  int64_t lostDevices;   // a bit for each device that refuses every call, as after an illegal address
  int64_t startMs;       // how long the first call takes; it is negated when that call starts
  int64_t heldWaits;     // the number of waits that `hold` is keeping
  int64_t hold;          // while it is set, as many waits as it says do not end
  int64_t countOnly;     // if set from the start, nothing is run, copied or checked
  int64_t busyDevice;    // if set, a wait ends only when the process has nothing else to do
};
Panel& panel();

// Held by every call of the runtime, and so while anything runs.
std::unique_lock<std::mutex> lock();
int currentDevice();
cudaError_t fail(cudaError_t error);
bool isLost();
void enqueue(cudaStream_t stream, std::function<void()> work);
// Returns once every other thread of the process sleeps.
void awaitIdleProcess();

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

// A device's memory can be touched only while one of its streams runs, and not while another has yet to write
// it.
void openDeviceMemory(const HostStream& stream);
void closeDeviceMemory();
void runKernel(dim3 grid, dim3 block, size_t sharedBytes, bool reversed, const std::function<void()>& thread);

}  // namespace host
