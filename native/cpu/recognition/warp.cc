// Windows of an image at any size and angle, by cubic interpolation. An upright window is separable,
// and lanes run along its rows as it is filtered downwards. The pass across, which gathers, bounds the speed.
#include <algorithm>
#include <cmath>

#include "cpu/simd/cubic.h"
#include "cpu/simd/kernels.h"
#include "cpu/threads.h"

namespace sf::cpu::SF_ISA {
namespace {

// The sum of each of four vectors.
SF_INLINE Four sumsOf(const Four (&v)[4]) {
  const Four low = Four{v[0][0], v[1][0], v[0][1], v[1][1]} + Four{v[0][2], v[1][2], v[0][3], v[1][3]};
  const Four high = Four{v[2][0], v[3][0], v[2][1], v[3][1]} + Four{v[2][2], v[3][2], v[2][3], v[3][3]};
  return Four{low[0], low[1], high[0], high[1]} + Four{low[2], low[3], high[2], high[3]};
}

// Writes the sums of termsAt(0), termsAt(1) and so on, four at a time.
template <class Terms>
SF_INLINE void storeSums(float* out, int count, Terms termsAt) {
  int x = 0;
  for (; x + 4 <= count; x += 4) {
    const Four sums = sumsOf({termsAt(x), termsAt(x + 1), termsAt(x + 2), termsAt(x + 3)});
    memcpy(out + x, &sums, sizeof sums);
  }
  for (; x < count; ++x) out[x] = sumOf(termsAt(x));
}

// The kernel of the usual slope, at any distance.
SF_INLINE float cubic(float distance) {
  const float t = std::abs(distance);
  return t < 1 ? (1.5f * t - 2.5f) * t * t + 1 : t < 2 ? ((2.5f - 0.5f * t) * t - 4) * t + 2 : 0;
}

// For each new pixel along one axis, `taps` weights from `firsts`. Shrinking widens the cubic.
struct Kernels {
  Kernels(int extent, double centre, double step, int count)
      : stretch(std::clamp<double>(std::abs(step), 1, extent)),
        taps(lesser(static_cast<int>(std::ceil(4 * stretch)), extent)),
        pitch(roundUp(taps, 4)),
        firsts(count),
        weights(static_cast<size_t>(count) * pitch) {
    for (int i = 0; i < count; ++i) {
      const double at =
          std::clamp(centre + (i + 0.5 - count / 2.0) * step - 0.5, -2 * stretch, extent + 2 * stretch);
      const int from = static_cast<int>(std::floor(at - 2 * stretch)) + 1;
      firsts[i] = std::clamp(from, 0, extent - taps);
      float *own = &weights[static_cast<size_t>(i) * pitch], total = 0;
      for (int j = from; j < at + 2 * stretch; ++j) {
        const float weight = cubic(static_cast<float>((j - at) / stretch));
        own[std::clamp(j - firsts[i], 0, taps - 1)] += weight;
        total += weight;
      }
      for (int j = 0; j < taps; ++j) own[j] /= total;
    }
  }

  double stretch;
  int taps, pitch;
  std::vector<int> firsts;
  std::vector<float> weights;
};

void resample(const Warp& job, const View& view, int width, int height, float* out, int threads) {
  const Kernels across(job.imageWidth, view.x, view.rightX, width),
      down(job.imageHeight, view.y, view.downY, height);
  const int first = lesser(across.firsts.front(), across.firsts.back());
  const int length = greater(across.firsts.front(), across.firsts.back()) + across.taps - first;
  parallelFor(threads, threads, [&](int part) {
    std::vector<float> line(length + kLanes + 4);
    for (int y = height * part / threads; y < height * (part + 1) / threads; ++y) {
      const float* top = job.image + static_cast<size_t>(down.firsts[y]) * job.imageWidth + first;
      const float* weights = &down.weights[static_cast<size_t>(y) * down.pitch];
      for (int x = 0; x < length; x += kLanes) {
        Vf total{};
        for (int j = 0; j < down.taps; ++j)
          total += weights[j] * loadFirst(top + static_cast<size_t>(j) * job.imageWidth + x, length - x);
        store(&line[x], total);
      }
      const float *all = across.weights.data(), *pixels = line.data();
      const int *firsts = across.firsts.data(), pitch = across.pitch;
      storeSums(out + static_cast<size_t>(y) * width, width, [=](int x) {
        const float *own = all + static_cast<size_t>(x) * pitch, *from = pixels + (firsts[x] - first);
        Four total = loadFour(own) * loadFour(from);
        for (int j = 4; j < pitch; j += 4) total += loadFour(own + j) * loadFour(from + j);
        return total;
      });
    }
  });
}

// The turn is made on an upright copy at the new scale, so that nothing aliases.
void turn(const Warp& job, const View& view, float* out) {
  const double right = std::hypot(view.rightX, view.rightY), down = std::hypot(view.downX, view.downY);
  const double step = greater(lesser(right, down), greater(right, down) / 4);
  const double rightX = view.rightX / step, rightY = view.rightY / step, downX = view.downX / step,
               downY = view.downY / step;
  // The copy's sides keep the window's parity, so that a slight turn blurs only slightly more.
  const auto sideFor = [&](double across, double along, int own) {
    return own + 2 * static_cast<int>(std::ceil(
                         (std::abs(across) * job.width + std::abs(along) * job.height - own) / 2 + 3));
  };
  const int width = sideFor(rightX, downX, job.width), height = sideFor(rightY, downY, job.height);
  static thread_local Aligned<float> buffer;
  float* copy = reserve(buffer, static_cast<size_t>(width) * height);
  resample(job, {view.x, view.y, step, 0, 0, step}, width, height, copy, 1);

  // A row's places are found first, in a loop that the compiler turns into vectors.
  const size_t count = job.width;
  std::vector<ptrdiff_t> corners(count);
  std::vector<float> fractions(2 * count);
  float *acrosses = fractions.data(), *downs = acrosses + count;
  for (int row = 0; row < job.height; ++row, out += count) {
    const double left = (width - 1 + (1 - job.width) * rightX + (2 * row + 1 - job.height) * downX) / 2;
    const double top = (height - 1 + (1 - job.width) * rightY + (2 * row + 1 - job.height) * downY) / 2;
    for (int i = 0; i < job.width; ++i) {
      const double x = left + i * rightX, y = top + i * rightY;
      const int column = static_cast<int>(x), line = static_cast<int>(y);
      corners[i] = ptrdiff_t{line - 1} * width + column - 1;
      acrosses[i] = static_cast<float>(x - column);
      downs[i] = static_cast<float>(y - line);
    }
    storeSums(out, job.width, [&](int i) {
      const float* from = copy + corners[i];
      const Four along = cubics(downs[i]);
      Four total = along[0] * loadFour(from);
      SF_UNROLL
      for (int j = 1; j < 4; ++j) total += along[j] * loadFour(from + static_cast<ptrdiff_t>(j) * width);
      return total * cubics(acrosses[i]);
    });
  }
}

}  // namespace

void warp(const Warp& job, int threads) {
  const int count = static_cast<int>(job.views.size());
  parallelFor(threads, count, [&](int i) {
    const View& view = job.views[i];
    float* out = job.windows + static_cast<size_t>(i) * job.width * job.height;
    if (view.rightY != 0 || view.downX != 0) return turn(job, view, out);
    resample(job, view, job.width, job.height, out, count == 1 && job.height > 256 ? threads : 1);
  });
}

}  // namespace sf::cpu::SF_ISA
