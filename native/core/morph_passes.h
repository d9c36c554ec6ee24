// The arithmetic of dense correspondence, for every back end. A pass is `lines` x `length` independent items.
// A GPU gives each a thread; a CPU gives its threads whole lines, and its lanes an item's channels.
// Loads bound the speed of all but Filter, which arithmetic bounds.
#pragma once

#include <cmath>

#include "core/features.h"
#include "core/morph.h"
#include "core/portable.h"

namespace sf::morph {

template <int kWidth>
struct Values {
  static SF_INLINE Values at(const float* array, size_t index) {
    Values values;
    SF_UNROLL
    for (int c = 0; c < kWidth; ++c) values.v[c] = array[index * kWidth + c];
    return values;
  }
  SF_INLINE void store(float* array, size_t index) const {
    SF_UNROLL
    for (int c = 0; c < kWidth; ++c) array[index * kWidth + c] = v[c];
  }
  SF_INLINE void add(const Values& other, float gain) {
    SF_UNROLL
    for (int c = 0; c < kWidth; ++c) v[c] += gain * other.v[c];
  }
  SF_INLINE void multiply(float gain) {
    SF_UNROLL
    for (int c = 0; c < kWidth; ++c) v[c] *= gain;
  }
  SF_INLINE float dot(const Values& other) const {
    float total = 0;
    SF_UNROLL
    for (int c = 0; c < kWidth; ++c) total += v[c] * other.v[c];
    return total;
  }
  SF_INLINE float operator[](int c) const { return v[c]; }
  SF_INLINE void set(int c, float value) { v[c] = value; }

  float v[kWidth];
};

// A Banded, where the passes run.
struct BandedView {
  int rows, columns, taps;
  const int32_t* firsts;
  const float* weights;

  // The row's mix of the items at `from`, which lie `stride` items apart.
  template <class Item>
  SF_INLINE Item mix(int row, const float* array, size_t from, size_t stride) const {
    Item total{};
    from += firsts[row] * stride;
    for (int tap = 0; tap < taps; ++tap)
      total.add(Item::at(array, from + tap * stride), weights[row * taps + tap]);
    return total;
  }
};

struct Pass {
  int lines, length;
  SF_INLINE size_t indexOf(int line, int i) const { return static_cast<size_t>(line) * length + i; }
};

template <class Item>
struct MixDown : Pass {
  SF_INLINE void operator()(int line, int i) const {
    const size_t first = indexOf(line / matrix.rows * matrix.columns, i);
    matrix.mix<Item>(line % matrix.rows, from, first, length).store(to, indexOf(line, i));
  }
  BandedView matrix;
  const float* from;
  float* to;
};

template <class Item>
struct MixAcross : Pass {
  SF_INLINE void operator()(int line, int i) const {
    matrix.mix<Item>(i, from, static_cast<size_t>(line) * matrix.columns, 1).store(to, indexOf(line, i));
  }
  BandedView matrix;
  const float* from;
  float* to;
};

SF_INLINE int reflected(int at, int side) {
  at = at < 0 ? -1 - at : at;
  return greater(0, at < side ? at : 2 * side - 1 - at);
}

// Each view of each image, reflected kMapReach pixels beyond its border.
struct Pad : Pass {
  SF_INLINE void operator()(int line, int i) const {
    const int width = length - 2 * kMapReach;
    const int view = line / (height + 2 * kMapReach);
    const int y = reflected(line % (height + 2 * kMapReach) - kMapReach, height);
    const int x = reflected(i - kMapReach, width);
    const size_t first = (static_cast<size_t>(view / views) * height + y) * width;
    padded[indexOf(line, i)] = images[first + (view % views == 1 ? width - 1 - x : x)];
  }
  int height, views;
  const float* images;
  float* padded;
};

// A line is a row of cells. It writes each oriented pair's energy, and each signed band's response.
template <class Cell>
struct Filter : Pass {
  SF_INLINE void operator()(int line, int i) const {
    const ptrdiff_t pitch = ptrdiff_t{2} * (length + kMapReach);
    const ptrdiff_t y = ptrdiff_t{2} * (line / rows * (rows + kMapReach) + line % rows) + kMapReach + 1;
    const float* corner = padded + y * pitch + ptrdiff_t{2} * i + kMapReach + 1;
    // Two sums of each take turns, to hide the latency of one.
    Cell even[2] = {};
    Cell odd[2] = {};
    for (int dy = 0, tap = 0; dy < kMapReach; ++dy) {
      for (int dx = -kMapReach; dx < kMapReach; dx += 2) {
        SF_UNROLL
        for (int turn = 0; turn < 2; ++turn, tap += 2) {
          const float below = corner[dy * pitch + dx + turn];
          const float above = corner[-(dy + 1) * pitch - dx - turn - 1];
          even[turn].add(Cell::at(taps, tap), below + above);
          odd[turn].add(Cell::at(taps, tap + 1), below - above);
        }
      }
    }
    even[0].add(even[1], 1);
    odd[0].add(odd[1], 1);
    Cell cell = even[0];
    SF_UNROLL
    for (int c = 0; c < kEnergyChannels; ++c) cell.set(c, even[0][c] * even[0][c] + odd[0][c] * odd[0][c]);
    cell.store(responses, indexOf(line, i));
  }
  int rows;
  const float *padded, *taps;
  float* responses;
};

// Sets each response against those around it, so that the maps do not depend on contrast.
template <class Cell>
struct Normalize : Pass {
  // The taps are scaled so that an energy of 1 is faint, and a signed response of 1 is a clear one.
  static constexpr float kEnergyFloor = 1;
  // Gives the three signed bands about as much say as one scale of energies.
  static constexpr float kSignedGain = 0.5f;

