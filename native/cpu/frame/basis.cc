// Float64 algebra on the span of a model's wavelets. Each lane holds another image, so a tap is
// read once for all of them, and the images' traffic through L2 bounds the speed.
#include <algorithm>
#include <cmath>
#include <mutex>

#include "cpu/linalg/matrix.h"
#include "cpu/simd/kernels.h"
#include "cpu/simd/vector.h"
#include "cpu/threads.h"

namespace sf::cpu::SF_ISA {
namespace {

double overlap(const float* taps, const Atom& a, const Atom& b) {
  const int left = std::max(a.left, b.left);
  const int columns = std::min(a.left + a.columns, b.left + b.columns) - left;
  Dot dot;
  for (int y = std::max(a.top, b.top); y < std::min(a.top + a.rows, b.top + b.rows); ++y)
    dot.add(taps + a.tapAt(y, left), taps + b.tapAt(y, left), columns);
  return dot.total();
}

// Writes G's upper triangle, and returns the first row that is not zero in each column.
std::vector<int> writeGram(const float* taps, const std::vector<Atom>& atoms, Block gram, int threads) {
  const int size = static_cast<int>(atoms.size());
  std::vector<int> tops(size);
  parallelFor(threads, size, [&](int i) {
    while (!atoms[i].meets(atoms[tops[i]])) ++tops[i];
    std::fill(gram[i], gram[i + 1], 0.0);
    gram[i][i] = 1 + kRidge;
    for (int j = i + 1; j < size; ++j) {
      if (atoms[i].meets(atoms[j]))
        gram[i][j] = overlap(taps, atoms[i], atoms[j]) * atoms[i].gain * atoms[j].gain;
    }
  });
  return tops;
}

// A square of kBlock rows is read at a time, so that what lies below the diagonal is found in cache.
void packBlocks(ConstBlock gram, std::span<const int> tops, Coupling& coupling, int threads) {
  struct Strip {
    std::vector<int32_t> ends, columns;
    std::vector<float> values;
  };
  const int size = coupling.size;
  std::vector<Strip> strips(coupling.padded / kBlock);
  parallelFor(threads, static_cast<int>(strips.size()), [&](int index) {
    Strip& strip = strips[index];
    for (int row = index * kBlock; row < (index + 1) * kBlock; ++row) {
      for (int first = row < size ? tops[row] / kBlock * kBlock : size; first < size; first += kBlock) {
        float block[kBlock] = {};
        for (int j = first; j < lesser(first + kBlock, size); ++j)
          block[j - first] = static_cast<float>(gram[lesser(row, j)][greater(row, j)]);
        if (std::all_of(block, block + kBlock, [](float value) { return value == 0; })) continue;
        strip.columns.push_back(first);
        strip.values.insert(strip.values.end(), block, block + kBlock);
      }
      strip.ends.push_back(static_cast<int32_t>(strip.columns.size()));
    }
  });
  size_t values = 0;
  for (const Strip& strip : strips) values += strip.values.size();
  coupling.blocks.reserve(values);
  coupling.rowStart.assign(1, 0);
  for (const Strip& strip : strips) {
    for (const int32_t end : strip.ends)
      coupling.rowStart.push_back(end + static_cast<int32_t>(coupling.blockColumn.size()));
    coupling.blockColumn.insert(coupling.blockColumn.end(), strip.columns.begin(), strip.columns.end());
    coupling.blocks.insert(coupling.blocks.end(), strip.values.begin(), strip.values.end());
  }
}

// L is the transpose of `upper`, whose diagonal holds reciprocals.
void packPanels(ConstBlock upper, std::span<const int> tops, Coupling& coupling, int threads) {
  int length = 0;
  for (int top = 0; top < coupling.size; top += kPanel) {
    coupling.panelStart.push_back(length);
    coupling.panelColumn.push_back(std::ranges::min(tops.subspan(top, lesser(kPanel, coupling.size - top))));
    length += (top + kPanel - coupling.panelColumn.back()) * kPanel;
  }
  coupling.panels.resize(length);
  parallelFor(threads, coupling.padded / kPanel, [&](int panel) {
    const int top = panel * kPanel, end = lesser(top + kPanel, coupling.size);
    float* to = &coupling.panels[coupling.panelStart[panel]];
    for (int column = coupling.panelColumn[panel]; column < end; ++column, to += kPanel) {
      // The factor's far entries decay into denormals, which would slow every product.
      for (int row = greater(top, column + 1); row < end; ++row)
        to[row - top] = std::abs(upper[column][row]) < 1e-20 ? 0 : static_cast<float>(upper[column][row]);
      if (column >= top) to[column - top] = static_cast<float>(1 / upper[column][column]);
    }
  });
}

class FactoredBasis : public Basis {
 public:
  FactoredBasis(Dictionary source, const std::vector<Wavelet>& wavelets, int threads)
      : Basis(std::move(source), wavelets), threads_(threads) {
    // Its factor is left out. A GPU's job never has one, and the collections that it would set off are
    // costly.
    hostBytes = dictionary.taps.size() * sizeof(float);
  }

