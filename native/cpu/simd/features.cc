// Feature maps. Energies are summed down each cell as they leave the transform, so no map of
// responses reaches memory. The transforms bound the speed.
#include <algorithm>
#include <bit>

#include "cpu/simd/convolver.h"
#include "cpu/simd/kernels.h"
#include "cpu/threads.h"

namespace sf::cpu::SF_ISA {
namespace {

// Writes filter x cell, for `count` of a band's filters: the mean energy of each cell.
void cellEnergies(const Convolver& convolver, const Dictionary& dictionary, const FeatureGrid& grid,
                  const float* image, int firstFilter, int count, float* out) {
  const int pitch = roundUp(dictionary.width, kLanes), bits = std::bit_width(static_cast<unsigned>(pitch));
  const size_t size = static_cast<size_t>(grid.rows) * pitch;
  static thread_local Aligned<float> buffer;
  float* sums = reserve(buffer, count * size + kLanes);
  std::fill_n(sums, count * size, 0.0f);
  for (int tile = 0; tile < convolver.tiles(); ++tile) {
    Convolver::Pass pass(convolver, tile);
    pass.loadImage(image);
    for (int k = 0; k < count; ++k) {
      pass.respond(firstFilter + k);
      pass.readStrips(1 << bits, [=, own = sums + k * size](int pixel, int run, Complex value) {
        const auto y = static_cast<unsigned>((pixel >> bits) - grid.inset);
        if (y >= static_cast<unsigned>(grid.rows * kStride)) return;
        float* to = own + y / kStride * pitch + (pixel & ((1 << bits) - 1));
        storeFirst(to, loadFirst(to, run) + value.re * value.re + value.im * value.im, run);
      });
    }
  }
  for (int row = 0; row < count * grid.rows; ++row, out += grid.columns) {
    const float* from = sums + static_cast<size_t>(row) * pitch + grid.inset;
    for (int x = 0; x < grid.columns; ++x, from += kStride)
      out[x] = (from[0] + from[1] + from[2] + from[3]) / (kStride * kStride);
  }
}

void normalize(const FeatureGrid& grid, const float* energies, float floor, int channels, float* maps) {
  const int cells = grid.cells();
  std::vector<float> means(cells);
  for (int k = 0; k < kOrientations; ++k) {
    for (int cell = 0; cell < cells; ++cell) means[cell] += energies[k * cells + cell] / kOrientations;
  }
  for (int cell = 0; cell < cells; ++cell, maps += channels) {
    const float gain = 1 / (grid.around(means.data(), cell) + floor);
    float relative[kOrientations];
    for (int k = 0; k < kOrientations; ++k) relative[k] = energies[k * cells + cell] * gain;
    for (int k = 0; k < kOrientations; ++k) maps[k] = featureOf(relative[k]);
  }
}

}  // namespace

void extract(const Extraction& job, int threads) {
  const Dictionary& dictionary = job.bank->dictionary;
  const auto& convolvers = owned<SpectralBank>(*job.bank).convolvers;
  const int bands = static_cast<int>(convolvers.size());
  const int images = static_cast<int>(job.images.size / dictionary.pixels());
  const size_t cells = job.grid.cells(), volume = cells * dictionary.filters;
  static thread_local Aligned<float> buffer;

  for (int first = 0; first < images; first += 4 * threads) {
    const int count = std::min(4 * threads, images - first);
    float* energies = reserve(buffer, count * volume);
    // With few images, a band's filters are shared out too, at the price of loading the image again.
    const int groups = count >= threads ? 1 : std::min(4, static_cast<int>(std::bit_floor(1u * threads)));
    parallelFor(threads, count * bands * groups, [&](int task) {
      const int image = task / groups / bands, each = kOrientations / groups;
      const Convolver& convolver = convolvers[task / groups % bands];
      const int filter = convolver.band.firstFilter + task % groups * each;
      cellEnergies(convolver, dictionary, job.grid, job.images.data + (first + image) * dictionary.pixels(),
                   filter, each, energies + image * volume + filter * cells);
    });
    parallelFor(threads, count * bands, [&](int task) {
      const int image = task % count, band = task / count;
      normalize(job.grid, energies + image * volume + band * kOrientations * cells, job.floors[band],
                dictionary.filters, job.maps.data + (first + image) * volume + band * kOrientations);
    });
  }
}

}  // namespace sf::cpu::SF_ISA
