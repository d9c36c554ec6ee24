import { Draws } from '../../core/draws.js';
import { InputError, LimitError, UsageError } from '../../core/errors.js';
import { limits } from '../../core/limits.js';
import { checkRoom } from '../../core/memory.js';
import { checkOptions, runShape, whole, type RunOptions } from '../../core/options.js';
import { statsOf } from '../../core/stats.js';
import { abortable, inSlices } from '../../core/tasks.js';
import { formatOf, writeBytes } from '../../files/files.js';
import { zipArrays } from '../../files/npz.js';
import {
  checkImages,
  nameOf,
  pixelsOf,
  planesOf,
  sameSize,
  sizeText,
  type Image,
  type ImageSource,
} from '../image.js';
import { stackOf, writeImages } from '../io/write-images.js';
import type { Backend } from '../kernels/backend.js';
import { openBackend } from '../kernels/open.js';
import type { Prior } from '../morph/condition.js';
import { restore } from '../morph/restore.js';

export interface RestoreOptions extends RunOptions {
  /** Conditional samples. Default 32. */
  count?: number;
}

/** In the image's own size and units. Visible pixels keep their values, and have no spread. Samples share the mean's colour. */
export interface Restoration {
  mean: Image;
  /** The standard deviation of each pixel. */
  spread: Image;
  samples: Image[];
}

/** 1 where the mask is nearer its brightest than black. */
async function hiddenBy(mask: ImageSource): Promise<Uint8Array> {
  const values = await pixelsOf(mask, 1);
  const { most } = await statsOf(values);
  const hidden = new Uint8Array(values.length);
  await inSlices(values.length, (first, end) => {
    for (let i = first; i < end; i++) hidden[i] = Number(most > 0 && values[i] >= most / 2);
  });
  if (!hidden.includes(0) || !hidden.includes(1)) {
    throw new InputError(
      `${nameOf(mask, 1)} hides ${hidden[0] ? 'every' : 'no'} pixel. Make it white where the image is to be filled, and black elsewhere.`,
    );
  }
  return hidden;
}

export async function restoreWith(
  prior: (backend: Backend) => Promise<Prior>,
  image: ImageSource,
  mask: ImageSource,
  options: RestoreOptions,
): Promise<Restoration> {
  checkOptions({ ...runShape, count: whole(2, 1024) }, options);
  checkImages([image, mask]);
  const name = nameOf(image, 0);
  const { width, height } = image;
  const { count = 32 } = options;
  if (!sameSize(image, mask))
    throw new UsageError(
      `${name} is ${sizeText(image)}, but its mask ${nameOf(mask, 1)} is ${sizeText(mask)}. Give them one size.`,
    );
  if (width * height > limits.restorePixels)
    throw new LimitError(
      `${name} is ${sizeText(image)}, past the limit of ${limits.restorePixels} pixels for restoring. Crop it to the pattern.`,
    );
  checkRoom(`${count} samples`, count * width * height, 3);

  return abortable(options.signal, async () => {
    const planes = await planesOf(image, 0);
    const hidden = await hiddenBy(mask);
    const backend = await openBackend(options);
    const drawing = { ...options, count, draws: new Draws(options.seed) };
    const { mean, spread, samples } = await restore(
      backend,
      await prior(backend),
      { width, height, ...planes },
      hidden,
      drawing,
    );
    const restored = { name, width, height, ...mean };
    return {
      mean: restored,
      spread: { name, width, height, data: spread },
      samples: samples.map((data) => ({ ...restored, data })),
    };
  });
}

/** A .png or a .npy holds the mean. A .npz holds `mean`, `spread`, `samples` and any `chroma`. */
export async function writeRestoration({ mean, spread, samples }: Restoration, path: string): Promise<void> {
  if (formatOf(path, ['.png', '.npy', '.npz']) !== '.npz') return writeImages([mean], path);
  const shape = [mean.height, mean.width];
  const arrays = {
    mean: { data: mean.data, shape },
    spread: { data: spread.data, shape },
    samples: await stackOf(samples),
    ...(mean.chroma && { chroma: { data: mean.chroma, shape: [2, ...shape] } }),
  };
  return writeBytes(path, await zipArrays(arrays));
}
