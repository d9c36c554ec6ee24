import { mapFew } from '../../core/map-few.js';
import { checkRoom } from '../../core/memory.js';
import { checkOptions, whole } from '../../core/options.js';
import { statsOf } from '../../core/stats.js';
import { formatOf, writeBytes } from '../../files/files.js';
import { encodeNpy, type NdArray } from '../../files/npy.js';
import { checkImages, commonSize, pixelsOf, type Image } from '../image.js';
import { expose } from '../render/grey.js';
import { drawSheet } from '../render/sheet.js';

export interface PicturedImage extends Image {
  /** Grey levels that a .png shows in place of `data`. */
  picture?: Uint8ClampedArray;
}

/** Count x height x width. */
export async function stackOf(images: readonly Image[]): Promise<NdArray> {
  const { width, height } = commonSize(images, 'An array needs one size.');
  checkRoom('the array', images.length * width * height);
  const data = new Float32Array(images.length * width * height);
  for (const [i, image] of images.entries()) data.set(await pixelsOf(image, i), i * width * height);
  return { data, shape: [images.length, height, width] };
}

/** Writes an array, such as the result of filterImages, as a .npy. */
export async function writeArray(array: NdArray, path: string): Promise<void> {
  await writeBytes(path, encodeNpy(array));
}

export async function levelsOf(image: PicturedImage, index: number): Promise<Uint8ClampedArray> {
  const data = await pixelsOf(image, index);
  if (image.picture?.length === data.length) return image.picture;
  const { least, most } = await statsOf(data);
  const grey = (least >= 0 && most > 1 && most <= 255) || least === most;
  return expose(
    data,
    grey ? { centre: 127.5, gain: 1 } : { centre: (least + most) / 2, gain: 255 / (most - least) },
  );
}

/** As a PNG file's bytes. */
export async function sheetOf(images: readonly PicturedImage[], columns?: number): Promise<Uint8Array> {
  return drawSheet(
    await mapFew(images, async (image, i) => ({ ...image, levels: await levelsOf(image, i) })),
    columns,
  );
}

/**
 * Writes a .npy of the exact values, or a .png sheet. On the sheet, values that are not grey
 * levels from 0 to 255 are stretched to that range.
 */
export async function writeImages(
  images: readonly PicturedImage[],
  path: string,
  options: { columns?: number } = {},
): Promise<void> {
  checkOptions({ columns: whole(1, 2 ** 15) }, options);
  checkImages(images);
  if (formatOf(path, ['.png', '.npy']) === '.npy') return writeArray(await stackOf(images), path);
  return writeBytes(path, await sheetOf(images, options.columns));
}
