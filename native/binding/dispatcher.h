// The threads that own a processor, shared by every JavaScript thread.
//
// The CPU's start tasks in the order that they came, and one beside another only if that is taking long,
// after which the two take turns. A batch's threads each have a lane of their own, with one thread. A GPU has
// one for each stream. It takes all the tasks that are waiting, as a round that shares its launches and its
// one wait. Everywhere, tasks that use the same arrays keep their order.
#pragma once

#include <condition_variable>
#include <cstdint>
#include <deque>
#include <exception>
#include <memory>
#include <mutex>
#include <vector>

#include "cpu/turns.h"

namespace sf {

// How long a task keeps a GPU's stream. Each pace has streams of its own, so none waits behind a slower one.
enum class Pace : uint8_t { kQuick, kChains, kLongChains };

struct Task {
  Task() = default;
  Task(const Task&) = delete;
  Task& operator=(const Task&) = delete;
  virtual ~Task() = default;

  // Does the work, or on a GPU, notes it in the round.
  virtual void run() = 0;
  // Reports the outcome, on the dispatcher's thread. `error` is null on success.
  virtual void finish(const std::exception_ptr& /*error*/) {}

  Pace pace = Pace::kQuick;
  // The arrays that it only reads, and the rest. It never overtakes, or joins, a task that writes what it
  // uses or uses what it writes.
  std::vector<const void*> reads, writes;
};

class Dispatcher {
 public:
  static constexpr int kCpu = -1;  // and its other lanes count down from here
  static Dispatcher& of(int device);

  void post(std::unique_ptr<Task> task);

 private:
  using Tasks = std::vector<std::unique_ptr<Task>>;

  struct Thread {
    Pace pace = Pace::kQuick;
    size_t fewest = 1;  // the waiting tasks for which it starts a round
    std::condition_variable wake;
    bool idle = false;
    std::vector<const void*> reads, writes;  // of the round in hand
  };

  explicit Dispatcher(int device);
  [[noreturn]] void serveCpu(Thread& thread);
  void startCpuThread();
  [[noreturn]] void serveGpu(int stream);
  Tasks take(Thread& thread, size_t most);
  void summon(Pace pace);
  bool isWorthWaking(const Thread& thread) const;

  const int device_;
  std::mutex mutex_;
  std::deque<std::unique_ptr<Task>> queue_;
  std::vector<Thread> threads_;
  size_t threadsStarted_ = 0;
  cpu::Turns turns_;
  cpu::Clock::time_point latestStart_;
  uint64_t roundsStarted_ = 0, roundsEnded_ = 0;
};

}  // namespace sf
