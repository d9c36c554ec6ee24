// Prints this machine's float32 arithmetic rate, its memory bandwidth and the size of its last cache.
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <thread>
#include <vector>

namespace {

#ifdef __AVX512F__
constexpr int kLanes = 16;
#elif defined(__AVX__)
constexpr int kLanes = 8;
#else
constexpr int kLanes = 4;
#endif
using Vector = float __attribute__((vector_size(4 * kLanes)));

// Enough independent sums to hide the latency of one.
constexpr int kSums = 12;
volatile float sink;

template <class Next>
void accumulate(size_t rounds, Next next) {
  Vector sums[kSums] = {};
  for (int k = 0; k < kSums; ++k) sums[k] += static_cast<float>(k);
  for (size_t i = 0; i < rounds; ++i) {
#pragma GCC unroll 12
    for (int k = 0; k < kSums; ++k) sums[k] = next(sums[k], i * kSums + k);
  }
  for (const Vector& sum : sums) {
    for (int lane = 0; lane < kLanes; ++lane) sink = sum[lane];
  }
}

template <class Work>
double bestSeconds(int threads, Work work) {
  double best = 1e9;
  for (int run = 0; run < 5; ++run) {
    const auto start = std::chrono::steady_clock::now();
    {
      std::vector<std::jthread> team(threads);
      for (int rank = 0; rank < threads; ++rank) team[rank] = std::jthread(work, rank);
    }
    best = std::min(best, std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
  }
  return best;
}

}  // namespace

int main(int /*count*/, char** arguments) {
  const int threads = std::atoi(arguments[1]);
  constexpr size_t kRounds = 30'000'000;
  const double computing = bestSeconds(threads, [](int /*rank*/) {
    accumulate(kRounds, [](Vector sum, size_t /*i*/) { return sum * 0.999f + 0.5f; });
  });
  const std::vector<Vector> data((size_t{1} << 30) / sizeof(Vector));
  const size_t rounds = data.size() / threads / kSums;
  const double reading = bestSeconds(threads, [&](int rank) {
    const Vector* own = &data[rank * rounds * kSums];
    accumulate(rounds, [=](Vector sum, size_t i) { return sum + own[i]; });
  });
  std::printf("{\"flops\":%g,\"bytes\":%g,\"cache\":%ld}\n",
              2.0 * kLanes * kSums * kRounds * threads / computing, 0x1p30 / reading,
              sysconf(_SC_LEVEL3_CACHE_SIZE));
}
