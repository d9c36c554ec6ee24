// Feature maps, by direct products at each cell's few sample points. Lanes run over a row's cells, so
// an image row is first dealt into kStride phases. Arithmetic bounds the speed.
#include <algorithm>

#include "cpu/simd/kernels.h"
#include "cpu/simd/vector.h"
#include "cpu/threads.h"

namespace sf::cpu::SF_ISA {
namespace {

constexpr int kRows = kRegisters / 16;  // sample rows that share each weight
constexpr int kBlockCells = 1024;       // about a task's share

struct Layout {
  explicit Layout(const FeatureGrid& grid)
      : pitch(roundUp(grid.columns, kLanes)),
        phase(pitch + ceilDiv(2 * grid.inset, kStride)),
        line(roundUp(kStride * phase, kLanes)),
        border(roundUp(grid.radius, kLanes)),
        meansPitch(pitch + 2 * border),
        energies(static_cast<size_t>(grid.rows) * pitch * kOrientations),
        band(energies + static_cast<size_t>(grid.rows) * pitch) {}
  int columnOf(int x) const { return x % kStride * phase + x / kStride; }

  int pitch, phase, line, border, meansPitch;
  // A band's part of the buffer: row x strip x orientation x lane, then the rows' sums within the radius.
  size_t energies, band;
};

// Adds up some of the folded filters. `lines` is dy x sample row x line.
template <int kFirst, int kCount, bool kOdd>
SF_INLINE void addTaps(const FeatureBand& band, const float* taps, const float* lines, int line,
                       const int* columns, Vf (&out)[kRows][kFolded]) {
  Vf sums[kRows][kCount] = {};
  for (int dy = 0; dy < band.half; ++dy, lines += kRows * line) {
    for (int dx = 0, span = band.spans[dy]; dx < span; ++dx, taps += kFolded) {
      Vf values[kRows];
      SF_UNROLL
      for (int r = 0; r < kRows; ++r) {
        const Vf right = load(lines + r * line + columns[dx]),
                 left = load(lines + r * line + columns[-1 - dx]);
        values[r] = kOdd ? right - left : right + left;
      }
      SF_UNROLL
      for (int j = 0; j < kCount; ++j) {
        SF_UNROLL
        for (int r = 0; r < kRows; ++r) sums[r][j] += taps[kFirst + j] * values[r];
      }
    }
  }
  SF_UNROLL
  for (int i = 0; i < kRows * kCount; ++i)
    out[i / kCount][kFirst + i % kCount] = sums[i / kCount][i % kCount];
}

// For the cell rows from `top` to `bottom`. `dealt` holds the image from the first one's margin down.
void addEnergies(const Extraction& job, const Layout& layout, const FeatureBand& band, const float* dealt,
                 int top, int bottom, float* energies) {
  const int line = layout.line, inset = job.grid.inset, count = (bottom - top) * band.samples;
  const float* taps = job.taps.data + band.firstTap;
  static thread_local Aligned<float> buffer;
  float *even = reserve(buffer, static_cast<size_t>(2 * band.half) * kRows * line),
        *odd = even + static_cast<size_t>(band.half) * kRows * line;
  int columns[2 * kMostHalf + kStride];
  for (int i = 0, x = inset + band.corner(0) - band.half; i < 2 * band.half + kStride; ++i)
    columns[i] = layout.columnOf(x + i);

  for (int first = 0; first < count; first += kRows) {
    for (int i = 0; i < band.half * kRows; ++i) {
      const int y = inset + band.corner(lesser(first + i % kRows, count - 1)), dy = i / kRows;
      const float *below = dealt + (y + dy) * line, *above = dealt + (y - 1 - dy) * line;
      for (int x = 0; x < line; x += kLanes) {
        store(even + i * line + x, load(below + x) + load(above + x));
        store(odd + i * line + x, load(below + x) - load(above + x));
      }
    }
    for (int x = 0; x < layout.pitch; x += kLanes) {
      for (int sample = 0; sample < band.samples; ++sample) {
        const int* at = columns + band.half + band.corner(sample) - band.corner(0);
        Vf sums[kRows][kFolded];
        addTaps<0, kOddOdd, false>(band, taps, even + x, line, at, sums);
        addTaps<kEvenOdd, kFolded - kEvenOdd, true>(band, taps, even + x, line, at, sums);
        addTaps<kOddOdd, kOddEven - kOddOdd, true>(band, taps, odd + x, line, at, sums);
        addTaps<kOddEven, kEvenOdd - kOddEven, false>(band, taps, odd + x, line, at, sums);
        for (int r = 0; r < lesser(kRows, count - first); ++r) {
          const size_t row = top + (first + r) / band.samples;
          float* to = energies + (row * layout.pitch + x) * kOrientations;
          const bool fresh = sample == 0 && (first + r) % band.samples == 0;
          unfold(sums[r], [&](int k, Vf energy) {
            store(to + k * kLanes, (fresh ? Vf{} : load(to + k * kLanes)) + energy * band.share());
          });
        }
      }
    }
  }
}

// Each cell's sum, over orientations and over its row's cells within the radius.
void sumAcross(const FeatureGrid& grid, const Layout& layout, int top, int bottom, float* own) {
  std::vector<float> totals(layout.meansPitch);
  for (size_t row = top; row < static_cast<size_t>(bottom); ++row) {
    for (int x = 0; x < layout.pitch; x += kLanes) {
      Vf total{};
      for (int k = 0; k < kOrientations; ++k)
        total += load(own + (row * layout.pitch + x) * kOrientations + k * kLanes);
      storeFirst(&totals[layout.border + x], total, grid.columns - x);
    }
    for (int x = 0; x < layout.pitch; x += kLanes) {
      Vf total{};
      for (int dx = -grid.radius; dx <= grid.radius; ++dx) total += load(&totals[layout.border + x + dx]);
      store(own + layout.energies + row * layout.pitch + x, total);
    }
  }
}

void normalize(const FeatureGrid& grid, const Layout& layout, float floor, const float* own, int row,
               int channels, float* maps) {
  const int top = greater(row - grid.radius, 0), bottom = lesser(row + grid.radius + 1, grid.rows);
  for (int x = 0; x < layout.pitch; x += kLanes) {
    Vf total{}, cells{};
    for (size_t y = top; y < static_cast<size_t>(bottom); ++y)
      total += load(own + layout.energies + y * layout.pitch + x);
    for (int lane = 0; lane < kLanes; ++lane)
      cells[lane] = static_cast<float>(grid.within(lesser(x + lane, grid.columns - 1), grid.columns));
    const Vf gain = 1 / (total / (cells * static_cast<float>((bottom - top) * kOrientations)) + floor);
    const float* energies = own + (static_cast<size_t>(row) * layout.pitch + x) * kOrientations;
    for (int first = 0; first < kOrientations; first += kLanes) {
      Vf square[kLanes];
      SF_UNROLL
      for (int k = 0; k < kLanes; ++k)
        square[k] = featureOf<VectorLanes>(load(energies + (first + k) * kLanes) * gain);
      transpose(square);
      for (int lane = 0; lane < lesser(kLanes, grid.columns - x); ++lane)
        store(maps + (static_cast<size_t>(row) * grid.columns + x + lane) * channels + first, square[lane]);
    }
  }
}

}  // namespace

void extract(const Extraction& job, int threads) {
  const FeatureGrid& grid = job.grid;
  const Layout layout(grid);
  const int bands = static_cast<int>(job.bands.size()), channels = bands * kOrientations;
  const int images = static_cast<int>(job.images.size / grid.pixels());
  const int wanted = greater(ceilDiv(grid.cells(), kBlockCells), ceilDiv(threads, images));
  const int height = roundUp(ceilDiv(grid.rows, wanted), kRows), blocks = ceilDiv(grid.rows, height);
  const int run = lesser(images, ceilDiv(8 * threads, blocks));
  static thread_local Aligned<float> buffer;
  float* energies = reserve(buffer, layout.band * bands * run);

  for (size_t first = 0; first < static_cast<size_t>(images); first += run) {
    const auto inBlocks = [&](auto work) {
      parallelFor(threads, lesser<int>(run, static_cast<int>(images - first)) * blocks, [&](int task) {
        const int top = task % blocks * height;
        work(first + task / blocks, top, lesser(top + height, grid.rows),
             energies + layout.band * bands * (task / blocks));
      });
    };
    inBlocks([&](size_t image, int top, int bottom, float* own) {
      static thread_local Aligned<float> lines;
      const size_t count = (bottom - top) * kStride + 2 * grid.inset, width = grid.width();
      float* dealt = reserve(lines, count * layout.line);
      const float* from = job.images.data + image * grid.pixels() + width * top * kStride;
      for (size_t y = 0; y < count; ++y) {
        for (int phase = 0; phase < kStride; ++phase) {
          float* to = dealt + y * layout.line + phase * layout.phase;
          const size_t length = (width - phase + kStride - 1) / kStride;
          for (size_t i = 0; i < length; ++i) to[i] = from[y * width + kStride * i + phase];
        }
      }
      for (int b = 0; b < bands; ++b) {
        addEnergies(job, layout, job.bands[b], dealt, top, bottom, own + b * layout.band);
        sumAcross(grid, layout, top, bottom, own + b * layout.band);
      }
    });
    inBlocks([&](size_t image, int top, int bottom, const float* own) {
      for (int row = top; row < bottom; ++row) {
        for (int b = 0; b < bands; ++b) {
          normalize(grid, layout, job.bands[b].floor, own + b * layout.band, row, channels,
                    job.maps.data + image * grid.cells() * channels + b * kOrientations);
        }
      }
    });
  }
}

}  // namespace sf::cpu::SF_ISA
