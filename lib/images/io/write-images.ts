import { join } from 'node:path';
import { range } from '../../core/arrays.js';
import { mapFew } from '../../core/map-few.js';
import { checkRoom } from '../../core/memory.js';
import { checkOptions, whole } from '../../core/options.js';
import { statsOf } from '../../core/stats.js';
import { formatOf, makeFolder, namesFolder, writeBytes } from '../../files/files.js';
import { encodeNpy, type NdArray } from '../../files/npy.js';
import { checkImages, commonSize, pixelsOf, planesOf, type Image } from '../image.js';
import {
  expose,
  exposeColour,
  isGreyLevels,
  MID_GREY,
  type Exposure,
  type Pictures,
} from '../render/grey.js';
import { drawSheet } from '../render/sheet.js';

export interface PicturedImage extends Image, Partial<Pictures> {}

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

/** Grey levels stay as they are, and other values are stretched to them. */
async function exposureFor(data: Float32Array): Promise<Exposure> {
  const stats = await statsOf(data);
  const { least, most } = stats;
  if (isGreyLevels(stats) || least === most) return { centre: MID_GREY, gain: 1 };
  return { centre: (least + most) / 2, gain: 255 / (most - least) };
}

/** In grey. */
export async function levelsOf(image: PicturedImage, index: number): Promise<Uint8ClampedArray> {
  const data = await pixelsOf(image, index);
  return image.picture?.length === data.length ? image.picture : expose(data, await exposureFor(data));
}

/** Three for each pixel if the image has colour, and otherwise one. */
export async function colourLevelsOf(image: PicturedImage, index: number): Promise<Uint8ClampedArray> {
  const { data, chroma } = await planesOf(image, index);
  if (image.colourPicture?.length === 3 * data.length) return image.colourPicture;
  return chroma && !image.picture
    ? exposeColour(data, chroma, await exposureFor(data))
    : levelsOf(image, index);
}

/** As a PNG file's bytes. */
export async function sheetOf(images: readonly PicturedImage[], columns?: number): Promise<Uint8Array> {
  return drawSheet(
    await mapFew(images, async (image, i) => ({ ...image, levels: await colourLevelsOf(image, i) })),
    columns,
  );
}

/** The files that `count` pictures get in a folder. They sort by name. */
function pathsIn(folder: string, count: number): string[] {
  const digits = Math.max(3, String(count - 1).length);
  return range(count).map((i) => join(folder, `${String(i).padStart(digits, '0')}.png`));
}

async function writeEach(images: readonly PicturedImage[], folder: string): Promise<void> {
  await makeFolder(folder);
  await mapFew(pathsIn(folder, images.length), async (path, i) =>
    writeBytes(path, await sheetOf([images[i]])),
  );
}

/**
 * Writes a .npy of the exact grey planes, a .png sheet or, if `path` ends in a slash, a folder of a .png
 * for each image. In a picture, values that are not grey levels from 0 to 255 are stretched to that range.
 */
export async function writeImages(
  images: readonly PicturedImage[],
  path: string,
  options: { columns?: number } = {},
): Promise<void> {
  checkOptions({ columns: whole(1, 2 ** 15) }, options);
  checkImages(images);
  if (namesFolder(path)) return writeEach(images, path);
  if (formatOf(path, ['.png', '.npy']) === '.npy') return writeArray(await stackOf(images), path);
  return writeBytes(path, await sheetOf(images, options.columns));
}
