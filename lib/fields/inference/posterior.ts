// p(u | y) and p(z | y), on the grid or at any places.
import { warn, type RunOptions } from '../../core/options.js';
import { cellCount } from '../data/grid.js';
import { checkValues } from '../data/limits.js';
import type { Readings } from '../algebra/native.js';
import { clamp } from '../../core/arrays.js';
import { atEveryStep } from '../data/observations.js';
import type { Variable } from '../data/space.js';
import { orderOf } from '../data/order.js';
import { checkPlaces, type Source } from '../data/source.js';
import type { Places, PpcaData } from '../data/types.js';
import type { Gaussian, State } from '../state/state.js';
import type { Job } from './budget.js';
import { predict } from './predict.js';
import { bare, type FieldModel } from './refinement.js';
import { cleanSource, openSession, type Session } from './session.js';
import { infer } from './stepwise.js';

export interface InferOptions extends RunOptions {
  /**
   * Plain Gaussian conditioning on the mean, W, Σ_u and z's timescales, with the variance of u itself. By
   * default a fitted model also lets the residual persist, keeps within bounds, allows for the uncertainty
   * of W, and gives the calibrated error of a new measurement.
   */
  exact?: boolean;
}

export interface PosteriorOptions extends InferOptions {
  /** Estimates the observed cells too. Otherwise they keep their values, unless `exact`. */
  denoise?: boolean;
}

export interface LatentPosterior {
  /** In days since 1970, if the data say how to count them. */
  times: Float64Array;
  /** p(z | y) at each step. */
  latent: Gaussian[];
  /** The means of those: steps x rank. */
  scores: number[][];
  /** log p(y), of the logarithms if those are modelled. */
  logLikelihood: number;
}

export const Flag = { observed: 0, filled: 1, missing: -1 } as const;

/** Each array is steps x rows x columns, in the precision of the data. Cells that are not modelled are NaN. */
export interface Filled {
  name: string;
  mean: Float32Array | Float64Array;
  standardError: Float32Array | Float64Array;
  /** 0 where observed, 1 where filled, and -1 elsewhere. */
  flags: Int8Array;
}

/** The first variable's arrays are also at the top. */
export interface Posterior extends Filled, LatentPosterior {
  variables: Filled[];
}

export interface Prediction extends LatentPosterior {
  /** NaN for a place outside the model's cells. */
  estimate: Float64Array;
  standardError: Float64Array;
}

const modelOf = ({ model }: State, { exact }: InferOptions): FieldModel => (exact ? bare(model) : model);

export const jobOf = ({ width, refinement }: FieldModel, targets: number, bytes: number): Job => ({
  width,
  targets,
  bytes,
  persists: refinement?.persistence !== undefined,
});

/** A place's estimate, error, step and order. */
const PLACE_BYTES = 40;
/** The variance of a logarithm is cut to this, at which the error is already thousands of times the estimate. */
const WIDEST_LOG = 9;

/** With the logarithm, the estimate is the median, and this is the root mean square error about it. */
function errorOf(log: boolean, estimate: number, variance: number): number {
  const own = clamp(variance, 0, log ? WIDEST_LOG : Infinity);
  return log ? estimate * Math.sqrt(Math.expm1(2 * own) - 2 * Math.expm1(own / 2)) : Math.sqrt(own);
}

/** A node's value in the variable's own units. Adding the centre back must not round it past a bound. */
export function valueOf(
  log: boolean,
  { centre, bounds }: Variable,
  departure: number,
  exact = false,
): number {
  const value = log ? Math.exp(centre + departure) : centre + departure;
  if (!bounds || exact) return value;
  const [low, high] = bounds;
  const slack = 1e-12 * Math.abs(centre);
  return value - low <= slack ? low : high - value <= slack ? high : value;
}

/** The cells that the fields do not observe, at each step. */
export function gapsOf({ engine: { space }, timeline }: Session, { fields }: Source): Readings {
  const steps = timeline.times.length;
  if (fields.length === 0) return atEveryStep(space.cellNodes, steps);
  const size = cellCount(space.grid);
  const starts = new Int32Array(steps + 1);
  // Pages that are never written take no memory.
  const probes = new Int32Array(steps * space.cellNodes);
  let count = 0;
  for (let step = 0; step < steps; step++) {
    for (const [v, { cells }] of space.variables.entries()) {
      const { data } = fields[v];
      for (let place = 0; place < cells.length; place++)
        if (!Number.isFinite(data[step * size + cells[place]])) probes[count++] = space.firsts[v] + place;
    }
    starts[step + 1] = count;
  }
  return { starts, probes: probes.subarray(0, count) };
}

/** A result as it crosses between threads, with the model's own z. */
export type Unpresented<Result> = Omit<Result, 'latent' | 'scores'> & { moments: Float64Array };

