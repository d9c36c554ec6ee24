// Float64 algebra on the span of a model's wavelets. Each lane holds another image, so a tap is
// read once for all of them, and the images' traffic through L2 bounds the speed.
#include <algorithm>

#include "cpu/simd/cholesky.h"
#include "cpu/simd/kernels.h"
#include "cpu/threads.h"

namespace sf::cpu::SF_ISA {
namespace {

// One column of B, before scaling: a cos, a sin or a round filter, cut to the image.
struct Atom : Window {
  const float* taps;
  int side;
  double gain;

  const float* at(int y, int x) const { return taps + firstTap + (y - top) * side + x - left; }
  bool meets(const Atom& other) const {
    return top < other.top + other.rows && other.top < top + rows && left < other.left + other.columns &&
           other.left < left + columns;
  }
};

double overlap(const Atom& a, const Atom& b) {
  const int left = std::max(a.left, b.left),
            columns = std::min(a.left + a.columns, b.left + b.columns) - left;
  Dot<float> dot;
  for (int y = std::max(a.top, b.top); y < std::min(a.top + a.rows, b.top + b.rows); ++y) {
    dot.add(a.at(y, left), b.at(y, left), columns);
  }
  return dot.total();
}

std::vector<Atom> atomsOf(const Dictionary& dictionary, const std::vector<Wavelet>& wavelets) {
  std::vector<Atom> atoms;
  for (const Wavelet& wavelet : wavelets) {
    const Band& band = dictionary.bandOf(wavelet.filter);
    const Window window(band, wavelet.y, wavelet.x, dictionary.height, dictionary.width);
    for (int part = 0; part < band.parts(); ++part) {
      atoms.push_back({window, &dictionary.taps[band.tapsOf(wavelet.filter, part)], band.side(),
                       dictionary.gainOf(wavelet, part)});
    }
  }
  return atoms;
}

Envelope gramOf(const std::vector<Atom>& atoms, int threads) {
  std::vector<int> first(atoms.size());
  for (size_t i = 0; i < atoms.size(); ++i) {
    while (!atoms[i].meets(atoms[first[i]])) ++first[i];
  }
  Envelope gram(std::move(first));
  parallelFor(threads, gram.size(), [&](int i) {
    for (int j = gram.first(i); j < i; ++j) {
      if (atoms[i].meets(atoms[j]))
        gram.at(i, j) = overlap(atoms[i], atoms[j]) * atoms[i].gain * atoms[j].gain;
    }
    gram.at(i, i) = 1 + kRidge;
  });
  return gram;
}

float entry(const Envelope& lower, int row, int column) {
  const bool stored = row < lower.size() && column <= row && column >= lower.first(row);
  return stored ? static_cast<float>(lower.at(row, column)) : 0;
}

void packBlocks(const Envelope& gram, Coupling& coupling) {
  for (int row = 0; row < coupling.padded; ++row) {
    coupling.rowStart.push_back(static_cast<int32_t>(coupling.blockColumn.size()));
    for (int column = 0; column < coupling.padded; column += kBlock) {
      float block[kBlock];
      for (int i = 0; i < kBlock; ++i)
        block[i] = entry(gram, std::max(row, column + i), std::min(row, column + i));
      if (std::all_of(block, block + kBlock, [](float value) { return value == 0; })) continue;
      coupling.blockColumn.push_back(column);
      coupling.blocks.insert(coupling.blocks.end(), block, block + kBlock);
    }
  }
  coupling.rowStart.push_back(static_cast<int32_t>(coupling.blockColumn.size()));
}

void packPanels(const Envelope& factor, Coupling& coupling) {
  for (int top = 0; top < coupling.padded; top += kPanel) {
    int first = top;
    for (int row = top; row < std::min(top + kPanel, coupling.size); ++row)
      first = std::min(first, factor.first(row));
    coupling.panelStart.push_back(static_cast<int32_t>(coupling.panels.size()));
    coupling.panelColumn.push_back(first);
    for (int column = first; column < top + kPanel; ++column) {
      for (int row = top; row < top + kPanel; ++row) {
        // The factor's far entries decay into denormals, which would slow every product.
        const float value = entry(factor, row, column);
        coupling.panels.push_back(std::abs(value) < 1e-20f ? 0 : value);
      }
    }
  }
}

class FactoredBasis : public Basis {
 public:
  FactoredBasis(Dictionary dictionary, const std::vector<Wavelet>& wavelets, int threads)
      : dictionary_(std::move(dictionary)),
        atoms_(atomsOf(dictionary_, wavelets)),
        factor_(gramOf(atoms_, threads)),
        threads_(threads) {
    auto packed = std::make_shared<Coupling>();
    packed->size = factor_.size();
    packed->padded = roundUp(packed->size, kPanel);
    packBlocks(factor_, *packed);
    factor_.factor(kRidge / 2);
    packPanels(factor_, *packed);
    pixels = dictionary_.pixels();
    size = atoms_.size();
    hostBytes = factor_.bytes() + (packed->blocks.size() + packed->panels.size()) * sizeof(float);
    coupling = std::move(packed);
  }

