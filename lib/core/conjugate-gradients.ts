// Solves A x = b for a positive definite A that is known only by its products (Hestenes and Stiefel, 1952).
import { addTo, dot } from './arrays.js';

/** Writes a matrix times `vector` to `out`. */
export type Product = (vector: Float64Array, out: Float64Array) => void | Promise<void>;

export interface LinearSystem {
  multiply: Product;
  /** Multiplies by something near the inverse of A. */
  precondition?: Product;
  /** It stops when the residual has shrunk to this share of b, or after so many iterations. */
  tolerance: number;
  iterations: number;
  /** It also stops when the residual's product with its preconditioned self is this small. */
  negligible?: number;
}

/** Starts from zero. `residual` holds b, and is overwritten. */
export async function conjugateGradients(
  { multiply, precondition, tolerance, iterations, negligible = 0 }: LinearSystem,
  residual: Float64Array,
): Promise<Float64Array> {
  const solution = new Float64Array(residual.length);
  const direction = new Float64Array(residual.length);
  const product = new Float64Array(residual.length);
  const descent = precondition ? product : residual;
  let enough = 0;
  let last = Infinity;
  for (let iteration = 0; iteration < iterations; iteration++) {
    await precondition?.(residual, descent);
    const squares = dot(residual, descent);
    enough ||= tolerance ** 2 * squares;
    if (!(squares > Math.max(enough, negligible))) break;
    addTo(descent, direction, squares / last, direction);
    await multiply(direction, product);
    const step = squares / dot(direction, product);
    addTo(solution, direction, step);
    addTo(residual, product, -step);
    last = squares;
  }
  return solution;
}
