// The sparse sampler, in three launches, and a fourth that adds up what the fit needs.
//
// Velocities do not depend on the state, so those of every chain and stage (a "draw" each) are made
// first, as one matrix product with L. Then one warp takes a chain through all its trajectories,
// with its state in shared memory. The latency of reading a row of G at each sign flip bounds it.
#include "cuda/kernels.cuh"
#include "cuda/sampler.cuh"

namespace sf::cuda {
namespace {

struct DeviceAnneal {
  SF_INLINE size_t draws() const { return static_cast<size_t>(count) * (stageCount + 1); }

  CouplingView coupling;
  const float *weights, *offsets;
  const Stage* stages;
  int stageCount, count;
  RandomKey key;
  uint32_t firstChain;
  float *noise, *velocities;  // chain x (1 + stage) x padded; a chain's first draw is its start
  float *responses, *acceptance;
  double* logWeights;
};

SF_KERNEL normalsKernel(const DeviceAnneal& job) {
  const int padded = job.coupling.padded;
  const size_t draw = threadInGrid() / countersFor(padded);
  if (draw >= job.draws()) return;
  const auto chain = static_cast<uint32_t>(draw / (job.stageCount + 1)),
             step = static_cast<uint32_t>(draw % (job.stageCount + 1));
  writeNormals({job.key, job.firstChain + chain, step, Purpose::kMomentum},
               static_cast<int>(threadInGrid() % countersFor(padded)), padded, 1, job.noise + draw * padded);
}

constexpr int kWarpDraws = 8, kBlockDraws = kWarpDraws * kThreads / kWarp;
constexpr size_t kCorrelateBytes = sizeof(float) * (kPanel + kBlockDraws) * kPanel;

// velocities = L noise. A block takes one panel (block y) and kBlockDraws draws; a lane takes one row.
SF_KERNEL correlateKernel(const DeviceAnneal& job) {
  const int panel = static_cast<int>(blockIdx.y), padded = job.coupling.padded,
            lane = threadInBlock() % kWarp;
  const size_t firstDraw = static_cast<size_t>(blockIdx.x) * kBlockDraws, draws = job.draws();
  auto* factor = dynamicShared<float>();    // column x row
  float* noise = factor + kPanel * kPanel;  // draw x column
  const int first = job.coupling.panelColumn[panel], own = threadInBlock() / kWarp * kWarpDraws;
  const float* values = job.coupling.panels + job.coupling.panelStart[panel];

  float sums[kWarpDraws] = {};
  for (int left = first / kPanel * kPanel; left <= panel * kPanel; left += kPanel) {
    for (int i = threadInBlock(); i < kPanel * kPanel; i += kThreads) {
      const int index = (left - first) * kPanel + i;
      factor[i] = index >= 0 ? __ldg(values + index) : 0;
    }
    for (int d = own; d < own + kWarpDraws; ++d) {
      noise[d * kPanel + lane] =
          firstDraw + d < draws ? job.noise[(firstDraw + d) * padded + left + lane] : 0;
    }
    __syncthreads();
    for (int column = 0; column < kPanel; column += 4) {
      const float* l = factor + column * kPanel + lane;
      SF_UNROLL
      for (int d = 0; d < kWarpDraws; ++d) {
        const float4 z = *reinterpret_cast<const float4*>(noise + (own + d) * kPanel + column);
        sums[d] = sums[d] + l[0] * z.x + l[kPanel] * z.y + l[2 * kPanel] * z.z + l[3 * kPanel] * z.w;
      }
    }
    __syncthreads();
  }
  SF_UNROLL
  for (int d = 0; d < kWarpDraws; ++d) {
    if (firstDraw + own + d < draws)
      job.velocities[(firstDraw + own + d) * padded + panel * kPanel + lane] = sums[d];
  }
}

size_t chainBytes(int padded) { return sizeof(float) * (3 * padded + padded / kWarp); }

// A chain's responses r, velocities w and forces f. Lane i owns every 32nd of each, except in push.
struct Chain {
  __device__ __forceinline__ explicit Chain(const DeviceAnneal& job)
      : coupling(job.coupling),
        weights(job.weights),
        offsets(job.offsets != nullptr ? job.offsets + static_cast<size_t>(blockIdx.x) * coupling.size
                                       : nullptr),
        r(dynamicShared<float>()),
        w(r + coupling.padded),
        f(w + coupling.padded),
        flips(reinterpret_cast<unsigned*>(f + coupling.padded)) {}

