// Dense windows' scores on feature maps. Lanes run along a window's row, which is one run of the
// maps, and a column of anchors shares each load of weights. Loads bound the speed.
#include <algorithm>

#include "cpu/simd/kernels.h"
#include "cpu/simd/vector.h"
#include "cpu/threads.h"

namespace sf::cpu::SF_ISA {
namespace {

constexpr int kMostAnchors = 10;         // that are scored together
constexpr int64_t kTaskTerms = 1 << 20;  // less work than this is not worth a task

// One window, cut to the columns that it shares with the maps.
struct Column {
  const float *weights, *map, *zeros;
  size_t weightsPitch, mapPitch;
  int rows, mapRows, length;
};

// For `count` anchors, the first of which puts the window's first row on row `top`.
template <int kAnchors = kMostAnchors>
void scoreColumn(const Column& own, int top, int count, float* scores, size_t pitch) {
  if constexpr (kAnchors > 1) {
    if (count < kAnchors) return scoreColumn<kAnchors - 1>(own, top, count, scores, pitch);
  }
  Vf sums[kAnchors] = {};
  for (int row = 0; row < own.rows; ++row) {
    const float* lines[kAnchors];
    SF_UNROLL
    for (int a = 0; a < kAnchors; ++a) {
      const int y = top + a + row;
      lines[a] = y >= 0 && y < own.mapRows ? own.map + y * own.mapPitch : own.zeros;
    }
    const float* weights = own.weights + row * own.weightsPitch;
    const auto add = [&](auto read) {
      const Vf weight = inRegister(read(weights));
      SF_UNROLL
      for (int a = 0; a < kAnchors; ++a) sums[a] += weight * read(lines[a]);
    };
    int i = 0;
    for (; i + kLanes <= own.length; i += kLanes) add([=](const float* from) { return load(from + i); });
    if (i < own.length) add([&](const float* from) { return loadFirst(from + i, own.length - i); });
  }
  SF_UNROLL
  for (int a = 0; a < kAnchors; ++a) scores[a * pitch] = sum(sums[a]);
}

}  // namespace

void correlate(const Correlation& job, int threads) {
  const ScanShape& shape = job.shape;
  const int templates = job.templates(), channels = shape.channels;
  const int64_t pairs = static_cast<int64_t>(job.maps.size / shape.mapSize()) * templates;
  const size_t pitch = static_cast<size_t>(job.columns) * channels;
  const Aligned<float> zeros(pitch);
  // A task is some rows of squares, of one or more pairs of an image and a template.
  const int strips = shape.pool > 1 ? 1 : ceilDiv(shape.height, kMostAnchors);
  const int height = ceilDiv(shape.height, strips);
  const int64_t each = ceilDiv(kTaskTerms, static_cast<int64_t>(job.volume()) * height * shape.width);

  parallelFor(threads, static_cast<int>(ceilDiv(pairs * strips, each)), [&](int task) {
    static thread_local Aligned<float> buffer;
    for (int64_t item = task * each; item < lesser((task + 1) * each, pairs * strips); ++item) {
      const int64_t pair = item / strips, which = pair % templates;
      float* out = job.scores + pair * shape.outSize();
      float* scores =
          shape.pool == 1 ? out : reserve(buffer, static_cast<size_t>(shape.height) * shape.width + kLanes);
      const int first = static_cast<int>(item % strips) * height, end = lesser(first + height, shape.height);
      for (int x = 0; x < shape.width; ++x) {
        const int left = job.origins[which].dx + x;
        const int from = std::clamp(left, 0, shape.columns),
                  to = std::clamp(left + job.columns, 0, shape.columns);
        const Column column{
            .weights = job.weights.data + which * job.volume() +
                       static_cast<size_t>(std::clamp(from - left, 0, job.columns)) * channels,
            .map = job.maps.data + pair / templates * shape.mapSize() + static_cast<size_t>(from) * channels,
            .zeros = zeros.data(),
            .weightsPitch = pitch,
            .mapPitch = static_cast<size_t>(shape.columns) * channels,
            .rows = job.rows,
            .mapRows = shape.rows,
            .length = (to - from) * channels};
        for (int y = first; y < end; y += kMostAnchors) {
          scoreColumn(column, job.origins[which].dy + y, end - y,
                      scores + static_cast<size_t>(y) * shape.width + x, shape.width);
        }
      }
      if (shape.pool > 1) keepBest(shape, shape.width, scores, out);
    }
  });
}

}  // namespace sf::cpu::SF_ISA
