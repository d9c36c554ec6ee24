// Probabilistic PCA of complete data, whose maximum-likelihood answer is the principal components
// (Tipping and Bishop, 1999). Each example is about mean + W z, where z has unit variance.
import { addTo, dot, joined, range, rows, scale } from '../../core/arrays.js';
import { Draws } from '../../core/draws.js';
import { eigen, matrixOf } from '../../core/matrices.js';
import { breathe } from '../../core/tasks.js';
import { meanRow, orthonormal, rowProducts, times } from '../kernels/algebra.js';
import type { Backend } from '../kernels/backend.js';
import { randomVectors } from '../subspace.js';

export interface Components {
  rank: number;
  /** The mean, and then each column of W, as rows. */
  loadings: Float32Array;
  /** Example x rank: z. */
  scores: Float32Array;
}

/** With twice the rank and a few more, this many rounds of subspace iteration find the components well. */
const ROUNDS = 3;
const SPARE_DIRECTIONS = 4;
/** A component with less than this share of the data's energy is rounding error. */
const NEGLIGIBLE = 1e-6;

/** A few mixes of the rows that hold their leading components. */
async function leadingMixes(
  backend: Backend,
  data: Float32Array,
  width: number,
  wanted: number,
): Promise<Float32Array> {
  const count = data.length / width;
  if (count <= wanted) return data;
  let mixes = await times(backend, randomVectors(wanted, count, new Draws()), data, count);
  for (let round = 0; round < ROUNDS; round++) {
    const shares = await rowProducts(backend, await orthonormal(backend, mixes, width), data, width);
    mixes = await times(backend, await orthonormal(backend, shares, count), data, count);
  }
  return mixes;
}

/** At most `most` components of the rows of `data`, which are centred in place. */
export async function principalComponents(
  backend: Backend,
  data: Float32Array,
  width: number,
  most: number,
): Promise<Components> {
  const count = data.length / width;
  const mean = await meanRow(backend, data, width);
  let spread = 0;
  for (const row of rows(data, width)) {
    await breathe();
    addTo(row, mean, -1);
    spread += dot(row, row) / count;
  }
  const least = NEGLIGIBLE * (dot(mean, mean) + spread);
  if (most === 0 || spread <= least) return { rank: 0, loadings: mean, scores: new Float32Array() };

  const mixes = await leadingMixes(backend, data, width, 2 * most + SPARE_DIRECTIONS);
  const size = mixes.length / width;
  const gram = await rowProducts(backend, mixes, mixes, width);
  const { vectors, values } = eigen(matrixOf(size, size, (i, j) => gram[i * size + j] / count));
  const rank = Math.max(1, values.slice(0, most).filter((variance) => variance > least).length);
  const turn = Float32Array.from(range(rank).flatMap((k) => vectors.getColumn(k)));
  const axes = await times(backend, scale(turn, count ** -0.5), mixes, size);
  const scores = (await rowProducts(backend, data, axes, width)).map(
    (product, i) => product / values[i % rank],
  );
  return { rank, loadings: joined([mean, axes]), scores };
}

/** Example x (1 + rank): a 1 for the mean, and then z. */
export function withMean({ rank, scores }: Components, count: number): Float32Array {
  const all = new Float32Array(count * (rank + 1)).fill(1);
  for (let i = 0; i < count; i++) all.set(scores.subarray(i * rank, (i + 1) * rank), i * (rank + 1) + 1);
  return all;
}

/** mean + W z, for each row of `latents`, which starts with its 1. */
export const rebuild = (
  backend: Backend,
  { rank, loadings }: Components,
  latents: Float32Array,
): Promise<Float32Array> => times(backend, latents, loadings, rank + 1);

/** For each row of `data`, the nearest mean + W z. */
export async function projected(
  backend: Backend,
  { rank, loadings }: Omit<Components, 'scores'>,
  data: Float32Array,
): Promise<Float32Array> {
  const width = loadings.length / (rank + 1);
  const mean = loadings.subarray(0, width);
  let nearest: Float32Array = new Float32Array(data.length);
  if (rank > 0) {
    const axes = await orthonormal(backend, loadings.subarray(width), width);
    const centred = joined(rows(data, width).map((row) => addTo(row.slice(), mean, -1)));
    nearest = await times(backend, await rowProducts(backend, centred, axes, width), axes, rank);
  }
  for (const row of rows(nearest, width)) addTo(row, mean);
  return nearest;
}