  __device__ __forceinline__ float signedWeight(int j) const {
    return j < coupling.size ? copysignf(1.0f, r[j]) * __ldg(weights + j) : 0;
  }

  __device__ __forceinline__ float offset(int j) const {
    return offsets != nullptr && j < coupling.size ? __ldg(offsets + j) : 0;
  }

  // f += change * row j of G. Several loads are started before any is used, so that a usual row costs one
  // wait.
  __device__ __forceinline__ void push(int j, float change) const {
    constexpr int kLoads = 4;
    const int offset = 4 * (threadInBlock() % kLanesInBlock);
    const int end = __ldg(coupling.rowStart + j + 1);
    __syncwarp();
    for (int first = __ldg(coupling.rowStart + j) + threadInBlock() / kLanesInBlock; first < end;
         first += kLoads * kBlocksInWarp) {
      float4 values[kLoads];
      int columns[kLoads];
      SF_UNROLL
      for (int k = 0; k < kLoads; ++k) {
        const int b = lesser(first + k * kBlocksInWarp, end - 1);
        values[k] = __ldg(reinterpret_cast<const float4*>(coupling.blocks + b * kBlock + offset));
        columns[k] = __ldg(coupling.blockColumn + b) + offset;
      }
      SF_UNROLL
      for (int k = 0; k < kLoads; ++k) {
        if (first + k * kBlocksInWarp >= end) break;
        auto& target = *reinterpret_cast<float4*>(f + columns[k]);
        const float4 old = target;
        target = {old.x + change * values[k].x, old.y + change * values[k].y, old.z + change * values[k].z,
                  old.w + change * values[k].w};
      }
    }
    __syncwarp();
  }

  // Runs one trajectory, and returns its rise in energy.
  __device__ __forceinline__ float travel(const Stage stage) const {
    float rise = 0;
    for (int step = 0; step < stage.steps; ++step) {
      __syncwarp();
      for (int i = threadInBlock(); i < coupling.padded; i += kWarp) {
        const float before = r[i];
        stage.advance(r[i], w[i], stage.kickAt(step) * f[i], offset(i));
        const unsigned flipped = __ballot_sync(kAllLanes, (bitCast<int>(before) ^ bitCast<int>(r[i])) < 0);
        if (threadInBlock() == 0) flips[i / kWarp] = flipped;
      }
      __syncwarp();
      for (int word = 0; word < coupling.padded / kWarp; ++word) {
        for (unsigned bits = flips[word]; bits != 0; bits &= bits - 1) {
          const int j = word * kWarp + __ffs(static_cast<int>(bits)) - 1;
          const float change = 2 * signedWeight(j);
          rise += stage.flipError(change, r[j], w[j], f[j]);
          push(j, change);
        }
      }
    }
    __syncwarp();
    return rise;
  }

