// HMC on pixels, and the dense fit. A leapfrog point is the fused pull, then one thread a pixel
// that adds up the pull's pieces and moves the pixel. The pull bounds the speed.
#include "cuda/convolve.cuh"
#include "cuda/kernels.cuh"

namespace sf::cuda {
namespace {

struct Chains {
  float *x, *p;  // chain x pixel
  int count;
};

__global__ void noiseKernel(RandomStream stream, int count, int pixels, float deviation, float* out) {
  const size_t chain = threadInGrid() / countersFor(pixels);
  if (chain >= static_cast<size_t>(count)) return;
  stream.chain += chain;
  writeNormals(stream, static_cast<int>(threadInGrid() % countersFor(pixels)), pixels, deviation,
               out + chain * pixels);
}

__global__ void advanceKernel(Pieces pieces, Chains chains, Leapfrog settings, int point, float beta) {
  const size_t i = threadInGrid();
  if (i < chains.count * pieces.grid.pixels())
    settings.advance(point, chains.x[i], chains.p[i], beta * pieces.at(i));
}

// The kernels from here to acceptKernel take one block a chain.
__global__ void potentialKernel(Pieces pieces, double* potentials) {
  const double potential = pieces.potential();
  if (threadInBlock() == 0) potentials[blockIdx.x] = potential;
}

__device__ __forceinline__ double energyOf(const Pieces& pieces, const Chains& chains,
                                           const Transition& job) {
  const size_t pixels = pieces.grid.pixels(), first = blockIdx.x * pixels;
  double total = 0;
  for (size_t i = first + threadIdx.x; i < first + pixels; i += kThreads)
    total += job.leapfrog.energy(chains.x[i], chains.p[i]);
  total = blockSum(total);
  return total - job.beta * pieces.potential();
}

__global__ void energyKernel(Pieces pieces, Chains chains, Transition job, double* energies) {
  const double energy = energyOf(pieces, chains, job);
  if (threadInBlock() == 0) energies[blockIdx.x] = energy;
}

__global__ void acceptKernel(Pieces pieces, Chains chains, Transition job, const double* energies) {
  const auto rise = static_cast<float>(energyOf(pieces, chains, job) - energies[blockIdx.x]);
  if (threadInBlock() == 0) job.acceptance[blockIdx.x] = acceptanceProbability(rise);
  if (!accepts(rise, job.key, job.firstChain + blockIdx.x, job.step)) return;
  const size_t pixels = pieces.grid.pixels(), first = blockIdx.x * pixels;
  for (size_t i = first + threadIdx.x; i < first + pixels; i += kThreads) job.positions.data[i] = chains.x[i];
}

// One thread a channel and pixel, which adds the images in order.
__global__ void measureKernel(const float* __restrict__ responses, int count, size_t volume, float keep,
                              float share, float* moments) {
  const size_t i = threadInGrid();
  if (i >= volume) return;
  float total = __fmul_rn(keep, moments[i]);
  for (int image = 0; image < count; ++image)
    total = fmaf(share, fabsf(responses[image * volume + i]), total);
  moments[i] = total;
}

// One block a channel.
__global__ void ascendKernel(size_t pixels, Ascent job) {
  double squares = 0;
  for (size_t i = blockIdx.x * pixels + threadIdx.x; i < (blockIdx.x + 1) * pixels; i += kThreads) {
    squares += job.update(i, job.floors[blockIdx.x]);
  }
  squares = blockSum(squares);
  if (threadInBlock() == 0) job.squaredGaps[blockIdx.x] = squares;
}

void fillNoise(const DeviceBank& bank, RandomStream stream, int count, float deviation, float* out) {
  const int pixels = static_cast<int>(bank.grid.pixels());
  bank.device.launch(noiseKernel, blocksFor(static_cast<size_t>(count) * countersFor(pixels)), kThreads, 0,
                     stream, count, pixels, deviation, out);
}

// Calls atStart() once the first pull is queued, before anything has moved.
template <class AtStart>
void travel(const DeviceBank& bank, const TopDown& pass, Chains chains, const float* weights, float beta,
            Leapfrog settings, AtStart atStart) {
  for (int point = 0; point <= settings.steps; ++point) {
    pass.pull(chains.x, weights);
    if (point == 0) atStart();
    bank.device.launch(advanceKernel, blocksFor(chains.count * bank.grid.pixels()), kThreads, 0,
                       pass.pieces(), chains, settings, point, beta);
  }
}

}  // namespace

void pull(const DeviceBank& bank, Floats images, Floats weights, Floats pulls, double* potentials) {
  Device& device = bank.device;
  const size_t pixels = bank.grid.pixels();
  const Mirror maps(device, weights, 0, weights.size);
  maps.fetch();
  device.inRuns(images.size / pixels, bank.scratchFloats(), [&](size_t first, int count) {
    const Mirror in(device, images, first * pixels, count * pixels),
        out(device, pulls, first * pixels, count * pixels);
    const Buffer<double> sums(device, count);
    const TopDown pass(bank, count);
    pass.pull(in.fetch(), maps.get());
    pass.addUp(out.get());
    device.launch(potentialKernel, count, kThreads, kSumBytes, pass.pieces(), sums.get());
    out.commit();
    sums.download(potentials + first, count);
  });
}

void leapfrog(const DeviceBank& bank, Floats positions, Floats momenta, Floats weights, Leapfrog settings) {
  Device& device = bank.device;
  const size_t pixels = bank.grid.pixels();
  const Mirror maps(device, weights, 0, weights.size);
  maps.fetch();
  device.inRuns(positions.size / pixels, bank.scratchFloats(), [&](size_t first, int count) {
    const Mirror x(device, positions, first * pixels, count * pixels),
        p(device, momenta, first * pixels, count * pixels);
    const TopDown pass(bank, count);
    travel(bank, pass, {x.fetch(), p.fetch(), count}, maps.get(), 1, settings, [] {});
    x.commit();
    p.commit();
  });
}

void transition(const DeviceBank& bank, const Transition& job) {
  Device& device = bank.device;
  const size_t pixels = bank.grid.pixels();
  device.inRuns(job.positions.size / pixels, bank.scratchFloats(), [&](size_t first, int count) {
    const Buffer<float> x(device, count * pixels), p(device, count * pixels), acceptance(device, count);
    const Buffer<double> energies(device, count), potentials(device, count);
    const TopDown pass(bank, count);
    const Chains chains{x.get(), p.get(), count};
    Transition run = job;
    run.positions.data += first * pixels;
    run.firstChain += first;
    run.acceptance = acceptance.get();

    device.copy(x.get(), run.positions.data, count * pixels * sizeof(float));
    fillNoise(bank, {run.key, run.firstChain, run.step, Purpose::kMomentum}, count,
              std::sqrt(run.leapfrog.mass), p.get());
    travel(bank, pass, chains, run.weights.data, run.beta, run.leapfrog, [&] {
      device.launch(potentialKernel, count, kThreads, kSumBytes, pass.pieces(), potentials.get());
      device.launch(energyKernel, count, kThreads, kSumBytes, pass.pieces(), chains, run, energies.get());
    });
    device.launch(acceptKernel, count, kThreads, kSumBytes, pass.pieces(), chains, run, energies.get());
    acceptance.download(job.acceptance + first, count);
    potentials.download(job.potentials + first, count);
  });
}

void randomize(const DeviceBank& bank, Floats positions, RandomKey key, uint32_t firstChain) {
  const int count = static_cast<int>(positions.size / bank.grid.pixels());
  fillNoise(bank, {key, firstChain, 0, Purpose::kMomentum}, count, 1, positions.data);
}

void measure(const DeviceBank& bank, Floats images, float keep, float share, Floats moments) {
  const size_t pixels = bank.grid.pixels();
  bank.device.inRuns(images.size / pixels, moments.size + 2 * bank.workItems, [&](size_t first, int count) {
    const Buffer<float> responses(bank.device, count * moments.size);
    bottomUp(bank, images.data + first * pixels, count, false, responses.get());
    bank.device.launch(measureKernel, blocksFor(moments.size), kThreads, 0, responses.get(), count,
                       moments.size, first == 0 ? keep : 1, share, moments.data);
  });
}

void ascend(const DeviceBank& bank, const Ascent& job) {
  const int channels = bank.grid.channels;
  const Buffer<float> floors(bank.device, std::span(job.floors, channels));
  const Buffer<double> squares(bank.device, channels);
  bank.device.launch(ascendKernel, channels, kThreads, kSumBytes, bank.grid.pixels(),
                     Ascent{job.weights, job.observed, job.modelled, job.rate, floors.get(), squares.get()});
  squares.download(job.squaredGaps, channels);
}

}  // namespace sf::cuda
