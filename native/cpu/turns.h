// Shares the processor between calls that run at once, each on threads of its own. They stop between the
// items of their loops, so that about one is at work at any time: a young call if there is one, and else each
// in turn.
#pragma once

#include <atomic>
#include <chrono>
#include <mutex>
#include <vector>

namespace sf::cpu {

using Clock = std::chrono::steady_clock;

class Turns {
 public:
  // A call's place, for as long as it runs.
  class Seat {
   public:
    explicit Seat(Turns& turns);
    Seat(const Seat&) = delete;
    Seat& operator=(const Seat&) = delete;
    ~Seat();

    // That of the call which this thread is running, or null.
    static const Seat* current();
    // Any of the call's threads may wait.
    void awaitTurn() const {
      if (turns_.count_ > 1) waitAmongOthers();
    }

   private:
    void waitAmongOthers() const;
    bool hasTurn() const;

    Turns& turns_;
    const Clock::time_point start_ = Clock::now();
  };

 private:
  std::mutex mutex_;
  std::vector<const Seat*> seats_;  // oldest first
  std::atomic<size_t> count_{0};
};

}  // namespace sf::cpu
