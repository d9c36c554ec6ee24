// The long loops that stay in JavaScript. Each lets the event loop turn as it goes.
import { inSlices } from '../core/tasks.js';

/** A call of a small function costs as much as this many plain items. */
const CALL = 8;

/** Calls `visit` with each index. `cost` is how many times more it does than a small function. */
export function forEach(length: number, visit: (index: number) => void, cost = 1): Promise<void> {
  const slice = (first: number, end: number): void => {
    for (let i = first; i < end; i++) visit(i);
  };
  return inSlices(length, slice, { cost: CALL * cost });
}

export async function tabulate(
  length: number,
  valueOf: (index: number) => number,
  cost = 1,
): Promise<Float64Array> {
  const out = new Float64Array(length);
  await forEach(length, (i) => (out[i] = valueOf(i)), cost);
  return out;
}

/** The numbers from `first` up to `end` that pass. */
export async function indicesWhere(
  first: number,
  end: number,
  test: (index: number) => boolean,
): Promise<Int32Array> {
  const out = new Int32Array(end - first);
  let count = 0;
  await forEach(out.length, (i) => {
    if (test(first + i)) out[count++] = first + i;
  });
  return out.slice(0, count);
}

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
