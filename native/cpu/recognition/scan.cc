// Templates' scores on feature maps. Lanes run over anchors, straight through the rows of a plane,
// and a term costs one unaligned load for each vector of them. Those loads bound the speed.
#include <algorithm>

#include "cpu/simd/kernels.h"
#include "cpu/simd/vector.h"
#include "cpu/threads.h"

namespace sf::cpu::SF_ISA {
namespace {

constexpr int kVectors = 7, kRun = kVectors * kLanes;  // anchors that share each term
constexpr int kMostTemplates = 32;                     // in a task

void spreadRow(const ScanShape& shape, const float* maps, int row, float* planes) {
  const int y = shape.planeTop + row;
  const bool onMap = y >= 0 && y < shape.rows;
  const int first = greater(shape.planeLeft, 0),
            end = onMap ? lesser(shape.planeLeft + shape.pitch, shape.columns) : 0;
  planes += static_cast<size_t>(row) * shape.pitch;
  for (int c = 0; c < shape.channels; ++c) std::fill_n(planes + c * shape.planeSize(), shape.pitch, 0.0f);
  for (int x = first; x < end; x += kLanes) {
    const float* cells = maps + (static_cast<size_t>(y) * shape.columns + x) * shape.channels;
    for (int c = 0; c < shape.channels; c += kLanes) {
      Vf square[kLanes];
      SF_UNROLL
      for (int i = 0; i < kLanes; ++i)
        square[i] = loadFirst(cells + lesser(i, end - x - 1) * shape.channels + c, shape.channels - c);
      transpose(square);
      for (int i = 0; i < lesser(kLanes, shape.channels - c); ++i)
        storeFirst(planes + (c + i) * shape.planeSize() + x - shape.planeLeft, square[i], end - x);
    }
  }
}

SF_INLINE void addTerms(const Term* term, const Term* end, const float* planes, float* scores) {
  Vf sums[kVectors] = {};
  for (; term < end; ++term) {
    SF_UNROLL
    for (int v = 0; v < kVectors; ++v) sums[v] += term->weight * load(planes + term->offset + v * kLanes);
  }
  SF_UNROLL
  for (int v = 0; v < kVectors; ++v) store(scores + v * kLanes, sums[v]);
}

}  // namespace

void keepBest(const ScanShape& shape, int pitch, float* scores, float* out) {
  for (int top = 0; top < shape.height; top += shape.pool) {
    float* best = scores + static_cast<size_t>(top) * pitch;
    for (int y = 1; y < lesser(shape.pool, shape.height - top); ++y) {
      for (int x = 0; x < shape.width; x += kLanes)
        storeFirst(best + x, maximum(load(best + x), load(best + y * pitch + x)), shape.width - x);
    }
    if (shape.pool == 1) {
      out = std::copy_n(best, shape.width, out);
      continue;
    }
    for (int left = 0; left < shape.width; left += shape.pool) {
      float highest = best[left];
      for (int x = left + 1; x < lesser(left + shape.pool, shape.width); ++x)
        highest = greater(highest, best[x]);
      *out++ = highest;
    }
  }
}

void scan(const Scan& job, int threads) {
  const ScanShape& shape = job.shape;
  const int images = static_cast<int>(job.maps.size / shape.mapSize()), templates = job.templates();
  // The last run of anchors reads past the planes, and what it finds there is never used.
  const size_t volume = shape.channels * shape.planeSize() + kRun;
  const int anchors = roundUp((shape.height - 1) * shape.pitch + shape.width, kRun);
  static thread_local Aligned<float> buffer;

  for (int first = 0; first < images; first += 2 * threads) {
    const int count = std::min(2 * threads, images - first);
    float* planes = reserve(buffer, count * volume);
    const int parts = ceilDiv(threads, count);
    parallelFor(threads, count * parts, [&](int task) {
      const int image = task / parts, part = task % parts;
      for (int row = shape.planeRows * part / parts; row < shape.planeRows * (part + 1) / parts; ++row)
        spreadRow(shape, job.maps.data + (first + image) * shape.mapSize(), row, planes + image * volume);
    });

    const int each = lesser(kMostTemplates, ceilDiv(templates, parts)), groups = ceilDiv(templates, each);
    parallelFor(threads, count * groups, [&](int task) {
      const int image = task / groups, from = task % groups * each, size = lesser(each, templates - from);
      static thread_local Aligned<float> own;
      float* scores = reserve(own, static_cast<size_t>(size) * anchors + kLanes);
      for (int anchor = 0; anchor < anchors; anchor += kRun) {
        for (int t = 0; t < size; ++t) {
          addTerms(job.terms.data() + job.starts[from + t], job.terms.data() + job.starts[from + t + 1],
                   planes + image * volume + anchor, scores + static_cast<size_t>(t) * anchors + anchor);
        }
      }
      for (int t = 0; t < size; ++t) {
        keepBest(shape, shape.pitch, scores + static_cast<size_t>(t) * anchors,
                 job.scores + (static_cast<size_t>(first + image) * templates + from + t) * shape.outSize());
      }
    });
  }
}

}  // namespace sf::cpu::SF_ISA
