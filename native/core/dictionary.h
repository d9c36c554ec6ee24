// The filters, and the poses that a wavelet may take.
#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "core/portable.h"
#include "core/random.h"

namespace sf {

constexpr int kOrientations = 16;
constexpr int kMaxShift = 16;

// Floats that a CPU kernel may read, and then ignore, past the end of taps or of a resident array.
constexpr int kSlack = 16;

// The filters of one size: 16 cos/sin pairs, or one round filter. Cos is even and sin odd about
// the centre, and filter 16 - k is filter k upside down; the kernels rely on both.
struct Band {
  int half, filters;
  int margin;  // how far from the border the pursuit keeps a wavelet's centre
  int firstFilter, firstChannel;
  size_t firstTap;

  SF_INLINE int side() const { return 2 * half + 1; }
  SF_INLINE int parts() const { return filters == 1 ? 1 : 2; }
  SF_INLINE int channels() const { return filters * parts(); }
  SF_INLINE size_t tapsOf(int filter, int part) const {
    return firstTap + static_cast<size_t>((filter - firstFilter) * parts() + part) * side() * side();
  }
  // A wavelet that may slide may also turn one step either way.
  SF_INLINE int turns(int shift) const { return shift > 0 && filters > 1 ? 3 : 1; }
  SF_INLINE int turned(int filter, int turn) const {
    return firstFilter + (filter - firstFilter + (turn == 2 ? filters - 1 : turn)) % filters;
  }
};

// A filter centred on a pixel. Whatever overhangs the image is cut off.
struct Wavelet {
  int32_t filter, y, x;
};

SF_INLINE bool inside(int y, int x, int height, int width) {
  return y >= 0 && y < height && x >= 0 && x < width;
}

// The part of a filter's square that lies on the image.
struct Window {
  SF_INLINE Window(const Band& band, int y, int x, int height, int width)
      : top(greater(y - band.half, 0)),
        left(greater(x - band.half, 0)),
        rows(lesser(y + band.half + 1, height) - top),
        columns(lesser(x + band.half + 1, width) - left),
        firstPixel(top * width + left),
        firstTap((top - y + band.half) * band.side() + left - x + band.half) {}
  int top, left, rows, columns, firstPixel, firstTap;
};

// One column of a model's matrix B: a cos, a sin or a round filter, cut to the image. Its gain gives it unit
// norm.
struct Atom : Window {
  // Where its value at a pixel lies in the dictionary's taps.
  SF_INLINE size_t tapAt(int y, int x) const { return filterTaps + firstTap + (y - top) * side + x - left; }
  SF_INLINE bool meets(const Atom& other) const {
    return top < other.top + other.rows && other.top < top + rows && left < other.left + other.columns &&
           other.left < left + columns;
  }
  bool coincides(const Atom& other) const {
    return top == other.top && left == other.left && rows == other.rows && columns == other.columns;
  }

  size_t filterTaps;
  int side;
  double gain;
};

struct Offset {
  int dy, dx;
};

// Where each filter may slide: along its normal, or along both axes if it is round. The first
// offset is zero, and ties between poses go to the earlier slide, then the earlier turn.
struct Slides {
  static constexpr int kMost = 4 * kMaxShift + 1;
  int count;
  Offset offsets[kMost];
};

// A wavelet's match with one image, over the poses that have been considered.
struct Match {
  SF_INLINE void consider(Wavelet candidate, float even, float odd) {
    pooled[0] = greater(pooled[0], fabsf(even));
    pooled[1] = greater(pooled[1], fabsf(odd));
    if (!(even * even + odd * odd > energy)) return;
    pose = candidate;
    energy = even * even + odd * odd;
    response[0] = even;
    response[1] = odd;
  }

  Wavelet pose;       // the one with most energy,
  float energy;       // its energy,
  float response[2];  // and its cos and sin
  float pooled[2];    // the largest absolute cos and sin of any pose
};

class Dictionary {
 public:
  // `shapes` holds half size, filter count and margin for each band; `taps` is channel x side x side.
  Dictionary(int width, int height, const std::vector<int32_t>& shapes, std::vector<float> taps);

  const Band& bandOf(int filter) const;
  Slides slides(int filter, int shift) const;
  void check(const std::vector<Wavelet>& wavelets) const;
  size_t weightsOf(const std::vector<Wavelet>& wavelets) const;
  std::vector<Atom> atomsOf(const std::vector<Wavelet>& wavelets) const;
  size_t pixels() const { return static_cast<size_t>(width) * height; }
  size_t volume() const { return channels * pixels(); }

  int width, height;
  int filters = 0, channels = 0;
  std::vector<Band> bands;
  std::vector<float> taps;
};

// The pursuit proposes one wavelet for each filter and each square cell of this side.
constexpr int kCell = 8;

// A score, whose last six bits give way to the wavelet's place in its cell. That halves what a GPU sends
// back.
struct Peak {
  static constexpr uint32_t kPlaces = kCell * kCell;

  SF_INLINE static Peak of(float score, int place) {
    return {(bitCast<uint32_t>(score) + kPlaces / 2) / kPlaces * kPlaces + place};
  }
  uint32_t bits;
};

// One filter's scores, of which those within `margin` of the border do not count.
struct ScoreMap {
  const float* scores;
  int height, width, pitch, margin;

  // Whether a score is at least each of its eight neighbours.
  SF_INLINE bool isPeak(int y, int x) const {
    for (int v = greater(y - 1, margin); v < lesser(y + 2, height - margin); ++v) {
      for (int u = greater(x - 1, margin); u < lesser(x + 2, width - margin); ++u) {
        if (scores[v * pitch + u] > scores[y * pitch + x]) return false;
      }
    }
    return true;
  }

  // The highest local maximum in a cell, or a score of zero where there is none.
  SF_INLINE Peak peakOf(int cell) const {
    const int top = cell / ceilDiv(width, kCell) * kCell, left = cell % ceilDiv(width, kCell) * kCell;
    float best = 0;
    int place = 0;
    for (int y = greater(top, margin); y < lesser(top + kCell, height - margin); ++y) {
      for (int x = greater(left, margin); x < lesser(left + kCell, width - margin); ++x) {
        if (!(scores[y * pitch + x] > best && isPeak(y, x))) continue;
        best = scores[y * pitch + x];
        place = (y - top) * kCell + x - left;
      }
    }
    return Peak::of(best, place);
  }
};

inline int cellCount(const Dictionary& dictionary) {
  return ceilDiv(dictionary.width, kCell) * ceilDiv(dictionary.height, kCell);
}

}  // namespace sf
