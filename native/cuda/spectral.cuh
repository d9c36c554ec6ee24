// Convolution by Fourier transforms, for round filters and for Gabors that are too wide to apply directly.
//
// A cos and a sin are the two parts of one complex filter. An image is cut into overlapping tiles whose sides
// are powers of two, or is one tile with zeros around it. Spectra stay in bit-reversed order, which products
// do not mind.
#pragma once

#include "core/dictionary.h"
#include "cuda/device/device.cuh"

namespace sf::cuda {

struct alignas(8) Complex {
  float re, im;
};

// How tiles cover one axis of the image.
struct Tiling {
  Tiling(int length, int half);
  // Where place `i` of a tile lies on the image.
  SF_INLINE int pixelAt(int tile, int i) const { return tile * step - lead + i; }
  // Whether that place is the tile's own, and not just context for others.
  SF_INLINE bool owns(int tile, int i) const {
    return i >= lead && i < lead + step && pixelAt(tile, i) < length;
  }

  int length;
  int reach;  // the filter's half size, or less where the image is smaller
  int size, logSize;
  int lead, step, tiles;
};

struct Transform {
  SF_INLINE int tiles() const { return down.tiles * across.tiles; }
  SF_INLINE size_t area() const { return static_cast<size_t>(down.size) * across.size; }
  SF_INLINE size_t pixels() const { return static_cast<size_t>(down.length) * across.length; }

  Tiling down, across;
  const Complex* twiddles;  // exp(-2 pi i k / turn), for half a turn
  int turn;
};

// Maps in device memory, as image x map x pixel. A band's are those from `first`.
struct Maps {
  float* values;
  size_t imageStride;
  int first;
};

class SpectralBand {
 public:
  // `taps` are the whole dictionary's, on the device.
  SpectralBand(Device& device, const Dictionary& dictionary, const Band& band, const float* taps);

  // The `work` that the passes below need, for each image.
  size_t workItems() const { return (band.filters + 1) * transform_.tiles() * transform_.area(); }
  // Writes each channel's responses or, for `energy`, each filter's cos² + sin².
  void bottomUp(const float* images, int count, bool energy, Maps out, Complex* work) const;
  // The adjoint. It writes one map for each image.
  void topDown(Maps coefficients, int count, Maps out, Complex* work) const;

  Band band;

 private:
  Device& device_;
  Transform transform_;
  Buffer<Complex> twiddles_;
  Buffer<Complex> spectra_;  // filter x row x column, over the tile's area
};

}  // namespace sf::cuda
