// Dense algebra on the host. A matrix is its rows, one after another.
import type { Backend } from './backend.js';
import { call } from './handle.js';

async function multiply(
  { host }: Backend,
  a: Float32Array,
  b: Float32Array,
  depth: number,
  transposeA: 0 | 1,
  transposeB: 0 | 1,
): Promise<Float32Array> {
  const product = new Float32Array((a.length / depth) * (b.length / depth));
  await call('multiply', { backend: host, a, b, depth, transposeA, transposeB, product });
  return product;
}

/** A B, where B has `depth` rows. */
export const times = (
  backend: Backend,
  a: Float32Array,
  b: Float32Array,
  depth: number,
): Promise<Float32Array> => multiply(backend, a, b, depth, 0, 0);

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

/** Solves positive definite systems of one size, in float64. Each has an equal share of `sides`' rows. */
export async function solve(
  { host }: Backend,
  matrices: Float32Array,
  sides: Float32Array,
  size: number,
): Promise<Float32Array> {
  const values = sides.slice();
  await call('solve', { backend: host, matrices, values, size });
  return values;
}
