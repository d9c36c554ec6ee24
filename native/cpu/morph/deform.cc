// Images through smooth warps, by cubic interpolation. A task is an image. Gathering its pixels bounds the
// speed.
#include <algorithm>

#include "core/morph_passes.h"
#include "cpu/simd/cubic.h"
#include "cpu/simd/kernels.h"
#include "cpu/threads.h"

namespace sf::cpu::SF_ISA {
namespace {

using Pair = morph::Values<2>;

struct Point {
  float x, y;
};

// A picture is resampled twice, to the template's frame and back, and this cubic loses less fine texture than
// the usual one.
constexpr float kSharpSlope = -0.75f;

morph::BandedView viewOf(const Banded& matrix) {
  return {matrix.rows, matrix.columns, matrix.taps, matrix.firsts.data(), matrix.weights.data()};
}

// A warp at every pixel, in pixels.
class Flow {
 public:
  Flow(const Deformation& job, const float* warp)
      : width_(job.width), height_(job.height), shifts_(static_cast<size_t>(width_) * height_) {
    const morph::BandedView down = viewOf(job.basis.down);
    const morph::BandedView across = viewOf(job.basis.across);
    std::vector<float> line(size_t{2} * across.columns);
    Point* shift = shifts_.data();
    for (int y = 0; y < height_; ++y) {
      for (int k = 0; k < across.columns; ++k)
        down.mix<Pair>(y, warp, k, across.columns).store(line.data(), k);
      for (int x = 0; x < width_; ++x) {
        const auto u = across.mix<Pair>(x, line.data(), 0, 1);
        *shift++ = {u[0] * static_cast<float>(width_), u[1] * static_cast<float>(height_)};
      }
    }
  }

  Point forward(int x, int y) const {
    const Point& shift = shifts_[static_cast<size_t>(y) * width_ + x];
    return {static_cast<float>(x) + shift.x, static_cast<float>(y) + shift.y};
  }

  // The point that the warp takes to a pixel, by Newton's method from `guess`.
  Point backward(int x, int y, Point guess) const {
    constexpr int kMostSteps = 12;
    // Newton's next step would be far below what interpolation can show.
    constexpr float kLastStep = 0.25f;
    for (int step = 0; step < kMostSteps; ++step) {
      const morph::Between across(guess.x, width_);
      const morph::Between down(guess.y, height_);
      const Point* top = &shifts_[static_cast<size_t>(down.first) * width_ + across.first];
      const Point upper = blend(top[0], top[1], across.share);
      const Point lower = blend(top[width_], top[width_ + 1], across.share);
      const Point shift = blend(upper, lower, down.share);
      const Point gap{static_cast<float>(x) - guess.x - shift.x, static_cast<float>(y) - guess.y - shift.y};
      // Beyond the frame the shift is that at its border.
      const Point right =
          across.presence < 1 ? Point{1, 0} : Point{1 + top[1].x - top[0].x, top[1].y - top[0].y};
      const Point below = down.presence < 1 ? Point{0, 1} : Point{lower.x - upper.x, 1 + lower.y - upper.y};
      const float scale = 1 / (right.x * below.y - right.y * below.x);
      const Point move{(below.y * gap.x - below.x * gap.y) * scale,
                       (right.x * gap.y - right.y * gap.x) * scale};
      guess = {guess.x + move.x, guess.y + move.y};
      if (std::abs(move.x) + std::abs(move.y) < kLastStep) break;
    }
    return guess;
  }

 private:
  static SF_INLINE Point blend(Point a, Point b, float share) {
    return {a.x + share * (b.x - a.x), a.y + share * (b.y - a.y)};
  }

  int width_, height_;
  std::vector<Point> shifts_;
};

// Four neighbouring pixels along one axis, and their weights.
struct Taps {
  SF_INLINE Taps(float at, int side) {
    const auto reach = static_cast<float>(side);
    at = at > -reach ? lesser(at, 2 * reach) : -reach;  // and a NaN is in range
    const int second = static_cast<int>(at + reach) - side;
    first = second - 1;
    weights = cubics(at - static_cast<float>(second), kSharpSlope);
  }
  int first;
  Four weights;
};

SF_INLINE float interpolate(const float* plane, int width, int height, const Taps& across, const Taps& down) {
  Four total{};
  const bool inside = across.first >= 0 && across.first + 4 <= width;
  SF_UNROLL
  for (int j = 0; j < 4; ++j) {
    const float* row = plane + static_cast<size_t>(morph::reflected(down.first + j, height)) * width;
    Four values{};
    if (inside) {
      values = loadFour(row + across.first);
    } else {
      for (int i = 0; i < 4; ++i) values[i] = row[morph::reflected(across.first + i, width)];
    }
    total += down.weights[j] * values;
  }
  return sumOf(total * across.weights);
}

void deformOne(const Deformation& job, size_t image) {
  const int width = job.width;
  const int height = job.height;
  const size_t pixels = static_cast<size_t>(width) * height;
  const Flow flow(job, job.warps + 2 * image * job.basis.down.columns * job.basis.across.columns);
  const bool flipped = job.flips[image] != 0;
  const float* from = job.from + image * job.planes * pixels;
  float* to = job.to + image * job.planes * pixels;
  // Each pixel starts from the answer above it, so that those of a row do not wait for each other.
  std::vector<Point> sources(width);
  for (int x = 0; x < width; ++x) sources[x] = {static_cast<float>(x), -1};
  for (int y = 0; y < height; ++y) {
    for (int x = 0; x < width; ++x)
      sources[x] = job.inverse ? flow.backward(x, y, {sources[x].x, sources[x].y + 1}) : flow.forward(x, y);
    for (int x = 0; x < width; ++x) {
      const Taps across(flipped && !job.inverse ? static_cast<float>(width - 1) - sources[x].x : sources[x].x,
                        width);
      const Taps down(sources[x].y, height);
      const size_t pixel = static_cast<size_t>(y) * width + (flipped && job.inverse ? width - 1 - x : x);
      for (int plane = 0; plane < job.planes; ++plane)
        to[plane * pixels + pixel] = interpolate(from + plane * pixels, width, height, across, down);
    }
  }
}

}  // namespace

void deform(const Deformation& job, int threads) {
  parallelFor(threads, job.count, [&](int image) { deformOne(job, image); });
}

}  // namespace sf::cpu::SF_ISA
