#include "cpu/frame/fft.h"

#include <cmath>

namespace sf::cpu::SF_ISA {
namespace {

constexpr int kLargestRadix = 10;

// Splits `product` into radices, largest first. What cannot be split is left in it.
std::vector<int> takeRadices(int& product) {
  std::vector<int> radices;
  for (int radix = kLargestRadix; radix > 1; --radix) {
    for (; product % radix == 0; product /= radix) radices.push_back(radix);
  }
  return radices;
}

}  // namespace

int Fft::lengthFor(int wanted) {
  for (int units = ceilDiv(wanted, kEdge * kEdge);; ++units) {
    int rest = units;
    takeRadices(rest);
    if (rest == 1) return units * kEdge * kEdge;
  }
}

Fft::Fft(int length) : length_(length) {
  int span = length;
  const auto addPass = [&](int radix) {
    const Pass step{radix, span / radix, static_cast<int>(twiddles_.size())};
    for (int j = 0; j < step.stride; ++j) {
      for (int k = 0; k < radix; ++k) {
        const double angle = 2 * std::numbers::pi * j * k / span;
        twiddles_.push_back({static_cast<float>(std::cos(angle)), static_cast<float>(std::sin(angle))});
      }
    }
    span = step.stride;
    return step;
  };
  addPass(kEdge);
  int units = length / (kEdge * kEdge);
  for (const int radix : takeRadices(units)) middle_.push_back(addPass(radix));
}

template <bool kInverse, int kRadix>
void Fft::middlePass(const Pass& step, Complex* work) const {
  if (step.radix == kRadix) {
    pass<kRadix, kInverse, true>(step.stride, &twiddles_[step.firstTwiddle], Get{work}, Put{work});
  } else if constexpr (kRadix < kLargestRadix) {
    middlePass<kInverse, kRadix + 1>(step, work);
  }
}

void Fft::middle(Complex* work, bool inverse) const {
  if (inverse) {
    for (size_t i = middle_.size(); i-- > 0;) middlePass<true>(middle_[i], work);
  } else {
    for (const Pass& step : middle_) middlePass<false>(step, work);
  }
}

}  // namespace sf::cpu::SF_ISA
