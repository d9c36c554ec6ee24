// Turns images into one array at the template's size and contrast.
import { median } from '../../core/arrays.js';
import { LimitError } from '../../core/errors.js';
import { mapFew } from '../../core/map-few.js';
import { checkRoom } from '../../core/memory.js';
import { statsOf } from '../../core/stats.js';
import { inSlices } from '../../core/tasks.js';
import { fewOf, nameOf, pixelsOf, type ImageSource, type Size } from '../image.js';
import { resize } from '../kernels/resize.js';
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

/** The image with mean 0 and the standard variance, by default in place. A constant one becomes zero. */
export async function standardize(image: Float32Array, out = image): Promise<Float32Array> {
  const { mean, variance } = await statsOf(image);
  const gain = variance > 0 ? Math.sqrt(VARIANCE / variance) : 0;
  await inSlices(image.length, (first, end) => {
    for (let i = first; i < end; i++) out[i] = (image[i] - mean) * gain;
  });
  return out;
}

/** Image x pixel. `first` is the place of images[0] in the caller's list, for naming it. */
export async function stackImages(
  images: readonly ImageSource[],
  { size, normalize, localContrast }: { size: Size; normalize: boolean; localContrast?: boolean },
  signal?: AbortSignal,
  first = 0,
): Promise<Float32Array> {
  const pixels = size.width * size.height;
  checkRoom(`${images.length} images of ${size.width}x${size.height}`, images.length * pixels, 4);
  const stack = new Float32Array(images.length * pixels);
  const place = async (image: ImageSource, i: number): Promise<void> => {
    const slot = stack.subarray(i * pixels, (i + 1) * pixels);
    slot.set(await resize(await pixelsOf(image, first + i), image, size));
    if (localContrast) slot.set(await evenContrast(slot, size));
    if (normalize) await standardize(slot);
    else if ((await statsOf(slot)).energy > 1e24) {
      throw new LimitError(
        `${nameOf(image, first + i)} has pixels too large to square in float32. Scale them down.`,
      );
    }
  };
  await mapFew(images, place, signal, fewOf(images));
  return stack;
}
