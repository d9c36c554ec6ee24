// Draws about a fitted model's estimates, with the spread that its standard errors claim.
//
// The model gives the errors their pattern: in space from each step's posterior, and in time from the
// kernel. Each error is then scaled to its calibrated size. If the errors in the hidden gaps were more alike
// across a step than these are, a part that the whole step shares makes up the difference.
import { randomKey } from '../../addon/random.js';
import { clamp, dot, sum } from '../../core/arrays.js';
import { runs } from '../../core/tasks.js';
import { PAD, padded, type Readings } from '../algebra/native.js';
import { Skyline } from '../algebra/skyline.js';
import { correlationOf, type Kernel } from '../covariance/kernel.js';
import { carryOf } from '../covariance/timescales.js';
import { cellCount } from '../data/grid.js';
import { between } from '../data/observations.js';
import type { Source } from '../data/source.js';
import { cellsOf } from '../state/state.js';
import type { Engine, Observed } from './engine.js';
import { nodeBounds } from './outcome.js';
import { gapsOf, valueOf } from './posterior.js';
import { predict } from './predict.js';
import type { FieldModel } from './refinement.js';
import type { Session } from './session.js';
import { krigingModel } from './stepwise.js';

/** The draws that one sweep makes. */
export const BATCH = 16;
/** The first draws of the first sweep only measure how alike the model's own errors are. */
export const PILOTS = PAD;
/** Few steps are hidden, so the coherence that they show is taken with this margin. */
const MARGIN = 1.25;

/** Steps x size standard normal numbers, each correlated with the one a step before: all alike, if `shared`. */
async function persistentNormals(
  { algebra }: Engine,
  key: Uint32Array,
  times: Float64Array,
  size: number,
  carryAt: (elapsed: number, index: number) => number,
  shared: boolean,
): Promise<Float32Array> {
  const normals = await algebra.normals(key, times.length * size);
  for (let step = 1; step < times.length; step++) {
    let carry = 0;
    let fresh = 1;
    for (let i = 0, at = step * size; i < size; i++, at++) {
      if (i === 0 || !shared) {
        carry = carryAt(times[step] - times[step - 1], i);
        fresh = Math.sqrt(1 - carry ** 2);
      }
      normals[at] = carry * normals[at - size] + fresh * normals[at];
    }
  }
  return normals;
}

/** What one draw is made from. Each array has a row for each step. */
type Numbers = Record<'residual' | 'noise' | 'latent' | 'shared', Float32Array>;

async function numbersOf(
  { engine, observations: { times } }: Session,
  { timescales, width, refinement }: FieldModel,
  seed: number,
  index: number,
): Promise<Numbers> {
  const { kernel = [], noiseKernel = [], joint = false } = refinement?.persistence ?? {};
  const { nodes } = engine.space;
  const by = (own: Kernel) => (elapsed: number) => clamp(correlationOf(own, elapsed), 0, 1);
  const ofComponent = (elapsed: number, k: number): number => carryOf(elapsed, timescales[k - 1] ?? 0);
  const keyOf = (part: number): Uint32Array => randomKey(seed, 4 * index + part);
  return {
    residual: await persistentNormals(engine, keyOf(0), times, nodes, by(kernel), true),
    noise: await persistentNormals(engine, keyOf(1), times, nodes, by(noiseKernel), true),
    latent: await persistentNormals(engine, keyOf(2), times, width, joint ? by(kernel) : ofComponent, joint),
    shared: await persistentNormals(engine, keyOf(3), times, 1, by(kernel), true),
  };
}

