// Convolution of one tile by one warp, with folded filters (see bank.cuh).
//
// A lane holds kRows x parts sums in registers. For each dx it walks down dy, keeping the sums and
// differences of the pixels at +-dx for the rows below and above in sliding registers. A step is
// then 4 pixel loads and 8 tap loads for 128 multiply-adds, so arithmetic bounds the speed.
#pragma once

#include "cuda/bank.cuh"

namespace sf::cuda {

// Block x runs over images, then tiles. Block y runs over the folded bands, last (and widest) first.
struct Place {
  __device__ __forceinline__ Place(const Grid& grid, const FoldedBand* bands, int bandCount)
      : index(bandCount - 1 - static_cast<int>(blockIdx.y)),
        own(bands[index]),
        image(blockIdx.x / grid.tiles()),
        tile(static_cast<int>(blockIdx.x % grid.tiles())),
        top(tile / grid.tilesAcross() * kTileHeight),
        left(tile % grid.tilesAcross() * kTileWidth),
        y(top + threadInBlock() / kTileWidth * kRows),
        x(left + threadInBlock() % kTileWidth) {}

  // The lane's first pixel in the window.
  __device__ __forceinline__ int centre() const {
    return (y - top + own.reachY) * own.windowPitch() + x - left + own.reachX;
  }

  int index;
  FoldedBand own;
  size_t image;
  int tile, top, left, y, x;
};

__device__ __forceinline__ float pixelOrZero(const float* __restrict__ map, const Grid& grid, int y, int x) {
  return inside(y, x, grid.height, grid.width) ? __ldg(map + y * grid.width + x) : 0.0f;
}

// The parts that are even and odd in x.
struct Halves {
  float even, odd;
};

__device__ __forceinline__ void loadTaps(const float* from, float (&taps)[kPairChannels]) {
  SF_UNROLL
  for (int c = 0; c < kPairChannels; c += 4) {
    const float4 four = __ldg(reinterpret_cast<const float4*>(from + c));
    taps[c] = four.x, taps[c + 1] = four.y, taps[c + 2] = four.z, taps[c + 3] = four.w;
  }
}

// Calls use(taps, below, above) over the filter's quadrant. read(dy, dx) is relative to the
// lane's first pixel.
template <class Read, class Use>
__device__ __forceinline__ void walkQuadrant(const FoldedBand& own, Read read, Use use) {
  for (int dx = 0; dx <= own.reachX; ++dx) {
    const auto halves = [&](int dy) {
      const float right = read(dy, dx), left = read(dy, -dx);
      return Halves{right + left, right - left};
    };
    Halves below[kRows], above[kRows];
    SF_UNROLL
    for (int row = 0; row < kRows; ++row) below[row] = above[row] = halves(row);
    const float* taps = own.tapsAt(dx);
    for (int dy = 0, depth = __ldg(own.depths + dx);; ++dy, taps += kPairChannels) {
      use(taps, below, above);
      if (dy == depth) break;
      SF_UNROLL
      for (int row = 1; row < kRows; ++row) {
        below[row - 1] = below[row];
        above[kRows - row] = above[kRows - row - 1];
      }
      below[kRows - 1] = halves(kRows + dy);
      above[0] = halves(-1 - dy);
    }
  }
}

// Between folded parts and channels, either way.
__device__ __forceinline__ void butterfly(float (&values)[kRows][kPairChannels]) {
  SF_UNROLL
  for (int c = 2; c < kOrientations; ++c) {
    SF_UNROLL
    for (int row = 0; row < kRows; ++row) {
      const float own = values[row][c], other = values[row][mirrorOf(c)];
      values[row][c] = own + other;
      values[row][mirrorOf(c)] = own - other;
    }
  }
}

// Bottom-up: every channel's response at the lane's pixels.
__device__ __forceinline__ void respondTile(const Grid& grid, const Place& place,
                                            const float* __restrict__ image,
                                            float (&sums)[kRows][kPairChannels]) {
  auto* window = dynamicShared<float>();
  const int pitch = place.own.windowPitch(), centre = place.centre();
  for (int i = threadInBlock(); i < place.own.windowSize(); i += kWarp) {
    window[i] = pixelOrZero(image, grid, place.top - place.own.reachY + i / pitch,
                            place.left - place.own.reachX + i % pitch);
  }
  __syncwarp();
  const auto read = [&](int dy, int dx) { return window[centre + dy * pitch + dx]; };
  walkQuadrant(place.own, read, [&](const float* from, const Halves* below, const Halves* above) {
    float taps[kPairChannels];
    loadTaps(from, taps);
    SF_UNROLL
    for (int row = 0; row < kRows; ++row) {
      const float folded[2][2] = {{below[row].even + above[row].even, below[row].odd + above[row].odd},
                                  {below[row].even - above[row].even, below[row].odd - above[row].odd}};
      SF_UNROLL
      for (int c = 0; c < kPairChannels; ++c) sums[row][c] += taps[c] * folded[oddInY(c)][oddInX(c)];
    }
  });
  butterfly(sums);
}

// Top-down, the same walk in reverse: adds the lane's folded coefficients into the window. A row
// goes out when it leaves the sliding registers. Lanes meet each other's pixels only across barriers.
__device__ __forceinline__ void scatterTile(const Place& place, const float (&parts)[kRows][kPairChannels]) {
  float* centre = dynamicShared<float>() + place.centre();
  const int pitch = place.own.windowPitch();
  for (int dx = 0; dx <= place.own.reachX; ++dx) {
    const auto emit = [&](int dy, Halves value) {
      centre[dy * pitch + dx] += value.even + value.odd;
      __syncwarp();
      centre[dy * pitch - dx] += value.even - value.odd;
      __syncwarp();
    };
    Halves below[kRows] = {}, above[kRows] = {};
    const int depth = __ldg(place.own.depths + dx);
    const float* from = place.own.tapsAt(dx);
    for (int dy = 0; dy <= depth; ++dy, from += kPairChannels) {
      float taps[kPairChannels];
      loadTaps(from, taps);
      SF_UNROLL
      for (int row = 0; row < kRows; ++row) {
        float folded[2][2] = {};
        SF_UNROLL
        for (int c = 0; c < kPairChannels; ++c) folded[oddInY(c)][oddInX(c)] += taps[c] * parts[row][c];
        below[row].even += folded[0][0] + folded[1][0];
        above[row].even += folded[0][0] - folded[1][0];
        below[row].odd += folded[0][1] + folded[1][1];
        above[row].odd += folded[0][1] - folded[1][1];
      }
      emit(dy, below[0]);
      emit(kRows - 1 - dy, above[kRows - 1]);
      SF_UNROLL
      for (int row = 1; row < kRows; ++row) {
        below[row - 1] = below[row];
        above[kRows - row] = above[kRows - row - 1];
      }
      below[kRows - 1] = above[0] = Halves{};
    }
    SF_UNROLL
    for (int row = 1; row < kRows; ++row) {
      emit(depth + row, below[row - 1]);
      emit(row - 1 - depth, above[row]);
    }
  }
}

}  // namespace sf::cuda
