// p(u | y) and p(z | y), on the grid or at any places.
import { forEach } from '../../core/loops.js';
import { warn, type RunOptions } from '../../core/options.js';
import { inSlices } from '../../core/tasks.js';
import { modelled } from '../data/assemble.js';
import { cellCount } from '../data/grid.js';
import { checkValues } from '../data/limits.js';
import { between, everyNode } from '../data/observations.js';
import { orderOf } from '../data/order.js';
import type { Source } from '../data/source.js';
import type { Places } from '../data/types.js';
import { presenter, type Gaussian, type State } from '../state.js';
import { bare, infer, predict, type Inferred, type Model } from './predict.js';
import { openSession } from './session.js';

export interface InferOptions extends RunOptions {
  /**
   * Plain Gaussian conditioning on the model's parameters, with the variance of u itself. By default a
   * fitted model allows for the uncertainty of W, and gives the calibrated error of a new measurement.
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

const modelOf = ({ model }: State, { exact }: InferOptions): Model => (exact ? bare(model) : model);

/** With the logarithm, the estimate is the median, and this is the root mean square error about it. */
function errorOf(log: boolean, estimate: number, variance: number): number {
  const own = Math.max(variance, 0);
  return log ? estimate * Math.sqrt(Math.expm1(2 * own) - 2 * Math.expm1(own / 2)) : Math.sqrt(own);
}

async function latentOf(
  state: State,
  times: Float64Array,
  { moments, logLikelihood }: Inferred,
): Promise<LatentPosterior> {
  const { width } = state.model;
  const present = presenter(state);
  const latent: Gaussian[] = [];
  const add = (step: number): void => {
    const block = moments.subarray(step * width * width);
    latent.push(
      present(
        (k) => block[k],
        (a, b) => block[a * width + b],
      ),
    );
  };
  await forEach(times.length, add, 64 + width * width);
  return { times, latent, scores: latent.map(({ mean }) => mean), logLikelihood };
}

export async function inferLatent(
  state: State,
  source: Source,
  options: InferOptions,
): Promise<LatentPosterior> {
  using session = await openSession(state, source, options);
  session.engine.plan(session.observations, { width: state.model.width });
  using observed = await session.engine.observe(state.model.residual, session.observations, false);
  return await latentOf(state, session.timeline.times, await infer(observed, modelOf(state, options)));
}

export async function inferGrid(state: State, source: Source, options: PosteriorOptions): Promise<Posterior> {
  using session = await openSession(state, source, options);
  const { engine, observations, timeline } = session;
  const { space, log } = state;
  const model = modelOf(state, options);
  const [size, steps] = [cellCount(space.grid), timeline.times.length];
  checkValues(space.variables.length * steps * size);
  const types = space.variables.map((_, v) =>
    source.fields.at(v)?.data instanceof Float32Array ? Float32Array : Float64Array,
  );
  const bytes = types.reduce((sum, type) => sum + steps * size * (2 * type.BYTES_PER_ELEMENT + 1), 0);
  engine.plan(observations, { width: model.width, bytes });
  const variables = space.variables.map(({ name }, v): Filled => {
    const Values = types[v];
    return {
      name,
      mean: new Values(steps * size),
      standardError: new Values(steps * size),
      flags: new Int8Array(steps * size),
    };
  });
  const keep = !options.denoise && !options.exact;
  const noise = await engine.noiseOf(model.refinement?.residual ?? model.residual);

  const write = (
    step: number,
    means: Float64Array,
    variances: Float64Array,
    from: number,
    end: number,
  ): void => {
    variables.forEach(({ mean, standardError, flags }, v) => {
      const field = source.fields.at(v);
      const [places, first, { centre }] = [space.places[v], space.firsts[v], space.variables[v]];
      for (let cell = from, at = step * size + from; cell < end; cell++, at++) {
        const node = places[cell] < 0 ? -1 : first + places[cell];
        const value = field ? field.data[at] : NaN;
        const seen = Number.isFinite(value);
        flags[at] = seen ? Flag.observed : node < 0 ? Flag.missing : Flag.filled;
        if (seen && (keep || node < 0)) {
          const usable = node >= 0 && !Number.isNaN(modelled(value, log));
          mean[at] = value;
          const [own, brought] = [usable ? errorOf(log, value, noise[node]) : NaN, field?.errors?.[at] || 0];
          standardError[at] = Math.sqrt(own * own + brought * brought);
        } else if (node < 0) mean[at] = standardError[at] = NaN;
        else {
          const estimate = log ? Math.exp(centre + means[node]) : centre + means[node];
          mean[at] = estimate;
          standardError[at] = errorOf(log, estimate, variances[node]);
        }
      }
    });
  };
  const { cellNodes } = space;
  const inferred = await predict(
    engine,
    model,
    observations,
    ({ count }) => everyNode(cellNodes, count),
    async ({ run: { first, count }, means, variances }) => {
      for (let i = 0; i < count; i++) {
        const slice = write.bind(
          null,
          first + i,
          means.subarray(i * cellNodes),
          variances.subarray(i * cellNodes),
        );
        await inSlices(size, slice, { cost: 16 * variables.length });
      }
      options.onProgress?.({ stage: 'fill', done: first + count, total: steps });
    },
  );
  return { ...variables[0], variables, ...(await latentOf(state, timeline.times, inferred)) };
}

export async function inferPlaces(
  state: State,
  source: Source,
  places: Places,
  options: InferOptions,
): Promise<Prediction> {
  using session = await openSession(state, source, options, places);
  const { engine, observations, timeline, probes } = session;
  engine.plan(observations, { width: state.model.width, bytes: 64 * probes.length });
  const { steps, covered } = await timeline.locate(places);
  const starts = new Int32Array(timeline.times.length + 1);
  let [outside, apart] = [0, 0];
  await forEach(probes.length, (i) => {
    apart += 1 - covered[i];
    if (probes[i] >= 0) starts[steps[i] + 1]++;
    else [steps[i], outside] = [-1, outside + 1];
  });
  if (outside > 0)
    warn(options, `${outside} places have no estimate, since they lie outside the model's cells`);
  if (apart > 0) warn(options, `${apart} places are at times without data, so their estimates are less sure`);
  for (let step = 1; step < starts.length; step++) starts[step] += starts[step - 1];
  const order = (await orderOf(steps)).subarray(outside);
  const targets = { starts, probes: new Int32Array(order.length) };
  await forEach(order.length, (at) => (targets.probes[at] = probes[order[at]]));

  const estimate = new Float64Array(probes.length).fill(NaN);
  const standardError = estimate.slice();
  const [{ centre }] = state.space.variables;
  const inferred = await predict(
    engine,
    modelOf(state, options),
    observations,
    ({ first, count }) => between(targets, first, first + count),
    ({ run, means, variances }) =>
      forEach(means.length, (at) => {
        const i = order[starts[run.first] + at];
        estimate[i] = state.log ? Math.exp(centre + means[at]) : centre + means[at];
        standardError[i] = errorOf(state.log, estimate[i], variances[at]);
      }),
  );
  return { estimate, standardError, ...(await latentOf(state, timeline.times, inferred)) };
}
