// The CUDA back end. Each call queues its work on the device's stream and waits once.
#include "cuda/convolve.cuh"
#include "cuda/kernels.cuh"
#include "cuda/morph.cuh"

namespace sf::cuda {
namespace {

struct DeviceArray : Array {
  DeviceArray(Device& device, size_t size) : values(device, size) {
    device.zero(values.get(), size * sizeof(float));
    floats = {values.get(), size, true};
    // Not the host's memory, but it should make the garbage collector just as keen.
    hostBytes = size * sizeof(float);
  }
  Buffer<float> values;
};

class CudaBackend : public Backend {
 public:
  explicit CudaBackend(int index) : device_(Device::open(index)) {}

  std::shared_ptr<Array> createArray(size_t size) override {
    return create([&] { return std::make_shared<DeviceArray>(device_, size); });
  }

  void copy(Floats from, Floats to) override {
    if (!from.resident && !to.resident) throw std::invalid_argument("a copy needs an array on the device");
    const size_t bytes = from.size * sizeof(float);
    device_.run([&] {
      if (!from.resident) return device_.upload(to.data, from.data, bytes);
      if (!to.resident) return device_.download(to.data, from.data, bytes);
      device_.copy(to.data, from.data, bytes);
    });
  }

  std::shared_ptr<Bank> createBank(Dictionary dictionary) override {
    return create([&] { return std::make_shared<DeviceBank>(device_, std::move(dictionary)); });
  }

  void respond(const Bank& bank, Floats images, Floats responses) override {
    const size_t pixels = bank.dictionary.pixels(), volume = bank.dictionary.volume();
    device_.run([&] {
      device_.inRuns(images.size / pixels, volume, [&](size_t first, int count) {
        const Mirror in(device_, images, first * pixels, count * pixels),
            out(device_, responses, first * volume, count * volume);
        bottomUp(own(bank), in.fetch(), count, false, out.get());
        out.commit();
      });
    });
  }

  void superpose(const Bank& bank, Floats coefficients, Floats images) override {
    const size_t pixels = bank.dictionary.pixels(), volume = bank.dictionary.volume();
    device_.run([&] {
      device_.inRuns(images.size / pixels, volume + own(bank).scratchFloats, [&](size_t first, int count) {
        const Mirror in(device_, coefficients, first * volume, count * volume),
            out(device_, images, first * pixels, count * pixels);
        const TopDown pass(own(bank), count);
        pass.superpose(in.fetch());
        pass.addUp(out.get());
        out.commit();
      });
    });
  }

  void pull(const Bank& bank, Floats images, Floats weights, Floats pulls, double* potentials) override {
    device_.run([&] { cuda::pull(own(bank), images, weights, pulls, potentials); });
  }
  void leapfrog(const Bank& bank, Floats positions, Floats momenta, Floats weights,
                Leapfrog settings) override {
    device_.run([&] { cuda::leapfrog(own(bank), positions, momenta, weights, settings); });
  }
  void transition(const Bank& bank, const Transition& job) override {
    device_.run([&] { cuda::transition(own(bank), job); });
  }
  void randomize(const Bank& bank, Floats positions, RandomKey key, uint32_t firstChain) override {
    device_.run([&] { cuda::randomize(own(bank), positions, key, firstChain); });
  }
  void measure(const Bank& bank, Floats images, float keep, float share, Floats moments) override {
    device_.run([&] { cuda::measure(own(bank), images, keep, share, moments); });
  }
  void ascend(const Bank& bank, const Ascent& job) override {
    device_.run([&] { cuda::ascend(own(bank), job); });
  }

  void survey(std::span<const Survey> jobs) override {
    device_.run([&] { std::ranges::for_each(jobs, cuda::survey); });
  }
  void sweep(std::span<const Sweep> jobs) override {
    device_.run([&] { cuda::sweep(device_, jobs); });
  }
  void pool(std::span<const Pooling> jobs) override {
    device_.run([&] { std::ranges::for_each(jobs, cuda::pool); });
  }

  void extract(const Extraction& job) override {
    device_.run([&] { cuda::extract(device_, job); });
  }
  void scan(const Scan& job) override {
    device_.run([&] { cuda::scan(device_, job); });
  }
  void correlate(const Correlation& job) override {
    device_.run([&] { cuda::correlate(device_, job); });
  }

  void describe(std::span<const Description> jobs) override {
    device_.run([&] { cuda::describe(device_, jobs); });
  }
  void smooth(std::span<const Smoothing> jobs) override {
    device_.run([&] { cuda::smooth(device_, jobs); });
  }
  void match(std::span<const Comparison> jobs) override {
    device_.run([&] { cuda::match(device_, jobs); });
  }

  std::shared_ptr<Sampler> createSampler(std::shared_ptr<const Coupling> coupling) override {
    return create([&] { return cuda::createSampler(device_, *coupling); });
  }
  void anneal(std::span<const Anneal> jobs) override {
    device_.run([&] { cuda::anneal(device_, jobs); });
  }

 private:
  static const DeviceBank& own(const Bank& bank) { return owned<DeviceBank>(bank); }

  template <class Make>
  std::invoke_result_t<Make> create(Make make) {
    std::invoke_result_t<Make> made;
    device_.run([&] { made = make(); });
    return made;
  }

  Device& device_;
};

}  // namespace
}  // namespace sf::cuda

std::shared_ptr<sf::Backend> sf::openCuda(int device) { return std::make_shared<cuda::CudaBackend>(device); }
