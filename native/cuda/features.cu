// Feature maps: one thread an image, band and cell, first to filter its sample points and then to
// normalise it. A warp reads the same weights, and its pixels come from L1. Arithmetic bounds the speed.
#include "cuda/kernels.cuh"

namespace sf::cuda {
namespace {

// A thread's cell, and where its band's orientations start in the maps.
struct Owner {
  __device__ __forceinline__ Owner(const FeatureGrid& grid, int bands)
      : cell(static_cast<int>(threadInGrid() % grid.cells())),
        plane(threadInGrid() / grid.cells()),
        band(static_cast<int>(plane % bands)),
        first(((plane / bands * grid.cells() + cell) * bands + band) * kOrientations) {}
  int cell;
  size_t plane;  // over images, then bands
  int band;
  size_t first;
};

// `corner` is the pixel below and to the right of the sample point.
__device__ __forceinline__ void addTaps(const FeatureBand& band, const float4* __restrict__ taps,
                                        const float* __restrict__ corner, int width, float (&sums)[kFolded]) {
  for (int dy = 0; dy < band.half; ++dy) {
    const float *below = corner + dy * width, *above = corner - (dy + 1) * width;
    for (int dx = 0; dx < band.spans[dy]; ++dx) {
      const float evenRight = below[dx] + above[dx], evenLeft = below[-1 - dx] + above[-1 - dx];
      const float oddRight = below[dx] - above[dx], oddLeft = below[-1 - dx] - above[-1 - dx];
      SF_UNROLL
      for (int first = 0; first < kFolded; first += 4) {
        const float4 four = *taps++;
        const float weights[4] = {four.x, four.y, four.z, four.w};
        SF_UNROLL
        for (int j = first; j < first + 4; ++j) {
          const float value = j < kOddOdd    ? evenRight + evenLeft
                              : j < kOddEven ? oddRight - oddLeft
                              : j < kEvenOdd ? oddRight + oddLeft
                                             : evenRight - evenLeft;
          sums[j] += weights[j - first] * value;
        }
      }
    }
  }
}

// `means` is image x band x cell, over orientations.
SF_KERNEL cellsKernel(FeatureGrid grid, int count, size_t size, const FeatureBand* __restrict__ bands,
                      const float* __restrict__ taps, const float* __restrict__ images,
                      float* __restrict__ maps, float* __restrict__ means) {
  if (threadInGrid() >= size) return;
  const Owner own(grid, count);
  const FeatureBand& band = bands[own.band];
  const int width = grid.width();
  const float* from = images + own.plane / count * grid.pixels() +
                      static_cast<size_t>(grid.inset + own.cell / grid.columns * kStride) * width +
                      grid.inset + own.cell % grid.columns * kStride;
  float energies[kOrientations] = {};
  for (int sample = 0; sample < band.samples * band.samples; ++sample) {
    float sums[kFolded] = {};
    addTaps(band, reinterpret_cast<const float4*>(taps + band.firstTap),
            from + band.corner(sample / band.samples) * width + band.corner(sample % band.samples), width,
            sums);
    unfold(sums, [&](int k, float energy) { energies[k] += energy * band.share(); });
  }
  float mean = 0;
  SF_UNROLL
  for (int k = 0; k < kOrientations; ++k) {
    maps[own.first + k] = energies[k];
    mean += energies[k] / kOrientations;
  }
  means[threadInGrid()] = mean;
}

SF_KERNEL normalizeKernel(FeatureGrid grid, int count, size_t size, const FeatureBand* __restrict__ bands,
                          const float* __restrict__ means, float* maps) {
  if (threadInGrid() >= size) return;
  const Owner own(grid, count);
  const int row = own.cell / grid.columns, column = own.cell % grid.columns;
  const int down = grid.within(row, grid.rows), across = grid.within(column, grid.columns);
  means += own.plane * grid.cells() + greater(row - grid.radius, 0) * grid.columns +
           greater(column - grid.radius, 0);
  float total = 0;
  for (int y = 0; y < down; ++y) {
    for (int x = 0; x < across; ++x) total += means[y * grid.columns + x];
  }
  const float gain = 1 / (total / static_cast<float>(down * across) + bands[own.band].floor);
  for (int k = 0; k < kOrientations; ++k)
    maps[own.first + k] = featureOf<ScalarLanes>(maps[own.first + k] * gain);
}

}  // namespace

void extract(Device& device, const Extraction& job) {
  const int bands = static_cast<int>(job.bands.size());
  const size_t pixels = job.grid.pixels(), planes = static_cast<size_t>(job.grid.cells()) * bands,
               volume = planes * kOrientations;
  const Buffer<FeatureBand> shapes(device, job.bands);
  device.inRuns(job.images.size / pixels, pixels + volume + planes, [&](size_t first, int count) {
    const size_t size = planes * count;
    const Mirror images(device, job.images, first * pixels, count * pixels),
        maps(device, job.maps, first * volume, count * volume);
    const Buffer<float> means(device, size);
    device.share<cellsKernel>(blocksFor(size), 0, job.grid, bands, size, shapes.get(), job.taps.data,
                              images.fetch(), maps.get(), means.get());
    device.share<normalizeKernel>(blocksFor(size), 0, job.grid, bands, size, shapes.get(), means.get(),
                                  maps.get());
    maps.commit();
  });
}

}  // namespace sf::cuda
