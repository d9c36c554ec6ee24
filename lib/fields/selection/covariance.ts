// Chooses the shape of Σ_u and the noise that fill the hidden gaps best, by Gauss-Newton steps. The
// derivatives of a kriged field cost one more solve with the same factor.
import { PAD } from '../algebra/native.js';
import { addTo, clamp, dot, mean, tabulate } from '../../core/arrays.js';
import { read, type Observations } from '../data/observations.js';
import type { Residual, Space, CovarianceParameters } from '../data/space.js';
import type { Engine } from '../inference/engine.js';
import { cholesky, matrixOf } from '../../core/matrices.js';
import type { Trial } from './gaps.js';

/** In the order of the derivatives that `krige` gives, with their bounds. The last is not part of Q. */
const PARAMETERS = [
  ['range', 0.5, Infinity],
  ['stiffness', 0.01, 1e4],
  ['anisotropy', 0.1, 10],
  ['skew', 0.3, 3],
  ['station', 1e-4, 100],
  ['noise', 1e-4, 100],
] as const;
const NUDGE = 1e-4;
const LONGEST_STEP = 1.5;
/** A parameter moves by a factor of e from its start only for this gain in log error squared, if the errors are normal. */
const RESTRAINT = 1e-3;

const USUAL_COVARIANCE: CovarianceParameters = {
  variance: 1,
  range: 30,
  stiffness: 0.5,
  anisotropy: 1,
  skew: 1,
  station: 0.02,
  noise: 0.02,
};

/** In cells: a range under which kriging is interpolation, with no pull towards the mean. */
export const ENDLESS_RANGE = 3000;

/** A range far beyond the grid would change no estimate, and give an empty step a variance without end. */
const longestRange = ({ grid }: Space): number => 2 * Math.max(grid.x.length, grid.y.length);

/** Where a search starts. At a station, the noise is the station's own, so that W and the mean have it too. */
export function usualCovariance(space: Space): CovarianceParameters {
  if (space.kind !== 'spatial') return { ...USUAL_COVARIANCE, noise: 0 };
  const usual = { ...USUAL_COVARIANCE, range: Math.min(USUAL_COVARIANCE.range, longestRange(space)) };
  return space.stations.length > 0 ? { ...usual, stiffness: 3, station: 0.03, noise: 3e-4 } : usual;
}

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
  for (let i = 0; i < hidden.starts[step + 1] - hidden.starts[step]; i++) {
    const at = hidden.starts[step] + i;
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
): { covariance: CovarianceParameters; hope: number } {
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
  return { covariance: next, hope: -step.reduce((sum, move, j) => sum + move * gradient[j], 0) };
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
  const dampings = best.map(() => 1e-3);
  const settled = ({ covariance, gain }: Score): CovarianceParameters => ({
    ...covariance,
    variance: covariance.variance * gain,
  });
  for (let round = 1; round < rounds; round++) {
    const proposals = best.map((one, v) =>
      propose({ ...one, covariance: settled(one) }, dampings[v], engine.space),
    );
    if (proposals.every(({ hope }) => hope < 1e-3)) break;
    const covariances = proposals.map(({ covariance }) => covariance);
    const scores = (await score(engine, { ...start, covariances }, trial, tried)).map(restrain);
    best = best.map((old, v) => {
      dampings[v] *= scores[v].cost < old.cost ? 0.3 : 20;
      return scores[v].cost < old.cost ? scores[v] : old;
    });
    if (best[0] === scores[0]) errors.set(tried);
  }
  return { residual: { ...start, covariances: best.map(settled) }, errors };
}

/**
 * The covariance under which W and z are inferred. Where the residual is very smooth, z would be read from
 * the finest scales, which W knows least well, and then carried far into the gaps. A grid that is `stride` times
 * finer than the one that W was learned on has a range of as many more cells.
 */
export function tempered(covariance: CovarianceParameters, stride = 1): CovarianceParameters {
  const { range, stiffness, noise } = USUAL_COVARIANCE;
  return {
    ...covariance,
    range: Math.min(covariance.range, stride * range),
    stiffness: Math.min(covariance.stiffness, stiffness),
    noise: Math.max(covariance.noise, noise),
  };
}

export const rescaled = (residual: Residual, scale: number): Residual => ({
  ...residual,
  covariances: residual.covariances.map((covariance) => ({
    ...covariance,
    variance: covariance.variance * scale,
  })),
});

/** How many residuals each node's variance is averaged over, and the power that shrinks it towards 1. */
const LOCAL_SAMPLE = 150;
const LOCAL_TRUST = 0.9;

/** Where a field is livelier than elsewhere, from the squares of the residuals. */
export function localVariances({ space, precision }: Engine, { probes, values }: Observations): Float64Array {
  const squares = new Float64Array(space.nodes);
  const counts = new Float64Array(space.nodes);
  for (let at = 0; at < probes.length; at++) {
    if (probes[at] >= space.nodes) continue;
    squares[probes[at]] += values[at] ** 2;
    counts[probes[at]]++;
  }
  const local = new Float64Array(space.nodes).fill(1);
  for (const [v, stencil] of precision.stencils.entries()) {
    const own = [squares, counts].map((sums) => sums.subarray(space.firsts[v], space.firsts[v + 1]));
    const [square, count] = own.map(mean);
    if (!(square > 0)) continue;
    const times = Math.min(Math.floor(LOCAL_SAMPLE / count), 40);
    const near = stencil.blur(own[0], times);
    const weights = stencil.blur(own[1], times);
    const shareOf = (i: number): number =>
      ((near[i] / square + 0.05) / (weights[i] / count + 0.05)) ** LOCAL_TRUST;
    local.set(tabulate(near.length, shareOf), space.firsts[v]);
  }
  return local;
}