/** For each draw: the error at each target, with a variance of 1, and z at each step. */
async function standardErrors(
  observed: Observed,
  model: FieldModel,
  moments: Float64Array,
  targets: Readings,
  batch: readonly Numbers[],
): Promise<{ errors: Float32Array; z: Float64Array }[]> {
  const { engine, system, steps } = observed;
  const { nodes } = engine.space;
  const { rank, width, loadings } = model;
  const [{ variance, station }] = model.residual.covariances;
  const noise = engine
    .noiseOf(model.residual)
    .map((own) => own + (engine.space.stations.length > 0 ? variance * station : 0));
  const columns = padded(batch.length);
  const out = batch.map(() => ({
    errors: new Float32Array(targets.probes.length),
    z: new Float64Array(steps * width),
  }));
  await observed.sweep(model, {
    moments,
    targetsOf: ({ first, count }) => between(targets, first, first + count),
    async visit({ run, moments: own, targets: wanted }) {
      if (!wanted) return;
      const { variances } = await system.predict(run, loadings, own, wanted);
      for (let i = 0; i < run.count; i++) {
        const step = run.first + i;
        const block = own.subarray(i * width * width);
        const factor = new Skyline(
          new Int32Array(rank),
          (a, b) => block[(a + 1) * width + b + 1] + (a === b ? 1e-12 : 0),
        );
        const scores = new Float64Array(width * columns);
        batch.forEach(({ latent }, j) => {
          const moves = factor.colour(latent.subarray(step * width + 1));
          moves.forEach((move, k) => {
            scores[(k + 1) * columns + j] = move;
            out[j].z[step * width + k + 1] = block[k + 1] + move;
          });
        });
        if (wanted.starts[i] === wanted.starts[i + 1]) continue;
        const fields = new Float64Array(nodes * columns);
        batch.forEach(({ residual }, j) => {
          for (let node = 0; node < nodes; node++) fields[node * columns + j] = residual[step * nodes + node];
        });
        await system.divide({ first: step, count: 1, width: columns, fields }, true);
        await engine.multiply(loadings, scores, fields);
        await engine.multiply(
          run.fields.subarray(i * nodes * width, (i + 1) * nodes * width),
          scores,
          fields,
        );
        for (let at = wanted.starts[i]; at < wanted.starts[i + 1]; at++) {
          const node = wanted.probes[at];
          const deviation = Math.sqrt(variances[at] + wanted.spreads[at] + noise[node]);
          const rough = Math.sqrt(noise[node]);
          for (let j = 0; j < batch.length; j++)
            out[j].errors[targets.starts[run.first] + at] =
              (fields[node * columns + j] + rough * batch[j].noise[step * nodes + node]) / deviation;
        }
      }
    },
  });
  return out;
}

/** As `Refinement` defines it. */
function coherenceOf(
  { space }: Engine,
  { starts, probes }: Readings,
  deviations: Float64Array,
  draws: readonly { errors: Float32Array }[],
): number {
  const ratios: number[] = [];
  for (let step = 0; step + 1 < starts.length; step++) {
    let end = starts[step];
    while (end < starts[step + 1] && space.owners[probes[end]] === 0) end++;
    const own = deviations.subarray(starts[step], end);
    const claimed = sum(own);
    if (claimed > 0)
      ratios.push(...draws.map(({ errors }) => dot(own, errors.subarray(starts[step])) / claimed));
  }
  return dot(ratios, ratios) / (ratios.length || 1);
}

/** z is steps x width, and u has all cells for each step. Observed cells keep their values. */
export async function drawEnsemble(
  session: Session,
  source: Source,
  model: FieldModel,
  count: number,
  seed: number,
): Promise<{ z: Float64Array; u: Float64Array[] }[]> {
  const { engine, observations, log } = session;
  const { space } = engine;
  const targets = gapsOf(session, source);
  const { means, variances, moments } = await predict(session, model, targets);
  const deviations = variances.map(Math.sqrt);
  const cells = cellsOf(space);
  const size = cellCount(space.grid);
  const bounds = nodeBounds(space, log);
  const fieldAt = (step: number, errors: Float32Array, own: number, shared: number): Float64Array => {
    const field = new Float64Array(space.variables.length * size).fill(NaN);
    source.fields.forEach(({ data }, v) => {
      for (const cell of space.variables[v].cells)
        field[v * size + cell] = log
          ? Math.log(Math.max(data[step * size + cell], 0))
          : data[step * size + cell];
    });
    for (let at = targets.starts[step]; at < targets.starts[step + 1]; at++) {
      const v = space.owners[targets.probes[at]];
      const departure = means[at] + deviations[at] * (own * errors[at] + shared);
      const variable = space.variables[v];
      field[cells[targets.probes[at]]] = log
        ? variable.centre + clamp(departure, bounds[v].low, bounds[v].high)
        : valueOf(false, variable, departure);
    }
    return field;
  };

  const joint = model.refinement?.persistence?.joint;
  const kriging = krigingModel(model, joint);
  using observed = await engine.observe(kriging.residual, observations);
  const given = joint ? (await observed.sweep(kriging)).moments : moments;
  const draws: { z: Float64Array; u: Float64Array[] }[] = [];
  let common = 0;
  for (const [first, end] of runs(PILOTS + count, BATCH, engine.signal)) {
    const batch: Numbers[] = [];
    for (let index = first; index < end; index++) batch.push(await numbersOf(session, model, seed, index));
    const made = await standardErrors(observed, kriging, given, targets, batch);
    if (first === 0) {
      const own = coherenceOf(engine, targets, deviations, made.splice(0, PILOTS));
      batch.splice(0, PILOTS);
      common = own < 1 ? clamp((MARGIN * (model.refinement?.coherence ?? 0) - own) / (1 - own), 0, 1) : 0;
    }
    made.forEach(({ errors, z }, j) => {
      const u = Array.from(batch[j].shared, (shared, step) =>
        fieldAt(step, errors, Math.sqrt(1 - common), Math.sqrt(common) * shared),
      );
      draws.push({ z, u });
    });
  }
  return draws;
}
