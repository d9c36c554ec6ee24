// Where EM starts. From random groups it finds poor optima, so each image is first used as a template
// for every other, and the graph of near neighbours is cut by spectral clustering.
import { argmax, dot, joined, mean, range, rows, sum, toUnit } from '../../../core/arrays.js';
import type { Draws } from '../../../core/draws.js';
import { mapFew } from '../../../core/map-few.js';
import { breathe } from '../../../core/tasks.js';
import { rowProducts, times } from '../../kernels/algebra.js';
import type { Backend } from '../../kernels/backend.js';
import type { Maps } from '../../kernels/types.js';
import { leadingSubspace, randomVectors } from '../../subspace.js';
import { transposed } from '../../transpose.js';
import { countOf } from '../features.js';
import { homesOf } from './deformable.js';
import type { Recipe } from './descriptors.js';

/** How many neighbours count, in each start. */
const NEIGHBOURS = [6, 14];
/** With fewer images than this to a cluster, they are fewer in proportion. */
const USUAL_CLUSTER = 20;
/** The matrix is squared so many times, and then applied so many. */
const SQUARINGS = 4;
const POWER_ROUNDS = 25;
/** Runs of k-means for each start. */
const TRIES = 10;

/** Image x view: adds how unusually well one part of each image matches in the others. `products` is image x place x view. */
async function addSurprises(
  totals: Float32Array,
  products: readonly Float32Array[],
  count: number,
): Promise<void> {
  const views = 2 * count;
  const best = new Float32Array(views);
  for (let image = 0; image < count; image++) {
    await breathe();
    best.fill(-1);
    for (const some of products) {
      const length = some.length / count;
      for (let first = image * length; first < (image + 1) * length; first += views) {
        // The greater of two, with no branch to mispredict.
        for (let i = 0; i < views; i++)
          best[i] = (best[i] + some[first + i] + Math.abs(best[i] - some[first + i])) / 2;
      }
    }
    best[2 * image] = best[2 * image + 1] = 0;
    const centre = sum(best) / (views - 2);
    const variance = dot(best, best) / (views - 2) - centre ** 2;
    // A few parts that match unusually well say more than many that match a little.
    const gain = 1 / (4 * Math.max(variance, 1e-12));
    for (let i = 0; i < views; i++)
      totals[image * views + i] += gain * (best[i] - centre + Math.abs(best[i] - centre)) ** 2;
  }
}

/** Image x image. Views 2i and 2i + 1 are of image i. */
export async function affinities(
  backend: Backend,
  recipe: Recipe,
  views: Maps,
  signal?: AbortSignal,
): Promise<Float32Array[]> {
  const { columns, channels } = views;
  const count = countOf(views) / 2;
  /** Cell x view x dimension. */
  const { data: cells } = transposed({ ...views, rows: 2 * count, columns: views.rows * columns });
  const each = 2 * count * channels;
  const near = (at: number, length: number): [first: number, end: number] => [
    Math.max(0, at - recipe.slide),
    Math.min(length, at + recipe.slide + 1),
  ];
  const totals = new Float32Array(2 * count * count);
  const productsAt = (home: number): Promise<Float32Array[]> => {
    const own = rows(cells.subarray(home * each, (home + 1) * each), channels);
    const parts = joined(own.filter((_, view) => view % 2 === 0));
    const [top, bottom] = near(Math.floor(home / columns), views.rows);
    const [left, right] = near(home % columns, columns);
    return Promise.all(
      range(bottom - top).map((i) => {
        const first = (top + i) * columns;
        return rowProducts(
          backend,
          parts,
          cells.subarray((first + left) * each, (first + right) * each),
          channels,
        );
      }),
    );
  };
  // The next home's products are made while these are added, which is always done in one order.
  const homes = homesOf(recipe, views);
  let products = await productsAt(homes[0]);
  for (const i of range(homes.length)) {
    signal?.throwIfAborted();
    const next = i + 1 < homes.length ? productsAt(homes[i + 1]) : [];
    [products] = await Promise.all([next, addSurprises(totals, products, count)]);
  }

  const directed = rows(totals, 2 * count).map((line, own) =>
    Float32Array.from(range(count), (i) => (i === own ? 0 : Math.max(line[2 * i], line[2 * i + 1]))),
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
  for (let i = 0; i < SQUARINGS; i++) power = await times(backend, power, power, size);
  const start = randomVectors(k, size, draws);
  const vectors = await leadingSubspace(backend, start, size, POWER_ROUNDS, (own) =>
    times(backend, own, power, size),
  );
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
  const ranks = await mapFew(affinity, (line, i) => {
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
    const reach = Math.min(neighbours, (neighbours * all.length) / k / USUAL_CLUSTER);
    const links = await mapFew(all, (i) =>
      all.map((j) => Math.exp((-2 * ranks[i][j]) / reach) + Math.exp((-2 * ranks[j][i]) / reach)),
    );
    const degrees = links.map(sum);
    const scaled = await mapFew(links, (line, i) =>
      Float32Array.from(line, (link, j) => link / Math.sqrt(degrees[i] * degrees[j])),
    );
    const points = await embed(backend, scaled, k, draws);
    const tries = await mapFew(
      range(TRIES),
      () => {
        const { clusters, centroids } = kmeans(points, k, { seed: draws.below(2 ** 31) });
        return { clusters, tightness: mean(points.map((point, i) => dot(point, centroids[clusters[i]]))) };
      },
      signal,
      1,
    );
    starts.push(tries[argmax(tries.map(({ tightness }) => tightness))].clusters);
  }
  // The starts often agree, but for the clusters' numbers.
  const renumbered = starts.map((start) => start.map((cluster) => start.indexOf(cluster)).join());
  return starts.filter((_, i) => renumbered.indexOf(renumbered[i]) === i);
}
