// Where EM starts. From random groups it finds poor optima, so each image is first used as a template
// for every other, and the graph of near neighbours is cut by spectral clustering.
import { argmax, dot, joined, mean, range, spreadOf, toUnit } from '../../../core/arrays.js';
import type { Draws } from '../../../core/draws.js';
import { mapFew } from '../../../core/map-few.js';
import { breathe, runs } from '../../../core/tasks.js';
import { normals, orthonormal, times } from '../../kernels/algebra.js';
import type { Backend } from '../../kernels/backend.js';
import type { Maps } from '../../kernels/types.js';
import { countOf, mapsOf } from '../features.js';
import { Grids, homesOf, partsAt } from './deformable.js';

/** How many neighbours count, in each start. */
const NEIGHBOURS = [5, 8, 12, 20];
const POWER_ROUNDS = 100;

/** Image x image. Views 2i and 2i + 1 are of image i. */
export async function affinities(
  backend: Backend,
  views: Maps,
  signal?: AbortSignal,
): Promise<Float32Array[]> {
  const [count, homes] = [countOf(views) / 2, homesOf(views)];
  const width = count * homes.length;
  const grids = new Grids(backend, views, count);
  const weights = joined(range(count).map((i) => partsAt(views, 2 * i, homes)));
  const scores = new Float32Array(2 * count * width);
  for (const [first, end] of runs(2 * count, 16, signal))
    scores.set(await grids.best(mapsOf(views, first, end), weights), first * width);

  const directed = await mapFew(
    range(count),
    (template) => {
      const others = range(2 * count).filter((view) => view >> 1 !== template);
      const totals = new Float32Array(2 * count);
      for (let part = template * homes.length; part < (template + 1) * homes.length; part++) {
        const [centre, deviation] = spreadOf(others.map((view) => scores[view * width + part]));
        // A few parts that match unusually well say more than many that match a little.
        for (const view of others)
          totals[view] += Math.max(0, (scores[view * width + part] - centre) / (deviation + 1e-6)) ** 2;
      }
      return Float32Array.from(range(count), (i) => Math.max(totals[2 * i], totals[2 * i + 1]));
    },
    signal,
  );
  const both = directed.map((line, i) => line.map((value, j) => value + directed[j][i]));
  // Some images resemble everything.
  const popularity = both.map(mean);
  return both.map((line) => line.map((value, j) => value - popularity[j]));
}

/** Row x dimension: the leading eigenvectors, up to a rotation, of a matrix whose eigenvalues are within ±1. */
async function embed(backend: Backend, matrix: Float32Array[], k: number, draws: Draws): Promise<number[][]> {
  const size = matrix.length;
  let power = joined(matrix).map((value, i) => (value + Number(i % (size + 1) === 0)) / 2) as Float32Array;
  for (let i = 0; i < 2; i++) power = await times(backend, power, power, size);
  let vectors = await normals(draws, k * size);
  for (let round = 0; round < POWER_ROUNDS; round++)
    vectors = await orthonormal(backend, await times(backend, vectors, power, size), size);
  return range(size).map((i) => [...toUnit(Float32Array.from(range(k), (j) => vectors[j * size + i]))]);
}

export async function spectralStarts(
  backend: Backend,
  affinity: readonly Float32Array[],
  k: number,
  draws: Draws,
  signal?: AbortSignal,
): Promise<number[][]> {
  const { kmeans } = await import('ml-kmeans');
  const all = range(affinity.length);
  const ranks = affinity.map((line, i) => {
    const own = new Float32Array(all.length).fill(Infinity);
    all
      .filter((j) => j !== i)
      .sort((a, b) => line[b] - line[a])
      .forEach((j, rank) => (own[j] = rank));
    return own;
  });
  const starts: number[][] = [];
  for (const neighbours of NEIGHBOURS) {
    await breathe(signal);
    const reach = Math.min(neighbours, (neighbours * all.length) / k / 20);
    const links = all.map((i) =>
      all.map((j) => Math.exp((-2 * ranks[i][j]) / reach) + Math.exp((-2 * ranks[j][i]) / reach)),
    );
    const degrees = links.map((line) => mean(line) * line.length);
    const scaled = links.map((line, i) =>
      Float32Array.from(line, (link, j) => link / Math.sqrt(degrees[i] * degrees[j])),
    );
    const points = await embed(backend, scaled, k, draws);
    const tries = await mapFew(
      range(10),
      () => {
        const { clusters, centroids } = kmeans(points, k, { seed: draws.below(2 ** 31) });
        return { clusters, tightness: mean(points.map((point, i) => dot(point, centroids[clusters[i]]))) };
      },
      signal,
      1,
    );
    starts.push(tries[argmax(tries.map(({ tightness }) => tightness))].clusters);
  }
  return starts;
}
