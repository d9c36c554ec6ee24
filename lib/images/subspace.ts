// The leading eigenvectors of a symmetric matrix, up to a rotation among them, by power iteration.
import type { Draws } from '../core/draws.js';
import { orthonormal } from './kernels/algebra.js';
import type { Backend } from './kernels/backend.js';

export const randomVectors = (count: number, length: number, draws: Draws): Float32Array =>
  new Float32Array(count * length).map(() => draws.uniform() - 0.5);

/** Orthonormal rows of some length, as many as the start has. `multiply` applies the matrix to each row. */
export async function leadingSubspace(
  backend: Backend,
  start: Float32Array,
  length: number,
  rounds: number,
  multiply: (vectors: Float32Array) => Promise<Float32Array>,
): Promise<Float32Array> {
  let vectors = start;
  for (let round = 0; round < rounds; round++)
    vectors = await orthonormal(backend, await multiply(vectors), length);
  return vectors;
}
