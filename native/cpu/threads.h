// A CPU dispatcher's thread pool.
#pragma once

#include <functional>

namespace sf::cpu {

// Runs work(0) to work(count - 1) on up to `threads` threads, the caller's among them, and
// rethrows the first exception. Only a CPU dispatcher calls it. Calls may nest only if at most one of them
// has both several threads and several items.
void parallelFor(int threads, int count, const std::function<void(int)>& work);

}  // namespace sf::cpu
