// The CUDA back end. Each call notes its work in the round of the thread's stream, which the dispatcher runs.
#include "cuda/convolve.cuh"
#include "cuda/kernels.cuh"
#include "cuda/sampler.cuh"

namespace sf::cuda {
namespace {

struct DeviceArray : Array {
  DeviceArray(Device& device, size_t size, const float* initial) : values(device, size) {
    if (initial != nullptr)
      device.upload(values.get(), initial, size * sizeof(float));
    else
      device.zero(values.get(), size * sizeof(float));
    floats = {values.get(), size, true};
    // The collector must still find those that nobody disposes of. But it runs for each 64 MB that it is told
    // of, and a card has room for many times that.
    constexpr size_t kDiscount = 16;
    hostBytes = size * sizeof(float) / kDiscount;
  }
  Buffer<float> values;
};

constexpr int kSumThreads = 1024;

SF_KERNEL sumSquaresKernel(const float* __restrict__ values, size_t size, double* total) {
  double sum = 0;
  for (size_t i = threadIdx.x; i < size; i += kSumThreads) sum += double{values[i]} * values[i];
  sum = blockSum<kSumThreads>(sum);
  if (threadInBlock() == 0) *total = sum;
}

// One thread for each sum.
SF_KERNEL sumRowsKernel(const float* __restrict__ values, size_t size, size_t sumCount, bool absolute,
                        float* sums) {
  if (threadInGrid() >= sumCount) return;
  float total = 0;
  for (size_t i = threadInGrid(); i < size; i += sumCount) total += absolute ? fabsf(values[i]) : values[i];
  sums[threadInGrid()] = total;
}

class CudaBackend : public Backend {
 public:
  explicit CudaBackend(int index) : device_(Device::open(index)) {}

  std::shared_ptr<Array> createArray(size_t size, const float* values) override {
    return std::make_shared<DeviceArray>(device_, size, values);
  }

  void copy(Floats from, Floats to) override {
    if (!from.resident && !to.resident) throw std::invalid_argument("a copy needs an array on the device");
    const size_t bytes = from.size * sizeof(float);
    if (!from.resident) return device_.upload(to.data, from.data, bytes);
    if (!to.resident) return device_.download(to.data, from.data, bytes);
    device_.copy(to.data, from.data, bytes);
  }

  void sumSquares(Floats resident, double* total) override {
    const Buffer<double> sum(device_, 1);
    device_.share<sumSquaresKernel, kSumThreads>(1, sumBytes(kSumThreads), resident.data, resident.size,
                                                 sum.get());
    sum.download(total, 1);
  }

  void sumRows(const RowSums& job) override {
    const size_t count = job.groups * job.width;
    const Mirror values(device_, job.values, 0, job.values.size);
    const Buffer<float> sums(device_, count);
    device_.share<sumRowsKernel>(blocksFor(count), 0, values.fetch(), job.values.size, count, job.absolute,
                                 sums.get());
    sums.download(job.sums, count);
  }

  std::shared_ptr<Bank> createBank(Dictionary dictionary) override {
    return std::make_shared<DeviceBank>(device_, std::move(dictionary));
  }

  void respond(const Bank& bank, Floats images, Floats responses) override {
    const size_t pixels = bank.dictionary.pixels(), volume = bank.dictionary.volume();
    device_.inRuns(images.size / pixels, volume + 2 * own(bank).workItems, [&](size_t first, int count) {
      const Mirror in(device_, images, first * pixels, count * pixels),
          out(device_, responses, first * volume, count * volume);
      bottomUp(own(bank), in.fetch(), count, false, out.get());
      out.commit();
    });
  }

  void superpose(const Bank& bank, Floats coefficients, Floats images) override {
    const size_t pixels = bank.dictionary.pixels(), volume = bank.dictionary.volume();
    device_.inRuns(images.size / pixels, volume + own(bank).scratchFloats(), [&](size_t first, int count) {
      const Mirror in(device_, coefficients, first * volume, count * volume),
          out(device_, images, first * pixels, count * pixels);
      const TopDown pass(own(bank), count);
      pass.superpose(in.fetch());
      pass.addUp(out.get());
      out.commit();
    });
  }

  void pull(const Bank& bank, Floats images, Floats weights, Floats pulls, double* potentials) override {
    cuda::pull(own(bank), images, weights, pulls, potentials);
  }
  void leapfrog(const Bank& bank, Floats positions, Floats momenta, Floats weights,
                Leapfrog settings) override {
    cuda::leapfrog(own(bank), positions, momenta, weights, settings);
  }
  void transition(const Bank& bank, const Transition& job) override { cuda::transition(own(bank), job); }
  void randomize(const Bank& bank, Floats positions, RandomKey key, uint32_t firstChain) override {
    cuda::randomize(own(bank), positions, key, firstChain);
  }
  void measure(const Bank& bank, Floats images, float keep, float share, Floats moments) override {
    cuda::measure(own(bank), images, keep, share, moments);
  }
  void ascend(const Bank& bank, const Ascent& job) override { cuda::ascend(own(bank), job); }

  void survey(const Survey& job) override { cuda::survey(job); }
  void sweep(const Sweep& job) override { cuda::sweep(job); }
  void pool(const Pooling& job) override { cuda::pool(job); }

  void extract(const Extraction& job) override { cuda::extract(device_, job); }
  void scan(const Scan& job) override { cuda::scan(device_, job); }
  void correlate(const Correlation& job) override { cuda::correlate(device_, job); }

  void describe(const Description& job) override { cuda::describe(device_, job); }
  void smooth(const Smoothing& job) override { cuda::smooth(device_, job); }
  void match(const Comparison& job) override { cuda::match(device_, job); }

  std::shared_ptr<Sampler> createSampler(const Basis& basis) override {
    return std::make_shared<DeviceSampler>(device_, basis);
  }
  void anneal(const Anneal& job) override { cuda::anneal(job); }
  void precondition(const Preconditioning& job) override { cuda::precondition(job); }

 private:
  static const DeviceBank& own(const Bank& bank) { return owned<DeviceBank>(bank); }

  Device& device_;
};

}  // namespace
}  // namespace sf::cuda

std::shared_ptr<sf::Backend> sf::openCuda(int device) { return std::make_shared<cuda::CudaBackend>(device); }
