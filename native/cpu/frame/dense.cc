// HMC on pixels. A task is one chain's whole trajectory, so its image stays in one core's cache.
// The convolutions bound the speed.
#include <algorithm>
#include <cmath>

#include "cpu/simd/kernels.h"
#include "cpu/simd/vector.h"
#include "cpu/threads.h"

namespace sf::cpu::SF_ISA {
namespace {

struct Potentials {
  double first, last;
};

Potentials travel(const Bank& bank, const float* weights, float beta, const Leapfrog settings, float* x,
                  float* p) {
  static thread_local Aligned<float> buffer;
  const size_t pixels = bank.dictionary.pixels();
  float* pulls = reserve(buffer, pixels);
  Potentials potentials{};
  for (int point = 0; point <= settings.steps; ++point) {
    potentials.last = pull(bank, x, weights, pulls);
    if (point == 0) potentials.first = potentials.last;
    for (size_t i = 0; i < pixels; ++i) settings.advance(point, x[i], p[i], beta * pulls[i]);
  }
  return potentials;
}

double energyOf(const Leapfrog& settings, const float* x, const float* p, size_t pixels) {
  double total = 0;
  for (size_t i = 0; i < pixels; ++i) total += settings.energy(x[i], p[i]);
  return total;
}

}  // namespace

void leapfrog(const Bank& bank, Floats positions, Floats momenta, Floats weights, Leapfrog settings,
              int threads) {
  const size_t pixels = bank.dictionary.pixels();
  parallelFor(threads, static_cast<int>(positions.size / pixels), [&](int chain) {
    travel(bank, weights.data, 1, settings, positions.data + chain * pixels, momenta.data + chain * pixels);
  });
}

void transition(const Bank& bank, const Transition& job, int threads) {
  const size_t pixels = bank.dictionary.pixels();
  parallelFor(threads, static_cast<int>(job.positions.size / pixels), [&](int chain) {
    static thread_local Aligned<float> buffer;
    float *x = reserve(buffer, 2 * pixels + kNormalGroup), *p = x + pixels;
    float* position = job.positions.data + chain * pixels;
    std::copy_n(position, pixels, x);
    fillNormals({job.key, job.firstChain + chain, job.step, Purpose::kMomentum}, static_cast<int>(pixels), p);
    std::transform(p, p + pixels, p,
                   [deviation = std::sqrt(job.leapfrog.mass)](float z) { return deviation * z; });

    const double before = energyOf(job.leapfrog, x, p, pixels);
    const auto [first, last] = travel(bank, job.weights.data, job.beta, job.leapfrog, x, p);
    const auto rise =
        static_cast<float>(energyOf(job.leapfrog, x, p, pixels) - before - job.beta * (last - first));
    job.acceptance[chain] = acceptanceProbability(rise);
    job.potentials[chain] = first;
    if (accepts(rise, job.key, job.firstChain + chain, job.step)) std::copy_n(x, pixels, position);
  });
}

void randomize(const Bank& bank, Floats positions, RandomKey key, uint32_t firstChain) {
  const size_t pixels = bank.dictionary.pixels();
  std::vector<float> noise(pixels + kNormalGroup);
  for (uint32_t chain = 0; chain < positions.size / pixels; ++chain) {
    fillNormals({key, firstChain + chain, 0, Purpose::kMomentum}, static_cast<int>(pixels), noise.data());
    std::copy_n(noise.begin(), pixels, positions.data + chain * pixels);
  }
}

}  // namespace sf::cpu::SF_ISA
