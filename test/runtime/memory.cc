// Device memory starts as garbage, ends at an unmapped page, and is closed to the host. Copies
// must lie within allocations, and their host side must be pinned. Memory that a stream has yet to allocate
// or to write is closed to the other streams too, so a missing wait between them shows.
#include <sanitizer/asan_interface.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <map>
#include <memory>
#include <utility>

#include "internal.h"

namespace host {
namespace {

constexpr int kPinned = -1;
constexpr size_t kFence = 64;  // bytes before an allocation that are checked for stray writes

struct Allocation {
  std::unique_ptr<Guarded> memory;
  int device;
  bool freed = false;  // by the host; the stream may still be using it
  bool open = false;
  // The streams that allocate or write it, each with the position in its queue at which it last does.
  std::map<const HostStream*, size_t> writers = {};
};

std::map<const char*, Allocation>& allocations() {
  static auto& all = *new std::map<const char*, Allocation>;
  return all;
}

Allocation* holder(int device, const void* pointer, size_t bytes) {
  const auto* first = static_cast<const char*>(pointer);
  auto found = allocations().upper_bound(first);
  if (found == allocations().begin()) return nullptr;
  Allocation& allocation = (--found)->second;
  const bool holds = !allocation.freed && allocation.device == device &&
                     first + bytes <= found->first + allocation.memory->bytes;
  return holds ? &allocation : nullptr;
}

// For the work that is queued next.
void noteWrite(Allocation& allocation, const HostStream* stream) {
  allocation.writers[stream] = stream->end() + 1;
}

void* allocate(int device, size_t bytes) {
  auto memory = std::make_unique<Guarded>(bytes);
  if (device != kPinned) memory->setOpen(false);
  char* data = memory->data;
  allocations()[data] = {std::move(memory), device};
  return data;
}

cudaError_t allocateOnDevice(void** data, size_t bytes) {
  constexpr int64_t kUsualLimit = int64_t{4} << 30;
  if (isLost()) return fail(cudaErrorIllegalAddress);
  ++panel().allocations;
  if (panel().countOnly != 0) {
    // Addresses that are never used, but are all different.
    static uintptr_t next = uintptr_t{1} << 60;
    *data = reinterpret_cast<void*>(next += (bytes + 255) / 256 * 256);  // NOLINT(performance-no-int-to-ptr)
    return cudaSuccess;
  }
  const int64_t limit = panel().memoryLimit > 0 ? panel().memoryLimit : kUsualLimit;
  if (panel().liveBytes + static_cast<int64_t>(bytes) > limit) return fail(cudaErrorMemoryAllocation);
  panel().liveBytes += static_cast<int64_t>(bytes);
  *data = allocate(currentDevice(), bytes);
  return cudaSuccess;
}

// Returns what removes the memory for good.
std::function<void()> markFreed(void* data) {
  const auto found = allocations().find(static_cast<char*>(data));
  if (found == allocations().end() || holder(currentDevice(), data, 0) == nullptr)
    fault("a free of memory that is not held");
  found->second.freed = true;
  panel().liveBytes -= static_cast<int64_t>(found->second.memory->bytes);
  return [found] { allocations().erase(found); };
}

__attribute__((no_sanitize("address"))) bool untouched(const char* first, const char* end) {
  for (; first < end; ++first) {
    if (*first != '\xFF') return false;
  }
  return true;
}

}  // namespace

Guarded::Guarded(size_t bytes) : bytes(bytes) {
  const auto page = static_cast<size_t>(sysconf(_SC_PAGESIZE));
  const size_t aligned = (bytes + 15) / 16 * 16;
  mapped_ = (aligned + kFence + page - 1) / page * page;
  void* mapping = mmap(nullptr, mapped_ + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping == MAP_FAILED) fault("the host is out of memory");
  pages_ = static_cast<char*>(mapping) + page;
  data = pages_ + mapped_ - aligned;
  setOpen(true);
  std::memset(pages_, 0xFF, mapped_);
  ASAN_POISON_MEMORY_REGION(pages_, mapped_);
  ASAN_UNPOISON_MEMORY_REGION(data, bytes);
}

Guarded::~Guarded() {
  const auto page = static_cast<size_t>(sysconf(_SC_PAGESIZE));
  setOpen(true);
  setOpen(false);
  ASAN_UNPOISON_MEMORY_REGION(pages_, mapped_);
  munmap(pages_ - page, mapped_ + 2 * page);
}

void Guarded::setOpen(bool open) const {
  if (!open && !(untouched(data - kFence, data) && untouched(data + bytes, pages_ + mapped_)))
    fault("write out of bounds");
  mprotect(pages_, mapped_, open ? PROT_READ | PROT_WRITE : PROT_NONE);
}

void openDeviceMemory(const HostStream& stream) {
  const auto isAwaited = [&](const auto& writer) {
    return writer.first != &stream && writer.first->finished < writer.second;
  };
  for (auto& [data, allocation] : allocations()) {
    allocation.open =
        allocation.device == stream.device && std::ranges::none_of(allocation.writers, isAwaited);
    if (allocation.open) allocation.memory->setOpen(true);
  }
}

void closeDeviceMemory() {
  for (auto& [data, allocation] : allocations()) {
    if (std::exchange(allocation.open, false)) allocation.memory->setOpen(false);
  }
}

void useDevicePointer(const void* pointer, bool written, cudaStream_t stream) {
  if (pointer == nullptr || panel().countOnly != 0) return;
  const auto held = lock();
  Allocation* allocation = holder(currentDevice(), pointer, 1);
  if (allocation == nullptr) fault("a kernel was given memory that is not its device's");
  if (written) noteWrite(*allocation, stream);
}

}  // namespace host

