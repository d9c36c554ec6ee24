// A mixture of deformable templates by hard EM. An image is always taken out of its own template
// before it is scored, or it would stay wherever it started. Each part's score is scaled to unit
// deviation, and a template's counts from its mean on the other clusters, so that none wins by being vague.
import {
  addTo,
  argmax,
  bestOf,
  joined,
  mean,
  range,
  rows,
  scale,
  spreadOf,
  sum,
} from '../../../core/arrays.js';
import type { Draws } from '../../../core/draws.js';
import { mapFew } from '../../../core/map-few.js';
import type { RunOptions } from '../../../core/options.js';
import { breathe } from '../../../core/tasks.js';
import type { Backend } from '../../kernels/backend.js';
import type { Maps } from '../../kernels/types.js';
import { countOf, mapsOf } from '../features.js';
import { toUnitRows } from '../whitening.js';
import { Grids, partsAt } from './deformable.js';
import { describe, learnProjection, RECIPE, type Recipe } from './descriptors.js';
import { affinities, spectralStarts } from './starts.js';

const ROUNDS = 2;
/** An image leaves its cluster only for a template that scores so many deviations more. The starts are seldom wrong. */
const LOYALTY = 1;

export interface Mixture {
  recipe: Recipe;
  projection: Float32Array;
  /** Cluster x part x dimension. A template's score is the sum of its parts' best, less its offset. */
  templates: Float32Array;
  offsets: Float32Array;
}

export interface Membership {
  cluster: number;
  /** In deviations above what images of other clusters score. */
  score: number;
  flipped: boolean;
}

/** Image x cluster, from scores that are view x cluster x part. */
function candidatesOf(scores: Float32Array, parts: number, offsets: Float32Array): Membership[][] {
  const k = offsets.length;
  return rows(scores, 2 * k * parts).map((image) => {
    const totals = rows(image, parts).map(sum);
    return range(k).map((cluster) => ({
      cluster,
      score: Math.max(totals[cluster], totals[k + cluster]) - offsets[cluster],
      flipped: totals[k + cluster] > totals[cluster],
    }));
  });
}

/** An empty cluster takes the image that fits worst, from a cluster that can spare it. */
function refill(members: Membership[], candidates: readonly Membership[][]): void {
  for (const cluster of range(candidates[0].length)) {
    const sizes = candidates[0].map((_, c) => members.filter((member) => member.cluster === c).length);
    if (sizes[cluster] > 0) continue;
    const worst = argmax(members.map((member) => (sizes[member.cluster] > 1 ? -member.score : -Infinity)));
    members[worst] = candidates[worst][cluster];
  }
}

/** Scales the templates, and their scores with them. Returns their offsets. */
function calibrate(
  templates: Float32Array,
  scores: Float32Array,
  members: readonly Membership[],
  k: number,
): Float32Array {
  const directions = rows(templates, RECIPE.dimensions);
  const views = rows(scores, directions.length);
  for (const [part, direction] of directions.entries()) {
    const gain = 1 / (spreadOf(views.map((view) => view[part]))[1] + 1e-3);
    for (const view of views) view[part] *= gain;
    scale(direction, gain);
  }
  const candidates = candidatesOf(scores, directions.length / k, new Float32Array(k));
  const outsiders = range(k).map((c) =>
    spreadOf(candidates.filter((_, i) => k === 1 || members[i].cluster !== c).map((own) => own[c].score)),
  );
  const gain = 1 / (mean(outsiders.map(([, deviation]) => deviation)) + 1);
  scale(templates, gain);
  scale(scores, gain);
  return Float32Array.from(outsiders, ([centre]) => centre * gain);
}

const unitParts = (sums: Float32Array): Float32Array => toUnitRows(sums, RECIPE.dimensions);

interface State extends Omit<Mixture, 'recipe' | 'projection'> {
  members: Membership[];
  /** How clearly the images prefer their own templates, unseen. */
  merit: number;
}

