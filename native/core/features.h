// What recognition computes: maps of Gabor amplitudes on a coarse grid, and templates' scores on them.
#pragma once

#include <cmath>
#include <vector>

#include "core/dictionary.h"

namespace sf {

// A feature stands for a square of pixels of this side.
constexpr int kStride = 4;

struct FeatureGrid {
  SF_INLINE int cells() const { return rows * columns; }

  // The mean of a map over the cells within `radius` of one, as far as they are on the grid.
  SF_INLINE float around(const float* map, int cell) const {
    const int y = cell / columns, x = cell % columns;
    const int top = greater(y - radius, 0), bottom = lesser(y + radius + 1, rows);
    const int left = greater(x - radius, 0), right = lesser(x + radius + 1, columns);
    float total = 0;
    for (int v = top; v < bottom; ++v) {
      for (int u = left; u < right; ++u) total += map[v * columns + u];
    }
    return total / static_cast<float>((bottom - top) * (right - left));
  }

  int rows, columns;
  int inset;  // pixels above and to the left of the first cell
  int radius;
};

// The root of the amplitude against that of its surroundings. It is about zero for an ordinary
// response, so that what lies beyond a map can count as zero.
SF_INLINE float featureOf(float relativeEnergy) { return sqrtf(sqrtf(relativeEnergy)) - 0.75f; }

// Templates, each a run of terms: a weight on one channel at an offset, in cells, from an anchor.
// Each is tried at a rectangle of anchors, and keeps its best score in each square of `pool`.
struct ScanShape {
  SF_INLINE int outRows() const { return ceilDiv(height, pool); }
  SF_INLINE int outColumns() const { return ceilDiv(width, pool); }
  SF_INLINE size_t outSize() const { return static_cast<size_t>(outRows()) * outColumns(); }
  SF_INLINE size_t mapSize() const { return static_cast<size_t>(rows) * columns * channels; }
  SF_INLINE size_t planeSize() const { return static_cast<size_t>(planeRows) * pitch; }

  int rows, columns, channels;  // of the maps
  int height, width, pool;      // of the anchors
  // Kernels first spread the maps into a plane for each channel, with zeros wherever a term can
  // reach. Anchor (y, x) then finds a term at y * pitch + x + the term's offset.
  int planeTop, planeLeft, planeRows, pitch;
};

struct Term {
  int32_t offset;
  float weight;
};

}  // namespace sf
