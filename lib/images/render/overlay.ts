// Boxes and their sketches, drawn over a photograph.
import { loadSharp } from '../../core/libraries.js';
import { mapFew } from '../../core/map-few.js';
import type { Size } from '../image.js';
import type { Box } from '../recognition/warp.js';
import type { Picture } from './sheet.js';
import { shapesOf, type Stroke } from './sketch.js';

export interface Mark {
  box: Box;
  /** The frame that the strokes are placed in, which the box stretches. */
  size: Size;
  strokes: readonly Stroke[];
}

/** A smaller photograph is enlarged, so that its sketch can be read. */
const SIDE = 512;

async function markOf({ box, size, strokes }: Mark, line: number): Promise<string> {
  const { x, y, width, height, angle, flipped } = box;
  const stretch = `scale(${((flipped ? -1 : 1) * width) / size.width} ${height / size.height}) translate(${-size.width / 2} ${-size.height / 2})`;
  return (
    `<g transform="translate(${x} ${y}) rotate(${-angle})">` +
    `<rect x="${-width / 2}" y="${-height / 2}" width="${width}" height="${height}" fill="none" stroke="#ffd400" stroke-width="${line}"/>` +
    `<g transform="${stretch}" fill="#ff2a2a">${await shapesOf(strokes)}</g></g>`
  );
}

export async function drawOverlay(
  { levels, width, height }: Picture,
  marks: readonly Mark[],
): Promise<Uint8Array> {
  const zoom = Math.ceil(SIDE / Math.max(width, height));
  const shapes = await mapFew(marks, (mark) => markOf(mark, Math.max(width, height) / 400));
  const svg =
    `<svg xmlns="http://www.w3.org/2000/svg" width="${width * zoom}" height="${height * zoom}" viewBox="0 0 ${width} ${height}">` +
    `${shapes.join('')}</svg>`;
  const sharp = loadSharp();
  return sharp(levels, { raw: { width, height, channels: 1 } })
    .resize(width * zoom, height * zoom)
    .toColourspace('srgb')
    .composite([{ input: Buffer.from(svg), unlimited: true }])
    .removeAlpha()
    .png()
    .toBuffer();
}
