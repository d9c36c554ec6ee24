// Sums over the blocks of steps, and over the rows of W.
import { tabulate } from '../../core/arrays.js';

/** E[z z'] for each step, from moments that hold E[z] and Cov[z]. */
export function secondMoments(
  moments: Float64Array,
  width: number,
  out: Float64Array = new Float64Array(moments.length),
): Float64Array {
  const square = width * width;
  out.set(moments);
  for (let at = 0; at < moments.length; at += square) {
    for (let a = 1; a < width; a++) {
      const mean = moments[at + a];
      for (let b = 1; b < width; b++) out[at + a * width + b] += mean * moments[at + b];
    }
  }
  return out;
}

/** The sum of the blocks of `size` numbers, each times its weight if there are any. */
export function sumBlocks(blocks: Float64Array, size: number, weights?: Float64Array): Float64Array {
  const total = new Float64Array(size);
  for (let block = 0; block < blocks.length / size; block++) {
    const weight = weights ? weights[block] : 1;
    for (let i = 0; i < size; i++) total[i] += weight * blocks[block * size + i];
  }
  return total;
}

/** For each row of a padded matrix, the weighted sum of its squares. */
export function rowSquares(matrix: Float64Array, width: number, weights: readonly number[]): Float64Array {
  const sumOf = (row: number): number => {
    let total = 0;
    for (let k = 0; k < weights.length; k++) total += weights[k] * matrix[row * width + k] ** 2;
    return total;
  };
  return tabulate(matrix.length / width, sumOf);
}
