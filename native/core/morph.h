// The jobs of dense correspondence. A map is row x column x kMapChannels, with a cell for each 2x2 pixels.
// A warp u is a displacement in shares of the image's width and height: the template's point x lies at
// x + u(x) in the image. It is a spline, stored as control points of row x column x (across, down).
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace sf {

// Two scales of oriented energy, then bands that keep their sign, then the presence. The presence is 1 where
// the image is seen, and every channel is multiplied by it, so that smoothing and averaging skip what is not.
constexpr int kMapOrientations = 6, kEnergyChannels = 2 * kMapOrientations, kSignedChannels = 3;
constexpr int kPresence = kEnergyChannels + kSignedChannels, kMapChannels = kPresence + 1;

// A filter reads this many pixels each way from its cell's centre.
constexpr int kMapReach = 8;
// A point and its opposite share a tap, so the taps cover the lower half of the square.
constexpr int kMapTaps = 2 * kMapReach * kMapReach;

// A matrix that is zero outside `taps` neighbouring columns of each row: a blur, or a spline's basis.
struct Banded {
  Banded() = default;
  Banded(const float* dense, int rows, int columns, bool transposed = false);

  int rows = 0, columns = 0, taps = 0;
  std::vector<int32_t> firsts;
  std::vector<float> weights;  // row x tap
};

// One such matrix for each axis of a map.
struct Separable {
  Banded down, across;
};

// Writes the maps of each image and, with two `views`, of its mirror image after it.
struct Description {
  const float* images;   // on the host: image x (2 rows) x (2 columns)
  const float* visible;  // on the host: image x row x column. Null if all is
  const float* taps;     // on the host: tap x (even, odd) x channel
  int count, views, rows, columns;
  Separable surround;  // the blur over which contrast is measured
  float* maps;
};

struct Smoothing {
  const float* from;
  int count;
  Separable blur;  // which may also shrink the maps
  float* to;
};

// Compares warped maps with a template. Each of its sums is weighted by a control point's basis function.
struct Comparison {
  // For each warp: the map that it reads, and the warp that stands for the same image in the template, or -1.
  struct Trial {
    int32_t map, member;
  };
  static constexpr int kSums = 4;

  const float* maps;
  std::vector<Trial> trials;
  const float* warps;  // on the host
  Separable basis, transposed;
  // Replaced by the mean of the warped maps whose `member` is themselves, if there are any.
  float* mean;
  // On the host: (trials + 1) x control point x kSums. With T the template and I a warped map, a trial has
  // (I - T).dT/du across and down, I.T without its own image's share of T, and I.I. The last has the three
  // products of dT/du, and T.T.
  float* sums;
};

// Resamples planes through their image's warp, to the template's frame or, if `inverse`, back from it.
// Beyond its border, an image is reflected.
struct Deformation {
  const float* from;  // image x plane x height x width
  int count, planes, width, height;
  const float* warps;
  std::vector<int32_t> flips;  // 1 where a warp is that of the mirror image
  Separable basis;
  bool inverse;
  float* to;
};

}  // namespace sf
