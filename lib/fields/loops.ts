// The long float64 sums that stay in JavaScript. Each lets the event loop turn as it goes.
import { CALL, tabulate } from '../core/loops.js';
import { inSlices } from '../core/tasks.js';

/** E[z z'] for each step, from moments that hold E[z] and Cov[z]. */
export async function secondMoments(
  moments: Float64Array,
  width: number,
  out: Float64Array = new Float64Array(moments.length),
): Promise<Float64Array> {
  const square = width * width;
  const slice = (first: number, end: number): void => {
    out.set(moments.subarray(first * square, end * square), first * square);
    for (let at = first * square; at < end * square; at += square) {
      for (let a = 1; a < width; a++) {
        const mean = moments[at + a];
        for (let b = 1; b < width; b++) out[at + a * width + b] += mean * moments[at + b];
      }
    }
  };
  await inSlices(moments.length / square, slice, { cost: square });
  return out;
}

/** The sum of the blocks of `size` numbers, each times its weight if there are any. */
export async function sumBlocks(
  blocks: Float64Array,
  size: number,
  weights?: Float64Array,
): Promise<Float64Array> {
  const total = new Float64Array(size);
  const slice = (first: number, end: number): void => {
    for (let block = first; block < end; block++) {
      const weight = weights ? weights[block] : 1;
      for (let i = 0; i < size; i++) total[i] += weight * blocks[block * size + i];
    }
  };
  await inSlices(blocks.length / size, slice, { cost: size });
  return total;
}

/** a + amount * b, in place unless there is an `out`. */
export async function addScaled(
  a: Float64Array,
  amount: number,
  b: Float64Array,
  out = a,
): Promise<Float64Array> {
  await inSlices(b.length, (first, end) => {
    for (let i = first; i < end; i++) out[i] = a[i] + amount * b[i];
  });
  return out;
}

/** For each row of a padded matrix, the weighted sum of its squares. */
export function rowSquares(
  matrix: Float64Array,
  width: number,
  weights: readonly number[],
): Promise<Float64Array> {
  const sumOf = (row: number): number => {
    let total = 0;
    for (let k = 0; k < weights.length; k++) total += weights[k] * matrix[row * width + k] ** 2;
    return total;
  };
  return tabulate(matrix.length / width, sumOf, width / CALL);
}
