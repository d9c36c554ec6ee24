// Runs the passes of core/morph_passes.h: a task is some lines, and lanes run over a cell's channels.
#include <deque>

#include "core/memory.h"
#include "core/morph_steps.h"
#include "cpu/simd/kernels.h"
#include "cpu/simd/vector.h"
#include "cpu/threads.h"

namespace sf::cpu::SF_ISA {
namespace {

struct VectorCell {
  static constexpr int kVectors = kMapChannels / kLanes;

  static SF_INLINE VectorCell at(const float* array, size_t index) {
    VectorCell cell;
    SF_UNROLL
    for (size_t i = 0; i < kVectors; ++i) cell.v[i] = load(array + index * kMapChannels + i * kLanes);
    return cell;
  }
  SF_INLINE void store(float* array, size_t index) const {
    SF_UNROLL
    for (size_t i = 0; i < kVectors; ++i) SF_ISA::store(array + index * kMapChannels + i * kLanes, v[i]);
  }
  SF_INLINE void add(const VectorCell& other, float gain) {
    SF_UNROLL
    for (int i = 0; i < kVectors; ++i) v[i] += gain * other.v[i];
  }
  SF_INLINE void multiply(float gain) {
    SF_UNROLL
    for (Vf& part : v) part *= gain;
  }
  SF_INLINE float dot(const VectorCell& other) const {
    Vf total{};
    SF_UNROLL
    for (int i = 0; i < kVectors; ++i) total += v[i] * other.v[i];
    return sum(total);
  }
  SF_INLINE float operator[](int c) const { return v[c / kLanes][c % kLanes]; }
  // By a blend, since writing one lane would pass the vector through memory.
  SF_INLINE void set(int c, float value) {
    v[c / kLanes] = laneNumbers() == c % kLanes ? Vf{} + value : v[c / kLanes];
  }

  Vf v[kVectors];
};

class Runner {
 public:
  using Cell = VectorCell;

  explicit Runner(int threads) : threads_(threads) {}

  template <class T>
  const T* place(const T* data, size_t /*count*/) const {
    return data;
  }
  float* result(float* data, size_t /*count*/) const { return data; }

  // Kept between jobs, since new pages cost more than the passes that write them.
  float* scratch(size_t count) {
    static thread_local std::deque<Aligned<float>> buffers;
    if (used_ == buffers.size()) buffers.emplace_back();
    return reserve(buffers[used_++], count);
  }

  template <class Pass>
  void run(const Pass& shared) const {
    constexpr int kTaskItems = 2048;
    const int linesEach = ceilDiv(kTaskItems, shared.length);
    parallelFor(threads_, ceilDiv(shared.lines, linesEach), [&](int task) {
      const Pass pass = shared;  // a copy that no store can change
      for (int line = task * linesEach; line < lesser((task + 1) * linesEach, pass.lines); ++line) {
        for (int i = 0; i < pass.length; ++i) pass(line, i);
      }
    });
  }

 private:
  int threads_;
  size_t used_ = 0;
};

template <class Job>
void runSteps(const Job& job, int threads) {
  Runner runner(threads);
  morph::steps(runner, job);
}

}  // namespace

void describe(const Description& job, int threads) { runSteps(job, threads); }
void smooth(const Smoothing& job, int threads) { runSteps(job, threads); }
void match(const Comparison& job, int threads) { runSteps(job, threads); }

}  // namespace sf::cpu::SF_ISA
