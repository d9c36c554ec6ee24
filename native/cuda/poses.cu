// Responses of single wavelets in all their poses: one warp a wavelet and image, with lanes over the filter's
// window. A sweep's candidates come one after another, so the latency of loads from L1 bounds it.
#include "cuda/kernels.cuh"

namespace sf::cuda {
namespace {

constexpr int kChannels = 3 * 2;  // turns x parts
constexpr int kSweepWarps = 16;
// Up to this many images take turns in one block, which can then run a whole sweep in one launch.
constexpr int kMostImagesInBlock = 2 * kSweepWarps;

struct DeviceScene {
  explicit DeviceScene(const Scene& scene) : images(scene.images), count(scene.count), shift(scene.shift) {
    const auto& bank = owned<DeviceBank>(*scene.bank);
    grid = bank.grid;
    taps = bank.taps.get();
    poses = bank.poses(shift);
  }

  Grid grid{};
  const float* taps = nullptr;
  const Poses* poses = nullptr;
  float* images;
  int count, shift;
};

// Calls visit(pixel, tap) for this lane's share of a pose's window.
template <class Visit>
__device__ __forceinline__ void forEachTap(const Grid& grid, const Band& band, int y, int x, Visit visit) {
  const Window window(band, y, x, grid.height, grid.width);
  const int lane = threadInBlock() % kWarp;
  const int rowStep = kWarp / window.columns;
  const int columnStep = kWarp % window.columns;
  int column = lane % window.columns;
  for (int row = lane / window.columns; row < window.rows; row += rowStep) {
    visit(window.firstPixel + row * grid.width + column, window.firstTap + row * band.side() + column);
    column += columnStep;
    if (column >= window.columns) {
      column -= window.columns;
      ++row;
    }
  }
}

// The whole warp takes part, and every lane gets the result.
__device__ __forceinline__ Match matchImage(const DeviceScene& scene, const float* image, Wavelet wavelet) {
  const Grid& grid = scene.grid;
  const Band band = scene.poses[wavelet.filter].band;
  const Slides& slides = scene.poses[wavelet.filter].slides;
  const int channels = band.turns(scene.shift) * band.parts();
  const float* taps[kChannels];
  SF_UNROLL
  for (int c = 0; c < kChannels; ++c)
    taps[c] = scene.taps + band.tapsOf(band.turned(wavelet.filter, c / 2), c % 2);

  Match match{wavelet, 0, {}, {}};
  for (int s = 0; s < slides.count; ++s) {
    const int y = wavelet.y + slides.offsets[s].dy;
    const int x = wavelet.x + slides.offsets[s].dx;
    if (!inside(y, x, grid.height, grid.width)) continue;
    float sums[kChannels] = {};
    forEachTap(grid, band, y, x, [&](int pixel, int tap) {
      SF_UNROLL
      for (int c = 0; c < kChannels; ++c) sums[c] += c < channels ? image[pixel] * __ldg(taps[c] + tap) : 0;
    });
    SF_UNROLL
    for (int c = 0; c < kChannels; c += 2) {
      if (c >= channels) continue;
      const float even = warpSum(sums[c]);
      match.consider({band.turned(wavelet.filter, c / 2), y, x}, even, warpSum(sums[c + 1]));
    }
  }
  return match;
}

// What one image's warp hands from one step to the next.
struct Carry {
  Match match;
  int taken;
};

struct DeviceSweep {
  DeviceScene scene;
  const Wavelet* candidates;
  int size;
  float threshold;
  int limit;
  int warps;       // in all of its blocks
  Carry* carries;  // 2 x image; steps use the halves in turn
  float* scores;
};

// Takes or leaves candidate `index` in one image, and returns how many have now been taken. Every warp adds
// the same energies in the same order, so all reach the same verdict without the host.
__device__ __forceinline__ int settle(const DeviceSweep& job, int index, int own, float* image) {
  const DeviceScene& scene = job.scene;
  const Carry* carries = job.carries + index % 2 * scene.count;
  double energy = 0;
  for (int m = threadInBlock() % kWarp; m < scene.count; m += kWarp) energy += carries[m].match.energy;
  const auto score = static_cast<float>(warpSum(energy));
  const Match match = carries[own].match;
  const int taken = carries[own].taken;
  if (own == 0 && threadInBlock() == 0) job.scores[index] = taken < job.limit ? score : -1;
  if (taken >= job.limit || !(score >= job.threshold)) return taken;

  const Band band = scene.poses[match.pose.filter].band;
  const float* even = scene.taps + band.tapsOf(match.pose.filter, 0);
  const float* odd = scene.taps + band.tapsOf(match.pose.filter, band.parts() - 1);
  forEachTap(scene.grid, band, match.pose.y, match.pose.x, [&](int pixel, int tap) {
    image[pixel] -= match.response[0] * __ldg(even + tap) + match.response[1] * __ldg(odd + tap);
  });
  __syncwarp();
  return taken + 1;
}

// A step settles the candidate before it, and matches its own. Only a single block may run more than one
// step.
SF_KERNEL sweepKernel(const DeviceSweep& job, int firstStep, int endStep) {
  const DeviceScene& scene = job.scene;
  for (int step = firstStep; step < endStep; ++step) {
    for (int own = static_cast<int>(threadInGrid() / kWarp); own < scene.count; own += job.warps) {
      float* image = scene.images + own * scene.grid.pixels();
      const int taken = step > 0 ? settle(job, step - 1, own, image) : 0;
      const Match match =
          step < job.size && taken < job.limit ? matchImage(scene, image, job.candidates[step]) : Match{};
      if (threadInBlock() % kWarp == 0) job.carries[step % 2 * scene.count + own] = {match, taken};
    }
    __syncthreads();
  }
}

// Warps run over images, then wavelets.
SF_KERNEL poolKernel(const DeviceScene& scene, const Wavelet* wavelets, size_t size, float* pooled) {
  const size_t item = threadInGrid() / kWarp;
  if (item >= size * scene.count) return;
  const Match match =
      matchImage(scene, scene.images + item / size * scene.grid.pixels(), wavelets[item % size]);
  if (threadInBlock() % kWarp != 0) return;
  pooled[2 * item] = match.pooled[0];
  pooled[2 * item + 1] = match.pooled[1];
}

}  // namespace

void sweep(const Sweep& job) {
  Device& device = owned<DeviceBank>(*job.scene.bank).device;
  const DeviceScene scene(job.scene);
  const int size = static_cast<int>(job.candidates.size());
  const int blocks = scene.count <= kMostImagesInBlock ? 1 : ceilDiv(scene.count, kSweepWarps);
  const Buffer<Wavelet> candidates(device, job.candidates);
  const Buffer<Carry> carries(device, size_t{2} * scene.count);
  const Buffer<float> scores(device, size);
  const DeviceSweep own{scene,     candidates.get(),     size,          job.threshold,
                        job.limit, blocks * kSweepWarps, carries.get(), scores.get()};
  const int stepsInLaunch = blocks == 1 ? size + 1 : 1;
  for (int step = 0; step <= size; step += stepsInLaunch)
    device.share<sweepKernel, kSweepWarps * kWarp>(blocks, 0, own, step, step + stepsInLaunch);
  scores.download(job.scores, size);
}

void pool(const Pooling& job) {
  Device& device = owned<DeviceBank>(*job.scene.bank).device;
  const size_t size = job.wavelets.size();
  const Buffer<Wavelet> wavelets(device, job.wavelets);
  device.inRuns(job.scene.count, 2 * size, [&](size_t first, int count) {
    DeviceScene scene(job.scene);
    scene.images += first * scene.grid.pixels();
    scene.count = count;
    const Buffer<float> pooled(device, 2 * size * count);
    device.share<poolKernel>(blocksFor(size * count * kWarp), 0, scene, wavelets.get(), size, pooled.get());
    pooled.download(job.pooled + 2 * size * first, 2 * size * count);
  });
}

}  // namespace sf::cuda
