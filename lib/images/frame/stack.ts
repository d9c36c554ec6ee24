// Turns images into one array at the template's size and contrast.
import { median, rows, scale } from '../../core/arrays.js';
import { LimitError } from '../../core/errors.js';
import { mapFew } from '../../core/map-few.js';
import { checkRoom } from '../../core/memory.js';
import { statsOf, type Stats } from '../../core/stats.js';
import { inSlices } from '../../core/tasks.js';
import { fewOf, nameOf, pixelsOf, planesOf, type ImageSource, type Size } from '../image.js';
import { resize, resizePlanes } from '../kernels/resize.js';
import { evenContrast } from './contrast.js';

/** Against the reference noise's 1. */
export const VARIANCE = 10;
const DEFAULT_SIDE = 100;
export const SMALLEST_SIDE = 4;

export function medianSize(images: readonly Size[]): Size {
  return {
    width: median(images.map(({ width }) => width)),
    height: median(images.map(({ height }) => height)),
  };
}

export function defaultSize(images: readonly Size[]): Size {
  const aspect = median(images.map(({ width, height }) => width / height));
  const side = (share: number): number =>
    Math.max(SMALLEST_SIDE, Math.round(DEFAULT_SIDE * Math.min(share, 1)));
  return { width: side(aspect), height: side(1 / aspect) };
}

/** What gives an image the standard variance. */
export const gainOf = ({ variance }: Stats): number => (variance > 0 ? Math.sqrt(VARIANCE / variance) : 0);

/** The image with mean 0 and the standard variance, by default in place. A constant one becomes zero. */
export async function standardize(image: Float32Array, out = image, stats?: Stats): Promise<Float32Array> {
  stats ??= await statsOf(image);
  const { mean } = stats;
  const gain = gainOf(stats);
  await inSlices(image.length, (first, end) => {
    for (let i = first; i < end; i++) out[i] = (image[i] - mean) * gain;
  });
  return out;
}

/** A copy of a stack at another size, with each image standardised. */
export async function standardizedAt(stack: Float32Array, from: Size, to: Size): Promise<Float32Array> {
  const images = rows(stack, from.width * from.height);
  const copy = new Float32Array(images.length * to.width * to.height);
  await mapFew(rows(copy, to.width * to.height), async (slot, i) =>
    standardize(await resize(images[i], from, to), slot),
  );
  return copy;
}

export interface Stacking {
  size: Size;
  normalize: boolean;
  localContrast?: boolean;
}

export interface Stack {
  /** Image x pixel. */
  grey: Float32Array;
  /** For each image that has colour, its two planes, scaled as its grey plane was. */
  chroma: (Float32Array | undefined)[];
  /** For each image, those of its grey plane before it was normalised. */
  stats: Stats[];
}

/** A larger sum of squares would overflow float32 in the pursuit. */
const MOST_ENERGY = 1e24;

/** `first` is the place of images[0] in the caller's list, for naming it. */
export async function stackPlanes(
  images: readonly ImageSource[],
  { size, normalize, localContrast, colour }: Stacking & { colour: boolean },
  signal?: AbortSignal,
  first = 0,
): Promise<Stack> {
  const pixels = size.width * size.height;
  checkRoom(`${images.length} images of ${size.width}x${size.height}`, images.length * pixels, 4);
  const stack: Stack = {
    grey: new Float32Array(images.length * pixels),
    chroma: images.map(() => undefined),
    stats: [],
  };
  const place = async (image: ImageSource, i: number): Promise<Stats> => {
    const { data, chroma } = colour
      ? await planesOf(image, first + i)
      : { data: await pixelsOf(image, first + i) };
    const slot = stack.grey.subarray(i * pixels, (i + 1) * pixels);
    slot.set(await resize(data, image, size));
    if (localContrast) slot.set(await evenContrast(slot, size));
    const stats = await statsOf(slot);
    if (normalize) await standardize(slot, slot, stats);
    else if (stats.energy > MOST_ENERGY) {
      throw new LimitError(
        `${nameOf(image, first + i)} has pixels too large to square in float32. Scale them down.`,
      );
    }
    if (chroma)
      stack.chroma[i] = scale(await resizePlanes(chroma, image, size), normalize ? gainOf(stats) : 1);
    return stats;
  };
  stack.stats = await mapFew(images, place, signal, fewOf(images));
  return stack;
}

/** Image x pixel, in grey. */
export async function stackImages(
  images: readonly ImageSource[],
  stacking: Stacking,
  signal?: AbortSignal,
  first = 0,
): Promise<Float32Array> {
  return (await stackPlanes(images, { ...stacking, colour: false }, signal, first)).grey;
}

/** Image x (grey, Cb, Cr) x pixel. */
export function withChroma({ grey, chroma }: Pick<Stack, 'grey' | 'chroma'>): Float32Array {
  const pixels = grey.length / chroma.length;
  const planes = new Float32Array(3 * grey.length);
  rows(grey, pixels).forEach((plane, i) => {
    planes.set(plane, 3 * i * pixels);
    planes.set(chroma[i] ?? [], (3 * i + 1) * pixels);
  });
  return planes;
}
