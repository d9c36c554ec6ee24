// Where EM starts: from the textbook model, which is cheap and finds the large patterns first.
import { padded } from '../backend/field.js';
import { randomKey } from '../backend/types.js';
import { breathe } from '../core/tasks.js';
import { expect, maximize, type EmSettings, type Parameters } from './em.js';
import { Engine, type Latents } from './engine.js';
import { everyFew, type Observations } from './observations.js';
import { WEAKEST } from './prior.js';
import { Space, type Residual } from './space.js';
import { localVariances, rescaled, usualTexture } from './texture.js';
import { runEm, Training } from './train.js';
import { blocksOf, residualsOf } from './validate.js';

/** The textbook fit holds its noise at this share of the variance, so that no component fades before it has grown. */
const COOL = 0.05;
export const TEXTBOOK_ITERATIONS = 10;
/** With fewer views of each cell, the textbook W is mostly noise, and only its scores are used. */
const FEW_VIEWS = 12;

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
      block[k * width + k] = 1e-3;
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
  const [sums, counts] = [new Float64Array(nodes), new Int32Array(nodes)];
  for (let at = 0; at < probes.length; at++) {
    if (probes[at] >= nodes) continue;
    sums[probes[at]] += values[at];
    counts[probes[at]]++;
  }
  const loadings = new Float64Array(nodes * width);
  sums.forEach((sum, node) => (loadings[node * width] = sum / (counts[node] || 1)));
  return loadings;
}

/** With each variable's whole variance. */
export function firstResidual(engine: Engine, { probes, values }: Observations): Residual {
  const { space } = engine;
  const sums = space.variables.map(() => ({ squares: 0, count: 0 }));
  for (let at = 0; at < probes.length; at += 1 + (probes.length >> 20)) {
    const sum = sums[engine.ownerOf(probes[at])];
    sum.squares += values[at] ** 2;
    sum.count++;
  }
  const textures = sums.map(({ squares, count }, v) => ({
    ...usualTexture(space),
    variance: squares / count || 1e-12 * space.variables[v].centre ** 2 || 1e-12,
  }));
  return { textures, local: new Float64Array(space.nodes).fill(1) };
}

/** Each node's share of the variance that a model leaves. */
export async function localOf(
  engine: Engine,
  parameters: Parameters,
  { moments }: Latents,
  observations: Observations,
): Promise<Float64Array> {
  const { steps, some } = await everyFew(observations);
  const left = residualsOf(engine, parameters, some, blocksOf(moments, parameters.width, steps));
  await breathe(engine.signal);
  return localVariances(engine.space, left);
}

/** `effort` is the share of the full number of iterations that will follow. Fewer undo less of W's noise. */
export async function startOf(
  training: Training,
  empty: Parameters,
  settings: EmSettings,
  { seed, effort }: { seed: number; effort: number },
): Promise<Parameters> {
  const { engine, observations } = training;
  const { kind, grid, variables, stations, nodes } = engine.space;
  const start = { ...empty, loadings: meanLoadings(nodes, empty.width, observations) };
  const moments = await randomMoments(engine, empty, observations.times.length, seed);
  const em = {
    ...settings,
    learn: 'nothing',
    timescales: false,
    prune: false,
    iterations: TEXTBOOK_ITERATIONS,
  } as const;
  // The textbook model knows nothing of the cells between points.
  if (kind === 'spatial' && (empty.rank === 0 || observations.probes.every((probe) => probe >= nodes)))
    return regress(training, start, moments, em);

  using flat = await Engine.create(
    engine.algebra,
    new Space('isotropic', grid, variables, stations),
    engine.probes,
    engine.signal,
  );
  using textbook = new Training(flat, observations);
  const first = await regress(textbook, { ...start, residual: firstResidual(flat, observations) }, moments, {
    ...em,
    learn: 'scale',
  });
  const cool = {
    ...first,
    residual: rescaled(first.residual, first.scale * COOL),
    scale: 1,
    priors: empty.priors,
  };
  const { parameters, latents } = await runEm(textbook, cool, em);
  if (kind !== 'spatial') return parameters;
  if (effort ** 2 * observations.probes.length < FEW_VIEWS * nodes)
    return await regress(training, empty, latents.moments, em);
  const residual = { ...empty.residual, local: await localOf(engine, parameters, latents, observations) };
  return await regress(training, { ...empty, residual, loadings: parameters.loadings }, latents.moments, em);
}
