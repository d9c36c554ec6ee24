// The pursuit's scores for every wavelet: energy maps from the bottom-up kernel, pooled by one thread
// a filter and pixel, then searched by one thread a filter and cell. Block y is the filter.
// The convolution bounds the speed; pooling reads each energy once from memory and the rest from L1.
#include "cuda/convolve.cuh"
#include "cuda/kernels.cuh"

namespace sf::cuda {
namespace {

// Images are added in order, so the size of a run does not change the sums.
SF_KERNEL poolMapsKernel(Grid grid, const Poses* __restrict__ poses, int shift,
                         const float* __restrict__ energies, int count, bool continued, float* scores) {
  const size_t pixels = grid.pixels();
  if (threadInGrid() >= pixels) return;
  const int filter = static_cast<int>(blockIdx.y), pixel = static_cast<int>(threadInGrid());
  const Band band = poses[filter].band;
  const Slides& slides = poses[filter].slides;
  float total = continued ? scores[filter * pixels + pixel] : 0;
  for (size_t image = 0; image < static_cast<size_t>(count); ++image) {
    float best = 0;
    for (int turn = 0; turn < band.turns(shift); ++turn) {
      const float* map = energies + (image * grid.filters + band.turned(filter, turn)) * pixels;
      for (int s = 0; s < slides.count; ++s) {
        const int y = pixel / grid.width + slides.offsets[s].dy,
                  x = pixel % grid.width + slides.offsets[s].dx;
        if (inside(y, x, grid.height, grid.width)) best = greater(best, map[y * grid.width + x]);
      }
    }
    total += best;
  }
  scores[filter * pixels + pixel] = total;
}

SF_KERNEL peaksKernel(Grid grid, const Poses* poses, const float* scores, int cells, Peak* peaks) {
  if (threadInGrid() >= static_cast<size_t>(cells)) return;
  const size_t filter = blockIdx.y;
  const ScoreMap map{scores + filter * grid.pixels(), grid.height, grid.width, grid.width,
                     poses[filter].band.margin};
  peaks[filter * cells + threadInGrid()] = map.peakOf(static_cast<int>(threadInGrid()));
}

}  // namespace

void survey(const Survey& job) {
  const auto& bank = owned<DeviceBank>(*job.scene.bank);
  Device& device = bank.device;
  const Grid grid = bank.grid;
  const size_t pixels = grid.pixels(), volume = grid.filters * pixels;
  const int cells = cellCount(bank.dictionary);
  const Poses* poses = bank.poses(job.scene.shift);
  const Buffer<float> scores(device, volume);
  const Buffer<Peak> peaks(device, static_cast<size_t>(grid.filters) * cells);

  device.inRuns(job.scene.count, volume + 2 * bank.workItems, [&](size_t first, int count) {
    const Buffer<float> energies(device, count * volume), gathered(device, job.step > 1 ? count * pixels : 0);
    const float* images = job.scene.images + first * job.step * pixels;
    for (size_t i = 0; job.step > 1 && i < static_cast<size_t>(count); ++i)
      device.copy(gathered.get() + i * pixels, images + i * job.step * pixels, pixels * sizeof(float));
    bottomUp(bank, job.step > 1 ? gathered.get() : images, count, true, energies.get());
    device.share<poolMapsKernel>(dim3(blocksFor(pixels), grid.filters), 0, grid, poses, job.scene.shift,
                                 energies.get(), count, first > 0, scores.get());
  });
  device.share<peaksKernel>(dim3(blocksFor(cells), grid.filters), 0, grid, poses, scores.get(), cells,
                            peaks.get());
  peaks.download(job.peaks, static_cast<size_t>(grid.filters) * cells);
}

}  // namespace sf::cuda
