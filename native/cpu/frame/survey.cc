// The pursuit's scores for every wavelet. A few images at a time are filtered into energy maps
// (one task an image and tile), which are pooled and added up while they are still in cache (one
// task a filter). Images are added in order, so the group size does not change the sums.
#include <algorithm>

#include "cpu/frame/convolver.h"
#include "cpu/simd/kernels.h"
#include "cpu/threads.h"

namespace sf::cpu::SF_ISA {
namespace {

struct Layout {
  int height, width, pitch;
  size_t size() const { return static_cast<size_t>(height) * pitch; }
};

// Adds one image's energy, maximised over turns and slides, to one filter's scores.
void addPooled(const Layout& map, const float* (&turns)[3], const Slides& slides, int shift, float* scores) {
  if (shift == 0) {
    for (size_t i = 0; i < map.size(); i += kLanes) store(scores + i, load(scores + i) + load(turns[0] + i));
    return;
  }
  // A border of zeros stands for the poses that fall outside.
  static thread_local Aligned<float> buffer;
  const int pitch = map.pitch + kMaxShift, border = shift * pitch + kMaxShift;
  float* best = reserve(buffer, static_cast<size_t>(map.height) * pitch + 2 * border) + border;
  std::fill(best - border, best, 0.0f);
  for (int y = 0; y < map.height; ++y) {
    for (int x = 0, i = y * map.pitch; x < map.pitch; x += kLanes, i += kLanes) {
      store(best + y * pitch + x,
            maximum(load(turns[0] + i), maximum(load(turns[1] + i), load(turns[2] + i))));
    }
    std::fill(best + y * pitch + map.width, best + (y + 1) * pitch, 0.0f);
  }
  std::fill_n(best + map.height * pitch, border, 0.0f);

  int offsets[Slides::kMost];
  for (int s = 0; s < slides.count; ++s) offsets[s] = slides.offsets[s].dy * pitch + slides.offsets[s].dx;
  for (int y = 0, count = slides.count; y < map.height; ++y) {
    for (int x = 0, i = y * map.pitch; x < map.pitch; x += kLanes, i += kLanes) {
      const float* at = best + y * pitch + x;
      Vf pooled = load(at);
      for (int s = 1; s < count; s += 2)
        pooled = maximum(pooled, maximum(load(at + offsets[s]), load(at - offsets[s])));
      store(scores + i, load(scores + i) + pooled);
    }
  }
}

}  // namespace

void survey(const Survey& job, int threads) {
  const Scene& scene = job.scene;
  const Dictionary& dictionary = scene.bank->dictionary;
  const Layout map{dictionary.height, dictionary.width, roundUp(dictionary.width, kLanes)};
  const int cells = cellCount(dictionary);
  static thread_local Aligned<float> buffer;

  for (const Convolver& convolver : owned<SpectralBank>(*scene.bank).convolvers) {
    const Band& band = convolver.band;
    const size_t volume = band.filters * map.size();
    const int tiles = convolver.tiles();
    const int group = std::min(scene.count, ceilDiv(2 * threads * kOrientations / band.filters, tiles));
    float* scores = reserve(buffer, (group + 1) * volume);
    float* energies = scores + volume;

    for (int first = 0; first < scene.count; first += group) {
      const int count = std::min(group, scene.count - first);
      parallelFor(threads, count * tiles, [&](int task) {
        Convolver::Pass pass(convolver, task % tiles);
        pass.loadImage(scene.images + dictionary.pixels() * job.step * (first + task / tiles));
        for (int k = 0; k < band.filters; ++k) {
          float* energy = energies + task / tiles * volume + k * map.size();
          pass.respond(band.firstFilter + k);
          pass.readStrips(map.pitch, [=](int pixel, int run, Complex value) {
            storeFirst(energy + pixel, value.re * value.re + value.im * value.im, run);
          });
        }
      });
      parallelFor(threads, band.filters, [&](int k) {
        const int filter = band.firstFilter + k;
        const Slides slides = dictionary.slides(filter, scene.shift);
        float* total = scores + k * map.size();
        if (first == 0) std::fill_n(total, map.size(), 0.0f);
        for (int image = 0; image < count; ++image) {
          const float* turns[3];
          for (int turn = 0; turn < 3; ++turn) {
            turns[turn] =
                energies + image * volume + (band.turned(filter, turn) - band.firstFilter) * map.size();
          }
          addPooled(map, turns, slides, scene.shift, total);
        }
        if (first + count < scene.count) return;
        const ScoreMap summed{total, map.height, map.width, map.pitch, band.margin};
        for (int cell = 0; cell < cells; ++cell)
          job.peaks[static_cast<size_t>(filter) * cells + cell] = summed.peakOf(cell);
      });
    }
  }
}

}  // namespace sf::cpu::SF_ISA
