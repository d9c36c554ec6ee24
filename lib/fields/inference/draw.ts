// Draws of z and u. A posterior draw is a prior draw plus the posterior mean of what it misses the data by.
import { padded } from '../algebra/native.js';
import { randomKey } from '../../addon/random.js';
import { runs } from '../../core/tasks.js';
import { carriesOf } from '../covariance/timescales.js';
import { atEveryStep, read } from '../data/observations.js';
import type { Observed } from './engine.js';
import { COLUMNS } from './kriging.js';
import { BATCH, drawEnsemble, PILOTS } from './ensemble.js';
import { jobOf } from './posterior.js';
import { bare, type FieldModel } from './refinement.js';
import { cleanSource, nothingAt, openSession } from './session.js';
import { OptionError } from '../../core/errors.js';
import { checkMemory } from '../../core/memory.js';
import type { RunOptions } from '../../core/options.js';
import { cellCount } from '../data/grid.js';
import { checkValues } from '../data/limits.js';
import { checkNumbers } from '../data/source.js';
import type { PpcaData } from '../data/types.js';
import { presenter, spread, type State } from '../state/state.js';

export interface DrawOptions extends RunOptions {
  /** Default 1. A draw does not depend on how many are drawn with it. */
  count?: number;
  /** Draws from the posterior given these. */
  given?: PpcaData;
  /** The steps of a draw from the prior. Default: one. */
  times?: ArrayLike<number>;
  /** Draws from the posterior that `exact` gives. By default a fitted model's draws have its calibrated errors and bounds. */
  exact?: boolean;
}

export interface Draw {
  /** Steps x rank. */
  z: number[][];
  /** For each step, a value for every cell. */
  u: Float64Array[];
}

/** Draw number `index`: z as steps x width, and u, less the centres, as steps x nodes. */
export async function draw(
  observed: Observed,
  model: FieldModel,
  seed: number,
  index: number,
): Promise<{ z: Float64Array; u: Float64Array }> {
  const { engine, observations, system, steps } = observed;
  const { rank, width, loadings } = model;
  const { nodes } = engine.space;
  const count = observations.probes.length;
  const normals = await engine.algebra.normals(randomKey(seed, index), steps * (width + nodes) + count);
  const carries = carriesOf(observations.times, model.timescales, width);
  const z = carries.map((_, i) => (i % width > 0 && i % width <= rank ? normals[i] : 0));
  for (let i = width; i < z.length; i++)
    z[i] = carries[i] * z[i - width] + Math.sqrt(1 - carries[i] ** 2) * z[i];

  const u = new Float64Array(steps * nodes);
  for (const [first, end] of runs(steps, COLUMNS, engine.signal)) {
    const columns = padded(end - first);
    const fields = new Float64Array(nodes * columns);
    const scores = new Float64Array(width * columns);
    for (let step = first; step < end; step++) {
      for (let node = 0; node < nodes; node++)
        fields[node * columns + step - first] = normals[steps * width + step * nodes + node];
      for (let k = 1; k <= rank; k++) scores[k * columns + step - first] = z[step * width + k];
    }
    await system.divide(observed.prior(fields), true);
    await engine.multiply(loadings, scores, fields);
    for (let step = first; step < end; step++) {
      for (let node = 0; node < nodes; node++) u[step * nodes + node] = fields[node * columns + step - first];
    }
  }

  const noise = engine.noiseOf(model.residual);
  const values = observations.values.slice();
  for (let step = 0; step < steps; step++) {
    for (let at = observations.starts[step]; at < observations.starts[step + 1]; at++) {
      const probe = observations.probes[at];
      const error =
        Math.sqrt(noise[probe] + (observations.variances?.[at] ?? 0)) * normals[steps * (width + nodes) + at];
      values[at] -= read(engine.probes, probe, u, 1, step * nodes) + error;
    }
  }
  const { moments } = await observed.sweep(model, {
    values,
    async visit({ run, moments: own }) {
      const { means } = await system.predict(run, loadings, own, atEveryStep(nodes, run.count));
      for (let i = 0; i < means.length; i++) u[run.first * nodes + i] += means[i];
    },
  });
  return { z: z.map((value, i) => value + moments[Math.floor(i / width) * width * width + (i % width)]), u };
}

export async function drawMany(
  state: State,
  given: PpcaData | undefined,
  options: DrawOptions,
): Promise<Draw[]> {
  const { count = 1, times = [0], seed = 0 } = options;
  checkNumbers('times', times);
  if (times.length === 0) throw new OptionError('times', 'expected at least one');
  const { space } = state;
  const model = bare(state.model);
  const source = given ? cleanSource(given, state.screens, options) : nothingAt(space, times);
  // Nothing is known of a field's covariates at other times, so they are taken at their centres.
  const frame = given ? state : { ...state, timeStep: 0, trend: { ...state.trend, slopes: [] } };
  using session = await openSession(frame, source, options);
  const steps = [...session.timeline.times.keys()];
  const values = steps.length * space.variables.length * cellCount(space.grid);
  checkValues(values);
  const calibrated = given !== undefined && !options.exact && state.model.refinement?.climate !== undefined;
  // The draws, and what they are made from: three numbers a value for each of a batch, or else a few fields.
  const working = calibrated ? 1.5 * Math.min(BATCH, PILOTS + count) : 3;
  const bytes = (count + working) * (8 * values + 200 * steps.length);
  checkMemory('the draws', bytes, 'Draw fewer at a time');
  session.engine.plan(
    session.observations,
    calibrated ? jobOf(state.model, values, bytes) : { width: model.width, bytes },
  );
  const present = presenter(state);
  const shown = (z: Float64Array): number[][] =>
    steps.map((step) => present(z.subarray(step * model.width)).mean);
  if (calibrated) {
    const ensemble = await drawEnsemble(session, source, state.model, count, seed);
    return ensemble.map(({ z, u }) => ({ z: shown(z), u }));
  }
  using observed = await session.engine.observe(model.residual, session.observations);
  const draws: Draw[] = [];
  while (draws.length < count) {
    const { z, u } = await draw(observed, model, seed, draws.length);
    const fieldAt = (step: number): Float64Array => {
      const trend = session.trend.at(session.timeline.times[step]);
      return spread(space, (node, centre) => centre + trend[node] + u[step * space.nodes + node]);
    };
    draws.push({ z: shown(z), u: steps.map(fieldAt) });
  }
  return draws;
}
