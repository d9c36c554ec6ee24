// Maximum likelihood for the sparse model. The gradient of the log-likelihood in the weights (lambda)
// is observed |response| minus the model's. Chains that are kept between iterations freeze and
// flatter the fit, so each iteration anneals new ones, as users will.
import { randomKey } from '../../addon/random.js';
import { clamp, columnMeans, dot } from '../../core/arrays.js';
import { limits } from '../../core/limits.js';
import { whole, type RunOptions } from '../../core/options.js';
import type { Sampler } from '../kernels/backend.js';
import type { Basis } from '../kernels/basis.js';
import { anneal, Round } from './anneal.js';
import { momentsOf, type Moments } from './moments.js';
import { leapfrogShape, ScheduleTuner, type LeapfrogOptions, type Schedule } from './schedule.js';

export interface FitOptions extends LeapfrogOptions {
  /** New samples for each gradient. */
  chains?: number;
  /** Run exactly this many. By default the fit stops when it has converged. */
  iterations?: number;
}

export const fitShape = {
  ...leapfrogShape,
  chains: whole(1, limits.chains),
  iterations: whole(1, limits.iterations),
};

export interface FitSummary {
  iterations: number;
  /** |mean abs response of new samples - observed| / |observed|. */
  momentError: number;
  momentSamples: number;
  converged: boolean;
}

export interface Fit extends FitSummary {
  weights: Float32Array;
  schedule: Schedule;
  /** At each iteration. */
  momentErrors: number[];
}

const TOLERANCE = 0.04;
/** E|r| under white noise. */
const NOISE_MOMENT = Math.sqrt(2 / Math.PI);
const STAGES = 20;
const MOST_STEPS = 256;
const CHECK_SAMPLES = 1024;
const MOST_ITERATIONS = 120;

/**
 * While signs stay put, the moments answer to the weights through G * mean(s s'). Signs that
 * differ between samples add to its diagonal in proportion to the deviation of |r|, and a response that
 * is held near zero answers less than a free one.
 */
async function newtonStep(
  basis: Basis,
  responses: Float32Array,
  { variances, means }: Moments,
  gradient: Float32Array,
): Promise<Float32Array> {
  // The schedule scales with large responses, and so must the deviation's part.
  const unit = Math.max(2, Math.sqrt(dot(means, means) / means.length) / 6);
  const damping = variances.map((variance) => 0.1 + variance / (1 + Math.sqrt(variance)) / unit);
  const freedom = means.map((size) => clamp(size, 0.3, 1));
  const step = await basis.precondition(
    responses,
    damping,
    gradient.map((value, i) => value / freedom[i]),
  );
  return step.map((value, i) => value / freedom[i]);
}

/** Steps that keep their direction may grow; steps that turn back overshot, or are noise. */
function adapt(rate: number, step: Float32Array, previous: Float32Array): number {
  const agreement = dot(step, previous) / Math.sqrt(dot(step, step) * dot(previous, previous)) || 0;
  return clamp(rate * Math.exp(0.6 * agreement - 0.03), 0.1, 1.2);
}

export async function fitWeights(
  basis: Basis,
  sampler: Sampler,
  observed: Float32Array,
  options: FitOptions & RunOptions,
): Promise<Fit> {
  const {
    seed = 0,
    signal,
    onProgress,
    iterations: fixed,
    chains = clamp(Math.round(2000 / basis.size) * 16, 64, 256),
  } = options;
  const tuner = new ScheduleTuner(STAGES, options, MOST_STEPS);
  // The target rises gradually from white noise's moments, so that the signs settle as it does.
  const amplitude = Math.max(1, Math.sqrt(dot(observed, observed) / observed.length));
  const ramp = Math.min(1 + Math.ceil(2.5 * Math.log(amplitude)), Math.ceil((fixed ?? Infinity) / 2));
  const reached = (iteration: number): number => amplitude ** Math.min(0, iteration / ramp - 1);

  let weights = new Float32Array(basis.size);
  let previous: Float32Array = weights;
  const momentErrors: number[] = [];
  let [rate, checks, promising] = [1, 0, false];
  for (let iteration = 0; ; iteration++) {
    const last = iteration === (fixed ?? MOST_ITERATIONS);
    const checking: boolean = last || promising;
    const count: number = checking ? Math.max(chains, CHECK_SAMPLES) : chains;
    const schedule = tuner.schedule(amplitude * reached(iteration));
    const batch = await anneal(sampler, weights, schedule, {
      key: randomKey(seed, Round.fit + iteration),
      count,
      signal,
    });
    const moments = momentsOf(batch.responses, observed);
    momentErrors.push(moments.error);

    // Within tolerance, go on while a check can still tell the model from the data, but not for long.
    const converged = moments.error <= TOLERANCE;
    const done = last || (checking && converged && (moments.error <= 2.5 * moments.noise || ++checks === 2));
    onProgress?.({
      stage: 'fit',
      done: iteration,
      total: done ? iteration : (fixed ?? Math.max(4 * ramp, iteration + 4)),
    });
    if (done)
      return {
        weights,
        schedule,
        momentErrors,
        iterations: iteration,
        momentError: moments.error,
        momentSamples: count,
        converged,
      };

    const share = reached(iteration + 1);
    const gradient = observed.map(
      (value, i) => NOISE_MOMENT + share * (value - NOISE_MOMENT) - moments.means[i],
    );
    const step = await newtonStep(basis, batch.responses, moments, gradient);
    if (iteration > ramp) rate = adapt(rate, step, previous);
    const trust = checking ? Math.max(rate, 0.7) : rate;
    weights = weights.map((weight, i) => weight + trust * step[i]);
    previous = step;
    tuner.tune(columnMeans(batch.acceptance, STAGES));
    const bias = Math.sqrt(Math.max(0, moments.error ** 2 - moments.noise ** 2));
    promising = fixed === undefined && iteration > ramp && !checking && bias <= TOLERANCE / 2;
  }
}
