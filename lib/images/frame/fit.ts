// Maximum likelihood for the sparse model. The gradient of the log-likelihood in the weights (lambda)
// is observed |response| minus the model's. Chains that are kept between iterations freeze and
// flatter the fit, so each iteration anneals new ones, as users will.
import { randomKey } from '../../addon/random.js';
import { clamp, columnMeans, dot } from '../../core/arrays.js';
import { limits } from '../../core/limits.js';
import { whole, type RunOptions } from '../../core/options.js';
import type { Sampler } from '../kernels/sampler.js';
import { Round, tallyChains } from './anneal.js';
import { momentsOf, type Moments } from './moments.js';
import type { Offsets } from './reference.js';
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

/** The relative moment error at which a fit has converged. */
const TOLERANCE = 0.04;
/** E|r| under white noise. */
const NOISE_MOMENT = Math.sqrt(2 / Math.PI);
const MOST_STEPS = 256;
const MOST_ITERATIONS = 120;

// The constants below were chosen for the fewest iterations on faces, cars and clocks.

/** From white noise, the signs must find an order as they freeze. A learned reference gives most of them. */
const STAGES = { whiteNoise: 20, learned: 6 };
const CHAINS = { least: 64, most: 256, multiple: 16, timesWeights: 32_000 };
/** A check has this many times the chains of an iteration. */
const CHECK_FACTOR = 4;
/** Against moments of about this size or more, the fewest chains' sampling error is well within the tolerance. */
const CLEAR_MOMENT = 1.8;
/** Iterations over which the target rises, for each factor of e that it must. */
const RAMP_RATE = 2.5;
/** The diagonal that every weight gets, and the responses' size, as a multiple of 6 from 2 up, that scales the rest. */
const DAMPING = { floor: 0.1, leastUnit: 2, unitResponse: 6 };
/** A response that is held near zero answers to its weight with as little as this share of a free one's change. */
const LEAST_SENSITIVITY = 0.3;
/** The rate's log grows by `gain` times the cosine between successive steps, less `decay`. */
const RATE = { gain: 0.6, decay: 0.03, least: 0.1, most: 1.2, afterCheck: 0.7 };
/**
 * A full step along a gradient that is mostly chance only trades one error for another. So with a learned reference
 * the rate is at most this many times the share of the error that is not chance. From white noise, that gains nothing.
 */
const RATE_OVER_BIAS = 1.5;
/** An error within this many times its own sampling error cannot be told from none. */
const INDISTINCT = 2.5;

const rootMeanSquare = (values: Float32Array): number => Math.sqrt(dot(values, values) / values.length);

/**
 * While signs stay put, the moments answer to the weights through G * mean(s s'). Signs that
 * differ between samples add to its diagonal in proportion to the deviation of |r|.
 */
async function newtonStep(
  sampler: Sampler,
  { signs, count }: { signs: Uint32Array; count: number },
  { variances, means }: Moments,
  gradient: Float32Array,
): Promise<Float32Array> {
  // The schedule scales with large responses, and so must the deviation's part.
  const unit = Math.max(DAMPING.leastUnit, rootMeanSquare(means) / DAMPING.unitResponse);
  const damping = variances.map((variance) => DAMPING.floor + variance / (1 + Math.sqrt(variance)) / unit);
  const sensitivity = means.map((size) => clamp(size, LEAST_SENSITIVITY, 1));
  const step = await sampler.precondition(
    signs,
    count,
    damping,
    gradient.map((value, i) => value / sensitivity[i]),
  );
  return step.map((value, i) => value / sensitivity[i]);
}

/** Steps that keep their direction may grow; steps that turn back overshot, or are noise. */
function adapt(rate: number, step: Float32Array, previous: Float32Array): number {
  const agreement = dot(step, previous) / Math.sqrt(dot(step, step) * dot(previous, previous)) || 0;
  return clamp(rate * Math.exp(RATE.gain * agreement - RATE.decay), RATE.least, RATE.most);
}

/** The share of a batch's squared error that is not chance. */
const biasShare = ({ error, noise }: Moments): number => Math.max(0, 1 - (noise / error) ** 2) || 0;

