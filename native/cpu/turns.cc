#include "cpu/turns.h"

#include <thread>

namespace sf::cpu {
namespace {

using namespace std::chrono_literals;

// Most calls of a small job end within this.
constexpr auto kYouth = 10ms;
constexpr auto kTurn = 10ms;
// After this, an item is done in any case, so that no run of young calls stops an old one.
constexpr auto kLongestWait = 50ms;
constexpr auto kNap = 250us;

thread_local const Turns::Seat* currentSeat = nullptr;

}  // namespace

Turns::Seat::Seat(Turns& turns) : turns_(turns) {
  const std::lock_guard lock(turns_.mutex_);
  turns_.seats_.push_back(this);
  turns_.count_ = turns_.seats_.size();
  currentSeat = this;
}

Turns::Seat::~Seat() {
  const std::lock_guard lock(turns_.mutex_);
  std::erase(turns_.seats_, this);
  turns_.count_ = turns_.seats_.size();
  currentSeat = nullptr;
}

const Turns::Seat* Turns::Seat::current() { return currentSeat; }

bool Turns::Seat::hasTurn() const {
  const std::lock_guard lock(turns_.mutex_);
  const std::vector<const Seat*>& seats = turns_.seats_;
  const Clock::time_point now = Clock::now();
  if (now - seats.back()->start_ < kYouth) return seats.back() == this;
  return seats[now.time_since_epoch() / kTurn % seats.size()] == this;
}

void Turns::Seat::waitAmongOthers() const {
  const Clock::time_point until = Clock::now() + kLongestWait;
  while (!hasTurn() && Clock::now() < until) std::this_thread::sleep_for(kNap);
}

}  // namespace sf::cpu
