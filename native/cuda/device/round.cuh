// The calls that one stream runs together. Each call's steps are noted in order, and then woven with the
// other calls': steps that run the same kernel become one launch. Small transfers are steps of a copying
// kernel, to or from a box that crosses the bus once for all of them. So a round costs about as many launches
// as one call of each kind.
#pragma once

#include <cstdint>
#include <exception>
#include <functional>
#include <vector>

#include "cuda/device/shared_launch.cuh"
#include "cuda/device/stream.cuh"

namespace sf::cuda {

class Round {
 public:
  // May be called again after a failure.
  void open(bool pooled);
  void startCall();
  // Runs all that was noted, and waits for it.
  void wait();
  // The same, at the round's end, after which a failure is forgotten.
  void finish();

  void* allocate(size_t bytes);
  void release(void* data, size_t bytes) noexcept;
  // `fresh` says that no step has used `to` yet.
  void upload(void* to, const void* from, size_t bytes, bool fresh);
  void download(void* to, const void* from, size_t bytes);

  template <auto kKernel, int kBlockThreads, class... Values>
  void share(dim3 grid, size_t sharedBytes, const Values&... values) {
    note<kKernel, kBlockThreads>(Kind::kWork, grid, sharedBytes, values...);
  }
  // A step that no other call joins.
  void alone(std::function<void(cudaStream_t)> queue);

 private:
  // In the order in which they are preferred, so that all uploads come first, and all downloads last.
  enum class Kind : uint8_t { kUpload, kWork, kDownload };

  struct Step {
    Kind kind;
    Launcher launcher = nullptr;  // null for a step alone
    dim3 grid = {};
    size_t sharedBytes = 0;
    size_t entry = 0, entryBytes = 0;  // in entries_, or once woven, in inbound_
    std::function<void(cudaStream_t)> queue = {};
  };

  struct Call {
    size_t next, end;  // in steps_
  };

  template <auto kKernel, int kBlockThreads, class... Values>
  void note(Kind kind, dim3 grid, size_t sharedBytes, const Values&... values) {
    using Entry = EntryOf<decltype(kKernel)>;
    static_assert(std::is_trivially_copyable_v<Entry> && alignof(Entry) <= kAlignment);
    const Entry entry(grid, values...);
    add({kind, launchTable<kKernel, kBlockThreads, Entry>, grid, sharedBytes, 0, sizeof entry}, &entry);
  }

  static constexpr size_t kAlignment = 16;

  void add(Step step, const void* entry = nullptr);
  void makeRoom(size_t inbound, size_t outbound);
  std::vector<Step> weave();
  void queueAll();
  void flush();

  Stream stream_;
  char *inbox_ = nullptr, *outbox_ = nullptr;  // on the device

  std::vector<Step> steps_;
  std::vector<Call> calls_;
  std::vector<char> entries_;
  std::vector<char> inbound_;         // what the inbox is to hold: small uploads, and then the tables
  std::vector<Delivery> deliveries_;  // from the outbox
  size_t outboundBytes_ = 0;
  std::vector<void*> released_;  // memory that is freed once the steps are queued
  size_t releasedBytes_ = 0;
  bool used_ = false;  // whether there is anything to wait for
  std::exception_ptr failure_;
};

}  // namespace sf::cuda
