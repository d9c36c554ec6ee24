// Small discrete Fourier transforms that stay in registers, one for each SIMD lane.
#pragma once

#include <numbers>

#include "cpu/simd/vector.h"

namespace sf::cpu::SF_ISA {

struct Complex {
  Vf re, im;
};

SF_INLINE Complex operator+(Complex a, Complex b) { return {a.re + b.re, a.im + b.im}; }
SF_INLINE Complex operator-(Complex a, Complex b) { return {a.re - b.re, a.im - b.im}; }
template <class Real>
SF_INLINE Complex operator*(Complex a, Real b) {
  return {a.re * b, a.im * b};
}

struct Twiddle {
  float cosine, sine;
};

// Multiplies by exp(-i angle), or by its conjugate for the inverse transform.
template <bool kInverse>
SF_INLINE Complex turn(Complex a, Twiddle w) {
  if (kInverse) return {a.re * w.cosine - a.im * w.sine, a.im * w.cosine + a.re * w.sine};
  return {a.re * w.cosine + a.im * w.sine, a.im * w.cosine - a.re * w.sine};
}

template <bool kInverse>
SF_INLINE Complex quarterTurn(Complex a) {
  return kInverse ? Complex{-a.im, a.re} : Complex{a.im, -a.re};
}

// The roots of unity of one order, by Taylor series, since std::cos is not constexpr.
template <int kOrder>
struct Roots {
  constexpr Roots() {
    for (int k = 0; k < kOrder; ++k) {
      double term = 1, parts[4] = {};
      for (int power = 0; power < 48; ++power) {
        parts[power % 4] += term;
        term *= 2 * std::numbers::pi * k / kOrder / (power + 1);
      }
      at[k] = {static_cast<float>(parts[0] - parts[2]), static_cast<float>(parts[1] - parts[3])};
    }
  }
  Twiddle at[kOrder]{};
};

template <int kSize, bool kInverse>
SF_INLINE void dft(Complex (&x)[kSize]) {
  constexpr Roots<kSize> kRoots;
  constexpr int kHalf = kSize / 2;
  if constexpr (kSize % 2 == 0) {
    Complex even[kHalf], odd[kHalf];
    SF_UNROLL
    for (int k = 0; k < kHalf; ++k) {
      even[k] = x[k] + x[k + kHalf];
      odd[k] = x[k] - x[k + kHalf];
      if (k > 0)
        odd[k] = 2 * k == kHalf ? quarterTurn<kInverse>(odd[k]) : turn<kInverse>(odd[k], kRoots.at[k]);
    }
    dft<kHalf, kInverse>(even);
    dft<kHalf, kInverse>(odd);
    SF_UNROLL
    for (int k = 0; k < kHalf; ++k) {
      x[2 * k] = even[k];
      x[2 * k + 1] = odd[k];
    }
  } else if constexpr (kSize > 1) {
    // Outputs k and kSize - k share their products.
    const Complex first = x[0];
    Complex sums[kHalf], differences[kHalf];
    SF_UNROLL
    for (int j = 1; j <= kHalf; ++j) {
      sums[j - 1] = x[j] + x[kSize - j];
      differences[j - 1] = x[j] - x[kSize - j];
      x[0] = x[0] + sums[j - 1];
    }
    SF_UNROLL
    for (int k = 1; k <= kHalf; ++k) {
      Complex even = first + sums[0] * kRoots.at[k].cosine, odd = differences[0] * kRoots.at[k].sine;
      SF_UNROLL
      for (int j = 2; j <= kHalf; ++j) {
        even = even + sums[j - 1] * kRoots.at[j * k % kSize].cosine;
        odd = odd + differences[j - 1] * kRoots.at[j * k % kSize].sine;
      }
      x[k] = even + quarterTurn<kInverse>(odd);
      x[kSize - k] = even - quarterTurn<kInverse>(odd);
    }
  }
}

}  // namespace sf::cpu::SF_ISA
