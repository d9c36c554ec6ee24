// Devices and streams. Queued work runs only when the host waits for it, so a missing wait shows.
// There are two devices: 0 runs threads and blocks in ascending order, and 1 in descending order.
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <set>
#include <thread>
#include <utility>

#include "internal.h"

struct HostPool {};

struct HostEvent {
  HostStream* stream = nullptr;
  size_t position = 0;
};

namespace host {
namespace {

constexpr int kDevices = 2;
thread_local int chosenDevice = 0;
thread_local cudaError_t lastError = cudaSuccess;

void nap() { std::this_thread::sleep_for(std::chrono::milliseconds(1)); }

// The real runtime makes its context in the first call, and tears it down at exit, whatever other threads are
// doing.
void start() {
  static std::atomic<bool> starting = false;
  static std::once_flag once;
  std::call_once(once, [] {
    starting = true;
    std::atexit([] {
      if (starting) fault("the process exited while the context was being made");
    });
    std::this_thread::sleep_for(std::chrono::milliseconds(std::exchange(panel().startMs, -panel().startMs)));
    starting = false;
  });
}

cudaError_t runUntil(HostStream& stream, size_t position) {
  if (panel().busyDevice != 0) awaitIdleProcess();
  auto held = lock();
  if (panel().heldWaits < panel().hold) {
    for (++panel().heldWaits; panel().hold != 0; held.lock()) {
      held.unlock();
      nap();
    }
    --panel().heldWaits;
  }
  ++panel().waits;
  if (isLost()) return fail(cudaErrorIllegalAddress);
  if (stream.finished >= position) return cudaSuccess;
  openDeviceMemory(stream);
  for (; stream.finished < position; ++stream.finished) {
    stream.queue.front()();
    stream.queue.pop_front();
  }
  closeDeviceMemory();
  return cudaSuccess;
}

Panel* mapPanel() {
  const char* path = std::getenv("SPARSE_FRAME_HOST_PANEL");
  static Panel unseen;
  if (path == nullptr) return &unseen;
  const int file = open(path, O_RDWR);
  void* mapping = mmap(nullptr, sizeof(Panel), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  if (mapping == MAP_FAILED) fault("the panel's file cannot be mapped");
  close(file);
  return static_cast<Panel*>(mapping);
}

}  // namespace

void fault(const char* message) {
  std::fprintf(stderr, "host runtime: %s\n", message);
  std::abort();
}

Panel& panel() {
  static Panel* mapped = mapPanel();
  return *mapped;
}

std::unique_lock<std::mutex> lock() {
  static auto& mutex = *new std::mutex;
  return std::unique_lock(mutex);
}

int currentDevice() { return chosenDevice; }
bool isLost() { return (panel().lostDevices >> chosenDevice & 1) != 0; }
cudaError_t fail(cudaError_t error) { return lastError = error; }

void enqueue(cudaStream_t stream, std::function<void()> work) {
  if (stream == nullptr || stream->device != chosenDevice)
    fault("work for the default stream, or another device's");
  stream->queue.push_back(std::move(work));
}

void enqueueKernel(const void* kernel, dim3 grid, dim3 block, size_t sharedBytes, cudaStream_t stream,
                   std::function<void()> thread) {
  const auto held = lock();
  const bool gridFits = grid.x - 1 < 0x7FFFFFFFu && grid.y - 1 < 65535 && grid.z - 1 < 65535;
  if (isLost() || panel().oldDriver != 0) {
    fail(isLost() ? cudaErrorIllegalAddress : cudaErrorUnsupportedPtxVersion);
    return;
  }
  if (!gridFits || block.x - 1 >= 1024 || sharedBytes > size_t{48} << 10) {
    fail(cudaErrorInvalidConfiguration);
    return;
  }
  if (block.x % 32 != 0 || block.y * block.z != 1) fault("only rows of whole warps are supported");
  ++panel().launches;
  static auto& kernels = *new std::set<const void*>;
  if (kernels.insert(kernel).second) ++panel().kernelsLaunched;
  if (panel().countOnly != 0) return;
  enqueue(stream, [=, thread = std::move(thread)] {
    runKernel(grid, block, sharedBytes, stream->device == 1, thread);
  });
}

}  // namespace host

const char* cudaGetErrorString(cudaError_t error) {
  constexpr const char* kTexts[] = {"no error",
                                    "invalid argument",
                                    "out of memory",
                                    "invalid configuration argument",
                                    "operation not supported",
                                    "an illegal memory access was encountered",
                                    "the provided PTX was compiled with an unsupported toolchain",
                                    "no kernel image is available"};
  return kTexts[error];
}

cudaError_t cudaGetLastError() { return std::exchange(host::lastError, cudaSuccess); }

cudaError_t cudaRuntimeGetVersion(int* version) {
  *version = 13000;
  return cudaSuccess;
}

cudaError_t cudaDriverGetVersion(int* version) { return cudaRuntimeGetVersion(version); }

cudaError_t cudaGetDeviceCount(int* count) {
  *count = host::kDevices;
  return cudaSuccess;
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int /*device*/) {
  *properties = {"host runtime, not a GPU", 0, 0, size_t{4} << 30};
  return cudaSuccess;
}

cudaError_t cudaSetDevice(int device) {
  if (device < 0 || device >= host::kDevices) return host::fail(cudaErrorInvalidValue);
  host::start();
  host::chosenDevice = device;
  return cudaSuccess;
}

cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr /*attribute*/, int /*device*/) {
  *value = host::panel().noPools == 0 ? 1 : 0;
  return cudaSuccess;
}

cudaError_t cudaDeviceSynchronize() { return cudaSuccess; }

cudaError_t cudaDeviceGetDefaultMemPool(cudaMemPool_t* pool, int /*device*/) {
  if (host::panel().noPools != 0) return host::fail(cudaErrorNotSupported);
  static HostPool only;
  *pool = &only;
  return cudaSuccess;
}

cudaError_t cudaMemPoolTrimTo(cudaMemPool_t /*pool*/, size_t /*kept*/) {
  const auto held = host::lock();
  ++host::panel().trims;
  return cudaSuccess;
}

cudaError_t cudaMemPoolSetAttribute(cudaMemPool_t /*pool*/, cudaMemPoolAttr /*attribute*/, void* /*value*/) {
  return cudaSuccess;
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned /*flags*/) {
  *stream = new HostStream{host::chosenDevice, {}};
  return cudaSuccess;
}

// Only one thread queues on a stream.
cudaError_t cudaStreamSynchronize(cudaStream_t stream) { return host::runUntil(*stream, stream->end()); }

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned /*flags*/) {
  *event = new HostEvent;
  return cudaSuccess;
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  const auto held = host::lock();
  *event = {stream, stream->end()};
  return cudaSuccess;
}

cudaError_t cudaEventSynchronize(cudaEvent_t event) {
  return event->stream != nullptr ? host::runUntil(*event->stream, event->position) : cudaSuccess;
}