/** The stages of a chain, the default chains of an iteration, and those of a check. */
function effortFor(
  observed: Float32Array,
  learned: boolean,
): { stages: number; usualChains: number; checkSamples: number } {
  const wanted = learned
    ? CHAINS.least * (CLEAR_MOMENT / rootMeanSquare(observed)) ** 2
    : CHAINS.timesWeights / observed.length;
  const usualChains = clamp(
    CHAINS.multiple * Math.round(wanted / CHAINS.multiple),
    CHAINS.least,
    CHAINS.most,
  );
  return learned
    ? { stages: STAGES.learned, usualChains, checkSamples: CHECK_FACTOR * usualChains }
    : { stages: STAGES.whiteNoise, usualChains, checkSamples: CHECK_FACTOR * CHAINS.most };
}

/** When the fit ends. A small batch that looks good earns a check, which is a large one. */
class StoppingRule {
  #promising = false;
  #passed = 0;

  constructor(private readonly iterations?: number) {}

  isLast(iteration: number): boolean {
    return iteration === (this.iterations ?? MOST_ITERATIONS);
  }

  isCheck(iteration: number): boolean {
    return this.#promising || this.isLast(iteration);
  }

  /** Within tolerance, it goes on while a check can still tell the model from the data, but for one more at most. */
  record(iteration: number, moments: Moments, ramping: boolean): { done: boolean } {
    const { error, noise } = moments;
    const checked = this.isCheck(iteration);
    const passes = checked && error <= TOLERANCE;
    if (passes) this.#passed++;
    const bias = error * Math.sqrt(biasShare(moments));
    this.#promising = this.iterations === undefined && !ramping && !checked && bias <= TOLERANCE / 2;
    return {
      done: this.isLast(iteration) || (passes && (error <= INDISTINCT * noise || this.#passed === 2)),
    };
  }
}

/** Without `offsets`, the reference is white noise about zero. */
export async function fitWeights(
  sampler: Sampler,
  observed: Float32Array,
  options: FitOptions & RunOptions,
  offsets?: Offsets,
): Promise<Fit> {
  const { stages, usualChains, checkSamples } = effortFor(observed, offsets !== undefined);
  const { seed = 0, signal, onProgress, iterations, chains = usualChains } = options;
  const tuner = new ScheduleTuner(stages, options, MOST_STEPS);
  const rule = new StoppingRule(iterations);

  // The target rises gradually from the reference's moments, so that the signs settle as it does.
  const start = observed.map((_, i) => Math.max(NOISE_MOMENT, offsets?.means[i] ?? 0));
  const amplitude = Math.max(1, rootMeanSquare(observed.map((value, i) => value - (offsets?.means[i] ?? 0))));
  const ramp = Math.min(
    1 + Math.ceil(RAMP_RATE * Math.log(amplitude)),
    Math.ceil((iterations ?? Infinity) / 2),
  );
  const reached = (iteration: number): number => amplitude ** Math.min(0, iteration / ramp - 1);

  let weights = new Float32Array(sampler.size);
  let previous: Float32Array = weights;
  let rate = 1;
  const momentErrors: number[] = [];
  for (let iteration = 0; ; iteration++) {
    const checking = rule.isCheck(iteration);
    const count = checking ? Math.max(chains, checkSamples) : chains;
    const schedule = tuner.schedule(amplitude * reached(iteration));
    const key = randomKey(seed, Round.fit + iteration);
    const batch = await tallyChains(sampler, weights, schedule, {
      key,
      count,
      offsets: await offsets?.draw(count),
      signal,
    });
    const moments = momentsOf(batch, count, observed, offsets?.means);
    momentErrors.push(moments.error);

    const { done } = rule.record(iteration, moments, iteration <= ramp);
    onProgress?.({
      stage: 'fit',
      done: iteration,
      total: done ? iteration : (iterations ?? Math.max(4 * ramp, iteration + 4)),
    });
    if (done) {
      const summary = { iterations: iteration, momentError: moments.error, momentSamples: count };
      return { weights, schedule, momentErrors, ...summary, converged: moments.error <= TOLERANCE };
    }

    const share = reached(iteration + 1);
    const gradient = observed.map((value, i) => start[i] + share * (value - start[i]) - moments.means[i]);
    const step = await newtonStep(sampler, { signs: batch.signs, count }, moments, gradient);
    if (iteration > ramp) rate = adapt(rate, step, previous);
    const mostRate = offsets ? RATE_OVER_BIAS * Math.max(RATE.least, biasShare(moments)) : Infinity;
    const trust = Math.min(checking ? Math.max(rate, RATE.afterCheck) : rate, mostRate);
    weights = weights.map((weight, i) => weight + trust * step[i]);
    previous = step;
    tuner.tune(columnMeans(batch.acceptance, stages));
  }
}
