// The CPU back end. Each call spreads its job over all of the back end's threads.
#include <algorithm>

#include "cpu/frame/convolver.h"
#include "cpu/simd/kernels.h"
#include "cpu/simd/vector.h"
#include "cpu/threads.h"

namespace sf::cpu::SF_ISA {
namespace {

struct HostArray : Array {
  explicit HostArray(size_t size) : values(size + kSlack) {
    floats = {values.data(), size, true};
    hostBytes = size * sizeof(float);
  }
  Aligned<float> values;
};

struct HostSampler : Sampler {
  explicit HostSampler(std::shared_ptr<const Coupling> source) : coupling(std::move(source)) {
    size = coupling->size;
  }
  std::shared_ptr<const Coupling> coupling;
};

class CpuBackend : public HostBackend {
 public:
  explicit CpuBackend(int threads) : threads_(threads) {}

  std::shared_ptr<Array> createArray(size_t size, const float* values) override {
    auto array = std::make_shared<HostArray>(size);
    if (values != nullptr) std::copy_n(values, size, array->floats.data);
    return array;
  }
  void copy(Floats from, Floats to) override { std::copy_n(from.data, from.size, to.data); }
  void sumSquares(Floats resident, double* total) override {
    constexpr size_t kRun = size_t{1} << 20;
    Dot dot;
    for (size_t first = 0; first < resident.size; first += kRun)
      dot.add(resident.data + first, resident.data + first,
              static_cast<int>(std::min(kRun, resident.size - first)));
    *total = dot.total();
  }
  void sumRows(const RowSums& job) override {
    std::fill_n(job.sums, job.groups * job.width, 0.0f);
    for (size_t row = 0; row < job.values.size / job.width; ++row) {
      const float* from = job.values.data + row * job.width;
      float* to = job.sums + row % job.groups * job.width;
      for (size_t i = 0; i < job.width; ++i) to[i] += job.absolute ? std::fabs(from[i]) : from[i];
    }
  }

  std::shared_ptr<Bank> createBank(Dictionary dictionary) override {
    return std::make_shared<SpectralBank>(std::move(dictionary), threads_);
  }
  void respond(const Bank& bank, Floats images, Floats responses) override {
    SF_ISA::respond(bank, images, responses, threads_);
  }
  void superpose(const Bank& bank, Floats coefficients, Floats images) override {
    SF_ISA::superpose(bank, coefficients, images, threads_);
  }

  void pull(const Bank& bank, Floats images, Floats weights, Floats pulls, double* potentials) override {
    const size_t pixels = bank.dictionary.pixels();
    parallelFor(threads_, static_cast<int>(images.size / pixels), [&](int i) {
      potentials[i] = SF_ISA::pull(bank, images.data + i * pixels, weights.data, pulls.data + i * pixels);
    });
  }
  void leapfrog(const Bank& bank, Floats positions, Floats momenta, Floats weights,
                Leapfrog settings) override {
    SF_ISA::leapfrog(bank, positions, momenta, weights, settings, threads_);
  }
  void transition(const Bank& bank, const Transition& job) override {
    SF_ISA::transition(bank, job, threads_);
  }
  void randomize(const Bank& bank, Floats positions, RandomKey key, uint32_t firstChain) override {
    SF_ISA::randomize(bank, positions, key, firstChain);
  }
  void measure(const Bank& bank, Floats images, float keep, float share, Floats moments) override {
    SF_ISA::measure(bank, images, keep, share, moments, threads_);
  }
  void ascend(const Bank& bank, const Ascent& job) override {
    const size_t pixels = bank.dictionary.pixels();
    parallelFor(threads_, bank.dictionary.channels, [&](int channel) {
      double squares = 0;
      for (size_t i = channel * pixels; i < (channel + 1) * pixels; ++i)
        squares += job.update(i, job.floors[channel]);
      job.squaredGaps[channel] = squares;
    });
  }

  void survey(const Survey& job) override { SF_ISA::survey(job, threads_); }
  void sweep(const Sweep& job) override { SF_ISA::sweep(job, threads_); }
  void pool(const Pooling& job) override { SF_ISA::pool(job, threads_); }

  void extract(const Extraction& job) override { SF_ISA::extract(job, threads_); }
  void scan(const Scan& job) override { SF_ISA::scan(job, threads_); }
  void correlate(const Correlation& job) override { SF_ISA::correlate(job, threads_); }
  void warp(const Warp& job) override { SF_ISA::warp(job, threads_); }
  void multiply(const Matrix& a, const Matrix& b, float* out) override {
    SF_ISA::multiply(a, b, out, threads_);
  }
  void solve(const Systems& job) override { SF_ISA::solve(job, threads_); }

  void describe(const Description& job) override { SF_ISA::describe(job, threads_); }
  void smooth(const Smoothing& job) override { SF_ISA::smooth(job, threads_); }
  void match(const Comparison& job) override { SF_ISA::match(job, threads_); }
  void deform(const Deformation& job) override { SF_ISA::deform(job, threads_); }

  std::shared_ptr<Basis> createBasis(Dictionary dictionary, const std::vector<Wavelet>& wavelets) override {
    return SF_ISA::createBasis(std::move(dictionary), wavelets, threads_);
  }
  std::shared_ptr<Sampler> createSampler(const Basis& basis) override {
    return std::make_shared<HostSampler>(basis.coupling());
  }
  void anneal(const Anneal& job) override {
    SF_ISA::anneal(*owned<HostSampler>(*job.sampler).coupling, job, threads_);
  }
  void precondition(const Preconditioning& job) override {
    SF_ISA::precondition(*owned<HostSampler>(*job.sampler).coupling, job);
  }

 private:
  int threads_;
};

}  // namespace

std::shared_ptr<HostBackend> open(int threads) { return std::make_shared<CpuBackend>(threads); }

}  // namespace sf::cpu::SF_ISA
