// Blurs. Near an edge, each gives a mean of the values that there are.
import { range, sum } from '../core/arrays.js';
import type { Size } from './image.js';
import type { Maps } from './kernels/types.js';

/** Deviations beyond which a Gaussian is cut off. */
export const GAUSSIAN_REACH = 2.5;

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

/** The weights, which add up to 1, of the places within `reach` of a centre on an axis of some `length`. */
export function gaussianWeights(
  length: number,
  centre: number,
  deviation: number,
  reach: number,
): { first: number; weights: number[] } {
  const first = Math.max(0, Math.ceil(centre - reach));
  const last = Math.min(length - 1, Math.floor(centre + reach));
  const heights = range(last - first + 1).map((i) =>
    Math.exp(-((first + i - centre) ** 2) / (2 * deviation ** 2)),
  );
  const total = sum(heights);
  return { first, weights: heights.map((height) => height / total) };
}

/** Of each channel of one map. The deviation is in cells. */
export function gaussianBlur(maps: Maps, deviation: number): Maps {
  const along = (from: Float32Array, length: number, step: number): Float32Array => {
    const to = new Float32Array(from.length);
    for (let at = 0; at < length; at++) {
      const { first, weights } = gaussianWeights(
        length,
        at,
        deviation,
        Math.ceil(GAUSSIAN_REACH * deviation),
      );
      for (let k = 0; k < weights.length; k++) {
        const weight = weights[k];
        const offset = (first + k - at) * step;
        for (let start = at * step; start < from.length; start += length * step) {
          for (let i = start; i < start + step; i++) to[i] += weight * from[i + offset];
        }
      }
    }
    return to;
  };
  const across = along(maps.data, maps.columns, maps.channels);
  return { ...maps, data: along(across, maps.rows, maps.columns * maps.channels) };
}
