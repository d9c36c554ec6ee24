// The CUDA runtime is torn down at exit, so exit waits for the calls in hand and allows no more.
#pragma once

namespace sf {

// Held around any use of the CUDA runtime.
class ExitGate {
 public:
  ExitGate();
  ExitGate(const ExitGate&) = delete;
  ExitGate& operator=(const ExitGate&) = delete;
  ~ExitGate();

  // If not, the process is ending, and the runtime must be left alone.
  bool isOpen() const { return open_; }

  // Node's main thread calls it before any exit handler has run, which covers even the runtime's first call.
  static void close();

 private:
  bool open_;
};

}  // namespace sf