  std::shared_ptr<const Coupling> coupling() const override {
    const std::lock_guard lock(mutex_);
    if (coupling_) return coupling_;
    auto packed = std::make_shared<Coupling>();
    packed->size = static_cast<int>(size);
    packed->padded = roundUp(packed->size, kPanel);
    const int width = roundUp(packed->size, kPad);
    values_.reset(new double[size * width]);
    factor_ = {values_.get(), width};
    const std::vector<int> tops = writeGram(dictionary.taps.data(), atoms, factor_, threads_);
    packBlocks(factor_, tops, *packed, threads_);
    factorRows(factor_, packed->size, width, tops);
    packPanels(factor_, tops, *packed, threads_);
    return coupling_ = std::move(packed);
  }

  void draw(float* out) const override {
    std::fill_n(out, size * pixels, 0.0f);
    for (size_t i = 0; i < size; ++i) {
      forEachRow(atoms[i], [&](const float* taps, int pixel, int count) {
        for (int x = 0; x < count; ++x)
          out[i * pixels + pixel + x] = static_cast<float>(taps[x] * atoms[i].gain);
      });
    }
  }

  void analyze(const float* images, int count, float* responses) const override {
    inLanes(count, [&](size_t first, int lanes, Vd* image, Vd* own) {
      for (int lane = 0; lane < lanes; ++lane)
        addToLane(images + (first + lane) * pixels, pixels, 1, image, lane);
      addResponses(image, 1, own);
      readLanes(own, size, lanes, responses + first * size);
    });
  }

  void combine(const float* coefficients, int count, float* images) const override {
    inLanes(count, [&](size_t first, int lanes, Vd* image, Vd* own) {
      for (int lane = 0; lane < lanes; ++lane)
        addToLane(coefficients + (first + lane) * size, size, 1, own, lane);
      addWavelets(own, image);
      readLanes(image, pixels, lanes, images + first * pixels);
    });
  }

  void project(const float* images, int count, float* coefficients, float* rebuilt) const override {
    coupling();
    inLanes(count, [&](size_t first, int lanes, Vd* image, Vd* solved) {
      for (int lane = 0; lane < lanes; ++lane)
        addToLane(images + (first + lane) * pixels, pixels, 1, image, lane);
      addResponses(image, 1, solved);
      divide(solved);
      std::fill_n(image, pixels, Vd{});
      addWavelets(solved, image);
      readLanes(solved, size, lanes, coefficients + first * size);
      readLanes(image, pixels, lanes, rebuilt + first * pixels);
    });
  }

