// The CPU back end. Jobs run one after another, each on all of its threads.
#include <algorithm>

#include "cpu/frame/convolver.h"
#include "cpu/morph/kernels.h"
#include "cpu/simd/kernels.h"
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

  std::shared_ptr<Array> createArray(size_t size) override { return std::make_shared<HostArray>(size); }
  void copy(Floats from, Floats to) override { std::copy_n(from.data, from.size, to.data); }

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

  void survey(std::span<const Survey> jobs) override {
    for (const Survey& job : jobs) SF_ISA::survey(job, threads_);
  }
  void sweep(std::span<const Sweep> jobs) override {
    for (const Sweep& job : jobs) SF_ISA::sweep(job, threads_);
  }
  void pool(std::span<const Pooling> jobs) override {
    for (const Pooling& job : jobs) SF_ISA::pool(job, threads_);
  }

  void extract(const Extraction& job) override { SF_ISA::extract(job, threads_); }
  void scan(const Scan& job) override { SF_ISA::scan(job, threads_); }
  void correlate(const Correlation& job) override { SF_ISA::correlate(job, threads_); }
  void warp(const Warp& job) override { SF_ISA::warp(job, threads_); }
  void multiply(const Matrix& a, const Matrix& b, float* out) override {
    SF_ISA::multiply(a, b, out, threads_);
  }
  void solve(const Systems& job) override { SF_ISA::solve(job, threads_); }

  void describe(std::span<const Description> jobs) override {
    for (const Description& job : jobs) SF_ISA::describe(job, threads_);
  }
  void smooth(std::span<const Smoothing> jobs) override {
    for (const Smoothing& job : jobs) SF_ISA::smooth(job, threads_);
  }
  void match(std::span<const Comparison> jobs) override {
    for (const Comparison& job : jobs) SF_ISA::match(job, threads_);
  }
  void deform(const Deformation& job) override { SF_ISA::deform(job, threads_); }

  std::shared_ptr<Basis> createBasis(Dictionary dictionary, const std::vector<Wavelet>& wavelets) override {
    return SF_ISA::createBasis(std::move(dictionary), wavelets, threads_);
  }
  std::shared_ptr<Sampler> createSampler(std::shared_ptr<const Coupling> coupling) override {
    return std::make_shared<HostSampler>(std::move(coupling));
  }
  void anneal(std::span<const Anneal> jobs) override {
    for (const Anneal& job : jobs) SF_ISA::anneal(*owned<HostSampler>(*job.sampler).coupling, job, threads_);
  }

 private:
  int threads_;
};

}  // namespace

std::shared_ptr<HostBackend> open(int threads) { return std::make_shared<CpuBackend>(threads); }

}  // namespace sf::cpu::SF_ISA
