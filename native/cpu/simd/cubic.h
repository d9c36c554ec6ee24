// Cubic interpolation (Keys, 1981), with a vector of four lanes for the four pixels around a point.
#pragma once

#include "cpu/simd/vector.h"

namespace sf::cpu::SF_ISA {

using Four = float __attribute__((vector_size(16)));

// The kernel's slope a at a distance of one pixel. This one interpolates quadratics exactly.
constexpr float kUsualSlope = -0.5f;

SF_INLINE Four loadFour(const float* from) {
  Four v;
  memcpy(&v, from, sizeof v);
  return v;
}

SF_INLINE float sumOf(Four v) { return (v[0] + v[2]) + (v[1] + v[3]); }

// The four pixels' weights at a point that is t past the second.
SF_INLINE Four cubics(float t, float a = kUsualSlope) {
  const Four cubic{a, a + 2, -a - 2, -a};
  const Four square{-2 * a, -a - 3, 2 * a + 3, a};
  const Four linear{a, 0, -a, 0};
  return ((cubic * t + square) * t + linear) * t + Four{0, 1, 0, 0};
}

}  // namespace sf::cpu::SF_ISA
