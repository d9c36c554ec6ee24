// The parts of the sparse fit that every back end shares.
#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>

#include "core/portable.h"

namespace sf {

constexpr int kChainsInWord = 32;

// All that the fit needs of its chains' ends. Most of a |response| is its |offset|, so only the excess is
// added up.
struct Tally {
  // Adds one chain's response to one weight's totals. Chains are added in order, however they are cut into
  // calls.
  SF_INLINE static void add(float response, float offset, int chain, double& sum, double& square,
                            uint32_t& word) {
    const double excess = fabsf(response) - fabsf(offset);
    sum += excess;
    square += excess * excess;
    word |= static_cast<uint32_t>(response < 0) << (chain % kChainsInWord);
  }

  double *sums, *squares;  // for each weight; they are added to
  uint32_t* signs;         // word x weight, with a bit for each chain whose response is negative
};

// The mean product of two signs.
SF_INLINE float agreementOf(int differing, int count) {
  return static_cast<float>(count - 2 * differing) / static_cast<float>(count);
}

// The scalars of the conjugate gradients that find a Newton step.
struct StepSearch {
  // The gradient is noisy, so a rough solution does as well as an exact one.
  static constexpr double kTolerance = 1e-2;
  static constexpr int kMostIterations = 200;

  // Takes the residual's product with its scaled self.
  SF_INLINE bool goesOn(double now) {
    if (iterations == 0) start = now;
    keep = static_cast<float>(now / left);
    left = now;
    return iterations++ < kMostIterations && now > kTolerance * kTolerance * start;
  }
  SF_INLINE float lengthFor(double curvature) const { return static_cast<float>(left / curvature); }

  int iterations = 0;
  double start = 0, left = 1;
  float keep = 0;  // the share of the last direction that goes into the next
};

}  // namespace sf
