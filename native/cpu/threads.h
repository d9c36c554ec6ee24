// A CPU dispatcher's thread pool.
#pragma once

#include <functional>

namespace sf::cpu {

// Runs work(0) to work(count - 1) on up to `threads` threads, the caller's among them, and
// rethrows the first exception. Only a CPU dispatcher calls it, and calls do not nest.
void parallelFor(int threads, int count, const std::function<void(int)>& work);

}  // namespace sf::cpu
