// The parts of a Hamiltonian Monte Carlo transition that every back end shares.
#pragma once

#include <cmath>
#include <cstdint>

#include "core/portable.h"
#include "core/random.h"

namespace sf {

// The Metropolis rule, in logs. A NaN fails the comparison, so it is rejected.
SF_INLINE bool accepts(float energyRise, RandomKey key, uint32_t chain, uint32_t step) {
  uint32_t bits[4];
  threefry(RandomStream{key, chain, step, Purpose::kAccept}, 0u, bits);
  return logUniform<ScalarLanes>(bits[0]) < -energyRise;
}

SF_INLINE float acceptanceProbability(float energyRise) {
  if (energyRise <= 0) return 1;
  return energyRise > 0 ? expf(-energyRise) : 0;
}

// One transition of the sparse sampler, at the weights times `beta`.
//
// The state is the responses r and their velocities w, which obey r'' = beta f - (r - o) under the
// force f = G (weights * sign r), where o is the reference's mean. A leapfrog step is a kick, a rotation of
// (r, w) that solves the Gaussian part, and a kick. Kicks of tan(angle / 2) make it exact while no sign
// flips.
struct Stage {
  Stage() = default;
  Stage(float beta, float angle, int steps)
      : beta(beta), cosine(cosf(angle)), sine(sinf(angle)), kick(beta * tanf(angle / 2)), steps(steps) {}

  // A step's closing kick is merged into the next one's opening kick.
  SF_INLINE float kickAt(int step) const { return step == 0 ? kick : 2 * kick; }

  template <class Float>
  SF_INLINE void advance(Float& r, Float& w, Float impulse, Float offset) const {
    const Float kicked = w + impulse;
    const Float away = r - offset;
    w = cosine * kicked - sine * away;
    r = cosine * away + (sine * kicked + offset);
  }

  // The energy error of one flip, which changed weight * sign by `change`. These are the only
  // errors, so their sum is the trajectory's: no large energies are subtracted, and G is never
  // inverted. `w` is taken before the closing kick; `f` before the flip.
  SF_INLINE float flipError(float change, float r, float w, float f) const {
    return change * (kick * (w + kick * (f + change / 2)) - beta * r);
  }

  float beta, cosine, sine, kick;
  int steps;
};

// The dense sampler's integrator on pixels x with momenta p. It is used at each of the steps + 1
// points of a trajectory, where `pull` is the sum of weight * sign(response) * wavelet.
struct Leapfrog {
  SF_INLINE void advance(int point, float& x, float& p, float pull) const {
    p += (point == 0 || point == steps ? stepSize / 2 : stepSize) * (pull - x);
    if (point < steps) x += stepSize / mass * p;
  }

  // One pixel's share of the energy, apart from the weights' term.
  SF_INLINE float energy(float x, float p) const { return (x * x + p * p / mass) / 2; }

  float stepSize, mass;
  int steps;
};

}  // namespace sf
