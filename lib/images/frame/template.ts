// A set of wavelets on an image grid, and their pooled responses to images.
import type { Size } from '../image.js';
import type { Backend, DeviceArray } from '../kernels/backend.js';
import type { Bank } from '../kernels/bank.js';
import type { Basis } from '../kernels/basis.js';
import type { Wavelet } from '../kernels/types.js';
import type { Dictionary } from './dictionary.js';

export interface Template {
  size: Size;
  dictionary: Dictionary;
  /** A Gabor has two weights, cos then sin, and a DoG one. */
  wavelets: readonly Wavelet[];
  shift: number;
}

const STRIP = 12;

/**
 * Drops repeats, and orders the rest in strips by their lower edge. Wavelets that overlap are
 * then close in the list, which keeps the zeros of their Gram matrix and its factor in blocks.
 */
export function arrange(wavelets: readonly Wavelet[], dictionary: Dictionary, { height }: Size): Wavelet[] {
  const distinct = new Map(wavelets.map(({ filter, y, x }) => [`${filter} ${y} ${x}`, { filter, y, x }]));
  const strip = ({ filter, y }: Wavelet): number =>
    Math.floor(Math.min(y + dictionary.bandOf(filter).half, height + STRIP) / STRIP);
  return [...distinct.values()].sort((a, b) => strip(a) - strip(b) || a.x - b.x);
}

export function basisOf(backend: Backend, { dictionary, size, wavelets }: Template): Promise<Basis> {
  return backend.createBasis(dictionary, size, wavelets);
}

/** Image x weight: each part's largest absolute response over the wavelet's poses. */
export async function pooledResponses(
  bank: Bank,
  images: DeviceArray,
  { dictionary, wavelets, shift }: Template,
): Promise<Float32Array> {
  const pairs = await bank.pool(images, shift, wavelets);
  const gains = await bank.gains(wavelets);
  const slots = wavelets.flatMap(({ filter }, i) => [2 * i, 2 * i + 1].slice(0, dictionary.partsOf(filter)));
  const pooled = new Float32Array((images.length / bank.pixels) * slots.length);
  for (let first = 0, out = 0; first < pairs.length; first += 2 * wavelets.length) {
    for (let i = 0; i < slots.length; i++) pooled[out++] = pairs[first + slots[i]] * gains[i];
  }
  return pooled;
}