  void draw(float* out) const override {
    std::fill_n(out, size * pixels, 0.0f);
    for (size_t i = 0; i < size; ++i) {
      forEachRow(atoms_[i], [&](const float* taps, int pixel, int count) {
        for (int x = 0; x < count; ++x)
          out[i * pixels + pixel + x] = static_cast<float>(taps[x] * atoms_[i].gain);
      });
    }
  }

  void project(const float* images, int count, float* coefficients, float* rebuilt) const override {
    inLanes(count, [&](size_t first, int lanes, Vd* image, Vd* solved) {
      for (int lane = 0; lane < lanes; ++lane)
        addToLane(images + (first + lane) * pixels, pixels, 1, image, lane);
      addResponses(image, 1, solved);
      factor_.solve(solved);
      std::fill_n(image, pixels, Vd{});
      addWavelets(solved, image);
      readLanes(solved, size, lanes, coefficients + first * size);
      readLanes(image, pixels, lanes, rebuilt + first * pixels);
    });
  }

  // Conditions white noise on its responses, counting the ridge as noise on each of them.
  void synthesize(const float* responses, int count, bool noisy, RandomKey key, uint32_t firstChain,
                  float* images) const override {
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
      factor_.solve(missing);
      addWavelets(missing, image);
      readLanes(image, pixels, lanes, images + first * pixels);
    });
  }

  void precondition(const float* responses, int count, const float* damping, const float* gradient,
                    float* step) const override {
    SF_ISA::precondition(*coupling, responses, count, damping, gradient, step);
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
      use(atom.at(atom.top + row, atom.left), atom.firstPixel + row * dictionary_.width, atom.columns);
    }
  }

  // responses += sign B'image.
  void addResponses(const Vd* image, double sign, Vd* responses) const {
    for (size_t i = 0; i < size; ++i) {
      Vd sums[4] = {};
      forEachRow(atoms_[i], [&](const float* taps, int pixel, int count) {
        int x = 0;
        for (; x + 4 <= count; x += 4) {
          for (int k = 0; k < 4; ++k) sums[k] += double{taps[x + k]} * image[pixel + x + k];
        }
        for (; x < count; ++x) sums[0] += double{taps[x]} * image[pixel + x];
      });
      responses[i] += (sums[0] + sums[1] + sums[2] + sums[3]) * (sign * atoms_[i].gain);
    }
  }

  // image += B coefficients.
  void addWavelets(const Vd* coefficients, Vd* image) const {
    for (size_t i = 0; i < size; ++i) {
      const Vd amount = coefficients[i] * atoms_[i].gain;
      forEachRow(atoms_[i], [&](const float* taps, int pixel, int count) {
        for (int x = 0; x < count; ++x) image[pixel + x] += double{taps[x]} * amount;
      });
    }
  }

  Dictionary dictionary_;
  std::vector<Atom> atoms_;
  Envelope factor_;
  int threads_;
};

}  // namespace

std::shared_ptr<Basis> createBasis(Dictionary dictionary, const std::vector<Wavelet>& wavelets, int threads) {
  return std::make_shared<FactoredBasis>(std::move(dictionary), wavelets, threads);
}

}  // namespace sf::cpu::SF_ISA
