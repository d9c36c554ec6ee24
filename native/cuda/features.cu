// Feature maps: energy maps from the bottom-up kernel, then one thread an image, band and cell, first
// to average its pixels and then to normalise it. The convolution bounds the speed.
#include "cuda/convolve.cuh"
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

// `means` is image x band x cell, over orientations.
__global__ void cellsKernel(Grid pixels, FeatureGrid grid, size_t size, const float* __restrict__ energies,
                            float* __restrict__ maps, float* __restrict__ means) {
  if (threadInGrid() >= size) return;
  const Owner own(grid, pixels.filters / kOrientations);
  const float* from = energies + own.plane * kOrientations * pixels.pixels() +
                      (grid.inset + own.cell / grid.columns * kStride) * pixels.width + grid.inset +
                      own.cell % grid.columns * kStride;
  float mean = 0;
  for (int k = 0; k < kOrientations; ++k, from += pixels.pixels()) {
    float total = 0;
    SF_UNROLL
    for (int i = 0; i < kStride * kStride; ++i) total += from[i / kStride * pixels.width + i % kStride];
    maps[own.first + k] = total / (kStride * kStride);
    mean += total / (kStride * kStride * kOrientations);
  }
  means[threadInGrid()] = mean;
}

__global__ void normalizeKernel(FeatureGrid grid, int bands, size_t size, const float* __restrict__ means,
                                const float* __restrict__ floors, float* maps) {
  if (threadInGrid() >= size) return;
  const Owner own(grid, bands);
  const float gain = 1 / (grid.around(means + own.plane * grid.cells(), own.cell) + floors[own.band]);
  for (int k = 0; k < kOrientations; ++k) maps[own.first + k] = featureOf(maps[own.first + k] * gain);
}

}  // namespace

void extract(const Extraction& job) {
  const auto& bank = owned<DeviceBank>(*job.bank);
  Device& device = bank.device;
  const int bands = static_cast<int>(job.floors.size());
  const size_t pixels = bank.grid.pixels(), filters = bank.grid.filters, cells = job.grid.cells();
  const Buffer<float> floors(device, job.floors);
  device.inRuns(job.images.size / pixels, filters * pixels, [&](size_t first, int count) {
    const size_t size = cells * bands * count;
    const Mirror images(device, job.images, first * pixels, count * pixels),
        maps(device, job.maps, first * filters * cells, count * filters * cells);
    const Buffer<float> energies(device, count * filters * pixels), means(device, size);
    bottomUp(bank, images.fetch(), count, true, energies.get());
    device.launch(cellsKernel, blocksFor(size), kThreads, 0, bank.grid, job.grid, size, energies.get(),
                  maps.get(), means.get());
    device.launch(normalizeKernel, blocksFor(size), kThreads, 0, job.grid, bands, size, means.get(),
                  floors.get(), maps.get());
    maps.commit();
  });
}

}  // namespace sf::cuda
