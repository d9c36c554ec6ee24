// The few long loops that stay in JavaScript. V8 compiles them once here, and again and again inside
// the async functions that would otherwise hold them.

/** E[z z'] for each step, from moments that hold E[z] and Cov[z]. */
export function secondMoments(moments: Float64Array, width: number): Float64Array {
  const out = moments.slice();
  for (let at = 0; at < out.length; at += width * width) {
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
  for (let block = 0; block * size < blocks.length; block++) {
    const weight = weights ? weights[block] : 1;
    for (let i = 0; i < size; i++) total[i] += weight * blocks[block * size + i];
  }
  return total;
}

/** Adds `amount` times `from`, in place. */
export function addScaled(to: Float64Array, amount: number, from: Float64Array): Float64Array {
  for (let i = 0; i < from.length; i++) to[i] += amount * from[i];
  return to;
}

/** For each row of a padded matrix, the weighted sum of its squares. */
export function rowSquares(matrix: Float64Array, width: number, weights: readonly number[]): Float64Array {
  const out = new Float64Array(matrix.length / width);
  for (let row = 0; row < out.length; row++) {
    for (let k = 0; k < weights.length; k++) out[row] += weights[k] * matrix[row * width + k] ** 2;
  }
  return out;
}
