// What recognition computes: maps of Gabor amplitudes on a coarse grid, and templates' scores on them.
#pragma once

#include "core/dictionary.h"
#include "core/random.h"

namespace sf {

// A feature stands for a square of pixels of this side.
constexpr int kStride = 4;

// An image is its cells, and `inset` pixels all round them.
struct FeatureGrid {
  SF_INLINE int cells() const { return rows * columns; }
  SF_INLINE int width() const { return columns * kStride + 2 * inset; }
  SF_INLINE size_t pixels() const { return static_cast<size_t>(rows * kStride + 2 * inset) * width(); }
  // How many of an axis's `count` cells are within the radius of one.
  SF_INLINE int within(int cell, int count) const {
    return lesser(cell + radius + 1, count) - greater(cell - radius, 0);
  }

  int rows, columns, inset, radius;
};

// Sixteen Gabor pairs, centred on a corner of pixels. By their symmetry they fold into kFolded filters on
// one quadrant, each even or odd down and across. The cosines of orientations 0 to 8 come first, as far
// as they are even both ways; then the rest of cosines 1 to 7; then the two parts of sines 0 to 7 and 1 to 8.
constexpr int kOddOdd = 9, kOddEven = 16, kEvenOdd = 24, kFolded = 32;
constexpr int kMostHalf = 32;

struct FeatureBand {
  // Pixels from the first cell's edge to a sample point.
  SF_INLINE int corner(int sample) const { return (2 * sample + 1) * kStride / (2 * samples); }
  SF_INLINE float share() const { return 1.0f / static_cast<float>(samples * samples); }

  int half;     // rows in the quadrant
  int samples;  // points along each side of a cell: 1 or 2
  float floor;
  size_t firstTap;           // its taps are row x span x kFolded
  int32_t spans[kMostHalf];  // taps in each row
};

// Calls use(orientation, energy) for each pair, from the folded filters' responses.
template <class Float, class Use>
SF_INLINE void unfold(const Float (&sums)[kFolded], Use use) {
  const auto energy = [](Float even, Float odd) { return even * even + odd * odd; };
  constexpr int kLevel = kOrientations / 2;
  use(0, energy(sums[0], sums[kOddEven]));
  use(kLevel, energy(sums[kLevel], sums[kFolded - 1]));
  SF_UNROLL
  for (int k = 1; k < kLevel; ++k) {
    const Float cosine = sums[kOddOdd + k - 1], sine = sums[kEvenOdd + k - 1];
    use(k, energy(sums[k] + cosine, sine + sums[kOddEven + k]));
    use(kOrientations - k, energy(sums[k] - cosine, sine - sums[kOddEven + k]));
  }
}

// The root of the amplitude against that of its surroundings. It is about zero for an ordinary
// response, so that what lies beyond a map can count as zero.
template <class L>
SF_INLINE typename L::Float featureOf(typename L::Float relativeEnergy) {
  constexpr float kMean = 0.75f;  // about that of the fourth root of a relative energy
  return L::root(L::root(relativeEnergy)) - kMean;
}

// Templates are tried at a rectangle of anchors, and keep their best score in each square of `pool`.
struct ScanShape {
  SF_INLINE int outRows() const { return ceilDiv(height, pool); }
  SF_INLINE int outColumns() const { return ceilDiv(width, pool); }
  SF_INLINE size_t outSize() const { return static_cast<size_t>(outRows()) * outColumns(); }
  SF_INLINE size_t mapSize() const { return static_cast<size_t>(rows) * columns * channels; }
  SF_INLINE size_t planeSize() const { return static_cast<size_t>(planeRows) * pitch; }

  int rows, columns, channels;  // of the maps
  int height, width, pool;      // of the anchors
  // A scan first spreads the maps into a plane for each channel, with zeros wherever a term can
  // reach. Anchor (y, x) then finds a term at y * pitch + x + the term's offset.
  int planeTop, planeLeft, planeRows, pitch;
};

// A weight on one channel at an offset from an anchor.
struct Term {
  int32_t offset;
  float weight;
};

}  // namespace sf
