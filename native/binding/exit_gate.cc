#include "binding/exit_gate.h"

#include <atomic>
#include <chrono>
#include <cstdlib>
#include <thread>

namespace sf {
namespace {

std::atomic<int> inside{0};
std::atomic<bool> closed{false};

}  // namespace

ExitGate::ExitGate() {
  ++inside;
  open_ = !closed;
}

ExitGate::~ExitGate() {
  // For a program that loads the addon only in worker threads, which Node stops before this handler runs.
  // It is set after the runtime's own, so that it runs before them.
  [[maybe_unused]] static const int registered = open_ ? std::atexit(close) : 0;
  --inside;
}

void ExitGate::close() {
  closed = true;
  while (inside > 0) std::this_thread::sleep_for(std::chrono::milliseconds(1));
}

}  // namespace sf
