// A published or dense model cannot tell an image from its negative. A thumbnail of the mean training image says
// which of the two a picture should show, and how a restored region should be shaded. The chains never read it.
import { dot, mean, range } from '../../core/arrays.js';
import type { Raster, Size } from '../image.js';

export const THUMBNAIL = 16;

/** Block sums of the image, with their mean removed. */
export function thumbnailOf(image: Float32Array, { width, height }: Size): Float32Array {
  const blocks = new Float32Array(THUMBNAIL * THUMBNAIL);
  const columns = Int32Array.from({ length: width }, (_, x) => (x * THUMBNAIL) / width);
  const average = mean(image);
  for (let y = 0; y < height; y++) {
    const row = Math.floor((y * THUMBNAIL) / height) * THUMBNAIL;
    for (let x = 0; x < width; x++) blocks[row + columns[x]] += image[y * width + x] - average;
  }
  return blocks;
}

export function polarityOf(image: Float32Array, size: Size, thumbnail: Float32Array): 1 | -1 {
  return dot(thumbnailOf(image, size), thumbnail) < 0 ? -1 : 1;
}

/** The mean of each block that has pixels. */
export function meanFrom(thumbnail: Float32Array, size: Size): Raster {
  const blocks = (side: number): [block: number, pixels: number][] =>
    range(THUMBNAIL)
      .map((b): [number, number] => [
        b,
        Math.ceil(((b + 1) * side) / THUMBNAIL) - Math.ceil((b * side) / THUMBNAIL),
      ])
      .filter(([, pixels]) => pixels > 0);
  const down = blocks(size.height);
  const across = blocks(size.width);
  const means = down.flatMap(([row, tall]) =>
    across.map(([column, wide]) => thumbnail[row * THUMBNAIL + column] / (tall * wide)),
  );
  return { width: across.length, height: down.length, data: Float32Array.from(means) };
}
