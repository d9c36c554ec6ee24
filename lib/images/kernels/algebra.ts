// Dense algebra on the host. A matrix is its rows, one after another.
import { Algebra } from '../../addon/field.js';
import { randomKey } from '../../addon/random.js';
import { extent } from '../../core/arrays.js';
import type { Draws } from '../../core/draws.js';
import type { Backend } from './backend.js';
import { call } from './operations.js';

async function multiply(
  { host }: Backend,
  a: Float32Array,
  b: Float32Array,
  depth: number,
  transposeA: 0 | 1,
  transposeB: 0 | 1,
  product: Float32Array = new Float32Array((a.length / depth) * (b.length / depth)),
): Promise<Float32Array> {
  await call('multiply', { backend: host, a, b, depth, transposeA, transposeB, product });
  return product;
}

/** A B, where B has `depth` rows. */
export const times = (
  backend: Backend,
  a: Float32Array,
  b: Float32Array,
  depth: number,
  out?: Float32Array,
): Promise<Float32Array> => multiply(backend, a, b, depth, 0, 0, out);

/** The mean of a matrix's rows. */
export function meanRow(backend: Backend, matrix: Float32Array, width: number): Promise<Float32Array> {
  const count = matrix.length / width;
  return times(backend, new Float32Array(count).fill(1 / count), matrix, count);
}

/** Standard normal numbers. */
export async function normals(draws: Draws, count: number): Promise<Float32Array> {
  using algebra = await Algebra.open(1);
  return await algebra.normals(randomKey(draws.below(2 ** 32), 0), count);
}

/** A B': each row of A against each row of B, all `width` long. */
export const rowProducts = (
  backend: Backend,
  a: Float32Array,
  b: Float32Array,
  width: number,
): Promise<Float32Array> => multiply(backend, a, b, width, 0, 1);

/** A' B: each column of A against each column of B, all `height` long. */
export const columnProducts = (
  backend: Backend,
  a: Float32Array,
  b: Float32Array,
  height: number,
): Promise<Float32Array> => multiply(backend, a, b, height, 1, 0);

/**
 * Solves positive definite systems L L' of one size, in float64. Each has an equal share of the rows of
 * `sides`, whose columns are the right-hand sides. With `half`, it divides by L alone.
 */
export async function solve(
  { host }: Backend,
  matrices: Float32Array,
  sides: Float32Array,
  size: number,
  { half = false } = {},
): Promise<Float32Array> {
  const values = sides.slice();
  await call('solve', { backend: host, matrices, values, size, half: Number(half) });
  return values;
}

/** The inverses of such matrices, or with `half` those of their factors L. */
export function invert(
  backend: Backend,
  matrices: Float32Array,
  size: number,
  options?: { half?: boolean },
): Promise<Float32Array> {
  const identities = new Float32Array(matrices.length);
  for (let row = 0; row < matrices.length / size; row++) identities[row * size + (row % size)] = 1;
  return solve(backend, matrices, identities, size, options);
}

/** Mixes the rows of `vectors` so that they are orthonormal under the inner product a . duals(b). */
export async function orthonormal(
  backend: Backend,
  vectors: Float32Array,
  width: number,
  duals = vectors,
): Promise<Float32Array> {
  const count = vectors.length / width;
  const gram = await rowProducts(backend, vectors, duals, width);
  // Products in float32 may leave it just short of positive definite.
  const ridge = 1e-5 * extent(gram)[1];
  for (let i = 0; i < gram.length; i += count + 1) gram[i] += ridge;
  return solve(backend, gram, vectors, count, { half: true });
}
