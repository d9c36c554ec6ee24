// A fast Fourier transform along an array of SIMD vectors: one transform for each lane.
// Frequencies come in a scrambled order that the inverse undoes, which is all that convolution
// needs. The first and last passes go through the caller's functions, to fuse its work.
#pragma once

#include <vector>

#include "cpu/frame/butterfly.h"

namespace sf::cpu::SF_ISA {

class Fft {
 public:
  // The shortest supported length of at least `wanted`: 16 times a product of radices.
  static int lengthFor(int wanted);
  explicit Fft(int length);
  int length() const { return length_; }

  // Calls read(position) for each input and write(frequency, value) for each output, with
  // `work` as scratch. Either function may use `work` at the index that it is given.
  template <class Read, class Write>
  SF_INLINE void forward(Complex* work, Read read, Write write) const {
    pass<kEdge, false, true>(length_ / kEdge, twiddles_.data(), read, Put{work});
    middle(work, false);
    pass<kEdge, false, false>(1, nullptr, Get{work}, write);
  }

  // The same from frequencies to positions, not divided by the length.
  template <class Read, class Write>
  SF_INLINE void inverse(Complex* work, Read read, Write write) const {
    pass<kEdge, true, false>(1, nullptr, read, Put{work});
    middle(work, true);
    pass<kEdge, true, true>(length_ / kEdge, twiddles_.data(), Get{work}, write);
  }

  struct Get {
    const Complex* data;
    SF_INLINE Complex operator()(int i) const { return data[i]; }
  };
  struct Put {
    Complex* data;
    SF_INLINE void operator()(int i, Complex value) const { data[i] = value; }
  };

 private:
  static constexpr int kEdge = 4;

  struct Pass {
    int radix, stride, firstTwiddle;
  };

  template <int kRadix, bool kInverse, bool kTwiddled, class Read, class Write>
  SF_INLINE void pass(int stride, const Twiddle* twiddles, Read read, Write write) const {
    for (int block = 0, length = length_; block < length; block += kRadix * stride) {
      for (int j = 0; j < stride; ++j) {
        Complex x[kRadix];
        SF_UNROLL
        for (int k = 0; k < kRadix; ++k) {
          x[k] = read(block + j + k * stride);
          if (kTwiddled && kInverse && k > 0) x[k] = turn<true>(x[k], twiddles[j * kRadix + k]);
        }
        dft<kRadix, kInverse>(x);
        SF_UNROLL
        for (int k = 0; k < kRadix; ++k) {
          if (kTwiddled && !kInverse && k > 0) x[k] = turn<false>(x[k], twiddles[j * kRadix + k]);
          write(block + j + k * stride, x[k]);
        }
      }
    }
  }

  void middle(Complex* work, bool inverse) const;
  template <bool kInverse, int kRadix = 2>
  void middlePass(const Pass& step, Complex* work) const;

  int length_;
  std::vector<Pass> middle_;
  std::vector<Twiddle> twiddles_;
};

}  // namespace sf::cpu::SF_ISA
