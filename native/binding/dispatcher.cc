#include "binding/dispatcher.h"

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <map>
#include <optional>
#include <thread>
#include <unordered_set>

#include "core/backend.h"

namespace sf {
namespace {

constexpr size_t kLargestBatch = 256;

void runBatch(std::span<const std::unique_ptr<Task>> batch) {
  std::exception_ptr error;
  try {
    batch.front()->run(batch);
  } catch (const OutOfDeviceMemory&) {
    if (batch.size() > 1) {
      runBatch(batch.first(batch.size() / 2));
      runBatch(batch.subspan(batch.size() / 2));
      return;
    }
    error = std::current_exception();
  } catch (const std::exception&) {
    error = std::current_exception();
  }
  for (const auto& task : batch) task->finish(error);
}

// The CUDA runtime is torn down at exit, so exit waits for the batches in hand and allows no more.
class ExitGate {
 public:
  ExitGate() {
    ++inside_;
    if (!closed_) return;
    --inside_;
    for (;;) std::this_thread::sleep_for(std::chrono::hours(1));
  }

  // The handler is set after the first work on a GPU, so that it runs before the runtime's own.
  ~ExitGate() {
    --inside_;
    [[maybe_unused]] static const int registered = std::atexit([] {
      closed_ = true;
      while (inside_ > 0) std::this_thread::yield();
    });
  }

 private:
  static inline std::atomic<int> inside_{0};
  static inline std::atomic<bool> closed_{false};
};

}  // namespace

Dispatcher& Dispatcher::of(int device) {
  // Never destroyed: the process may exit while a dispatcher is at work.
  static std::mutex& mutex = *new std::mutex;
  static auto& all = *new std::map<int, Dispatcher*>;
  const std::lock_guard lock(mutex);
  Dispatcher*& dispatcher = all[device];
  if (dispatcher == nullptr) dispatcher = new Dispatcher(device > kCpu);
  return *dispatcher;
}

Dispatcher::Dispatcher(bool gpu) : gpu_(gpu) {
  std::thread([this] {
    for (;;) {
      Batch batch = take();
      std::optional<ExitGate> gate;
      if (gpu_) gate.emplace();
      runBatch(batch);
      batch.clear();  // which may free memory on the device
    }
  }).detach();
}

void Dispatcher::post(std::unique_ptr<Task> task) {
  {
    const std::lock_guard lock(mutex_);
    queue_.push_back(std::move(task));
  }
  wake_.notify_one();
}

Dispatcher::Batch Dispatcher::take() {
  std::unique_lock lock(mutex_);
  wake_.wait(lock, [this] { return !queue_.empty(); });
  const void* key = gpu_ ? queue_.front()->batchKey : nullptr;
  Batch batch;
  if (key == nullptr) {
    batch.push_back(std::move(queue_.front()));
    queue_.pop_front();
    return batch;
  }
  std::unordered_set<const void*> touched;
  for (auto& task : queue_) {
    const bool free =
        std::ranges::none_of(task->touches, [&](const void* item) { return touched.contains(item); });
    touched.insert(task->touches.begin(), task->touches.end());
    if (free && task->batchKey == key) batch.push_back(std::move(task));
    if (batch.size() == kLargestBatch) break;
  }
  std::erase(queue_, nullptr);
  return batch;
}

}  // namespace sf
