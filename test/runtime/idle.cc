// Stands for a device that is the slower side, however slow or loaded the host is: its work ends only when
// the process has nothing else to do. Calls then gather as they do behind a busy GPU.
#include <unistd.h>

#include <ctime>
#include <filesystem>
#include <fstream>
#include <string>
#include <thread>

#include "internal.h"

namespace host {
namespace {

std::mutex& turn = *new std::mutex;

int64_t threadTimeNs() {
  timespec time{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return time.tv_sec * int64_t{1'000'000'000} + time.tv_nsec;
}

bool othersSleep() {
  const std::string own = std::to_string(gettid());
  for (const auto& thread : std::filesystem::directory_iterator("/proc/self/task")) {
    std::string line;
    std::getline(std::ifstream(thread.path() / "stat"), line);
    // The state follows the thread's name, which is in brackets.
    if (thread.path().filename() != own && !line.empty() && line[line.rfind(')') + 2] != 'S') return false;
  }
  return true;
}

}  // namespace

void awaitIdleProcess() {
  // Work can pass from one thread to another while they are read, so one look is not enough.
  constexpr int kLooks = 2;
  const int64_t start = threadTimeNs();
  const std::lock_guard mine(turn);
  for (int quiet = 0; quiet < kLooks;) {
    quiet = othersSleep() ? quiet + 1 : 0;
    if (quiet == 0) std::this_thread::sleep_for(std::chrono::milliseconds(3));
  }
  panel().watchingNs += threadTimeNs() - start;
}

}  // namespace host
