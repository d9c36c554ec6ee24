// Boxes with their sketches and labels, or a heat map, drawn over a photograph.
import { clamp } from '../../core/arrays.js';
import { loadSharp } from '../../core/libraries.js';
import { mapFew } from '../../core/map-few.js';
import { inSlices } from '../../core/tasks.js';
import type { Planes, Size } from '../image.js';
import type { Box } from '../recognition/warp.js';
import { writeRgb } from './grey.js';
import { shapesOf, type Stroke } from './sketch.js';

export interface Photo extends Size, Pick<Planes, 'chroma'> {
  /** Grey, from 0 to 255. */
  levels: Uint8ClampedArray;
}

export interface Mark {
  box: Box;
  /** The strokes, and the frame that they are placed in, which the box stretches. */
  sketch?: { size: Size; strokes: readonly Stroke[] };
  /** A number that is written at the box's corner. */
  score?: number;
}

/** A smaller photograph is enlarged, so that its sketch can be read. */
const SIDE = 512;
const YELLOW = '#ffd400';
/** How much of the photograph the hottest colour hides. */
const HEAT_OPACITY = 0.7;

/** `line` is the width of a box's outline. */
async function shapeOf({ box, sketch }: Mark, line: number): Promise<string> {
  const { x, y, width, height, angle, flipped } = box;
  let shapes = `<rect x="${-width / 2}" y="${-height / 2}" width="${width}" height="${height}" fill="none" stroke="${YELLOW}" stroke-width="${line}"/>`;
  if (sketch) {
    const { size, strokes } = sketch;
    const stretch = `scale(${((flipped ? -1 : 1) * width) / size.width} ${height / size.height}) translate(${-size.width / 2} ${-size.height / 2})`;
    shapes += `<g transform="${stretch}" fill="#ff2a2a">${await shapesOf(strokes)}</g>`;
  }
  return `<g transform="translate(${x} ${y}) rotate(${-angle})">${shapes}</g>`;
}

/** Which of seven bars light each character: top, upper right, lower right, bottom, lower left, upper left, middle. */
const BARS = ['M0 0h2', 'M2 0v2', 'M2 2v2', 'M0 4h2', 'M0 2v2', 'M0 0v2', 'M0 2h2'];
const LIT = ['012345', '12', '01346', '01236', '1256', '02356', '023456', '012', '0123456', '012356'];

/** A number on a tag, upright and inside the picture. It is drawn in bars, since a server may have no fonts. */
function tagOf(score: number, box: Box, picture: Size, unit: number): string {
  let path = '';
  let length = 1;
  for (const character of score.toFixed(1)) {
    const bars =
      character === '-' ? [6] : Array.from(character === '.' ? '' : LIT[Number(character)], Number);
    const shape = character === '.' ? 'M0 4h0.1' : bars.map((bar) => BARS[bar]).join('');
    path += `<path transform="translate(${length} 1)" d="${shape}"/>`;
    length += character === '.' ? 1.3 : 3.2;
  }
  const left = clamp(box.x - box.width / 2, 0, picture.width - length * unit);
  const top = clamp(box.y - box.height / 2, 0, picture.height - 6 * unit);
  return (
    `<g transform="translate(${left} ${top}) scale(${unit})"><rect width="${length}" height="6" fill="${YELLOW}"/>` +
    `<g stroke="black" stroke-width="0.6" stroke-linecap="round">${path}</g></g>`
  );
}

/** Red, green and blue for each pixel. `heat`, from 0 to 1, tints it from yellow to red. */
async function coloursOf({ levels, chroma }: Photo, heat?: Float32Array): Promise<Uint8ClampedArray> {
  const colours = new Uint8ClampedArray(3 * levels.length);
  await inSlices(levels.length, (first, end) => {
    for (let i = first; i < end; i++) {
      writeRgb(colours, i, levels[i], chroma?.[i] ?? 0, chroma?.[levels.length + i] ?? 0);
      if (!heat || heat[i] <= 0) continue;
      const hot = Math.min(heat[i], 1);
      const tint = HEAT_OPACITY * Math.min(1, 2 * hot);
      colours[3 * i] += tint * (255 - colours[3 * i]);
      colours[3 * i + 1] += tint * (255 * (1 - hot) - colours[3 * i + 1]);
      colours[3 * i + 2] *= 1 - tint;
    }
  });
  return colours;
}

/** As a PNG file's bytes. */
export async function drawOverlay(
  image: Photo,
  marks: readonly Mark[],
  heat?: Float32Array,
): Promise<Uint8Array> {
  const { width, height } = image;
  const long = Math.max(width, height);
  const zoom = Math.ceil(SIDE / long);
  const shapes = await mapFew(marks, (mark) => shapeOf(mark, long / 400));
  const tags = marks.map(({ box, score }) =>
    score === undefined ? '' : tagOf(score, box, image, long / 240),
  );
  const svg =
    `<svg xmlns="http://www.w3.org/2000/svg" width="${width * zoom}" height="${height * zoom}" viewBox="0 0 ${width} ${height}">` +
    `${shapes.join('')}${tags.join('')}</svg>`;
  const sharp = loadSharp();
  return sharp(await coloursOf(image, heat), { raw: { width, height, channels: 3 } })
    .resize(width * zoom, height * zoom)
    .composite([{ input: Buffer.from(svg), unlimited: true }])
    .removeAlpha()
    .png()
    .toBuffer();
}
