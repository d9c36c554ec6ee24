// A template as a line drawing: a bar for each Gabor and a ring for each DoG.
import { extent } from '../../core/arrays.js';
import { loadSharp } from '../../core/libraries.js';
import { mapFew } from '../../core/map-few.js';
import { inSlices } from '../../core/tasks.js';
import type { Dictionary } from '../frame/dictionary.js';
import type { Size } from '../image.js';
import type { Wavelet } from '../kernels/types.js';
import { writeRgb } from './grey.js';

export interface Stroke {
  x: number;
  y: number;
  /** Half the filter's width, in pixels. */
  reach: number;
  /** Of the bar, in degrees anticlockwise. A ring has none. */
  angle?: number;
  /** From 0 to 1. */
  darkness: number;
  /** Cb and Cr, in the levels of a picture. Without them, it takes the colour of its group. */
  chroma?: readonly [blue: number, red: number];
}

/** A stroke is dark, so that it shows on white, and its colour is made stronger to show at all. */
const INK = { luma: 50, saturation: 1.5 };

function fillOf(chroma: Stroke['chroma']): string {
  if (!chroma) return '';
  const levels = new Uint8ClampedArray(3);
  writeRgb(levels, 0, INK.luma, INK.saturation * chroma[0], INK.saturation * chroma[1]);
  return `fill="rgb(${levels.join()})" `;
}

/** Plain `opacity` would cost a layer the size of the picture for each shape. */
function shapeOf({ x, y, reach, angle, darkness, chroma }: Stroke): string {
  const place = `transform="translate(${x + 0.5} ${y + 0.5}) rotate(${-(angle ?? 0)})"`;
  return angle === undefined
    ? `<circle r="${reach / 3}" fill="none" stroke="black" stroke-width="0.3" stroke-opacity="${darkness}" ${place}/>`
    : `<ellipse rx="${0.5 * reach}" ry="${0.13 * Math.sqrt(reach)}" ${fillOf(chroma)}fill-opacity="${darkness}" ${place}/>`;
}

export async function shapesOf(strokes: readonly Stroke[]): Promise<string> {
  let shapes = '';
  await inSlices(
    strokes.length,
    (first, end) => (shapes += strokes.slice(first, end).map(shapeOf).join('')),
    { cost: 256 },
  );
  return shapes;
}

/** Templates of one size, row by row. */
export async function drawSketches(
  sketches: readonly (readonly Stroke[])[],
  { width, height }: Size,
  side = 512,
): Promise<Uint8Array> {
  const columns = Math.ceil(Math.sqrt(sketches.length));
  const gap = Math.max(width, height) / 8;
  const [across, down] = [
    columns * (width + gap) - gap,
    Math.ceil(sketches.length / columns) * (height + gap) - gap,
  ];
  const zoom = Math.ceil((side * Math.sqrt(columns)) / Math.max(across, down));
  const cells = await mapFew(
    sketches,
    async (strokes, i) =>
      `<svg x="${(i % columns) * (width + gap)}" y="${Math.floor(i / columns) * (height + gap)}" width="${width}" height="${height}">` +
      `<rect width="${width}" height="${height}" fill="white"/>${await shapesOf(strokes)}</svg>`,
  );
  const svg = `<svg xmlns="http://www.w3.org/2000/svg" width="${Math.round(across * zoom)}" height="${Math.round(down * zoom)}" viewBox="0 0 ${across} ${down}">${cells.join('')}</svg>`;
  const sharp = loadSharp();
  return sharp(Buffer.from(svg), { unlimited: true })
    .flatten({ background: '#ddd' })
    .toColourspace(sketches.some((strokes) => strokes.at(0)?.chroma) ? 'srgb' : 'b-w')
    .png()
    .toBuffer();
}

/** Darkness is amplitude, discounted by size so that wide filters do not hide the rest. */
export function strokesOf(
  marks: readonly (Wavelet & Pick<Stroke, 'chroma'> & { amplitude: number })[],
  dictionary: Dictionary,
): Stroke[] {
  const strokes = marks.map(({ filter, x, y, amplitude, chroma }) => {
    const { half, filters } = dictionary.bandOf(filter);
    const angle = filters > 1 ? (180 * (filter % filters)) / filters : undefined;
    return { x, y, reach: half, angle, darkness: amplitude / half ** 1.5, chroma };
  });
  const [, darkest] = extent(strokes.map(({ darkness }) => darkness));
  return strokes.map((stroke) => ({ ...stroke, darkness: (stroke.darkness / (darkest || 1)) ** 1.7 }));
}