export async function inferLatent(
  state: State,
  data: PpcaData,
  options: InferOptions,
): Promise<Unpresented<LatentPosterior>> {
  using session = await openSession(state, cleanSource(data, state.screens, options), options);
  session.engine.plan(session.observations, { width: state.model.width });
  using observed = await session.engine.observe(state.model.residual, session.observations, false);
  return { times: session.timeline.times, ...(await infer(observed, modelOf(state, options))) };
}

export async function inferGrid(
  state: State,
  data: PpcaData,
  options: PosteriorOptions,
): Promise<Unpresented<Posterior>> {
  const source = cleanSource(data, state.screens, options);
  using session = await openSession(state, source, options);
  const { engine, observations, timeline } = session;
  const { space, log } = state;
  const model = modelOf(state, options);
  const size = cellCount(space.grid);
  const steps = timeline.times.length;
  checkValues(space.variables.length * steps * size);
  const types = space.variables.map((_, v) =>
    source.fields.at(v)?.data instanceof Float32Array ? Float32Array : Float64Array,
  );
  const keep = !options.denoise && !options.exact;
  const targets = keep ? gapsOf(session, source) : atEveryStep(space.cellNodes, steps);
  const bytes = types.reduce((sum, type) => sum + steps * size * (2 * type.BYTES_PER_ELEMENT + 1), 0);
  engine.plan(observations, jobOf(model, targets.probes.length, bytes));
  const variables = space.variables.map(({ name }, v): Filled => {
    const mean = new types[v](steps * size);
    return { name, mean, standardError: new types[v](mean.length), flags: new Int8Array(mean.length) };
  });
  const noise = engine.noiseOf(model.refinement?.residual ?? model.residual);

  const onSteps = (done: number): void => options.onProgress?.({ stage: 'fill', done, total: steps });
  const { means, variances, moments, logLikelihood } = await predict(session, model, targets, onSteps);

  let target = 0;
  for (let step = 0; step < steps; step++) {
    for (const [v, { mean, standardError, flags }] of variables.entries()) {
      const field = source.fields.at(v);
      const places = space.places[v];
      for (let cell = 0, at = step * size; cell < size; cell++, at++) {
        const node = places[cell] < 0 ? -1 : space.firsts[v] + places[cell];
        const value = field ? field.data[at] : NaN;
        const seen = Number.isFinite(value);
        flags[at] = seen ? Flag.observed : node < 0 ? Flag.missing : Flag.filled;
        if (seen && (keep || node < 0)) {
          // A value that has no logarithm has no relative error either.
          const own = node < 0 ? NaN : errorOf(log, log ? Math.max(value, 0) : value, noise[node]);
          const brought = field?.errors?.[at] || 0;
          mean[at] = value;
          standardError[at] = Math.sqrt(own * own + brought * brought);
        } else if (node < 0) mean[at] = standardError[at] = NaN;
        else {
          const estimate = (mean[at] = valueOf(log, space.variables[v], means[target], options.exact));
          standardError[at] = errorOf(log, estimate, variances[target++]);
        }
      }
    }
  }
  return { ...variables[0], variables, times: timeline.times, moments, logLikelihood };
}

export async function inferPlaces(
  state: State,
  data: PpcaData,
  places: Places,
  options: InferOptions,
): Promise<Unpresented<Prediction>> {
  checkPlaces('places', places);
  using session = await openSession(state, cleanSource(data, state.screens, options), options, places);
  const { engine, observations, timeline, probes } = session;
  engine.plan(observations, jobOf(modelOf(state, options), probes.length, PLACE_BYTES * probes.length));
  const { steps, covered } = timeline.locate(places);
  const starts = new Int32Array(timeline.times.length + 1);
  let outside = 0;
  let apart = 0;
  for (let i = 0; i < probes.length; i++) {
    apart += 1 - covered[i];
    if (probes[i] >= 0) starts[steps[i] + 1]++;
    else {
      steps[i] = -1;
      outside++;
    }
  }
  if (outside > 0)
    warn(options, `${outside} places have no estimate, since they lie outside the model's cells`);
  if (apart > 0) warn(options, `${apart} places are at times without data, so their estimates are less sure`);
  for (let step = 1; step < starts.length; step++) starts[step] += starts[step - 1];
  const order = orderOf(steps).subarray(outside);
  const targets = { starts, probes: new Int32Array(order.length) };
  for (let at = 0; at < order.length; at++) targets.probes[at] = probes[order[at]];

  const estimate = new Float64Array(probes.length).fill(NaN);
  const standardError = estimate.slice();
  const { means, variances, moments, logLikelihood } = await predict(
    session,
    modelOf(state, options),
    targets,
  );
  order.forEach((i, at) => {
    estimate[i] = valueOf(state.log, state.space.variables[0], means[at], options.exact);
    standardError[i] = errorOf(state.log, estimate[i], variances[at]);
  });
  return { estimate, standardError, times: timeline.times, moments, logLikelihood };
}
