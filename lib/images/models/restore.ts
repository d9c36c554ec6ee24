import { clamp } from '../../core/arrays.js';
import { Draws } from '../../core/draws.js';
import { InputError, LimitError, UsageError } from '../../core/errors.js';
import { limits } from '../../core/limits.js';
import { mapFew } from '../../core/map-few.js';
import { checkRoom } from '../../core/memory.js';
import { checkOptions, runShape, whole, type RunOptions } from '../../core/options.js';
import { statsOf } from '../../core/stats.js';
import { abortable, inSlices } from '../../core/tasks.js';
import { formatOf, writeBytes } from '../../files/files.js';
import { zipArrays } from '../../files/npz.js';
import { checkImages, nameOf, pixelsOf, sameSize, sizeText, type Image, type ImageSource } from '../image.js';
import { stackOf, writeImages } from '../io/write-images.js';
import { openBackend } from '../kernels/open.js';
import { restore, visibleOf, type Prior } from '../recognition/restore.js';

export interface RestoreOptions extends RunOptions {
  /** Conditional samples. Default 32. */
  count?: number;
}

/** In the image's own size and units. Visible pixels keep their values, and have no spread. */
export interface Restoration {
  mean: Image;
  /** The standard deviation of each pixel. */
  spread: Image;
  samples: Image[];
}

/** 1 where the mask is nearer its brightest than black. */
async function hiddenBy(mask: ImageSource): Promise<Uint8Array> {
  const values = await pixelsOf(mask, 1);
  const [{ most }, hidden] = [await statsOf(values), new Uint8Array(values.length)];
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
  prior: () => Promise<Prior>,
  image: ImageSource,
  mask: ImageSource,
  options: RestoreOptions,
): Promise<Restoration> {
  checkOptions({ ...runShape, count: whole(2, 1024) }, options);
  checkImages([image, mask]);
  const [name, { width, height }, { count = 32 }] = [nameOf(image, 0), image, options];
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
    const [data, hidden] = [await pixelsOf(image, 0), await hiddenBy(mask)];
    const backend = await openBackend(options);
    const { mean, samples } = await restore(
      backend,
      await prior(),
      { width, height, data },
      hidden,
      count,
      new Draws(options.seed),
      options,
    );
    const variance = new Float32Array(data.length);
    for (const sample of samples) {
      await inSlices(data.length, (first, end) => {
        for (let i = first; i < end; i++) variance[i] += (sample[i] - mean[i]) ** 2 / count;
      });
    }
    const { least: darkest, most: brightest } = await statsOf(await visibleOf(data, hidden));
    const [least, most] = [
      darkest >= 0 ? 0 : -Infinity,
      [1, 255].find((white) => darkest >= 0 && brightest <= white) ?? Infinity,
    ];
    const imageOf = async (values: Float32Array): Promise<Image> => {
      await inSlices(values.length, (first, end) => {
        for (let i = first; i < end; i++) values[i] = clamp(values[i], least, most);
      });
      return { name, width, height, data: values };
    };
    await inSlices(data.length, (first, end) => {
      for (let i = first; i < end; i++) variance[i] = Math.sqrt(variance[i]);
    });
    return {
      mean: await imageOf(mean),
      spread: { name, width, height, data: variance },
      samples: await mapFew(samples, imageOf),
    };
  });
}

/** A .png or a .npy holds the mean. A .npz holds `mean`, `spread` and `samples`. */
export async function writeRestoration({ mean, spread, samples }: Restoration, path: string): Promise<void> {
  if (formatOf(path, ['.png', '.npy', '.npz']) !== '.npz') return writeImages([mean], path);
  const shape = [mean.height, mean.width];
  const arrays = {
    mean: { data: mean.data, shape },
    spread: { data: spread.data, shape },
    samples: await stackOf(samples),
  };
  return writeBytes(path, await zipArrays(arrays));
}
