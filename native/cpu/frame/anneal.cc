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
// Velocities are drawn for this many steps at once, so that L and G take fewer turns in a cache too small for
// both.
constexpr int kStepsAtOnce = 7;

// Some rows of L noise, for each chain of a team; both are chain x pitch.
SF_INLINE void correlateRows(const Coupling& coupling, int row, const float* noise, int pitch, float* out) {
  const int panel = row / kPanel;
  const float* factor = &coupling.panels[coupling.panelStart[panel] + row % kPanel];
  Vf sums[kTeam][2] = {};
  for (int column = coupling.panelColumn[panel]; column < row + 2 * kLanes; ++column, factor += kPanel) {
    const Vf upper = load(factor);
    const Vf lower = load(factor + kLanes);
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

void correlate(const Coupling& coupling, const float* noise, int teams, int pitch, float* out) {
  for (int row = 0; row < coupling.padded; row += 2 * kLanes) {
    for (int team = 0; team < teams; ++team)
      correlateRows(coupling, row, noise + team * kTeam * pitch, pitch, out + team * kTeam * pitch);
  }
}

// out = G x for each chain of a team. A vector of rows at a time, whose sums are added across by one
// transpose.
void multiplyTeam(const Coupling& coupling, const float* x, int xPitch, float* out, int outPitch) {
  for (int top = 0; top < coupling.padded; top += kLanes) {
    Vf totals[kTeam][kLanes];
    for (int row = 0; row < kLanes; ++row) {
      Vf sums[kTeam] = {};
      for (int b = coupling.rowStart[top + row]; b < coupling.rowStart[top + row + 1]; ++b) {
        const float* column = x + coupling.blockColumn[b];
        SF_UNROLL
        for (int i = 0; i < kBlock; i += kLanes) {
          const Vf values = inRegister(load(&coupling.blocks[b * kBlock + i]));
          SF_UNROLL
          for (int c = 0; c < kTeam; ++c) sums[c] += values * load(column + c * xPitch + i);
        }
      }
      SF_UNROLL
      for (int c = 0; c < kTeam; ++c) totals[c][row] = sums[c];
    }
    for (int c = 0; c < kTeam; ++c) {
      transpose(totals[c]);
      Vf total{};
      for (const Vf part : totals[c]) total += part;
      store(out + c * outPitch + top, total);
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

  // Leaves weight * sign in place of the forces.
  void start(const float* noise, const float* offsets) {
    std::fill_n(f_, 2 * size_, 0.0f);
    if (offsets != nullptr) std::copy_n(offsets, coupling_.size, offsets_);
    for (int i = 0; i < size_; ++i) r_[i] = noise[i] + offsets_[i];
    for (int j = 0; j < size_; ++j) f_[j] = signedWeight(j);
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
  const int count = std::min(kTeam, job.count - first);
  const int size = coupling.padded;
  const int pitch = roundUp(size, kNormalGroup) + kBlock;  // never a power of two, for the cache's sake
  const auto stages = static_cast<int>(job.stages.size());
  const int draws = kStepsAtOnce * kTeam;
  static thread_local Aligned<float> buffer;
  float* noise = reserve(buffer, static_cast<size_t>(2 * draws + 3 * kTeam + 2) * pitch);
  float* velocities = noise + draws * pitch;
  float* saved = velocities + draws * pitch;
  float* states = saved + 2 * pitch;
  if (count < kTeam) std::fill_n(noise, (2 * draws + 3 * kTeam + 2) * pitch, 0.0f);

  // Step 0 draws the starting point, and step t the velocities of stage t - 1.
  for (int firstStep = 0; firstStep <= stages; firstStep += kStepsAtOnce) {
    const int steps = std::min(kStepsAtOnce, stages + 1 - firstStep);
    for (int s = 0; s < steps; ++s) {
      for (int c = 0; c < count; ++c) {
        const RandomStream stream{job.key, job.firstChain + first + c, static_cast<uint32_t>(firstStep + s),
                                  Purpose::kMomentum};
        fillNormals(stream, size, noise + (s * kTeam + c) * pitch);
      }
    }
    correlate(coupling, noise, steps, pitch, velocities);
    if (firstStep == 0) {
      for (int c = 0; c < count; ++c) {
        const size_t index = first + c;
        Chain(coupling, weights, states + 3 * c * pitch)
            .start(velocities + c * pitch,
                   job.offsets != nullptr ? job.offsets + index * coupling.size : nullptr);
        job.logWeights[index] = 0;
      }
      multiplyTeam(coupling, states + size, 3 * pitch, noise, pitch);
      for (int c = 0; c < count; ++c) std::copy_n(noise + c * pitch, size, states + 3 * c * pitch + size);
    }
    for (int c = 0; c < count; ++c) {
      const size_t index = first + c;
      float* state = states + 3 * c * pitch;
      Chain chain(coupling, weights, state);
      for (int step = std::max(firstStep, 1); step < firstStep + steps; ++step) {
        const Stage& stage = job.stages[step - 1];
        job.logWeights[index] +=
            (double{stage.beta} - (step > 1 ? job.stages[step - 2].beta : 0)) * chain.potential();
        std::copy_n(state, 2 * size, saved);
        const float rise = chain.travel(stage, velocities + ((step - firstStep) * kTeam + c) * pitch);
        job.acceptance[index * stages + step - 1] = acceptanceProbability(rise);
        if (!accepts(rise, job.key, job.firstChain + index, step)) std::copy_n(saved, 2 * size, state);
      }
    }
  }
  for (int c = 0; c < count; ++c)
    std::copy_n(states + 3 * c * pitch, coupling.size,
                job.responses + static_cast<size_t>(first + c) * coupling.size);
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
