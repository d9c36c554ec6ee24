// Runs the passes of core/morph_passes.h. A thread takes one item, with a cell's channels in registers.
// Loads from L2 bound the speed.
#include <deque>

#include "core/morph_steps.h"
#include "cuda/kernels.cuh"

namespace sf::cuda {
namespace {

template <class Pass>
SF_KERNEL passKernel(const Pass& pass) {
  const size_t item = threadInGrid();
  if (item < pass.indexOf(pass.lines, 0))
    pass(static_cast<int>(item / pass.length), static_cast<int>(item % pass.length));
}

class Runner {
 public:
  using Cell = morph::Values<kMapChannels>;

  explicit Runner(Device& device) : device_(device) {}

  template <class T>
  const T* place(const T* data, size_t count) {
    const std::span bytes(reinterpret_cast<const char*>(data), count * sizeof(T));
    return reinterpret_cast<const T*>(buffers_.emplace_back(device_, bytes).get());
  }
  float* scratch(size_t count) {
    return reinterpret_cast<float*>(buffers_.emplace_back(device_, count * sizeof(float)).get());
  }
  float* result(float* data, size_t count) {
    results_.push_back({data, scratch(count), count});
    return results_.back().from;
  }

  template <class Pass>
  void run(const Pass& pass) {
    device_.share<passKernel<Pass>>(blocksFor(pass.indexOf(pass.lines, 0)), 0, pass);
  }

  template <class Job>
  void runJob(const Job& job) {
    morph::steps(*this, job);
    for (const auto& [to, from, count] : results_) device_.download(to, from, count * sizeof(float));
  }

 private:
  struct Result {
    float *to, *from;
    size_t count;
  };

  Device& device_;
  std::deque<Buffer<char>> buffers_;
  std::vector<Result> results_;
};

}  // namespace

void describe(Device& device, const Description& job) { Runner(device).runJob(job); }
void smooth(Device& device, const Smoothing& job) { Runner(device).runJob(job); }
void match(Device& device, const Comparison& job) { Runner(device).runJob(job); }

}  // namespace sf::cuda