  // Conditions white noise on its responses, counting the ridge as noise on each of them.
  void synthesize(const float* responses, int count, bool noisy, RandomKey key, uint32_t firstChain,
                  float* images) const override {
    coupling();
    inLanes(count, [&](size_t first, int lanes, Vd* image, Vd* missing) {
      std::vector<float> noise(noisy ? roundUp<size_t>(std::max(pixels, size), kNormalGroup) : 0);
      for (int lane = 0; lane < lanes; ++lane) {
        addToLane(responses + (first + lane) * size, size, 1, missing, lane);
        if (!noisy) continue;
        const auto chain = static_cast<uint32_t>(firstChain + first + lane);
        fillNormals({key, chain, 0, Purpose::kImage}, static_cast<int>(pixels), noise.data());
        addToLane(noise.data(), pixels, 1, image, lane);
        fillNormals({key, chain, 0, Purpose::kRidge}, static_cast<int>(size), noise.data());
        addToLane(noise.data(), size, std::sqrt(kRidge), missing, lane);
      }
      if (noisy) addResponses(image, -1, missing);
      divide(missing);
      addWavelets(missing, image);
      readLanes(image, pixels, lanes, images + first * pixels);
    });
  }

 private:
  // Calls work(first image, images, zeroed pixels, zeroed responses) for each vector of images.
  template <class Work>
  void inLanes(int count, Work work) const {
    parallelFor(threads_, ceilDiv(count, kDoubleLanes), [&](int task) {
      static thread_local Aligned<Vd> buffer;
      Vd* image = reserve(buffer, pixels + size);
      std::fill_n(image, pixels + size, Vd{});
      work(task * kDoubleLanes, std::min(kDoubleLanes, count - task * kDoubleLanes), image, image + pixels);
    });
  }

  // Applies the inverse of G, which must have been factored.
  void divide(Vd* responses) const {
    const Block x{reinterpret_cast<double*>(responses), kDoubleLanes};
    solveLower(factor_, coupling_->size, x, kDoubleLanes);
    solveUpper(factor_, coupling_->size, x, kDoubleLanes);
  }

  static void addToLane(const float* from, size_t count, double scale, Vd* to, int lane) {
    for (size_t i = 0; i < count; ++i) to[i][lane] += scale * from[i];
  }

  static void readLanes(const Vd* from, size_t count, int lanes, float* to) {
    for (size_t i = 0; i < count; ++i) {
      for (int lane = 0; lane < lanes; ++lane) to[lane * count + i] = static_cast<float>(from[i][lane]);
    }
  }

  template <class Use>
  SF_INLINE void forEachRow(const Atom& atom, Use use) const {
    for (int row = 0; row < atom.rows; ++row) {
      use(&dictionary.taps[atom.tapAt(atom.top + row, atom.left)], atom.firstPixel + row * dictionary.width,
          atom.columns);
    }
  }

  // responses += sign B'image.
  void addResponses(const Vd* image, double sign, Vd* responses) const {
    for (size_t i = 0; i < size; ++i) {
      Vd sums[4] = {};
      forEachRow(atoms[i], [&](const float* taps, int pixel, int count) {
        int x = 0;
        for (; x + 4 <= count; x += 4) {
          for (int k = 0; k < 4; ++k) sums[k] += double{taps[x + k]} * image[pixel + x + k];
        }
        for (; x < count; ++x) sums[0] += double{taps[x]} * image[pixel + x];
      });
      responses[i] += (sums[0] + sums[1] + sums[2] + sums[3]) * (sign * atoms[i].gain);
    }
  }

  // image += B coefficients.
  void addWavelets(const Vd* coefficients, Vd* image) const {
    for (size_t i = 0; i < size; ++i) {
      const Vd amount = coefficients[i] * atoms[i].gain;
      forEachRow(atoms[i], [&](const float* taps, int pixel, int count) {
        for (int x = 0; x < count; ++x) image[pixel + x] += double{taps[x]} * amount;
      });
    }
  }

  mutable std::mutex mutex_;
  mutable std::unique_ptr<double[]> values_;
  mutable Block factor_{};
  mutable std::shared_ptr<const Coupling> coupling_;
  int threads_;
};

}  // namespace

std::shared_ptr<Basis> createBasis(Dictionary dictionary, const std::vector<Wavelet>& wavelets, int threads) {
  return std::make_shared<FactoredBasis>(std::move(dictionary), wavelets, threads);
}

}  // namespace sf::cpu::SF_ISA
