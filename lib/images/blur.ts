// Blurs. Near an edge, each gives a mean of the values that there are.
import { range, sum } from '../core/arrays.js';
import type { Size } from './image.js';
import { times } from './kernels/algebra.js';
import type { Backend } from './kernels/backend.js';
import type { Maps } from './kernels/types.js';
import { transposed } from './transpose.js';

/** Deviations beyond which a Gaussian is cut off. */
const GAUSSIAN_REACH = 2.5;

/** The mean of the square about each pixel. */
export function boxBlur(image: Float32Array, { width, height }: Size, radius: number): Float32Array {
  const transposing = (from: Float32Array, length: number, lines: number): Float32Array => {
    const to = new Float32Array(from.length);
    const sums = new Float64Array(length + 1);
    for (let line = 0; line < lines; line++) {
      for (let i = 0; i < length; i++) sums[i + 1] = sums[i] + from[line * length + i];
      for (let i = 0; i < length; i++) {
        const first = Math.max(0, i - radius);
        const end = Math.min(length, i + radius + 1);
        to[i * lines + line] = (sums[end] - sums[first]) / (end - first);
      }
    }
    return to;
  };
  return transposing(transposing(image, width, height), height, width);
}

/** Two box blurs, whose weights fall off in a straight line. */
export const tentBlur = (image: Float32Array, size: Size, radius: number): Float32Array =>
  boxBlur(boxBlur(image, size, radius), size, radius);

/** `to` x `from`: a Gaussian blur along an axis, whose deviation is in the old cells, at the centres of the new ones. */
export function blurMatrix(
  from: number,
  to: number,
  deviation: number,
  reach = Math.max(1, GAUSSIAN_REACH * deviation),
): Float32Array {
  const matrix = new Float32Array(to * from);
  for (let i = 0; i < to; i++) {
    const centre = ((i + 0.5) * from) / to - 0.5;
    const first = Math.max(0, Math.ceil(centre - reach));
    const last = Math.min(from - 1, Math.floor(centre + reach));
    const heights = range(last - first + 1).map((j) =>
      Math.exp(-((first + j - centre) ** 2) / (2 * deviation ** 2)),
    );
    const total = sum(heights);
    matrix.set(
      heights.map((height) => height / total),
      i * from + first,
    );
  }
  return matrix;
}

/** Of each channel of one map. The deviation is in cells. */
export async function gaussianBlur(backend: Backend, maps: Maps, deviation: number): Promise<Maps> {
  const { rows, columns } = maps;
  const along = (cells: number): Float32Array =>
    blurMatrix(cells, cells, deviation, Math.ceil(GAUSSIAN_REACH * deviation));
  const down = await times(backend, along(rows), maps.data, rows);
  const across = await times(backend, along(columns), transposed({ ...maps, data: down }).data, columns);
  return transposed({ ...maps, rows: columns, columns: rows, data: across });
}
