// A mixture of deformable templates by hard EM. An image is always taken out of its own template
// before it is scored, or it would stay wherever it started. Each part's score, and then each
// template's, is standardised over the images, so that no template wins by being vague.
import type { Backend } from '../backend/backend.js';
import type { Maps } from '../backend/types.js';
import { addTo, argmax, joined, mean, range, rows, spreadOf, toUnit } from '../core/arrays.js';
import type { Draws } from '../core/draws.js';
import type { RunOptions } from '../core/options.js';
import { Grids, partsAt } from './deformable.js';
import { describe, DIMENSIONS, learnProjection } from './descriptors.js';
import { countOf, joinMaps, mapsOf, mirrored } from './features.js';
import { affinities, spectralStarts } from './starts.js';

const ROUNDS = 6;

export interface Mixture {
  projection: Float32Array;
  /** Cluster x part x dimension, scaled so that each part's score has unit deviation. */
  templates: Float32Array;
  /** Cluster x (mean, deviation) of the sum of those scores. */
  calibration: Float32Array;
}

export interface Membership {
  cluster: number;
  /** In deviations of that template's scores on the training images. */
  score: number;
  flipped: boolean;
}

/** Each image, then its mirror image. */
const viewsOf = (maps: Maps): Maps =>
  joinMaps(range(countOf(maps)).flatMap((i) => [mapsOf(maps, i), mirrored(mapsOf(maps, i))]));

/** View x cluster. */
const totalsOf = (scores: Float32Array, parts: number): number[] =>
  rows(scores, parts).map((own) => mean(own) * parts);

/** An image's place in each cluster, from its two views' totals. */
function candidatesOf(totals: readonly number[], calibration: Float32Array): Membership[] {
  const k = totals.length / 2;
  return range(k).map((cluster) => ({
    cluster,
    score:
      (Math.max(totals[cluster], totals[k + cluster]) - calibration[2 * cluster]) /
      calibration[2 * cluster + 1],
    flipped: totals[k + cluster] > totals[cluster],
  }));
}

const bestOf = (candidates: readonly Membership[]): Membership =>
  candidates[argmax(candidates.map(({ score }) => score))];

/** An empty cluster takes the image that fits worst, from a cluster that can spare it. */
export function refill(members: Membership[], candidates: readonly Membership[][]): void {
  for (const cluster of range(candidates[0].length)) {
    const sizes = candidates[0].map((_, c) => members.filter((member) => member.cluster === c).length);
    if (sizes[cluster] > 0) continue;
    const worst = argmax(members.map((member) => (sizes[member.cluster] > 1 ? -member.score : -Infinity)));
    members[worst] = candidates[worst][cluster];
  }
}

interface State extends Omit<Mixture, 'projection'> {
  members: Membership[];
  /** How clearly the images prefer their own templates, unseen. */
  merit: number;
}

async function improve(
  grids: Grids,
  views: Maps,
  start: readonly number[],
  k: number,
  signal?: AbortSignal,
): Promise<State> {
  const parts = grids.homes.length;
  const size = parts * DIMENSIONS;
  let members = start.map((cluster) => ({ cluster, score: 0, flipped: false }));
  let shares = start.map((_, i) => partsAt(views, 2 * i, grids.homes));
  for (let round = 0; ; round++) {
    const sums = new Float32Array(k * size);
    members.forEach(({ cluster }, i) => {
      addTo(rows(sums, size)[cluster], shares[i]);
    });
    const templates = sums.slice();
    rows(templates, DIMENSIONS).forEach(toUnit);

    const matches: Awaited<ReturnType<Grids['match']>>[] = [];
    for (const [i, { cluster }] of members.entries()) {
      signal?.throwIfAborted();
      const weights = templates.slice();
      const own = rows(weights, size)[cluster];
      own.set(rows(sums, size)[cluster]);
      addTo(own, shares[i], -1);
      rows(own, DIMENSIONS).forEach(toUnit);
      matches.push(await grids.match(mapsOf(views, 2 * i, 2 * i + 2), weights));
    }

    const scores = rows(joined(matches.map((match) => match.scores)), k * parts);
    for (const [part, template] of rows(templates, DIMENSIONS).entries()) {
      const gain = 1 / (spreadOf(scores.map((view) => view[part]))[1] + 1e-3);
      for (const view of scores) view[part] *= gain;
      addTo(template, template, gain - 1);
    }
    const totals = members.map((_, i) => [
      ...totalsOf(scores[2 * i], parts),
      ...totalsOf(scores[2 * i + 1], parts),
    ]);
    const calibration = Float32Array.from(
      range(k).flatMap((c) => {
        const [centre, deviation] = spreadOf(totals.map((own) => Math.max(own[c], own[k + c])));
        return [centre, deviation + 1e-3];
      }),
    );
    const candidates = totals.map((own) => candidatesOf(own, calibration));

    // The first round only lets parts slide and images flip.
    const next = candidates.map((own, i) => (round === 0 ? own[members[i].cluster] : bestOf(own)));
    refill(next, candidates);
    const settled = round > 0 && next.every(({ cluster }, i) => cluster === members[i].cluster);
    members = next;
    shares = members.map(({ cluster, flipped }, i) => {
      const first = ((flipped ? k : 0) + cluster) * parts;
      return partsAt(views, 2 * i + Number(flipped), matches[i].cells.slice(first, first + parts));
    });
    const merit = mean(
      members.map(({ score }, i) => score - mean(candidates[i].map((other) => other.score))),
    );
    if (settled || round === ROUNDS) return { templates, calibration, members, merit };
  }
}

export async function learnMixture(
  backend: Backend,
  maps: Maps,
  k: number,
  draws: Draws,
  { signal, onProgress }: RunOptions,
): Promise<{ mixture: Mixture; members: Membership[] }> {
  const features = viewsOf(maps);
  const projection = await learnProjection(backend, features, draws);
  const views = await describe(backend, features, projection, signal);
  const count = countOf(maps);
  const starts =
    k === 1 || k === count
      ? [range(count).map((i) => i % k)]
      : await spectralStarts(await affinities(backend, views, signal), k, draws);
  const grids = new Grids(backend, views, k);
  const states: State[] = [];
  for (const start of starts) {
    states.push(await improve(grids, views, start, k, signal));
    onProgress?.({ stage: 'cluster', done: states.length, total: starts.length });
  }
  const { templates, calibration, members } = states[argmax(states.map(({ merit }) => merit))];
  return { mixture: { projection, templates, calibration }, members };
}

/** For images that the mixture was not learned from. */
export async function assign(
  backend: Backend,
  maps: Maps,
  { projection, templates, calibration }: Mixture,
  signal?: AbortSignal,
): Promise<Membership[]> {
  const k = calibration.length / 2;
  const grids = new Grids(backend, maps, k);
  const scores = await grids.best(await describe(backend, viewsOf(maps), projection, signal), templates);
  return rows(scores, 2 * k * grids.homes.length).map((own) =>
    bestOf(candidatesOf(totalsOf(own, grids.homes.length), calibration)),
  );
}
