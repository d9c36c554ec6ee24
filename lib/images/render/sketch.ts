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

const RING_WIDTH = 0.3;
const ringRadius = (reach: number): number => reach / 3;
/** Half its length, and half its width. */
const barRadii = (reach: number): [number, number] => [0.5 * reach, 0.13 * Math.sqrt(reach)];

/** Plain `opacity` would cost a layer the size of the picture for each shape. */
function shapeOf({ x, y, reach, angle, darkness, chroma }: Stroke): string {
  const place = `transform="translate(${x + 0.5} ${y + 0.5}) rotate(${-(angle ?? 0)})"`;
  const [long, short] = barRadii(reach);
  return angle === undefined
    ? `<circle r="${ringRadius(reach)}" fill="none" stroke="black" stroke-width="${RING_WIDTH}" stroke-opacity="${darkness}" ${place}/>`
    : `<ellipse rx="${long}" ry="${short}" ${fillOf(chroma)}fill-opacity="${darkness}" ${place}/>`;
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

/**
 * The grey levels of a sketch that is `zoom` times the template's size. It is rough but quick: at the size of a
 * thumbnail, rendering the SVG would be a tenth of all that a GPU's job costs its host.
 */
export function roughSketch(
  strokes: readonly Stroke[],
  size: Size,
  zoom: number,
): Size & { levels: Uint8ClampedArray } {
  const width = Math.max(1, Math.round(zoom * size.width));
  const height = Math.max(1, Math.round(zoom * size.height));
  const light = new Float32Array(width * height).fill(255);
  for (const { x, y, reach, angle, darkness } of strokes) {
    const [long, short] = barRadii(reach);
    const cos = Math.cos(((angle ?? 0) * Math.PI) / 180);
    const sin = Math.sin(((angle ?? 0) * Math.PI) / 180);
    const span = (centre: number, share: number, length: number): [number, number] => {
      const half = zoom * (angle === undefined ? ringRadius(reach) : long * Math.abs(share) + short) + 1;
      return [
        Math.max(0, Math.floor(zoom * centre - half)),
        Math.min(length, Math.ceil(zoom * centre + half)),
      ];
    };
    const [left, right] = span(x + 0.5, cos, width);
    const [top, bottom] = span(y + 0.5, sin, height);
    for (let row = top; row < bottom; row++) {
      for (let column = left; column < right; column++) {
        const dx = (column + 0.5) / zoom - x - 0.5;
        const dy = (row + 0.5) / zoom - y - 0.5;
        const along = (dx * cos - dy * sin) / long;
        // Half the line's thickness here, and how far its middle is, decide how much of the pixel it covers.
        const half = angle === undefined ? RING_WIDTH / 2 : short * Math.sqrt(Math.max(0, 1 - along * along));
        const away = Math.abs(
          angle === undefined ? Math.sqrt(dx * dx + dy * dy) - ringRadius(reach) : dx * sin + dy * cos,
        );
        const cover = Math.min(zoom * (half - away) + 0.5, 2 * zoom * half, 1);
        if (cover > 0) light[row * width + column] *= 1 - darkness * cover;
      }
    }
  }
  return { width, height, levels: new Uint8ClampedArray(light) };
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
