// Chooses the shape of Σ_u and the noise that fill the hidden gaps best, by Gauss-Newton steps. The
// derivatives of a kriged field cost one more solve with the same factor.
import { addTo, clamp, dot, mean } from '../../core/arrays.js';
import { cholesky, matrixOf } from '../../core/matrices.js';
import { PAD } from '../algebra/native.js';
import { longestRange } from '../covariance/residual.js';
import { read, type Observations } from '../data/observations.js';
import type { Residual, Space, CovarianceParameters } from '../data/space.js';
import type { Engine } from '../inference/engine.js';
import type { Trial } from './trial.js';

/** In the order of the derivatives that `krige` gives, with their bounds. The last is not part of Q. */
const PARAMETERS = [
  ['range', 0.5, Infinity],
  ['stiffness', 0.01, 1e4],
  ['anisotropy', 0.1, 10],
  ['skew', 0.3, 3],
  ['station', 1e-4, 100],
  ['noise', 1e-4, 100],
] as const;
/** Changes of a parameter's log: that which its derivative is taken over, and the most in one round. */
const NUDGE = 1e-4;
const LONGEST_STEP = 1.5;
/** As in Levenberg-Marquardt: its first value, and its multiples after a step that helped and after one that did not. */
const DAMPING = { first: 1e-3, better: 0.3, worse: 20 };
/** The search stops when a step promises to lower the log of the squared error by less. */
const NEGLIGIBLE = 1e-3;
/** A parameter moves by a factor of e from its start only for this gain in log error squared, if the errors are normal. */
const RESTRAINT = 1e-3;

interface Score {
  covariance: CovarianceParameters;
  cost: number;
  /** Of the log of the squared error. */
  gradient: number[];
  curvature: number[];
  /** The likeliest multiple of the variance. */
  gain: number;
}

/** The derivatives of Q's entries by the log of each parameter but the last. */
function changesOf({ space, precision }: Engine, residual: Residual): Float64Array {
  const entries = precision.entries(residual);
  const { length } = entries;
  const changes = new Float64Array((PARAMETERS.length - 1) * length);
  const nudged = new Float64Array(length);
  for (const [j, [key]] of PARAMETERS.slice(0, -1).entries()) {
    if ((key === 'station' || key === 'skew') && space.stations.length === 0) continue;
    const covariances = residual.covariances.map((covariance) => ({
      ...covariance,
      [key]: covariance[key] * Math.exp(NUDGE),
    }));
    addTo(precision.entries({ ...residual, covariances }, nudged), entries, -1);
    addTo(changes.subarray(j * length), nudged, 1 / NUDGE);
  }
  return changes;
}

/** For one variable: the products of the error and its derivatives, and the misfit of the values shown. */
interface Sums {
  products: Float64Array;
  misfit: number;
  count: number;
}

function addStep(
  engine: Engine,
  { shown, hidden }: Trial,
  step: number,
  field: Float64Array,
  sums: Sums[],
  errors: Float64Array,
): void {
  const { space, probes } = engine;
  const row = new Float64Array(PARAMETERS.length + 1);
  for (let at = hidden.starts[step]; at < hidden.starts[step + 1]; at++) {
    for (let j = 0; j < row.length; j++) row[j] = read(probes, hidden.probes[at], field, PAD, j);
    errors[at] = row[0] -= hidden.values[at];
    const { products } = sums[engine.ownerOf(hidden.probes[at])];
    for (let a = 0; a < row.length; a++)
      for (let b = 0; b < row.length; b++) products[a * PAD + b] += row[a] * row[b];
  }
  for (let node = 0; node < space.nodes; node++)
    sums[space.owners[node]].misfit += field[node * PAD + PAD - 1];
  const seen = shown.probes.subarray(shown.starts[step], shown.starts[step + 1]);
  for (let i = 0; i < seen.length; i++) sums[engine.ownerOf(seen[i])].count++;
}

