// The dense model, with a weight for every position, scale and orientation, sampled by HMC on
// pixels. Its maps stay in the back end for the whole fit, and only a few sums come back.
import { randomKey, type RandomKey } from '../../addon/random.js';
import { addTo, columnMeans, mean, range, rows } from '../../core/arrays.js';
import { InputError } from '../../core/errors.js';
import type { RunOptions } from '../../core/options.js';
import { statsOf } from '../../core/stats.js';
import { breathe, runs, stopwatch } from '../../core/tasks.js';
import type { Backend, DeviceArray } from '../kernels/backend.js';
import type { Bank } from '../kernels/bank.js';
import { logZOf, Round, type LogZ } from './anneal.js';
import type { Dictionary } from './dictionary.js';
import type { Fit, FitOptions } from './fit.js';
import { ScheduleTuner, stretch, type Schedule } from './schedule.js';
import type { Template } from './template.js';

// These were chosen for the fewest iterations on faces, cars and clocks.

const STAGES = 8;
const MOST_STEPS = 48;
const MOST_ITERATIONS = 40;
const CHAINS = 16;
/** Convergence is judged on the mean of so many iterations, and not before the second lot of them. */
const WINDOW = 5;
/** A filter's first weight, over its observed moment and times the square of its radius. */
const STARTING_GAIN = { gabor: 0.3, dog: 4 };
/** Iterations. */
const RATE_HALVES_AFTER = 10;
/** Only a lower bound can be had, so little is spent on it. */
const LOG_Z = { chains: 4, stages: 32 };

/** Takes each chain of `positions` from white noise through the schedule. */
export async function annealPixels(
  bank: Bank,
  positions: DeviceArray,
  weights: DeviceArray,
  schedule: Schedule,
  { key, firstChain = 0, signal }: { key: RandomKey; firstChain?: number; signal?: AbortSignal },
): Promise<{ acceptance: Float32Array; logWeights: Float64Array }> {
  const stages = rows(schedule, 3);
  const logWeights = new Float64Array(positions.length / bank.pixels);
  const acceptance = new Float32Array(logWeights.length * stages.length);
  await bank.randomize(positions, key, firstChain);
  for (const [t, [beta, stepSize, steps]] of stages.entries()) {
    signal?.throwIfAborted();
    // A step's angle is its size at unit mass.
    const moved = await bank.transition(positions, weights, {
      beta,
      stepSize,
      steps,
      mass: 1,
      key,
      firstChain,
      step: t + 1,
    });
    for (let chain = 0; chain < logWeights.length; chain++) {
      logWeights[chain] += (beta - (t > 0 ? stages[t - 1][0] : 0)) * moved.potentials[chain];
      acceptance[chain * stages.length + t] = moved.acceptance[chain];
    }
  }
  return { acceptance, logWeights };
}

/** Filters that overlap share the work of pulling an image up, so wide ones start with less each. */
async function startingWeights(
  observed: Float32Array,
  { bands }: Dictionary,
  pixels: number,
): Promise<{ start: Float32Array; floors: Float32Array }> {
  const gains = bands.flatMap(({ half, channels }) =>
    range(channels).map(() => (channels === 1 ? STARTING_GAIN.dog : STARTING_GAIN.gabor) / half ** 2),
  );
  const start = new Float32Array(observed.length);
  const floors = new Float32Array(gains.length);
  for (const [channel, map] of rows(start, pixels).entries()) {
    await breathe();
    addTo(map, observed.subarray(channel * pixels), gains[channel]);
    floors[channel] = mean(map);
  }
  return { start, floors };
}

async function observe(
  bank: Bank,
  stack: Float32Array,
  moments: DeviceArray,
  signal?: AbortSignal,
): Promise<void> {
  const count = stack.length / bank.pixels;
  for (const [first, end] of runs(count, bank.backend.width, signal)) {
    using images = await bank.backend.upload(stack.subarray(first * bank.pixels, end * bank.pixels));
    await bank.measure(images, 1, 1 / count, moments);
  }
}

export async function learnDense(
  backend: Backend,
  stack: Float32Array,
  { dictionary, size }: Pick<Template, 'dictionary' | 'size'>,
  options: FitOptions & RunOptions,
): Promise<Fit & LogZ & { observed: Float32Array; seconds: { pursuit: number; fit: number } }> {
  const { seed = 0, signal, onProgress, iterations: fixed, chains = CHAINS } = options;
  const lap = stopwatch();
  using bank = await backend.createBank(dictionary, size);
  using target = await backend.createArray(dictionary.channels * bank.pixels);
  await observe(bank, stack, target, signal);
  const observed = await target.read();
  const { energy } = await statsOf(observed);
  if (energy === 0)
    throw new InputError('no filter responds to these images. Normalise them, or use other scales.');

  const { start, floors } = await startingWeights(observed, dictionary, bank.pixels);
  using weights = await backend.upload(start);
  using positions = await backend.createArray(chains * bank.pixels);
  using even = await backend.createArray(target.length);
  using odd = await backend.createArray(target.length);
  const tuner = new ScheduleTuner(STAGES, options, MOST_STEPS);
  const excess: number[] = [];
  const momentErrors: number[] = [];
  for (let iteration = 0; ; iteration++) {
    const schedule = tuner.schedule(Math.sqrt(energy / observed.length));
    const batch = await annealPixels(bank, positions, weights, schedule, {
      key: randomKey(seed, Round.fit + iteration),
      signal,
    });
    const [modelled, before] = iteration % 2 === 0 ? [even, odd] : [odd, even];
    await bank.measure(positions, 0, 1 / chains, modelled);

    // The fit has converged when its bias is below the sampling error of the usual batch. Two
    // batches differ, in squares, by twice their own.
    const gap = await bank.ascend(weights, target, modelled, floors, 0);
    const noise = (await bank.ascend(weights, before, modelled, floors, 0)) / 2;
    excess.push(gap - noise - (noise * chains) / CHAINS);
    momentErrors.push(Math.sqrt(gap / energy));
    const converged = excess.length >= 2 * WINDOW && mean(excess.slice(-WINDOW)) <= 0;
    const done = fixed === undefined ? converged || iteration === MOST_ITERATIONS : iteration === fixed;
    onProgress?.({
      stage: 'fit',
      done: iteration,
      total: done ? iteration : (fixed ?? Math.max(2 * WINDOW, iteration + 1)),
    });
    if (done) {
      using few = await backend.createArray(LOG_Z.chains * bank.pixels);
      const slow = await annealPixels(bank, few, weights, stretch(schedule, LOG_Z.stages), {
        key: randomKey(seed, Round.logZ),
        signal,
      });
      const summary = {
        iterations: iteration,
        momentError: momentErrors[iteration],
        momentErrors,
        momentSamples: chains,
        converged,
      };
      const fit = {
        weights: await weights.read(),
        observed,
        schedule,
        ...summary,
        ...logZOf(slow.logWeights),
      };
      return { ...fit, seconds: { pursuit: 0, fit: lap() } };
    }
    await bank.ascend(weights, target, modelled, floors, 1 / (1 + iteration / RATE_HALVES_AFTER));
    tuner.tune(columnMeans(batch.acceptance, STAGES));
  }
}