using host::currentDevice, host::holder, host::panel;

cudaError_t cudaMallocHost(void** data, size_t bytes) {
  const auto held = host::lock();
  *data = host::allocate(host::kPinned, bytes);
  return cudaSuccess;
}

cudaError_t cudaMalloc(void** data, size_t bytes) {
  const auto held = host::lock();
  return host::allocateOnDevice(data, bytes);
}

cudaError_t cudaFree(void* data) {
  const auto held = host::lock();
  if (panel().countOnly == 0) host::markFreed(data)();
  return cudaSuccess;
}

cudaError_t cudaMallocAsync(void** data, size_t bytes, cudaStream_t stream) {
  const auto held = host::lock();
  if (panel().noPools != 0) return host::fail(cudaErrorNotSupported);
  const cudaError_t status = host::allocateOnDevice(data, bytes);
  if (status != cudaSuccess || panel().countOnly != 0) return status;
  host::noteWrite(*holder(currentDevice(), *data, 0), stream);
  host::enqueue(stream, [] {});
  return cudaSuccess;
}

cudaError_t cudaFreeAsync(void* data, cudaStream_t stream) {
  const auto held = host::lock();
  if (panel().countOnly == 0) host::enqueue(stream, host::markFreed(data));
  return cudaSuccess;
}

cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind kind,
                            cudaStream_t stream) {
  const auto held = host::lock();
  if (host::isLost()) return host::fail(cudaErrorIllegalAddress);
  ++panel().copies;
  if (kind == cudaMemcpyHostToDevice) panel().bytesUp += static_cast<int64_t>(bytes);
  if (kind == cudaMemcpyDeviceToHost) panel().bytesDown += static_cast<int64_t>(bytes);
  if (panel().countOnly != 0) return cudaSuccess;
  host::Allocation* target =
      holder(kind == cudaMemcpyDeviceToHost ? host::kPinned : currentDevice(), to, bytes);
  if (target == nullptr ||
      holder(kind == cudaMemcpyHostToDevice ? host::kPinned : currentDevice(), from, bytes) == nullptr)
    return host::fail(cudaErrorInvalidValue);
  host::noteWrite(*target, stream);
  host::enqueue(stream, [=] {
    std::memcpy(to, from, bytes);
    if (kind == cudaMemcpyDeviceToHost && panel().spoilResults != 0) std::memset(to, 0, bytes / 8 * 4);
  });
  return cudaSuccess;
}
