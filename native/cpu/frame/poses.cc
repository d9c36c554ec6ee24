// Responses of single wavelets in all their poses, by direct products with the images. Lanes
// run along a filter's row. Several images and all turns share each load, and loads bound the speed.
#include <algorithm>

#include "cpu/simd/kernels.h"
#include "cpu/simd/vector.h"
#include "cpu/threads.h"

namespace sf::cpu::SF_ISA {
namespace {

constexpr int kGroup = kRegisters / 8;  // images that are matched together
constexpr int kLongestRun = 8;
constexpr int kParallelTaps = 100000;  // less work than this is not worth sharing

template <int kImages, int kTurns, int kParts>
void matchGroup(const Scene& scene, const Wavelet& wavelet, const Slides& slides, int firstImage,
                Match* matches) {
  constexpr int kChannels = kTurns * kParts;
  const Dictionary& dictionary = scene.bank->dictionary;
  const Band& band = dictionary.bandOf(wavelet.filter);
  const size_t pixels = dictionary.pixels();
  const int width = dictionary.width, side = band.side();
  const float* taps[kChannels];
  for (int c = 0; c < kChannels; ++c) {
    taps[c] = &dictionary.taps[band.tapsOf(band.turned(wavelet.filter, c / kParts), c % kParts)];
  }
  std::fill_n(matches, kImages, Match{wavelet, 0, {}, {}});

  for (int s = 0; s < slides.count; ++s) {
    const int y = wavelet.y + slides.offsets[s].dy, x = wavelet.x + slides.offsets[s].dx;
    if (!inside(y, x, dictionary.height, width)) continue;
    const Window window(band, y, x, dictionary.height, width);
    Vf sums[kImages][kChannels] = {};
    for (int column = 0; column < window.columns; column += kLanes) {
      const Vi wanted = laneNumbers() < window.columns - column;
      const float* pixel = scene.images + firstImage * pixels + window.firstPixel + column;
      for (int row = 0, tap = window.firstTap + column; row < window.rows;
           ++row, tap += side, pixel += width) {
        Vf values[kImages];
        SF_UNROLL
        for (int m = 0; m < kImages; ++m) values[m] = wanted ? load(pixel + m * pixels) : Vf{};
        SF_UNROLL
        for (int c = 0; c < kChannels; ++c) {
          const Vf weights = inRegister(load(taps[c] + tap));
          SF_UNROLL
          for (int m = 0; m < kImages; ++m) sums[m][c] += values[m] * weights;
        }
      }
    }
    SF_UNROLL
    for (int m = 0; m < kImages; ++m) {
      SF_UNROLL
      for (int turn = 0; turn < kTurns; ++turn) {
        const Vf* parts = &sums[m][turn * kParts];
        matches[m].consider({band.turned(wavelet.filter, turn), y, x}, sum(parts[0]),
                            kParts == 2 ? sum(parts[1]) : 0);
      }
    }
  }
}

// Matches `count` images from `first`, and writes their results from matches[0].
template <int kImages = kGroup>
void matchImages(const Scene& scene, const Wavelet& wavelet, const Slides& slides, int first, int count,
                 Match* matches) {
  if constexpr (kImages > 1) {
    if (count < kImages) return matchImages<kImages - 1>(scene, wavelet, slides, first, count, matches);
  }
  const Band& band = scene.bank->dictionary.bandOf(wavelet.filter);
  if (band.parts() == 1) return matchGroup<kImages, 1, 1>(scene, wavelet, slides, first, matches);
  if (band.turns(scene.shift) == 1) return matchGroup<kImages, 1, 2>(scene, wavelet, slides, first, matches);
  matchGroup<kImages, 3, 2>(scene, wavelet, slides, first, matches);
}

void subtract(const Dictionary& dictionary, const Match& match, float* image) {
  const Band& band = dictionary.bandOf(match.pose.filter);
  const Window window(band, match.pose.y, match.pose.x, dictionary.height, dictionary.width);
  for (int part = 0; part < band.parts(); ++part) {
    const float* taps = &dictionary.taps[band.tapsOf(match.pose.filter, part) + window.firstTap];
    float* pixel = image + window.firstPixel;
    for (int row = 0; row < window.rows; ++row, taps += band.side(), pixel += dictionary.width) {
      for (int x = 0; x < window.columns; x += kLanes) {
        const int count = window.columns - x;
        storeFirst(pixel + x, loadFirst(pixel + x, count) - match.response[part] * load(taps + x), count);
      }
    }
  }
}

// How many candidates from `first` lie apart in every pose, so that taking one cannot change another's score.
int runOf(const Sweep& job, size_t first, int most) {
  const Dictionary& dictionary = job.scene.bank->dictionary;
  const auto meet = [&](const Wavelet& a, const Wavelet& b) {
    const int reach =
        dictionary.bandOf(a.filter).half + dictionary.bandOf(b.filter).half + 2 * job.scene.shift;
    return std::abs(a.y - b.y) <= reach && std::abs(a.x - b.x) <= reach;
  };
  const auto rest = std::span(job.candidates).subspan(first);
  int count = 0;
  while (
      count < most && static_cast<size_t>(count) < rest.size() &&
      std::ranges::none_of(rest.first(count), [&](const Wavelet& other) { return meet(rest[count], other); }))
    ++count;
  return count;
}

}  // namespace

// A candidate takes little longer than the threads take to meet. So a pass scores a run of them, and first
// subtracts those that the last one took, in the thread that has the images in cache.
void sweep(const Sweep& job, int threads) {
  const Scene& scene = job.scene;
  const Dictionary& dictionary = scene.bank->dictionary;
  const size_t images = scene.count;
  std::vector<Match> matches(kLongestRun * images);
  std::vector<int> owed;
  std::fill_n(job.scores, job.candidates.size(), -1.0f);
  for (int next = 0, taken = 0, run = 1; run > 0; next += run) {
    run = runOf(job, next, lesser(kLongestRun, job.limit - taken));
    const auto wavelets = std::span(job.candidates).subspan(next, run);
    Slides slides[kLongestRun];
    int64_t taps = 0;
    for (int i = 0; i < run; ++i) {
      const Band& band = dictionary.bandOf(wavelets[i].filter);
      slides[i] = dictionary.slides(wavelets[i].filter, scene.shift);
      taps += int64_t{scene.count} * band.side() * band.side() * band.parts() * slides[i].count *
              band.turns(scene.shift);
    }
    const int team = taps < kParallelTaps ? 1 : threads;
    const int each = ceilDiv(scene.count, roundUp(ceilDiv(scene.count, kGroup), team));
    parallelFor(team, ceilDiv(scene.count, each), [&](int group) {
      const int first = group * each, count = lesser(each, scene.count - first);
      for (const int i : owed) {
        for (int m = first; m < first + count; ++m)
          subtract(dictionary, matches[i * images + m], scene.images + m * dictionary.pixels());
      }
      for (int i = 0; i < run; ++i)
        matchImages(scene, wavelets[i], slides[i], first, count, &matches[i * images + first]);
    });
    owed.clear();
    for (int i = 0; i < run; ++i) {
      double score = 0;
      for (size_t m = 0; m < images; ++m) score += matches[i * images + m].energy;
      job.scores[next + i] = static_cast<float>(score);
      if (job.scores[next + i] >= job.threshold) owed.push_back(i);
    }
    taken += static_cast<int>(owed.size());
  }
}

void pool(const Pooling& job, int threads) {
  constexpr int kRun = 32;  // wavelets in a task
  const Scene& scene = job.scene;
  const int size = static_cast<int>(job.wavelets.size()), runs = ceilDiv(size, kRun);
  parallelFor(threads, ceilDiv(scene.count, kGroup) * runs, [&](int task) {
    const int first = task / runs * kGroup;
    for (int i = task % runs * kRun, end = std::min(i + kRun, size); i < end; ++i) {
      const Wavelet& wavelet = job.wavelets[i];
      Match matches[kGroup];
      matchImages(scene, wavelet, scene.bank->dictionary.slides(wavelet.filter, scene.shift), first,
                  scene.count - first, matches);
      for (int m = 0; m < std::min(kGroup, scene.count - first); ++m) {
        std::copy_n(matches[m].pooled, 2, job.pooled + 2 * (static_cast<size_t>(first + m) * size + i));
      }
    }
  });
}

}  // namespace sf::cpu::SF_ISA
