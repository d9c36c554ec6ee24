#include "cpu/threads.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <exception>
#include <memory>
#include <mutex>
#include <system_error>
#include <thread>
#include <vector>

#include "cpu/turns.h"

namespace sf::cpu {
namespace {

// Each thread starts on its own share of the items, so that a repeated loop finds its data in the same
// cache, and then helps with the others'. So the caller never waits for a thread that has not started.
struct Loop {
  Loop(const std::function<void(int)>& work, int count, int threads)
      : work(work), count(count), threads(threads), shares(threads) {
    for (int rank = 0; rank < threads; ++rank) {
      shares[rank].next = static_cast<int>(int64_t{count} * rank / threads);
      shares[rank].end = static_cast<int>(int64_t{count} * (rank + 1) / threads);
    }
  }

  void drain(int rank) {
    int done = 0;
    for (int turn = 0; turn < threads; ++turn) {
      Share& share = shares[(rank + turn) % threads];
      for (; share.next < share.end; ++done) {
        const int item = share.next++;
        if (item >= share.end) break;
        try {
          // The seat lasts as long as an item is unfinished.
          if (seat != nullptr) seat->awaitTurn();
          if (!failed) work(item);
        } catch (...) {
          if (!failed.exchange(true)) error = std::current_exception();
        }
      }
    }
    finished += done;
  }

  struct alignas(64) Share {
    std::atomic<int> next;
    int end;
  };

  const std::function<void(int)>& work;
  const Turns::Seat* seat = Turns::Seat::current();
  const int count, threads;
  std::vector<Share> shares;
  std::atomic<int> finished{0};
  std::atomic<bool> failed{false};
  std::exception_ptr error;
};

// The first few microseconds of a wait are too short to be worth a system call.
void relax(int tries) {
  if (tries >= 200) return std::this_thread::yield();
#ifdef __x86_64__
  __builtin_ia32_pause();
#endif
}

class Pool {
 public:
  void run(const std::shared_ptr<Loop>& loop) {
    {
      const std::lock_guard lock(mutex_);
      growTo(loop->threads);
      loop_ = loop;
      ++generation_;
    }
    wake_.notify_all();
    loop->drain(0);
    for (int tries = 0; loop->finished < loop->count; ++tries) {
      if (loop->seat != nullptr) loop->seat->awaitTurn();
      relax(tries);
    }
    if (loop->failed) std::rethrow_exception(loop->error);
  }

 private:
  // Loops come in bursts, and waking a thread costs more than the shortest of them.
  static constexpr std::chrono::microseconds kLinger{200};

  void growTo(int threads) {
    try {
      for (; size_ < threads; ++size_) std::thread(&Pool::serve, this, size_).detach();
    } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): the others take its share
    }
  }

  void serve(int rank) {
    for (unsigned seen = 0;;) {
      // The caller may still hold the lock for a moment, and sleeping on it would cost far more.
      std::unique_lock lock(mutex_, std::defer_lock);
      for (int tries = 0; !lock.try_lock(); ++tries) relax(tries);
      wake_.wait(lock, [&] { return generation_ != seen && rank < loop_->threads; });
      seen = generation_;
      const std::shared_ptr<Loop> loop = loop_;
      lock.unlock();
      loop->drain(rank);
      const auto until = std::chrono::steady_clock::now() + kLinger;
      for (int tries = 0; generation_ == seen && std::chrono::steady_clock::now() < until; ++tries)
        relax(tries);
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
    const Turns::Seat* seat = Turns::Seat::current();
    for (int item = 0; item < count; ++item) {
      if (seat != nullptr) seat->awaitTurn();
      work(item);
    }
    return;
  }
  // Never destroyed: the process may exit while its threads are at work.
  static thread_local Pool& pool = *new Pool;
  pool.run(std::make_shared<Loop>(work, count, std::min(threads, count)));
}

}  // namespace sf::cpu
