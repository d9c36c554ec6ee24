// Many pictures on one page.
import type { Sharp } from 'sharp';
import { extent } from '../../core/arrays.js';
import { loadSharp } from '../../core/libraries.js';
import { breathe, inSlices } from '../../core/tasks.js';
import { checkSize, type Size } from '../image.js';

export interface Picture extends Size {
  /** One for each pixel, or red, green and blue. */
  levels: Uint8ClampedArray;
}

const GUTTER = 2;

export function layOut(count: number, cell: Size, columns?: number): Size & { columns: number } {
  columns = Math.min(count, columns ?? Math.ceil(Math.sqrt((count * cell.height) / cell.width)));
  const sheet = {
    width: columns * (cell.width + GUTTER) - GUTTER,
    height: Math.ceil(count / columns) * (cell.height + GUTTER) - GUTTER,
  };
  checkSize(`a sheet of ${count} pictures`, sheet);
  return { ...sheet, columns };
}

/** Ready to be encoded. */
export async function composeSheet(pictures: readonly Picture[], columns?: number): Promise<Sharp> {
  const cell = {
    width: extent(pictures.map(({ width }) => width))[1],
    height: extent(pictures.map(({ height }) => height))[1],
  };
  const sheet = layOut(pictures.length, cell, columns);
  const channels = pictures.some(({ levels, width, height }) => levels.length > width * height) ? 3 : 1;
  const page = new Uint8Array(channels * sheet.width * sheet.height);
  await inSlices(page.length, (first, end) => page.fill(255, first, end));
  for (const [i, { levels, width, height }] of pictures.entries()) {
    await breathe();
    const top = Math.floor(i / sheet.columns) * (cell.height + GUTTER);
    const left = (i % sheet.columns) * (cell.width + GUTTER);
    const pitch = channels * width;
    const own =
      levels.length === pitch * height
        ? levels
        : Uint8Array.from({ length: pitch * height }, (_, j) => levels[Math.floor(j / channels)]);
    for (let y = 0; y < height; y++)
      page.set(own.subarray(y * pitch, (y + 1) * pitch), channels * ((top + y) * sheet.width + left));
  }
  const sharp = loadSharp();
  const raw = { width: sheet.width, height: sheet.height, channels } as const;
  return sharp(page, { raw }).toColourspace(channels === 1 ? 'b-w' : 'srgb');
}

/** As a PNG file's bytes. */
export const drawSheet = async (pictures: readonly Picture[], columns?: number): Promise<Uint8Array> =>
  (await composeSheet(pictures, columns)).png().toBuffer();
