// Runs the passes of core/morph_passes.h, one launch for each pass of a whole batch of jobs. Block y is
// the job, and a thread takes one item, with a cell's channels in registers. Loads from L2 bound the speed.
#include <deque>

#include "core/morph_steps.h"
#include "cuda/morph.cuh"

namespace sf::cuda {
namespace {

template <class Pass>
__global__ void __launch_bounds__(kThreads) passKernel(const Pass* __restrict__ passes) {
  const Pass& pass = passes[blockIdx.y];
  const size_t item = threadInGrid();
  if (item < pass.indexOf(pass.lines, 0))
    pass(static_cast<int>(item / pass.length), static_cast<int>(item % pass.length));
}

struct Launch {
  Launch() = default;
  Launch(const Launch&) = delete;
  Launch& operator=(const Launch&) = delete;
  virtual ~Launch() = default;
  virtual void queue(Device& device) const = 0;
};

template <class Pass>
struct LaunchOf : Launch {
  void queue(Device& device) const override {
    size_t items = 0;
    for (const Pass& pass : passes) items = std::max(items, pass.indexOf(pass.lines, 0));
    if (items == 0) return;
    const Buffer<Pass> table(device, passes);
    device.launch(passKernel<Pass>, dim3(blocksFor(items), passes.size()), kThreads, 0, table.get());
  }
  std::vector<Pass> passes;
};

// Gathers every job's passes before it launches any, so that running out of memory changes nothing.
class Runner {
 public:
  using Cell = morph::Values<kMapChannels>;

  explicit Runner(Device& device) : device_(device) {}

  template <class T>
  const T* place(const T* data, size_t count) {
    static_assert(sizeof(T) % sizeof(float) == 0);
    float* copy = scratch(count * sizeof(T) / sizeof(float));
    device_.upload(copy, data, count * sizeof(T));
    return reinterpret_cast<const T*>(copy);
  }
  float* scratch(size_t count) { return buffers_.emplace_back(device_, count).get(); }
  float* result(float* data, size_t count) {
    results_.push_back({data, scratch(count), count});
    return results_.back().from;
  }

  template <class Pass>
  void run(const Pass& pass) {
    if (next_ == launches_.size()) launches_.push_back(std::make_unique<LaunchOf<Pass>>());
    static_cast<LaunchOf<Pass>&>(*launches_[next_++]).passes.push_back(pass);
  }

  template <class Job>
  void runAll(std::span<const Job> jobs) {
    for (const Job& job : jobs) {
      next_ = 0;
      morph::steps(*this, job);
    }
    for (const auto& launch : launches_) launch->queue(device_);
    for (const auto& [to, from, count] : results_) device_.download(to, from, count * sizeof(float));
  }

 private:
  struct Result {
    float *to, *from;
    size_t count;
  };

  Device& device_;
  std::deque<Buffer<float>> buffers_;
  std::vector<Result> results_;
  std::vector<std::unique_ptr<Launch>> launches_;
  size_t next_ = 0;
};

}  // namespace

void describe(Device& device, std::span<const Description> jobs) { Runner(device).runAll(jobs); }
void smooth(Device& device, std::span<const Smoothing> jobs) { Runner(device).runAll(jobs); }
void match(Device& device, std::span<const Comparison> jobs) { Runner(device).runAll(jobs); }

}  // namespace sf::cuda
