// A dictionary on the GPU. Narrow Gabors are applied directly, folded by their symmetry, and the rest by
// spectral.cuh.
//
// Any filter is the sum of four parts, each even or odd in y and in x, and a part needs one product
// for the four pixels at (+-dy, +-dx). A cos or a sin has only two such parts, and shares them with
// its mirror image. So a band's 32 channels fold into 32 parts, at a quarter of the products.
#pragma once

#include <map>
#include <mutex>
#include <vector>

#include "core/backend.h"
#include "cuda/spectral.cuh"

namespace sf::cuda {

constexpr int kPairChannels = 2 * kOrientations;

// Channel c and its mirror image are the sum and the difference of folded parts c and mirrorOf(c).
SF_INLINE constexpr int mirrorOf(int c) { return (kPairChannels - c / 2 * 2) % kPairChannels + c % 2; }
SF_INLINE constexpr bool oddInY(int c) { return c == 1 || c > kOrientations + 1; }
SF_INLINE constexpr bool oddInX(int c) { return oddInY(c) != (c % 2 == 1); }

// One warp computes a tile. Each lane has a column of kRows pixels.
constexpr int kTileWidth = 16, kRows = 4, kTileHeight = kRows * kWarp / kTileWidth;

struct Grid {
  SF_INLINE int tilesAcross() const { return ceilDiv(width, kTileWidth); }
  SF_INLINE int tiles() const { return tilesAcross() * ceilDiv(height, kTileHeight); }
  SF_INLINE size_t pixels() const { return static_cast<size_t>(height) * width; }
  int height, width, filters, channels;
};

struct FoldedBand {
  // A window is a tile with the filter's reach around it. Its pitch puts a warp's two rows of
  // lanes on different banks.
  SF_INLINE int windowPitch() const { return roundUp(kTileWidth + 2 * reachX + 4, 8) - 4; }
  SF_INLINE int windowSize() const { return windowPitch() * (kTileHeight + 2 * reachY); }
  SF_INLINE const float* tapsAt(int dx) const { return taps + dx * (reachY + 1) * kPairChannels; }

  Band band;
  int reachY, reachX;  // the half size, or less where the image is smaller
  const float* taps;   // dx x dy x part, for dx and dy from 0 to the reach
  const int* depths;   // for each dx, the last dy that has taps
  size_t scratch;      // where its windows start, in an image's top-down results
};

// What the pursuit needs to know of a filter.
struct Poses {
  Band band;
  Slides slides;
};

struct DeviceBank : Bank {
  DeviceBank(Device& device, Dictionary source);
  // One for each filter, uploaded at the first use of a shift.
  const Poses* poses(int shift) const;

  Device& device;
  Grid grid;
  Buffer<float> taps;

  const FoldedBand* folded = nullptr;
  int foldedCount = 0;
  size_t windowBytes = 0;  // the largest
  std::vector<SpectralBand> spectral;

  // For each image: the spectral bands' work, and top-down results. These are a map for each spectral band,
  // and then a window for each folded band and tile.
  size_t workItems = 0, pieceFloats = 0;
  // All that a pass may take for an image.
  size_t scratchFloats() const { return 2 * workItems + pieceFloats + kPairChannels * grid.pixels(); }

 private:
  std::vector<Buffer<float>> foldedTaps_;
  std::vector<Buffer<int>> depths_;
  Buffer<FoldedBand> bands_;
  mutable std::mutex mutex_;
  mutable std::map<int, Buffer<Poses>> poses_;
};

}  // namespace sf::cuda
