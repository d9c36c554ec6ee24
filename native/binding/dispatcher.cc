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

// The calls that may share the CPU, and how long one has it to itself.
constexpr size_t kMostCpuCalls = 4;
constexpr std::chrono::milliseconds kHeadStart{1};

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
    if (device <= kCpu) fresh->startCpuThread();
    dispatcher = fresh;
  }
  return *dispatcher;
}

Dispatcher::Dispatcher(int device)
    : device_(device),
      threads_(device > kCpu    ? cuda::kStreams
               : device == kCpu ? kMostCpuCalls
                                : 1) {
  for (int stream = 0; device > kCpu && stream < cuda::kStreams; ++stream)
    std::tie(threads_[stream].pace, threads_[stream].fewest) = kPaceAndFewest[stream];
}

void Dispatcher::startCpuThread() {
  std::thread(&Dispatcher::serveCpu, this, std::ref(threads_[threadsStarted_])).detach();
  ++threadsStarted_;
}

void Dispatcher::post(std::unique_ptr<Task> task) {
  if (device_ <= kCpu) task->pace = Pace::kQuick;
  const std::lock_guard lock(mutex_);
  queue_.push_back(std::move(task));
  summon(queue_.back()->pace);
}

// Gets one more thread to look at the queue, if there is one to be had.
void Dispatcher::summon(Pace pace) {
  for (Thread& thread : threads_) {
    if (thread.pace != pace || !isWorthWaking(thread)) continue;
    thread.idle = false;
    return thread.wake.notify_one();
  }
  // If the system has no room for it, the task just waits longer.
  if (device_ <= kCpu && threadsStarted_ < threads_.size()) errorOf([this] { startCpuThread(); });
}

bool Dispatcher::isWorthWaking(const Thread& thread) const {
  const auto isOwn = [&](const auto& task) { return task->pace == thread.pace; };
  if (thread.fewest == 1 && thread.idle) return std::ranges::any_of(queue_, isOwn);
  return thread.idle && static_cast<size_t>(std::ranges::count_if(queue_, isOwn)) >= thread.fewest;
}

void Dispatcher::serveCpu(Thread& thread) {
  std::unique_lock lock(mutex_);
  for (;;) {
    const bool early = roundsStarted_ > roundsEnded_ && cpu::Clock::now() < latestStart_ + kHeadStart;
    Tasks tasks = early ? Tasks() : take(thread, 1);
    if (tasks.empty()) {
      thread.idle = true;
      if (early && !queue_.empty())
        thread.wake.wait_until(lock, latestStart_ + kHeadStart);
      else
        thread.wake.wait(lock);
      thread.idle = false;
      continue;
    }
    ++roundsStarted_;
    latestStart_ = cpu::Clock::now();
    if (!queue_.empty()) summon(Pace::kQuick);
    lock.unlock();
    const std::exception_ptr error = errorOf([&] {
      const cpu::Turns::Seat seat(turns_);
      tasks.front()->run();
    });
    // The reply comes after this, or the caller's next task would go to another thread, whose caches are
    // cold.
    lock.lock();
    ++roundsEnded_;
    thread.reads.clear();
    thread.writes.clear();
    thread.idle = true;
    lock.unlock();
    tasks.front()->finish(error);
    tasks.clear();
    lock.lock();
    thread.idle = false;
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
    Tasks tasks = take(thread, kLargestRound);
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
Dispatcher::Tasks Dispatcher::take(Thread& thread, size_t most) {
  if (queue_.size() < thread.fewest) return {};
  Claims claims;
  for (const Thread& other : threads_) claims.add(other.reads, other.writes);
  std::vector<size_t> ready;
  for (size_t i = 0; i < queue_.size() && ready.size() < most; ++i) {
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
  // The first is the usual case, and the queue may be long.
  if (ready.back() == 0)
    queue_.pop_front();
  else
    std::erase(queue_, nullptr);
  return tasks;
}

}  // namespace sf
