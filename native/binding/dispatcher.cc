#include "binding/dispatcher.h"

#include <pthread.h>

#include <algorithm>
#include <map>
#include <thread>
#include <tuple>
#include <unordered_set>

#include "binding/exit_gate.h"
#include "core/failure.h"
#include "core/streams.h"

namespace sf {
namespace {

constexpr size_t kLargestRound = 256;
// A second stream of a pace lets the host prepare one round while the device runs another. It waits for a
// quarter of a batch's usual jobs, since smaller rounds would share less.
constexpr size_t kBacklog = 16;
constexpr std::pair<Pace, size_t> kPaceAndFewest[cuda::kStreams] = {{Pace::kQuick, 1},
                                                                    {Pace::kQuick, kBacklog},
                                                                    {Pace::kChains, 1},
                                                                    {Pace::kChains, kBacklog},
                                                                    {Pace::kLongChains, 1}};
// After this long without a task, a GPU's spare memory goes back to the driver.
constexpr std::chrono::seconds kIdle{2};

template <class Work>
std::exception_ptr errorOf(Work work) {
  try {
    work();
    return nullptr;
  } catch (const std::exception&) {
    return std::current_exception();
  }
}

void runRound(std::vector<std::unique_ptr<Task>> tasks) {
  const ExitGate gate;
  if (!gate.isOpen()) {
    const auto error = std::make_exception_ptr(DeviceFailure("the process is ending"));
    // They are never destroyed, as that could free memory on the device.
    for (auto& task : tasks) task.release()->finish(error);
    return;
  }
  std::vector<std::exception_ptr> errors;
  errors.reserve(tasks.size());
  for (const auto& task : tasks) {
    errors.push_back(errorOf([&] {
      cuda::startCall();
      task->run();
    }));
  }
  const std::exception_ptr common = errorOf(cuda::finishRound);
  for (size_t i = 0; i < tasks.size(); ++i) tasks[i]->finish(common ? common : errors[i]);
  tasks.clear();  // inside the gate
}

// The arrays that earlier tasks use.
struct Claims {
  void add(const std::vector<const void*>& read, const std::vector<const void*>& written) {
    reads.insert(read.begin(), read.end());
    writes.insert(written.begin(), written.end());
  }
  bool block(const Task& task) const {
    const auto isWritten = [this](const void* array) { return writes.contains(array); };
    const auto isUsed = [&](const void* array) { return isWritten(array) || reads.contains(array); };
    return std::ranges::any_of(task.reads, isWritten) || std::ranges::any_of(task.writes, isUsed);
  }
  std::unordered_set<const void*> reads, writes;
};

}  // namespace

Dispatcher& Dispatcher::of(int device) {
  // Never destroyed: the process may exit while a dispatcher is at work.
  static std::mutex& mutex = *new std::mutex;
  static auto& all = *new std::map<int, Dispatcher*>;
  const std::lock_guard lock(mutex);
  Dispatcher*& dispatcher = all[device];
  if (dispatcher == nullptr) {
    // If a thread cannot be started, those that were are left waiting on a dispatcher that gets no task.
    auto* fresh = new Dispatcher(device);
    for (int stream = 0; device > kCpu && stream < cuda::kStreams; ++stream)
      std::thread(&Dispatcher::serveGpu, fresh, stream).detach();
    if (device <= kCpu) std::thread(&Dispatcher::serveCpu, fresh).detach();
    dispatcher = fresh;
  }
  return *dispatcher;
}

Dispatcher::Dispatcher(int device) : device_(device), threads_(device > kCpu ? cuda::kStreams : 1) {
  for (size_t i = 0; i < threads_.size(); ++i)
    std::tie(threads_[i].pace, threads_[i].fewest) = kPaceAndFewest[i];
}

void Dispatcher::post(std::unique_ptr<Task> task) {
  if (device_ <= kCpu) task->pace = Pace::kQuick;
  std::unique_lock lock(mutex_);
  queue_.push_back(std::move(task));
  for (Thread& thread : threads_) {
    if (thread.pace != queue_.back()->pace || !isWorthWaking(thread)) continue;
    thread.idle = false;
    lock.unlock();
    return thread.wake.notify_one();
  }
}

bool Dispatcher::isWorthWaking(const Thread& thread) const {
  const auto isOwn = [&](const auto& task) { return task->pace == thread.pace; };
  return thread.idle && static_cast<size_t>(std::ranges::count_if(queue_, isOwn)) >= thread.fewest;
}

void Dispatcher::serveCpu() {
  Thread& thread = threads_.front();
  for (;;) {
    std::unique_lock lock(mutex_);
    while (queue_.empty()) {
      thread.idle = true;
      thread.wake.wait(lock);
    }
    thread.idle = false;
    const std::unique_ptr<Task> task = std::move(queue_.front());
    queue_.pop_front();
    lock.unlock();
    task->finish(errorOf([&] { task->run(); }));
  }
}

void Dispatcher::serveGpu(int stream) {
#ifdef __linux__
  pthread_setname_np(pthread_self(), "gpu stream");  // for profilers
#endif
  cuda::bindThread(device_, stream);
  Thread& thread = threads_[stream];
  std::unique_lock lock(mutex_);
  for (uint64_t roundsAtRelease = 0;;) {
    Tasks tasks = takeRound(thread);
    if (!tasks.empty()) {
      ++roundsStarted_;
      lock.unlock();
      runRound(std::move(tasks));
      lock.lock();
      ++roundsEnded_;
      thread.reads.clear();
      thread.writes.clear();
      // Their tasks may have waited for this round's arrays.
      for (Thread& other : threads_) {
        if (isWorthWaking(other)) other.wake.notify_one();
      }
      continue;
    }
    thread.idle = true;
    if (stream > 0 || roundsAtRelease == roundsStarted_) {
      thread.wake.wait(lock);
    } else if (const uint64_t seen = roundsEnded_;
               thread.wake.wait_for(lock, kIdle) == std::cv_status::timeout && seen == roundsStarted_) {
      roundsAtRelease = seen;
      lock.unlock();
      if (const ExitGate gate; gate.isOpen()) cuda::releaseIdleMemory();
      lock.lock();
    }
    thread.idle = false;
  }
}

// The waiting tasks of a thread's pace that depend on no other, unless they are too few.
Dispatcher::Tasks Dispatcher::takeRound(Thread& thread) {
  if (queue_.size() < thread.fewest) return {};
  Claims claims;
  for (const Thread& other : threads_) claims.add(other.reads, other.writes);
  std::vector<size_t> ready;
  for (size_t i = 0; i < queue_.size() && ready.size() < kLargestRound; ++i) {
    const Task& task = *queue_[i];
    if (task.pace == thread.pace && !claims.block(task)) ready.push_back(i);
    claims.add(task.reads, task.writes);
  }
  if (ready.size() < thread.fewest) return {};
  Tasks tasks;
  for (const size_t i : ready) {
    const Task& task = *tasks.emplace_back(std::move(queue_[i]));
    thread.reads.insert(thread.reads.end(), task.reads.begin(), task.reads.end());
    thread.writes.insert(thread.writes.end(), task.writes.begin(), task.writes.end());
  }
  std::erase(queue_, nullptr);
  return tasks;
}

}  // namespace sf
