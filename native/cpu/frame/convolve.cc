// Bottom-up and top-down convolution of whole images.
#include <algorithm>

#include "cpu/frame/convolver.h"
#include "cpu/simd/kernels.h"
#include "cpu/threads.h"

namespace sf::cpu::SF_ISA {
namespace {

size_t mapOf(const Dictionary& dictionary, const Band& band, int image, int k) {
  return (static_cast<size_t>(image) * dictionary.channels + band.firstChannel + k * band.parts()) *
         dictionary.pixels();
}

SF_INLINE Vf timesSign(Vf weight, Vf response) {
  return response != 0 ? bitCast<Vf>(bitCast<Vu>(weight) ^ (bitCast<Vu>(response) & 0x80000000u)) : Vf{};
}

// Superposes one image. fill(pass, band, k) puts filter k's coefficients into the pass's strips.
template <class Fill>
void topDown(const Bank& bank, float* out, Fill fill) {
  std::fill_n(out, bank.dictionary.pixels(), 0.0f);
  for (const Convolver& convolver : owned<SpectralBank>(bank).convolvers) {
    for (int tile = 0; tile < convolver.tiles(); ++tile) {
      Convolver::Pass pass(convolver, tile);
      for (int k = 0; k < convolver.band.filters; ++k) {
        fill(pass, convolver.band, k);
        pass.accumulate(convolver.band.firstFilter + k);
      }
      pass.addTo(out);
    }
  }
}

}  // namespace

// One task an image and tile. Writing the maps bounds the speed.
void respond(const Bank& bank, Floats images, Floats responses, int threads) {
  const Dictionary& dictionary = bank.dictionary;
  const size_t pixels = dictionary.pixels();
  for (const Convolver& convolver : owned<SpectralBank>(bank).convolvers) {
    const Band& band = convolver.band;
    parallelFor(threads, static_cast<int>(images.size / pixels) * convolver.tiles(), [&](int task) {
      const int image = task / convolver.tiles();
      Convolver::Pass pass(convolver, task % convolver.tiles());
      pass.loadImage(images.data + image * pixels);
      for (int k = 0; k < band.filters; ++k) {
        float* map = responses.data + mapOf(dictionary, band, image, k);
        pass.respond(band.firstFilter + k);
        pass.readStrips(dictionary.width,
                        [=, paired = band.parts() == 2](int pixel, int count, Complex value) {
                          storeFirst(map + pixel, value.re, count);
                          if (paired) storeFirst(map + pixels + pixel, value.im, count);
                        });
      }
    });
  }
}

// One task an image, because tiles add into each other's margins.
void superpose(const Bank& bank, Floats coefficients, Floats images, int threads) {
  const Dictionary& dictionary = bank.dictionary;
  const size_t pixels = dictionary.pixels();
  parallelFor(threads, static_cast<int>(images.size / pixels), [&](int image) {
    topDown(bank, images.data + image * pixels, [&](Convolver::Pass& pass, const Band& band, int k) {
      const float* map = coefficients.data + mapOf(dictionary, band, image, k);
      pass.writeStrips(dictionary.width, [=, paired = band.parts() == 2](int pixel, int count) {
        return Complex{loadFirst(map + pixel, count), paired ? loadFirst(map + pixels + pixel, count) : Vf{}};
      });
    });
  });
}

// One task a tile and a few filters, which adds the images in order.
void measure(const Bank& bank, Floats images, float keep, float share, Floats moments, int threads) {
  const Dictionary& dictionary = bank.dictionary;
  const size_t pixels = dictionary.pixels();
  for (size_t i = 0; i < moments.size; ++i) moments.data[i] *= keep;
  for (const Convolver& convolver : owned<SpectralBank>(bank).convolvers) {
    const Band& band = convolver.band;
    const int groups = std::min(threads, band.filters);
    parallelFor(threads, groups * convolver.tiles(), [&](int task) {
      Convolver::Pass pass(convolver, task / groups);
      for (size_t first = 0; first < images.size; first += pixels) {
        pass.loadImage(images.data + first);
        for (int k = task % groups; k < band.filters; k += groups) {
          float* map = moments.data + mapOf(dictionary, band, 0, k);
          pass.respond(band.firstFilter + k);
          pass.readStrips(dictionary.width,
                          [=, paired = band.parts() == 2](int pixel, int count, Complex value) {
                            const auto add = [=](float* to, Vf r) {
                              storeFirst(to, loadFirst(to, count) + share * absolute(r), count);
                            };
                            add(map + pixel, value.re);
                            if (paired) add(map + pixels + pixel, value.im);
                          });
        }
      }
    });
  }
}

// A response never leaves L1 between the two directions.
double pull(const Bank& bank, const float* image, const float* weights, float* out) {
  const Dictionary& dictionary = bank.dictionary;
  const size_t pixels = dictionary.pixels();
  double potential = 0;
  topDown(bank, out, [&](Convolver::Pass& pass, const Band& band, int k) {
    if (k == 0) pass.loadImage(image);
    const float* map = weights + mapOf(dictionary, band, 0, k);
    Vf total{};
    pass.respond(band.firstFilter + k);
    pass.mapStrips(dictionary.width, [=, &total, paired = band.parts() == 2](int pixel, int count,
                                                                             Complex r) {
      const Complex signedWeights{timesSign(loadFirst(map + pixel, count), r.re),
                                  paired ? timesSign(loadFirst(map + pixels + pixel, count), r.im) : Vf{}};
      total += signedWeights.re * r.re + signedWeights.im * r.im;
      return signedWeights;
    });
    potential += sum(total);
  });
  return potential;
}

}  // namespace sf::cpu::SF_ISA