  CouplingView coupling;
  const float *weights, *offsets;
  float *r, *w, *f;
  unsigned* flips;
};

SF_KERNEL chainKernel(const DeviceAnneal& job) {
  const size_t index = blockIdx.x;
  const Chain chain(job);
  const int padded = job.coupling.padded, size = job.coupling.size, lane = threadInBlock();
  const float* velocities = job.velocities + index * (job.stageCount + 1) * padded;
  // The chain's noise has been used, so its place keeps the state for a rejection.
  float* saved = job.noise + index * (job.stageCount + 1) * padded;

  for (int i = lane; i < padded; i += kWarp) {
    chain.r[i] = velocities[i] + chain.offset(i);
    chain.f[i] = 0;
  }
  __syncwarp();
  for (int j = 0; j < size; ++j) chain.push(j, chain.signedWeight(j));

  double logWeight = 0;
  for (int t = 0; t < job.stageCount; ++t) {
    const Stage stage = job.stages[t];
    float potential = 0;
    for (int i = lane; i < padded; i += kWarp) {
      chain.w[i] = velocities[static_cast<size_t>(t + 1) * padded + i];
      saved[i] = chain.r[i];
      saved[padded + i] = chain.f[i];
      potential += chain.signedWeight(i) * chain.r[i];
    }
    logWeight += (double{stage.beta} - (t > 0 ? job.stages[t - 1].beta : 0)) * warpSum(potential);
    const float rise = chain.travel(stage);
    if (lane == 0) job.acceptance[index * job.stageCount + t] = acceptanceProbability(rise);
    if (accepts(rise, job.key, job.firstChain + blockIdx.x, t + 1)) continue;
    for (int i = lane; i < padded; i += kWarp) {
      chain.r[i] = saved[i];
      chain.f[i] = saved[padded + i];
    }
  }
  for (int i = lane; i < size; i += kWarp) job.responses[index * size + i] = chain.r[i];
  if (lane == 0) job.logWeights[index] = logWeight;
}

// One thread a weight.
SF_KERNEL tallyKernel(const float* __restrict__ responses, const float* __restrict__ offsets, int count,
                      size_t size, Tally tally) {
  const size_t i = threadInGrid();
  if (i >= size) return;
  double sum = tally.sums[i];
  double square = tally.squares[i];
  for (int first = 0; first < count; first += kChainsInWord) {
    uint32_t word = 0;
    for (int chain = first; chain < lesser(first + kChainsInWord, count); ++chain)
      Tally::add(responses[chain * size + i], offsets != nullptr ? offsets[chain * size + i] : 0, chain, sum,
                 square, word);
    tally.signs[first / kChainsInWord * size + i] = word;
  }
  tally.sums[i] = sum;
  tally.squares[i] = square;
}

// Runs `count` of the job's chains, from the `first`.
void runChains(Device& device, DeviceAnneal job, size_t first, int count) {
  const int padded = job.coupling.padded;
  job.count = count;
  job.firstChain += first;
  if (job.offsets != nullptr) job.offsets += first * job.coupling.size;
  job.responses += first * job.coupling.size;
  job.acceptance += first * job.stageCount;
  job.logWeights += first;
  const Buffer<float> noise(device, job.draws() * padded);
  const Buffer<float> velocities(device, job.draws() * padded);
  job.noise = noise.get();
  job.velocities = velocities.get();
  device.share<normalsKernel>(blocksFor(job.draws() * countersFor(padded)), 0, job);
  device.share<correlateKernel>(dim3(ceilDiv<size_t>(job.draws(), kBlockDraws), padded / kPanel),
                                kCorrelateBytes, job);
  device.share<chainKernel, kWarp>(count, chainBytes(padded), job);
}

}  // namespace

void anneal(const Anneal& job) {
  const auto& sampler = owned<DeviceSampler>(*job.sampler);
  Device& device = sampler.device;
  const size_t size = sampler.size;
  const size_t count = job.count;
  const size_t stageCount = job.stages.size();
  const size_t tallied = job.tally.sums != nullptr ? size : 0;
  const size_t signWords = ceilDiv(job.count, kChainsInWord) * tallied;

  const Buffer<float> weights(device, std::span(job.weights, size));
  const Buffer<float> offsets(device, std::span(job.offsets, job.offsets != nullptr ? count * size : 0));
  const Buffer<Stage> stages(device, job.stages);
  const Buffer<double> sums(device, std::span<const double>(job.tally.sums, tallied));
  const Buffer<double> squares(device, std::span<const double>(job.tally.squares, tallied));
  const Buffer<uint32_t> signs(device, signWords);
  const Buffer<float> responses(device, count * size);
  const Buffer<float> acceptance(device, count * stageCount);
  const Buffer<double> logWeights(device, count);

  const DeviceAnneal all{
      sampler.view,    weights.get(),    offsets.get(),   stages.get(), static_cast<int>(stageCount),
      job.count,       job.key,          job.firstChain,  nullptr,      nullptr,
      responses.get(), acceptance.get(), logWeights.get()};
  device.inRuns(count, 2 * (stageCount + 1) * sampler.view.padded,
                [&](size_t first, int some) { runChains(device, all, first, some); });
  device.share<tallyKernel>(blocksFor(tallied), 0, responses.get(), offsets.get(), job.count, size,
                            Tally{sums.get(), squares.get(), signs.get()});

  if (job.responses != nullptr) responses.download(job.responses, count * size);
  acceptance.download(job.acceptance, count * stageCount);
  logWeights.download(job.logWeights, count);
  sums.download(job.tally.sums, tallied);
  squares.download(job.tally.squares, tallied);
  signs.download(job.tally.signs, signWords);
}

}  // namespace sf::cuda
