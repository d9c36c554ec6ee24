// The thread that owns a processor: one for each GPU and one for the CPU, shared by every JavaScript
// thread. It runs tasks in the order that they came. A batch's threads each have a lane of the CPU.
#pragma once

#include <condition_variable>
#include <deque>
#include <exception>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

namespace sf {

struct Task {
  Task() = default;
  Task(const Task&) = delete;
  Task& operator=(const Task&) = delete;
  virtual ~Task() = default;

  // Does the work of a batch that starts with this task.
  virtual void run(std::span<const std::unique_ptr<Task>> batch) = 0;
  // Reports the outcome, on the dispatcher's thread. `error` is null on success.
  virtual void finish(const std::exception_ptr& /*error*/) {}

  // Waiting tasks with the same key, unless it is null, share their launches on a GPU.
  const void* batchKey = nullptr;
  // What the task reads or writes. It never overtakes, or joins, a task that shares any of it.
  std::vector<const void*> touches;
};

class Dispatcher {
 public:
  static constexpr int kCpu = -1;  // and its other lanes count down from here
  static Dispatcher& of(int device);

  void post(std::unique_ptr<Task> task);

 private:
  using Batch = std::vector<std::unique_ptr<Task>>;

  explicit Dispatcher(bool gpu);
  Batch take();

  const bool gpu_;
  std::mutex mutex_;
  std::condition_variable wake_;
  std::deque<std::unique_ptr<Task>> queue_;
};

}  // namespace sf