  SF_INLINE void operator()(int line, int i) const {
    const Cell own = Cell::at(responses, indexOf(line, i));
    const Cell around = Cell::at(surround, indexOf(line, i));
    Cell cell{};
    SF_UNROLL
    for (int first = 0; first < kEnergyChannels; first += kMapOrientations) {
      float total = 0;
      SF_UNROLL
      for (int c = first; c < first + kMapOrientations; ++c) total += around[c];
      const float gain = 1 / (total / kMapOrientations + kEnergyFloor);
      SF_UNROLL
      for (int c = first; c < first + kMapOrientations; ++c)
        cell.set(c, featureOf<ScalarLanes>(own[c] * gain));
    }
    SF_UNROLL
    for (int c = kEnergyChannels; c < kPresence; ++c) {
      const float band = own[c] - around[c];
      cell.set(c, kSignedGain * band / sqrtf(1 + band * band));
    }
    cell.set(kPresence, 1);
    if (visible != nullptr) {
      const int view = line / rows;
      const int column = view % views == 1 ? length - 1 - i : i;
      cell.multiply(visible[indexOf(view / views * rows + line % rows, column)]);
    }
    cell.store(maps, indexOf(line, i));
  }
  int rows, views;
  const float *responses, *surround, *visible;
  float* maps;
};

// Where a coordinate falls between two of `side` cells.
struct Between {
  SF_INLINE Between(float at, int side) {
    const auto last = static_cast<float>(side - 1);
    const float inside = at > 0 ? lesser(at, last) : 0;  // and a NaN is 0
    first = lesser(static_cast<int>(inside), side - 2);
    share = inside - static_cast<float>(first);
    presence = greater(0.0f, 1 - fabsf(at - inside));
  }
  int first;
  float share, presence;
};

// Reads each trial's map through its warp. A line is a row of a trial.
template <class Cell>
struct Look : Pass {
  SF_INLINE void operator()(int line, int i) const {
    const auto u = across.mix<Values<2>>(i, rowWarps, static_cast<size_t>(line) * across.columns, 1);
    const Between x(static_cast<float>(i) + u[0] * static_cast<float>(length), length);
    const Between y(static_cast<float>(line % rows) + u[1] * static_cast<float>(rows), rows);
    const size_t corner = indexOf(trials[line / rows].map * rows + y.first, x.first);
    const float lower = x.presence * y.presence * y.share;
    const float upper = x.presence * y.presence - lower;
    Cell cell{};
    cell.add(Cell::at(maps, corner), upper * (1 - x.share));
    cell.add(Cell::at(maps, corner + 1), upper * x.share);
    cell.add(Cell::at(maps, corner + length), lower * (1 - x.share));
    cell.add(Cell::at(maps, corner + length + 1), lower * x.share);
    cell.store(warped, indexOf(line, i));
  }
  int rows;
  BandedView across;
  const Comparison::Trial* trials;
  const float *rowWarps, *maps;
  float* warped;
};

template <class Cell>
struct Average : Pass {
  // Where few images are seen, their mean shrinks towards nothing as if by this many more.
  static constexpr float kPriorImages = 0.01f;

  SF_INLINE void operator()(int line, int i) const {
    Cell total{};
    for (int t = 0; t < count; ++t) {
      if (trials[t].member == t) total.add(Cell::at(warped, indexOf(t * lines + line, i)), 1);
    }
    total.multiply(1 / (total[kPresence] + kPriorImages));
    total.set(kPresence, 0);
    total.store(mean, indexOf(line, i));
  }
  int count;
  const Comparison::Trial* trials;
  const float* warped;
  float* mean;
};

// The terms of Comparison::sums at each cell. The lines after the last trial's are the template's own.
template <class Cell>
struct Compare : Pass {
  SF_INLINE Cell slope(size_t cell, int at, int side, size_t stride) const {
    Cell difference = Cell::at(mean, at + 1 < side ? cell + stride : cell);
    difference.add(Cell::at(mean, at > 0 ? cell - stride : cell), -1);
    difference.multiply(static_cast<float>(side) / (at > 0 && at + 1 < side ? 2.0f : 1.0f));
    return difference;
  }

  SF_INLINE void operator()(int line, int i) const {
    const int trial = line / rows;
    const int row = line % rows;
    const size_t cell = indexOf(row, i);
    const Cell across = slope(cell, i, length, 1);
    const Cell down = slope(cell, row, rows, length);
    Cell others = Cell::at(mean, cell);
    if (trial == count) {
      const Values<Comparison::kSums> own{
          {across.dot(across), across.dot(down), down.dot(down), others.dot(others)}};
      return own.store(terms, indexOf(line, i));
    }
    Cell image = Cell::at(warped, indexOf(line, i));
    const float presence = image[kPresence];
    image.set(kPresence, 0);
    Cell gap = image;
    gap.add(others, -presence);
    const int member = trials[trial].member;
    if (member >= 0) others.add(Cell::at(warped, indexOf(member * rows + row, i)), -memberShare);
    const Values<Comparison::kSums> own{
        {gap.dot(across), gap.dot(down), image.dot(others), image.dot(image)}};
    own.store(terms, indexOf(line, i));
  }
  int rows, count;
  float memberShare;
  const Comparison::Trial* trials;
  const float *warped, *mean;
  float* terms;
};

}  // namespace sf::morph
