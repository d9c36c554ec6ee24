// Bottom-up and top-down convolution. Folded bands take one warp a tile, band and image, as tile.cuh
// describes.
#include "cuda/convolve.cuh"

#include "cuda/tile.cuh"

namespace sf::cuda {
namespace {

// Calls visit(row, offset in a map) for the lane's pixels that are on the image.
template <class Visit>
__device__ __forceinline__ void forEachPixel(const Grid& grid, const Place& place, Visit visit) {
  SF_UNROLL
  for (int row = 0; row < kRows; ++row) {
    if (place.y + row < grid.height && place.x < grid.width)
      visit(row, (place.y + row) * grid.width + place.x);
  }
}

SF_KERNEL bottomUpKernel(Grid grid, const FoldedBand* bands, int bandCount, const float* __restrict__ images,
                         bool energy, float* __restrict__ out) {
  const Place place(grid, bands, bandCount);
  const size_t pixels = grid.pixels();
  float sums[kRows][kPairChannels] = {};
  respondTile(grid, place, images + place.image * pixels, sums);

  const Band& band = place.own.band;
  out += (energy ? place.image * grid.filters + band.firstFilter
                 : place.image * grid.channels + band.firstChannel) *
         pixels;
  forEachPixel(grid, place, [&](int row, int pixel) {
    if (energy) {
      SF_UNROLL
      for (int c = 0; c < kPairChannels; c += 2)
        out[c / 2 * pixels + pixel] = sums[row][c] * sums[row][c] + sums[row][c + 1] * sums[row][c + 1];
    } else {
      SF_UNROLL
      for (int c = 0; c < kPairChannels; ++c) out[c * pixels + pixel] = sums[row][c];
    }
  });
}

__device__ __forceinline__ float timesSign(float weight, float response) {
  return response > 0 ? weight : response < 0 ? -weight : 0;
}

// The coefficients are `maps` (image x channel x pixel) or, if kFused, `maps` (channel x pixel) times
// the signs of the image's responses, which never leave their registers. It leaves a window for each tile.
// Its registers are too scarce for a shared launch, whose arguments would need some.
template <bool kFused>
__global__ void __launch_bounds__(kWarp)
    topDownKernel(Pieces pieces, const float* __restrict__ images, const float* __restrict__ maps) {
  const Grid& grid = pieces.grid;
  const Place place(grid, pieces.folded, pieces.foldedCount);
  const size_t pixels = grid.pixels();
  float values[kRows][kPairChannels] = {};
  if constexpr (kFused) respondTile(grid, place, images + place.image * pixels, values);

  maps += ((kFused ? 0 : place.image * grid.channels) + place.own.band.firstChannel) * pixels;
  float potential = 0;
  SF_UNROLL
  for (int row = 0; row < kRows; ++row) {
    const bool onImage = place.y + row < grid.height && place.x < grid.width;
    const float* from = maps + (onImage ? (place.y + row) * grid.width + place.x : 0);
    SF_UNROLL
    for (int c = 0; c < kPairChannels; ++c, from += pixels) {
      const float given = onImage ? *from : 0;
      const float response = values[row][c];
      values[row][c] = kFused ? timesSign(given, response) : given;
      potential += values[row][c] * response;
    }
  }
  if constexpr (kFused) {
    potential = warpSum(potential);
    if (threadInBlock() == 0)
      pieces.potentialOf(place.image, pieces.spectralCount + place.index, place.tile) = potential;
  }
  butterfly(values);

  float* out = pieces.scratch + place.image * pieces.scratchFloats + place.own.scratch;
  auto* window = dynamicShared<float>();
  const int size = place.own.windowSize();
  __syncwarp();
  for (int i = threadInBlock(); i < size; i += kWarp) window[i] = 0;
  __syncwarp();
  scatterTile(place, values);
  for (int i = threadInBlock(); i < size; i += kWarp)
    out[static_cast<size_t>(place.tile) * size + i] = window[i];
}

// Turns a spectral band's responses into its weights times their signs. An image has as many warps as tiles,
// which share out the band's values.
SF_KERNEL weighKernel(Pieces pieces, int index, size_t values, const float* __restrict__ weights,
                      float* responses) {
  const int tiles = pieces.grid.tiles();
  const size_t image = blockIdx.x / tiles;
  const int share = static_cast<int>(blockIdx.x % tiles);
  float potential = 0;
  for (size_t i = share * kWarp + threadInBlock(); i < values; i += static_cast<size_t>(tiles) * kWarp) {
    float& value = responses[image * values + i];
    potential += weights[i] * fabsf(value);
    value = timesSign(weights[i], value);
  }
  potential = warpSum(potential);
  if (threadInBlock() == 0) pieces.potentialOf(image, index, share) = potential;
}

SF_KERNEL addUpKernel(Pieces pieces, size_t size, float* images) {
  if (threadInGrid() < size) images[threadInGrid()] = pieces.at(threadInGrid());
}

dim3 foldedBlocks(const DeviceBank& bank, int count) {
  return {static_cast<unsigned>(count) * bank.grid.tiles(), static_cast<unsigned>(bank.foldedCount)};
}

size_t mostSpectralChannels(const DeviceBank& bank) {
  int most = 0;
  for (const SpectralBand& own : bank.spectral) most = std::max(most, own.band.channels());
  return most;
}

}  // namespace

void bottomUp(const DeviceBank& bank, const float* images, int count, bool energy, float* out) {
  const Grid& grid = bank.grid;
  const Buffer<Complex> work(bank.device, count * bank.workItems);
  bank.device.share<bottomUpKernel, kWarp>(foldedBlocks(bank, count), bank.windowBytes, grid, bank.folded,
                                           bank.foldedCount, images, energy, out);
  const size_t stride = (energy ? grid.filters : grid.channels) * grid.pixels();
  for (const SpectralBand& own : bank.spectral)
    own.bottomUp(images, count, energy, {out, stride, energy ? own.band.firstFilter : own.band.firstChannel},
                 work.get());
}

TopDown::TopDown(const DeviceBank& bank, int count)
    : bank_(bank),
      count_(count),
      scratch_(bank.device, count * bank.pieceFloats),
      potentials_(bank.device, count * bank.dictionary.bands.size() * bank.grid.tiles()),
      responses_(bank.device, count * mostSpectralChannels(bank) * bank.grid.pixels()),
      work_(bank.device, count * bank.workItems),
      pieces_{bank.grid,      bank.folded,      bank.foldedCount, static_cast<int>(bank.spectral.size()),
              scratch_.get(), bank.pieceFloats, potentials_.get()} {}

template <bool kFused>
void TopDown::runFolded(const float* images, const float* maps) const {
  if (bank_.foldedCount == 0) return;
  bank_.device.launch(topDownKernel<kFused>, foldedBlocks(bank_, count_), kWarp, bank_.windowBytes, pieces_,
                      images, maps);
}

void TopDown::superpose(const float* coefficients) const {
  runFolded<false>(nullptr, coefficients);
  for (int index = 0; index < pieces_.spectralCount; ++index) {
    const SpectralBand& own = bank_.spectral[index];
    const Maps maps{const_cast<float*>(coefficients), bank_.dictionary.volume(), own.band.firstChannel};
    own.topDown(maps, count_, {scratch_.get(), bank_.pieceFloats, index}, work_.get());
  }
}

void TopDown::pull(const float* images, const float* weights) const {
  runFolded<true>(images, weights);
  const size_t pixels = bank_.grid.pixels();
  for (int index = 0; index < pieces_.spectralCount; ++index) {
    const SpectralBand& own = bank_.spectral[index];
    const Maps maps{responses_.get(), own.band.channels() * pixels, 0};
    own.bottomUp(images, count_, false, maps, work_.get());
    bank_.device.share<weighKernel, kWarp>(count_ * bank_.grid.tiles(), 0, pieces_, index, maps.imageStride,
                                           weights + own.band.firstChannel * pixels, maps.values);
    own.topDown(maps, count_, {scratch_.get(), bank_.pieceFloats, index}, work_.get());
  }
}

void TopDown::addUp(float* images) const {
  const size_t size = count_ * bank_.grid.pixels();
  bank_.device.share<addUpKernel>(blocksFor(size), 0, pieces_, size, images);
}

}  // namespace sf::cuda
