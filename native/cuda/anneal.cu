// The sparse sampler, in three launches for a whole batch of jobs; block z is the job.
//
// Velocities do not depend on the state, so those of every chain and stage (a "draw" each) are made
// first, as one matrix product with L. Then one warp takes a chain through all its trajectories,
// with its state in shared memory. The latency of reading a row of G at each sign flip bounds it.
#include "cuda/kernels.cuh"

namespace sf::cuda {
namespace {

static_assert(kPanel == kWarp && 2 * kBlock == kWarp);

struct CouplingView {
  int size, padded;
  const int32_t *rowStart, *blockColumn, *panelStart, *panelColumn;
  const float *blocks, *panels;
};

struct DeviceSampler : Sampler {
  DeviceSampler(Device& device, const Coupling& coupling)
      : rowStart(device, coupling.rowStart),
        blockColumn(device, coupling.blockColumn),
        panelStart(device, coupling.panelStart),
        panelColumn(device, coupling.panelColumn),
        blocks(device, coupling.blocks),
        panels(device, coupling.panels),
        view{coupling.size,    coupling.padded,   rowStart.get(), blockColumn.get(),
             panelStart.get(), panelColumn.get(), blocks.get(),   panels.get()} {
    size = coupling.size;
  }

  Buffer<int32_t> rowStart, blockColumn, panelStart, panelColumn;
  Buffer<float> blocks, panels;
  CouplingView view;
};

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

__global__ void normalsKernel(const DeviceAnneal* __restrict__ jobs) {
  const DeviceAnneal& job = jobs[blockIdx.z];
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
__global__ void __launch_bounds__(kThreads) correlateKernel(const DeviceAnneal* __restrict__ jobs) {
  const DeviceAnneal& job = jobs[blockIdx.z];
  const int panel = static_cast<int>(blockIdx.y), padded = job.coupling.padded,
            lane = threadInBlock() % kWarp;
  const size_t firstDraw = static_cast<size_t>(blockIdx.x) * kBlockDraws, draws = job.draws();
  if (panel * kPanel >= padded || firstDraw >= draws) return;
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

  // f += change * row j of G, two blocks at a time.
  __device__ __forceinline__ void push(int j, float change) const {
    const int column = threadInBlock() % kBlock, end = __ldg(coupling.rowStart + j + 1);
    __syncwarp();
    for (int b = __ldg(coupling.rowStart + j) + threadInBlock() / kBlock; b < end; b += 2) {
      f[__ldg(coupling.blockColumn + b) + column] += change * __ldg(coupling.blocks + b * kBlock + column);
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

__global__ void __launch_bounds__(kWarp) chainKernel(const DeviceAnneal* __restrict__ jobs) {
  const DeviceAnneal& job = jobs[blockIdx.z];
  const size_t index = blockIdx.x;
  if (index >= static_cast<size_t>(job.count)) return;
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

struct Storage {
  Storage(Device& device, const Anneal& job, const CouplingView& coupling)
      : weights(device, std::span(job.weights, coupling.size)),
        offsets(device,
                std::span(job.offsets,
                          job.offsets != nullptr ? static_cast<size_t>(job.count) * coupling.size : 0)),
        stages(device, job.stages),
        noise(device, job.count * (job.stages.size() + 1) * coupling.padded),
        velocities(device, job.count * (job.stages.size() + 1) * coupling.padded),
        responses(device, static_cast<size_t>(job.count) * coupling.size),
        acceptance(device, job.count * job.stages.size()),
        logWeights(device, job.count) {}

  Buffer<float> weights, offsets;
  Buffer<Stage> stages;
  Buffer<float> noise, velocities, responses, acceptance;
  Buffer<double> logWeights;
};

void annealTogether(Device& device, std::span<const Anneal> jobs) {
  std::vector<Storage> storage;
  std::vector<DeviceAnneal> table;
  size_t draws = 0;
  int padded = 0, chains = 0;
  for (const Anneal& job : jobs) {
    const CouplingView& coupling = owned<DeviceSampler>(*job.sampler).view;
    const Storage& own = storage.emplace_back(device, job, coupling);
    table.push_back({coupling, own.weights.get(), own.offsets.get(), own.stages.get(),
                     static_cast<int>(job.stages.size()), job.count, job.key, job.firstChain, own.noise.get(),
                     own.velocities.get(), own.responses.get(), own.acceptance.get(), own.logWeights.get()});
    draws = std::max(draws, table.back().draws());
    padded = std::max(padded, coupling.padded);
    chains = std::max(chains, job.count);
  }
  const Buffer<DeviceAnneal> onDevice(device, table);
  device.launch(normalsKernel, dim3(blocksFor(draws * countersFor(padded)), 1, jobs.size()), kThreads, 0,
                onDevice.get());
  device.launch(correlateKernel, dim3(ceilDiv<size_t>(draws, kBlockDraws), padded / kPanel, jobs.size()),
                kThreads, kCorrelateBytes, onDevice.get());
  device.launch(chainKernel, dim3(chains, 1, jobs.size()), kWarp, chainBytes(padded), onDevice.get());
  for (size_t j = 0; j < jobs.size(); ++j) {
    const size_t count = jobs[j].count;
    storage[j].responses.download(jobs[j].responses, count * jobs[j].sampler->size);
    storage[j].acceptance.download(jobs[j].acceptance, count * jobs[j].stages.size());
    storage[j].logWeights.download(jobs[j].logWeights, count);
  }
}

}  // namespace

std::shared_ptr<Sampler> createSampler(Device& device, const Coupling& coupling) {
  return std::make_shared<DeviceSampler>(device, coupling);
}

// A batch that does not fit is split by the dispatcher, and a single job here, by chains.
void anneal(Device& device, std::span<const Anneal> jobs) {
  if (jobs.size() > 1) return annealTogether(device, jobs);
  const Anneal& job = jobs.front();
  const size_t size = job.sampler->size, stages = job.stages.size();
  device.inRuns(job.count, 2 * (stages + 1) * roundUp<size_t>(size, kPanel), [&](size_t first, int count) {
    Anneal run = job;
    run.count = count;
    run.firstChain += first;
    if (run.offsets != nullptr) run.offsets += first * size;
    run.responses += first * size;
    run.acceptance += first * stages;
    run.logWeights += first;
    annealTogether(device, {&run, 1});
  });
}

}  // namespace sf::cuda
