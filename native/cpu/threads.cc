#include "cpu/threads.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <exception>
#include <memory>
#include <mutex>
#include <thread>

namespace sf::cpu {
namespace {

// Items are claimed one at a time, so the caller never waits for a thread that has not started.
struct Loop {
  Loop(const std::function<void(int)>& work, int count, int threads)
      : work(work), count(count), threads(threads) {}

  void drain() {
    for (int item = next++; item < count; item = next++) {
      try {
        if (!failed) work(item);
      } catch (...) {
        if (!failed.exchange(true)) error = std::current_exception();
      }
      ++finished;
    }
  }

  const std::function<void(int)>& work;
  const int count, threads;
  std::atomic<int> next{0}, finished{0};
  std::atomic<bool> failed{false};
  std::exception_ptr error;
};

class Pool {
 public:
  void run(const std::shared_ptr<Loop>& loop) {
    {
      const std::lock_guard lock(mutex_);
      for (; size_ < loop->threads; ++size_) std::thread(&Pool::serve, this, size_).detach();
      loop_ = loop;
      ++generation_;
    }
    wake_.notify_all();
    loop->drain();
    while (loop->finished < loop->count) std::this_thread::yield();
    if (loop->failed) std::rethrow_exception(loop->error);
  }

 private:
  // Loops come in bursts, and waking a thread costs more than the shortest of them.
  static constexpr std::chrono::microseconds kLinger{200};

  void serve(int rank) {
    for (unsigned seen = 0;;) {
      std::unique_lock lock(mutex_);
      wake_.wait(lock, [&] { return generation_ != seen && rank < loop_->threads; });
      seen = generation_;
      const std::shared_ptr<Loop> loop = loop_;
      lock.unlock();
      loop->drain();
      const auto until = std::chrono::steady_clock::now() + kLinger;
      while (generation_ == seen && std::chrono::steady_clock::now() < until) std::this_thread::yield();
    }
  }

  std::mutex mutex_;
  std::condition_variable wake_;
  std::shared_ptr<Loop> loop_;
  std::atomic<unsigned> generation_{0};
  int size_ = 1;
};

}  // namespace

void parallelFor(int threads, int count, const std::function<void(int)>& work) {
  if (threads <= 1 || count <= 1) {
    for (int item = 0; item < count; ++item) work(item);
    return;
  }
  // Never destroyed: the process may exit while its threads are at work.
  static thread_local Pool& pool = *new Pool;
  pool.run(std::make_shared<Loop>(work, count, std::min(threads, count)));
}

}  // namespace sf::cpu
