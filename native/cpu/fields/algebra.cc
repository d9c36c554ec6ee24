// The operations of probabilistic PCA that need no sparse matrix.
#include <algorithm>
#include <cmath>

#include "cpu/fields/pattern.h"
#include "cpu/fields/system.h"
#include "cpu/simd/vector.h"
#include "cpu/threads.h"

namespace sf::cpu::SF_ISA {
namespace {

// Eliminates the block-tridiagonal precision of steps first to end - 1 forwards, then substitutes
// backwards. Index 0 of each block is the constant, and is carried along as an unrelated unit normal.
class Smoother {
 public:
  Smoother(const Chain& chain, int first, int end)
      : chain_(chain),
        first_(first),
        end_(end),
        width_(chain.width),
        buffer_(size_t{2} * width_ * width_),
        means_(static_cast<size_t>(end - first) * width_),
        shift_(width_) {}

  void run() {
    for (int t = first_; t < end_; ++t) eliminate(t);
    for (int t = end_ - 2; t >= first_; --t) substitute(t);
    std::fill_n(chain_.lagged + static_cast<size_t>(first_) * width_, width_, 0.0);
    for (int t = first_; t < end_; ++t) {
      for (int k = 0; k < width_; ++k) block(t)[0][k] = block(t)[k][0] = k == 0 ? 1 : mean(t)[k];
    }
  }

 private:
  Block block(int t) const {
    return Block{chain_.moments, width_}.from(static_cast<ptrdiff_t>(t) * width_, 0);
  }
  double* mean(int t) { return &means_[static_cast<size_t>(t - first_) * width_]; }
  double carry(int t, int k) const {
    return t > first_ && t < end_ && k > 0 ? chain_.carries[t * width_ + k] : 0;
  }

  // Minus the prior precision between each component at step t and at the step before.
  std::vector<double> links(int t) const {
    std::vector<double> values(width_);
    for (int k = 0; k < width_; ++k) values[k] = carry(t, k) / (1 - carry(t, k) * carry(t, k));
    return values;
  }

  void eliminate(int t) {
    const Block pivot{buffer_.data(), width_}, inverse = block(t);
    const double* evidence = chain_.evidence + static_cast<size_t>(t) * width_ * width_;
    const double gain = 1 / chain_.scale, count = chain_.counts[t];
    for (int i = 0; i < width_ * width_; ++i) pivot.data[i] = gain * evidence[i];
    for (int k = 0; k < width_; ++k) pivot[k][k] += count * chain_.penalty[k];
    double logMass = -pivot[0][0], variance = 1;
    const std::vector<double> before = links(t), after = links(t + 1);
    for (int a = 1; a < width_; ++a) {
      shift_[a] = -std::exchange(pivot[0][a], 0);
      pivot[a][a] += 1 + before[a] * carry(t, a) + after[a] * carry(t + 1, a);
      if (t == first_) continue;
      shift_[a] += before[a] * mean(t - 1)[a];
      for (int b = a; b < width_; ++b) pivot[a][b] -= before[a] * block(t - 1)[a][b] * before[b];
      variance *= 1 - carry(t, a) * carry(t, a);
      if (a % kPad == kPad - 1) logMass -= std::log(std::exchange(variance, 1));
    }
    pivot[0][0] = 1;
    logMass -= factorRows(pivot, width_, width_);
    std::fill(inverse[0], inverse[width_], 0.0);
    for (int k = 0; k < width_; ++k) inverse[k][k] = 1;
    solveLower(pivot, width_, inverse, width_);
    solveUpper(pivot, width_, inverse, width_);
    multiply(1, width_, width_, {shift_.data(), 0, 1}, inverse, {mean(t), 0}, Into::kSet);
    for (int k = 1; k < width_; ++k) logMass += shift_[k] * mean(t)[k];
    chain_.logMasses[t] = logMass / 2;
  }

  void substitute(int t) {
    const Block gain{buffer_.data(), width_}, cross = gain.from(width_, 0);
    const std::vector<double> after = links(t + 1);
    for (int a = 0; a < width_; ++a) {
      for (int b = 0; b < width_; ++b) gain[a][b] = after[a] * block(t)[a][b];
    }
    multiply(1, width_, width_, {mean(t + 1), 0, 1}, gain, {mean(t), 0}, Into::kAdd);
    multiply(width_, width_, width_, transposed(gain), block(t + 1), cross, Into::kSet);
    multiply(width_, width_, width_, plain(cross), gain, block(t), Into::kAdd);
    for (int k = 0; k < width_; ++k) chain_.lagged[(t + 1) * width_ + k] = cross[k][k];
  }

  const Chain& chain_;
  const int first_, end_, width_;
  Aligned<double> buffer_, means_, shift_;
};

class HostAlgebra : public Algebra {
 public:
  explicit HostAlgebra(int threads) : threads_(threads) {}

  std::shared_ptr<Pattern> createPattern(Lists precision, Lists probes,
                                         std::vector<double> weights) override {
    return std::make_shared<HostPattern>(std::move(precision), std::move(probes), std::move(weights));
  }

  std::shared_ptr<System> createSystem(std::shared_ptr<const Pattern> pattern, Observing observing) override {
    return SF_ISA::createSystem(std::move(pattern), std::move(observing), threads_);
  }

  void smooth(const Chain& chain) override {
    // A step that owes nothing to the one before starts a chain of its own.
    std::vector<int> starts{0};
    for (int t = 1; t < chain.count; ++t) {
      const std::span carries(chain.carries + static_cast<size_t>(t) * chain.width, chain.width);
      if (std::ranges::all_of(carries, [](double carry) { return carry == 0; })) starts.push_back(t);
    }
    starts.push_back(chain.count);
    parallelFor(threads_, static_cast<int>(starts.size()) - 1,
                [&](int i) { Smoother(chain, starts[i], starts[i + 1]).run(); });
  }

  void accumulate(const Run& run, int rows, const double* factors, int columns, double* total) override {
    constexpr int kRows = 256, kSlice = 32;
    const ConstBlock fields{run.fields, run.width}, right{factors, columns};
    parallelFor(threads_, ceilDiv(rows, kRows), [&](int part) {
      const int end = lesser(rows, (part + 1) * kRows);
      for (ptrdiff_t i = 0; i < run.count; ++i) {
        for (int first = part * kRows; first < end; first += kSlice) {
          const int count = lesser(kSlice, end - first);
          const ConstBlock left = fields.from(i * rows + first, 0);
          prefetch(left.from(count, 0), lesser(kSlice, end - first - count));
          multiply(count, columns, run.width, plain(left), right.from(i * run.width, 0),
                   Block{total, columns}.from(first, 0), Into::kAdd);
        }
      }
    });
  }

  void normals(RandomKey key, std::span<float> out) override {
    const int count = static_cast<int>(out.size());
    std::vector<float> padded(roundUp(count, kNormalGroup));
    fillNormals({key, 0, 0, Purpose::kImage}, count, padded.data());
    std::copy_n(padded.begin(), count, out.begin());
  }

 private:
  const int threads_;
};

}  // namespace

std::shared_ptr<Algebra> openAlgebra(int threads) { return std::make_shared<HostAlgebra>(threads); }

}  // namespace sf::cpu::SF_ISA
