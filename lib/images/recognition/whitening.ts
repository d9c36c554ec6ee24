// Descriptors: windows of maps in a few whitened coordinates, at unit length (Coates and Ng, 2011). The coordinates
// span the leading subspace of some windows and of their mirror images.
import { addTo, joined, rows, spreadOf } from '../../core/arrays.js';
import type { Draws } from '../../core/draws.js';
import { columnProducts, orthonormal, rowProducts, times } from '../kernels/algebra.js';
import type { Backend } from '../kernels/backend.js';
import { rounded } from '../rounding.js';
import { leadingSubspace, randomVectors } from '../subspace.js';

const ROUNDS = 4;
/** Of the mean variance. It is added to each direction's, so that the faint ones are not raised all the way. */
const RIDGE = 1;
/** A projection is rounded to this share of its deviation. */
const ROUNDING = 1 / 64;

export interface WindowShape {
  /** A window's side, in cells. */
  side: number;
  channels: number;
  dimensions: number;
  /** The channel that each becomes in a mirror image. */
  mirrorChannel: (channel: number) => number;
}

export const windowSize = ({ side, channels }: WindowShape): number => side * side * channels;

export function mirrorWindows(
  { side, channels, mirrorChannel }: WindowShape,
  windows: Float32Array,
): Float32Array {
  const size = side * side * channels;
  const sources = new Int32Array(size).map((_, i) => {
    const cell = Math.floor(i / channels);
    return (cell + side - 1 - 2 * (cell % side)) * channels + mirrorChannel(i % channels);
  });
  const mirrors = new Float32Array(windows.length);
  for (let first = 0; first < windows.length; first += size) {
    for (let i = 0; i < size; i++) mirrors[first + i] = windows[first + sources[i]];
  }
  return mirrors;
}

/** Scales each row to unit length, in place. The rows are so short that making a view of each would cost more. */
export function toUnitRows(values: Float32Array, width: number): Float32Array {
  for (let first = 0; first < values.length; first += width) {
    let squares = 0;
    for (let i = first; i < first + width; i++) squares += values[i] * values[i];
    const gain = 1 / (Math.sqrt(squares) || 1);
    for (let i = first; i < first + width; i++) values[i] *= gain;
  }
  return values;
}

/** Window x dimension, each at unit length. */
export async function descriptorsOf(
  backend: Backend,
  shape: WindowShape,
  projection: Float32Array,
  windows: Float32Array,
): Promise<Float32Array> {
  return toUnitRows(await rowProducts(backend, windows, projection, windowSize(shape)), shape.dimensions);
}

/** The projection from windows to descriptors: dimension x window. */
export async function whitening(
  backend: Backend,
  shape: WindowShape,
  windows: Float32Array,
  draws: Draws,
): Promise<Float32Array> {
  const size = windowSize(shape);
  const mirror = (some: Float32Array): Float32Array => mirrorWindows(shape, some);
  const moments = await columnProducts(backend, windows, windows, windows.length / size);
  const variance = rows(moments, size).reduce((total, line, i) => total + line[i], 0) / size;
  const spread = async (vectors: Float32Array): Promise<Float32Array> => {
    const product = await times(backend, vectors, moments, size);
    addTo(product, mirror(await times(backend, mirror(vectors), moments, size)));
    addTo(product, vectors, 2 * RIDGE * variance + 1);
    return product;
  };
  // A start that holds its own mirror image keeps doing so, and then mirroring only rotates the coordinates.
  const half = randomVectors(shape.dimensions / 2, size, draws);
  const vectors = await leadingSubspace(backend, joined([half, mirror(half)]), size, ROUNDS, spread);
  const projection = await orthonormal(backend, vectors, size, await spread(vectors));
  return rounded(projection, ROUNDING * spreadOf(projection)[1]);
}
