// Convolution of images that are on the device.
#pragma once

#include "cuda/bank.cuh"

namespace sf::cuda {

// Writes image x channel x pixel, or for `energy`, image x filter x pixel of cos² + sin².
void bottomUp(const DeviceBank& bank, const float* images, int count, bool energy, float* out);

// What a top-down pass leaves behind: overlapping pieces, which their reader adds in a fixed order.
struct Pieces {
  __device__ __forceinline__ float at(size_t index) const {
    const size_t image = index / grid.pixels();
    const int pixel = static_cast<int>(index % grid.pixels()), y = pixel / grid.width, x = pixel % grid.width;
    float total = 0;
    for (int b = 0; b < spectralCount; ++b)
      total += scratch[image * scratchFloats + b * grid.pixels() + pixel];
    for (int b = 0; b < foldedCount; ++b) {
      const FoldedBand& own = folded[b];
      const float* first = scratch + image * scratchFloats + own.scratch;
      const int lastRow = lesser(y + own.reachY, grid.height - 1) / kTileHeight;
      const int lastColumn = lesser(x + own.reachX, grid.width - 1) / kTileWidth;
      for (int row = greater(y - own.reachY, 0) / kTileHeight; row <= lastRow; ++row) {
        for (int column = greater(x - own.reachX, 0) / kTileWidth; column <= lastColumn; ++column) {
          const float* window =
              first + static_cast<size_t>(row * grid.tilesAcross() + column) * own.windowSize();
          total += window[(y - row * kTileHeight + own.reachY) * own.windowPitch() + x - column * kTileWidth +
                          own.reachX];
        }
      }
    }
    return total;
  }

  __device__ __forceinline__ float& potentialOf(size_t image, int band, int tile) const {
    return potentials[(image * (spectralCount + foldedCount) + band) * grid.tiles() + tile];
  }

  // The calling block's image's sum of weight * |response|, after a pull.
  __device__ __forceinline__ double potential() const {
    const size_t terms = static_cast<size_t>(spectralCount + foldedCount) * grid.tiles();
    double total = 0;
    for (size_t i = threadIdx.x; i < terms; i += kThreads) total += potentials[blockIdx.x * terms + i];
    return blockSum(total);
  }

  Grid grid;
  const FoldedBand* folded;
  int foldedCount, spectralCount;
  float* scratch;
  size_t scratchFloats;
  float* potentials;  // image x band x tile
};

class TopDown {
 public:
  TopDown(const DeviceBank& bank, int count);
  void superpose(const float* coefficients) const;
  // Bottom-up, sign, weight and top-down.
  void pull(const float* images, const float* weights) const;
  void addUp(float* images) const;
  const Pieces& pieces() const { return pieces_; }

 private:
  template <bool kFused>
  void runFolded(const float* images, const float* maps) const;

  const DeviceBank& bank_;
  int count_;
  Buffer<float> scratch_, potentials_, responses_;
  Buffer<Complex> work_;
  Pieces pieces_;
};

}  // namespace sf::cuda
