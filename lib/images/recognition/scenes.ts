// Brings users' images to the recognisers a few at a time, so that large ones do not pile up.
import { isConstant, scale, spreadOf } from '../../core/arrays.js';
import { mapFew } from '../../core/map-few.js';
import { checkRoom } from '../../core/memory.js';
import type { RunOptions } from '../../core/options.js';
import { inSlices, runs } from '../../core/tasks.js';
import { ordinaryPixels } from '../frame/contrast.js';
import { stackImages, standardize, VARIANCE } from '../frame/stack.js';
import { fewOf, nameOf, pixelsOf, type ImageSource, type Raster, type Size } from '../image.js';
import type { Maps } from '../kernels/types.js';
import type { Extractor } from './extractor.js';

const RUN_PIXELS = 2 ** 17;

/** The share of a scene's pixels, at either end, that is not ordinary. */
const TAIL = 0.005;
/** The ordinary pixels keep at least this share of the standard deviation. */
const LEAST_CONTRAST = 0.25;

/** Standardised, but so that a glint or a few hot pixels cannot make the rest of the scene look flat. */
async function sceneOf(pixels: Float32Array, { width, height }: Size): Promise<Raster> {
  const data = await standardize(pixels, new Float32Array(pixels.length));
  const sample = ordinaryPixels(data, TAIL);
  const [, ordinary] = spreadOf(sample);
  const gain = (LEAST_CONTRAST * Math.sqrt(VARIANCE)) / ordinary;
  if (gain > 1 && !isConstant(sample))
    await inSlices(data.length, (first, end) => scale(data.subarray(first, end), gain));
  return { width, height, data };
}

/** Works on the chosen images at their own size, standardised, a few at a time. */
export function eachScene<T>(
  images: readonly ImageSource[],
  chosen: readonly number[],
  signal: AbortSignal | undefined,
  work: (scene: Raster, index: number) => Promise<T> | T,
): Promise<T[]> {
  const open = async (i: number): Promise<T> => {
    const pixels = await pixelsOf(images[i], i);
    checkRoom(`searching ${nameOf(images[i], i)}`, pixels.length);
    return work(await sceneOf(pixels, images[i]), i);
  };
  return mapFew(chosen, open, signal, fewOf(images));
}

/** Of images that are each stretched to `size`. `first` is the place of images[0], for naming it. */
export async function featuresOf(
  extractor: Extractor,
  images: readonly ImageSource[],
  size: Size,
  first = 0,
): Promise<Maps> {
  return extractor.ofStack(
    await stackImages(images, { size, normalize: true }, extractor.signal, first),
    size,
  );
}

/** Works on `count` images a run at a time, and joins the results. A run has few enough to hold at `size`. */
export async function mapRuns<T>(
  count: number,
  size: Size,
  { signal, onProgress }: RunOptions,
  work: (first: number, end: number) => Promise<T[]>,
): Promise<T[]> {
  let done = 0;
  const results = await mapFew(
    [...runs(count, RUN_PIXELS / size.width / size.height)],
    async ([first, end]) => {
      const own = await work(first, end);
      onProgress?.({ stage: 'images', done: (done += end - first), total: count });
      return own;
    },
    signal,
    4,
  );
  return results.flat();
}

/** The same, on their features. */
export function mapFeatures<T>(
  extractor: Extractor,
  images: readonly ImageSource[],
  size: Size,
  options: RunOptions,
  work: (maps: Maps, first: number) => Promise<T[]>,
): Promise<T[]> {
  return mapRuns(images.length, size, options, async (first, end) =>
    work(await featuresOf(extractor, images.slice(first, end), size, first), first),
  );
}
