// Where EM starts: from the textbook model, which is cheap and finds the large patterns first.
import { addTo } from '../../core/arrays.js';
import { padded } from '../algebra/native.js';
import { randomKey } from '../../addon/random.js';
import { rescaled, uniformResidual, usualCovariance } from '../covariance/residual.js';
import { usualStep } from '../covariance/timescales.js';
import type { Observations } from '../data/observations.js';
import { Space, type Residual } from '../data/space.js';
import type { Engine } from '../inference/engine.js';
import { meanSquares, residualsOf } from '../inference/residuals.js';
import { expect, maximize, type EmSettings, type Parameters } from './em.js';
import { localOf } from './local.js';
import { WEAKEST } from './prior.js';
import { runEm, Training } from './train.js';

/** The textbook fit holds its noise at this share of the variance, so that no component fades before it has grown. */
const COOL = 0.05;
export const TEXTBOOK_ITERATIONS = 10;
/** With fewer views of each cell, the textbook W is mostly noise, and only its scores are used. */
const FEW_VIEWS = 12;
/** In steps for each station. */
const LONG_RECORD = 5;
/** In a step: fewer moving points start from a common level, which is remembered for so many steps. */
const FEW_POINTS = 4;
const LEVEL_MEMORY = 10;
/** The variance of a constant, as a share of its square. */
const FLAT = 1e-12;
/** Random scores are taken as nearly known. Their variance keeps the regression from being singular. */
const RANDOM_VARIANCE = 1e-3;

/** A model whose W is zero. */
export function blank(
  nodes: number,
  rank: number,
  residual: Residual,
  steps: number,
  prior: boolean,
): Parameters {
  const width = padded(rank + 1);
  return {
    rank,
    width,
    residual,
    loadings: new Float64Array(nodes * width),
    timescales: Array<number>(rank).fill(0),
    scale: 1,
    penalty: new Float64Array(width),
    priors: Array.from({ length: rank + 1 }, () => ({
      strength: prior ? WEAKEST : 0,
      smoothing: 0,
      support: steps,
    })),
  };
}

/** Random scores. Regressing on them is the first step of a power iteration. */
async function randomMoments(
  { algebra }: Engine,
  { rank, width }: Parameters,
  steps: number,
  seed: number,
): Promise<Float64Array> {
  const draws = await algebra.normals(randomKey(seed, 2 ** 31), steps * width);
  const moments = new Float64Array(steps * width * width);
  for (let step = 0; step < steps; step++) {
    const block = moments.subarray(step * width * width);
    for (let k = 1; k <= rank; k++) {
      block[k] = block[k * width] = draws[step * width + k];
      block[k * width + k] = RANDOM_VARIANCE;
    }
    block[0] = 1;
  }
  return moments;
}

/** One M-step, with z taken as known. */
async function regress(
  training: Training,
  from: Parameters,
  moments: Float64Array,
  settings: EmSettings,
): Promise<Parameters> {
  const stage = await training.under(from.residual);
  return (await maximize(stage, from, await expect(stage, from, settings, moments), settings)).parameters;
}

/** Only each cell's own mean. EM would take long to find it where a cell is rarely seen. */
function meanLoadings(nodes: number, width: number, { probes, values }: Observations): Float64Array {
  const sums = new Float64Array(nodes);
  const counts = new Int32Array(nodes);
  for (let at = 0; at < probes.length; at++) {
    if (probes[at] >= nodes) continue;
    sums[probes[at]] += values[at];
    counts[probes[at]]++;
  }
  const loadings = new Float64Array(nodes * width);
  for (let node = 0; node < nodes; node++) loadings[node * width] = sums[node] / (counts[node] || 1);
  return loadings;
}

/** Adds to the mean each cell's own mean of what the model leaves, if the cells are seen often enough. */
export function addMeans(
  engine: Engine,
  parameters: Parameters,
  moments: Float64Array,
  observations: Observations,
): void {
  const { nodes } = engine.space;
  if (observations.probes.length < FEW_VIEWS * nodes) return;
  addTo(
    parameters.loadings,
    meanLoadings(nodes, parameters.width, residualsOf(engine, parameters, observations, moments)),
  );
}

/** With each variable's whole variance. */
export function firstResidual(engine: Engine, observations: Observations): Residual {
  const { space } = engine;
  const covariances = meanSquares(engine, observations).map((square, v) => ({
    ...usualCovariance(space),
    variance: square || FLAT * space.variables[v].centre ** 2 || FLAT,
  }));
  return uniformResidual(space, covariances);
}

/** Moving points that are few in each step show no pattern, but they do show a common level that drifts. */
function levelStart(engine: Engine, empty: Parameters, observations: Observations): Parameters {
  const { loadings, width, residual, timescales } = empty;
  const [square] = meanSquares(engine, observations);
  const deviation = Math.sqrt(square);
  return {
    ...empty,
    loadings: loadings.map((_, at) =>
      at % width === 1 && at < engine.space.cellNodes * width ? deviation : 0,
    ),
    timescales: timescales.with(0, LEVEL_MEMORY * usualStep(observations.times)),
    residual: rescaled(residual, (COOL * square) / residual.covariances[0].variance),
  };
}

export async function startOf(
  training: Training,
  empty: Parameters,
  settings: EmSettings,
  seed: number,
): Promise<Parameters> {
  const { engine, observations } = training;
  const { kind, grid, variables, stations, covariates, nodes } = engine.space;
  const start = { ...empty, loadings: meanLoadings(nodes, empty.width, observations) };
  const sparse = observations.probes.length < FEW_POINTS * observations.times.length;
  if (
    kind === 'spatial' &&
    sparse &&
    settings.timescales &&
    empty.rank > 0 &&
    !observations.gridded &&
    stations.length === 0
  )
    return levelStart(engine, empty, observations);
  const moments = await randomMoments(engine, empty, observations.times.length, seed);
  const fixed = { learn: 'nothing', timescales: false, prune: false } as const;
  const em = { ...settings, ...fixed, iterations: TEXTBOOK_ITERATIONS };
  // The textbook model knows nothing of the cells between points, but it does know long records of few stations.
  const longRecord = stations.length > 0 && observations.times.length >= LONG_RECORD * (stations.length / 2);
  if (kind === 'spatial' && (empty.rank === 0 || !(observations.gridded || longRecord)))
    return regress(training, start, moments, em);

  const plain = new Space('isotropic', grid, variables, stations, covariates);
  using flat = await engine.on(plain, engine.probes);
  using textbook = new Training(flat, observations);
  const guess = { ...start, residual: firstResidual(flat, observations) };
  const first = await regress(textbook, guess, moments, { ...em, learn: 'scale' });
  const cool = { ...first, residual: rescaled(first.residual, first.scale * COOL), scale: 1 };
  const { parameters, latents } = await runEm(textbook, { ...cool, priors: empty.priors }, em);
  if (kind !== 'spatial') return parameters;
  if (!observations.gridded || observations.probes.length < FEW_VIEWS * nodes)
    return await regress(training, empty, latents.moments, em);
  const residual = { ...empty.residual, local: localOf(engine, parameters, latents.moments, observations) };
  return await regress(training, { ...empty, residual, loadings: parameters.loadings }, latents.moments, em);
}