async function score(
  engine: Engine,
  residual: Residual,
  trial: Trial,
  errors: Float64Array,
): Promise<Score[]> {
  const changes = changesOf(engine, residual);
  const sums = residual.covariances.map((): Sums => ({
    products: new Float64Array(PAD * PAD),
    misfit: 0,
    count: 0,
  }));
  using observed = await engine.observe(residual, trial.shown, false);
  for (const run of engine.runs(observed.steps, PAD)) {
    await observed.system.krige(run, trial.shown.values, changes);
    for (let i = 0; i < run.count; i++)
      addStep(engine, trial, run.first + i, run.fields.subarray(i * engine.space.nodes * PAD), sums, errors);
  }
  return sums.map(({ products, misfit, count: seen }, v) => {
    const squares = products[0] || 1;
    const indices = [...PARAMETERS.keys()];
    return {
      covariance: residual.covariances[v],
      cost: Math.log(squares),
      gradient: indices.map((j) => products[j + 1] / squares),
      curvature: indices.flatMap((a) => indices.map((b) => products[(a + 1) * PAD + b + 1] / squares)),
      gain: seen > 0 ? Math.max(misfit / seen, 1e-12) : 1,
    };
  });
}

/** Adds a cost for moving from where the search began. */
function restrained(own: Score, start: CovarianceParameters, restraint: number): Score {
  const moved = PARAMETERS.map(([key]) => Math.log(own.covariance[key] / start[key]));
  return {
    ...own,
    cost: own.cost + restraint * dot(moved, moved),
    gradient: own.gradient.map((slope, j) => slope + restraint * moved[j]),
    curvature: own.curvature.map((entry, at) => entry + (at % (moved.length + 1) === 0 ? restraint : 0)),
  };
}

/** Where a few large errors make up the sum, as under a storm, the sum is less sure, in proportion to their kurtosis. */
function restraintOf(engine: Engine, { probes }: Observations, errors: Float64Array, v: number): number {
  const own = errors.filter((_, at) => engine.ownerOf(probes[at]) === v);
  const square = dot(own, own) / own.length;
  const kurtosis = mean(own.map((error) => (error ** 2 / square) ** 2)) || 0;
  return RESTRAINT * Math.max(1, kurtosis / 3);
}

function propose(
  { covariance, gradient, curvature }: Score,
  damping: number,
  space: Space,
): { covariance: CovarianceParameters; promise: number } {
  const size = PARAMETERS.length;
  const step = cholesky(
    matrixOf(size, size, (a, b) => curvature[a * PARAMETERS.length + b] + (a === b ? damping : 0)),
  )
    .solve(matrixOf(size, 1, (j) => -gradient[j]))
    .getColumn(0);
  const shrink = Math.min(1, LONGEST_STEP / Math.max(...step.map(Math.abs)));
  const next = { ...covariance };
  step.forEach((move, j) => {
    const [key, least, most] = PARAMETERS[j];
    next[key] = clamp(
      covariance[key] * Math.exp(shrink * move),
      least,
      key === 'range' ? longestRange(space) : most,
    );
  });
  return { covariance: next, promise: -step.reduce((sum, move, j) => sum + move * gradient[j], 0) };
}

/** The trial's values are residuals. Also returns the errors in its gaps. */
export async function fitCovariances(
  engine: Engine,
  start: Residual,
  trial: Trial,
  rounds: number,
): Promise<{ residual: Residual; errors: Float64Array }> {
  const errors = new Float64Array(trial.hidden.values.length);
  const tried = errors.slice();
  const first = await score(engine, start, trial, errors);
  const restraints = first.map((_, v) => restraintOf(engine, trial.hidden, errors, v));
  const restrain = (own: Score, v: number): Score => restrained(own, start.covariances[v], restraints[v]);
  let best = first.map(restrain);
  const dampings = best.map(() => DAMPING.first);
  const settled = ({ covariance, gain }: Score): CovarianceParameters => ({
    ...covariance,
    variance: covariance.variance * gain,
  });
  for (let round = 1; round < rounds; round++) {
    const proposals = best.map((one, v) =>
      propose({ ...one, covariance: settled(one) }, dampings[v], engine.space),
    );
    if (proposals.every(({ promise }) => promise < NEGLIGIBLE)) break;
    const covariances = proposals.map(({ covariance }) => covariance);
    const scores = (await score(engine, { ...start, covariances }, trial, tried)).map(restrain);
    best = best.map((old, v) => {
      dampings[v] *= scores[v].cost < old.cost ? DAMPING.better : DAMPING.worse;
      return scores[v].cost < old.cost ? scores[v] : old;
    });
    if (best[0] === scores[0]) errors.set(tried);
  }
  return { residual: { ...start, covariances: best.map(settled) }, errors };
}

/** Each variable's likeliest variance, with the shape of its covariance left as it is. */
export async function fitVariances(engine: Engine, start: Residual, trial: Trial): Promise<Residual> {
  return (await fitCovariances(engine, start, trial, 1)).residual;
}
