// The sparse sampler. A task is a few chains, which share each pass over L when they draw their
// velocities; lanes run over a chain's responses. Reading a row of G at each sign flip, and the
// product with L, bound the speed.
#include <algorithm>
#include <bit>

#include "cpu/frame/blocks.h"
#include "cpu/simd/kernels.h"
#include "cpu/threads.h"

namespace sf::cpu::SF_ISA {
namespace {

constexpr int kTeam = kRegisters / 4;  // chains in a task

// out = L noise for each chain of a team; both are chain x pitch.
void correlate(const Coupling& coupling, const float* noise, int pitch, float* out) {
  for (int row = 0; row < coupling.padded; row += 2 * kLanes) {
    const int panel = row / kPanel;
    const float* factor = &coupling.panels[coupling.panelStart[panel] + row % kPanel];
    Vf sums[kTeam][2] = {};
    for (int column = coupling.panelColumn[panel]; column < row + 2 * kLanes; ++column, factor += kPanel) {
      const Vf upper = load(factor), lower = load(factor + kLanes);
      SF_UNROLL
      for (int c = 0; c < kTeam; ++c) {
        sums[c][0] += upper * noise[c * pitch + column];
        sums[c][1] += lower * noise[c * pitch + column];
      }
    }
    SF_UNROLL
    for (int c = 0; c < kTeam; ++c) {
      store(out + c * pitch + row, sums[c][0]);
      store(out + c * pitch + row + kLanes, sums[c][1]);
    }
  }
}

class Chain {
 public:
  // `state` holds the responses r, the forces f and the offsets, each coupling.padded long.
  Chain(const Coupling& coupling, const float* weights, float* state)
      : coupling_(coupling),
        weights_(weights),
        size_(coupling.padded),
        r_(state),
        f_(state + size_),
        offsets_(f_ + size_) {}

  void start(const float* noise, const float* offsets) {
    std::fill_n(f_, 2 * size_, 0.0f);
    if (offsets != nullptr) std::copy_n(offsets, coupling_.size, offsets_);
    for (int i = 0; i < size_; ++i) r_[i] = noise[i] + offsets_[i];
    for (int j = 0; j < coupling_.size; ++j) push(j, signedWeight(j));
  }

  // The sum of weight * |response|.
  float potential() const {
    Vf total{};
    for (int i = 0; i < size_; i += kLanes) total += load(weights_ + i) * absolute(load(r_ + i));
    return sum(total);
  }

  // Runs one trajectory from the velocities w, and returns its rise in energy.
  float travel(const Stage stage, float* w) {
    const int size = size_;
    float *r = r_, *f = f_, rise = 0;
    const float* offsets = offsets_;
    uint32_t flips[ceilDiv(kMaxWeights, 64) * 2] = {};
    for (int step = 0; step < stage.steps; ++step) {
      const float kick = stage.kickAt(step);
      for (int word = 0; word < size / 32; ++word) {
        uint32_t flipped = 0;
        SF_UNROLL
        for (int lane = 0; lane < 32; lane += kLanes) {
          const int i = word * 32 + lane;
          const Vf before = load(r + i);
          Vf position = before, velocity = load(w + i);
          stage.advance(position, velocity, kick * load(f + i), load(offsets + i));
          store(r + i, position);
          store(w + i, velocity);
          flipped |= signBits(bitCast<Vf>(bitCast<Vu>(position) ^ bitCast<Vu>(before))) << lane;
        }
        flips[word] = flipped;
      }
      for (int first = 0; first < size; first += 64) {
        for (uint64_t bits = flips[first / 32] | uint64_t{flips[first / 32 + 1]} << 32; bits != 0;
             bits &= bits - 1) {
          const int j = first + std::countr_zero(bits);
          const float change = 2 * signedWeight(j);
          rise += stage.flipError(change, r[j], w[j], f[j]);
          push(j, change);
        }
      }
    }
    return rise;
  }

 private:
  float signedWeight(int j) const { return std::copysign(1.0f, r_[j]) * weights_[j]; }

  SF_INLINE void push(int j, float change) { addRow(coupling_, coupling_.blocks.data(), j, change, f_); }

  const Coupling& coupling_;
  const float* weights_;
  int size_;
  float *r_, *f_, *offsets_;
};

void annealTeam(const Coupling& coupling, const Anneal& job, const float* weights, int first) {
  const int count = std::min(kTeam, job.count - first), size = coupling.padded;
  const int pitch = roundUp(size, kNormalGroup) + kBlock;  // never a power of two, for the cache's sake
  const size_t stages = job.stages.size();
  static thread_local Aligned<float> buffer;
  float* noise = reserve(buffer, static_cast<size_t>(5 * kTeam + 2) * pitch);
  float *velocities = noise + kTeam * pitch, *saved = velocities + kTeam * pitch, *states = saved + 2 * pitch;
  std::fill_n(noise, kTeam * pitch, 0.0f);

  // Step 0 draws the starting point, and step t the velocities of stage t - 1.
  for (uint32_t step = 0; step <= stages; ++step) {
    for (int c = 0; c < count; ++c) {
      fillNormals({job.key, job.firstChain + first + c, step, Purpose::kMomentum}, size, noise + c * pitch);
    }
    correlate(coupling, noise, pitch, velocities);
    for (int c = 0; c < count; ++c) {
      const size_t index = first + c;
      float* state = states + 3 * c * pitch;
      Chain chain(coupling, weights, state);
      if (step == 0) {
        chain.start(velocities + c * pitch,
                    job.offsets != nullptr ? job.offsets + index * coupling.size : nullptr);
        job.logWeights[index] = 0;
      } else {
        const Stage& stage = job.stages[step - 1];
        job.logWeights[index] +=
            (double{stage.beta} - (step > 1 ? job.stages[step - 2].beta : 0)) * chain.potential();
        std::copy_n(state, 2 * size, saved);
        const float rise = chain.travel(stage, velocities + c * pitch);
        job.acceptance[index * stages + step - 1] = acceptanceProbability(rise);
        if (!accepts(rise, job.key, job.firstChain + index, step)) std::copy_n(saved, 2 * size, state);
      }
      if (step == stages) std::copy_n(state, coupling.size, job.responses + index * coupling.size);
    }
  }
}

void addUp(const Anneal& job, size_t size) {
  const std::vector<float> zeros(size);
  const Tally& tally = job.tally;
  std::fill_n(tally.signs, ceilDiv(job.count, kChainsInWord) * size, 0);
  for (int chain = 0; chain < job.count; ++chain) {
    const float* responses = job.responses + chain * size;
    const float* offsets = job.offsets != nullptr ? job.offsets + chain * size : zeros.data();
    uint32_t* signs = tally.signs + chain / kChainsInWord * size;
    for (size_t i = 0; i < size; ++i)
      Tally::add(responses[i], offsets[i], chain, tally.sums[i], tally.squares[i], signs[i]);
  }
}

}  // namespace

void anneal(const Coupling& coupling, Anneal job, int threads) {
  Aligned<float> weights(coupling.padded);
  std::copy_n(job.weights, coupling.size, weights.begin());
  static thread_local Aligned<float> buffer;
  if (job.responses == nullptr)
    job.responses = reserve(buffer, static_cast<size_t>(job.count) * coupling.size);
  parallelFor(threads, ceilDiv(job.count, kTeam),
              [&](int team) { annealTeam(coupling, job, weights.data(), team * kTeam); });
  if (job.tally.sums != nullptr) addUp(job, coupling.size);
}

}  // namespace sf::cpu::SF_ISA