/** EM from a cluster for each image. */
export async function improve(
  backend: Backend,
  views: Maps,
  start: readonly number[],
  k: number,
  signal?: AbortSignal,
): Promise<State> {
  const all = new Grids(backend, RECIPE, views, k);
  const one = new Grids(backend, RECIPE, views, 1);
  const parts = all.homes.length;
  const size = parts * RECIPE.dimensions;
  let members = start.map((cluster) => ({ cluster, score: 0, flipped: false }));
  /** What each image gives to its template. */
  let shares = await mapFew(start, (_, i) => partsAt(views, 2 * i, all.homes));
  for (let round = 0; ; round++) {
    const sums = range(k).map(() => new Float32Array(size));
    for (const [i, { cluster }] of members.entries()) addTo(sums[cluster], shares[i]);
    const templates = unitParts(joined(sums));
    const unseen = (i: number, cluster: number): ReturnType<Grids['match']> => {
      const others = sums[cluster].slice();
      if (cluster === members[i].cluster) addTo(others, shares[i], -1);
      return one.match(mapsOf(views, 2 * i, 2 * i + 2), unitParts(others));
    };

    const scores = await all.best(views, templates);
    const own = await mapFew(members, ({ cluster }, i) => unseen(i, cluster), signal);
    for (const [view, line] of rows(scores, k * parts).entries())
      line.set(rows(own[view >> 1].scores, parts)[view % 2], members[view >> 1].cluster * parts);
    await breathe(signal);
    const offsets = calibrate(templates, scores, members, k);
    await breathe(signal);
    const candidates = candidatesOf(scores, parts, offsets);

    // The first round only lets parts slide and images flip.
    const next = candidates.map((choices, i) =>
      round > 0 && bestOf(choices).score > choices[members[i].cluster].score + LOYALTY
        ? bestOf(choices)
        : choices[members[i].cluster],
    );
    refill(next, candidates);
    const stayed = next.map(({ cluster }, i) => cluster === members[i].cluster);
    if (round === ROUNDS || (round > 0 && stayed.every(Boolean))) {
      const merit = mean(next.map(({ score }, i) => score - mean(candidates[i].map((other) => other.score))));
      return { templates, offsets, members: next, merit };
    }
    shares = await mapFew(
      next,
      async ({ cluster, flipped }, i) => {
        const { cells } = stayed[i] ? own[i] : await unseen(i, cluster);
        return partsAt(views, 2 * i + Number(flipped), flipped ? cells.slice(parts) : cells.slice(0, parts));
      },
      signal,
    );
    members = next;
  }
}

export async function learnMixture(
  backend: Backend,
  maps: Maps,
  k: number,
  draws: Draws,
  { signal, onProgress }: RunOptions,
): Promise<{ mixture: Mixture; members: Membership[] }> {
  const projection = await learnProjection(backend, RECIPE, maps, draws);
  const views = await describe(backend, RECIPE, maps, projection, signal);
  const count = countOf(maps);
  const starts =
    k === 1 || k === count
      ? [range(count).map((i) => i % k)]
      : await spectralStarts(backend, await affinities(backend, RECIPE, views, signal), k, draws, signal);
  let done = 0;
  const states = await mapFew(starts, async (start) => {
    const state = await improve(backend, views, start, k, signal);
    onProgress?.({ stage: 'cluster', done: ++done, total: starts.length });
    return state;
  });
  const { templates, offsets, members } = states[argmax(states.map(({ merit }) => merit))];
  return { mixture: { recipe: RECIPE, projection, templates, offsets }, members };
}

/** Image x cluster, for images that the mixture was not learned from. */
export async function candidatesFor(
  backend: Backend,
  maps: Maps,
  { recipe, projection, templates, offsets }: Mixture,
  signal?: AbortSignal,
): Promise<Membership[][]> {
  const views = await describe(backend, recipe, maps, projection, signal);
  const grids = new Grids(backend, recipe, views, offsets.length);
  const scores = await grids.best(views, templates);
  return candidatesOf(scores, grids.homes.length, offsets);
}
