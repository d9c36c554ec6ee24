// Colour maps of a grid, north up.
import { setImmediate } from 'node:timers/promises';
import { clamp } from '../../core/arrays.js';
import { loadSharp } from '../../core/libraries.js';
import { forEach } from '../../core/loops.js';
import { brief, html, picture, type Markup } from '../../report/page.js';
import { axesOf, shrinkAt } from '../data/grid.js';
import type { Grid } from '../data/types.js';

type Colour = readonly [number, number, number];

/** Lightness rises along the first two. The third is pale at its middle. */
const PALETTES = {
  value: [
    [22, 28, 84],
    [36, 98, 158],
    [52, 160, 150],
    [160, 204, 92],
    [250, 226, 80],
  ],
  error: [
    [250, 240, 205],
    [240, 170, 90],
    [200, 75, 70],
    [100, 25, 85],
  ],
  signed: [
    [30, 75, 150],
    [130, 175, 215],
    [246, 244, 240],
    [235, 150, 115],
    [160, 30, 40],
  ],
} satisfies Record<string, Colour[]>;
const GAP: Colour = [255, 255, 255];
const LAND: Colour = [190, 192, 196];
const LONGEST_SIDE = 600;

export interface Scale {
  palette: keyof typeof PALETTES;
  least: number;
  most: number;
}

/** Spans all but the outer hundredths of the values. */
export function scaleOf(palette: Scale['palette'], lists: readonly ArrayLike<number>[]): Scale {
  const some = lists.flatMap((list) => {
    const stride = 1 + 2 * Math.floor((list.length * lists.length) / 20_000);
    return Array.from({ length: Math.ceil(list.length / stride) }, (_, i) => list[i * stride]);
  });
  const sorted = Float64Array.from(some.filter(Number.isFinite)).sort();
  const [least, most] = [0.01, 0.99].map((share) => sorted.at(Math.floor(share * sorted.length)) ?? 0);
  const reach = Math.max(-least, most);
  return palette === 'signed'
    ? { palette, least: -reach, most: reach }
    : { palette, least: palette === 'error' ? 0 : least, most };
}

/** The width of a grid's map over its height. */
export function aspectOf(grid: Grid): number {
  const [wide, tall] = axesOf(grid).map((axis) =>
    axis.positions.reduce((sum, _, i) => sum + axis.width(i), 0),
  );
  const middle = (grid.y[0] + grid.y[grid.y.length - 1]) / 2;
  return clamp((wide * (grid.geographic ? shrinkAt(middle) : 1)) / tall, 0.5, 12);
}

/** A NaN is drawn as land where `sea` is NaN too, and otherwise as a gap. */
export async function drawMap(
  grid: Grid,
  values: ArrayLike<number>,
  sea: ArrayLike<number>,
  scale: Scale,
  description: string,
): Promise<Markup> {
  const columns = grid.x.length;
  const rows = grid.y.length;
  const width = Math.min(columns, LONGEST_SIDE);
  const height = Math.min(rows, LONGEST_SIDE);
  const eastward = !axesOf(grid)[0].falls;
  const northward = grid.y[0] < grid.y[rows - 1];
  const stops: Colour[] = PALETTES[scale.palette];
  const pixels = new Uint8Array(3 * width * height);
  const paint = (i: number): void => {
    const x = Math.floor(((i % width) * columns) / width);
    const y = Math.floor((Math.floor(i / width) * rows) / height);
    const cell = (northward ? rows - 1 - y : y) * columns + (eastward ? x : columns - 1 - x);
    const along =
      clamp((values[cell] - scale.least) / (scale.most - scale.least || 1), 0, 0.9999) * (stops.length - 1);
    const stop = Math.floor(along);
    if (Number.isNaN(along)) pixels.set(Number.isNaN(sea[cell]) ? LAND : GAP, 3 * i);
    else
      for (let c = 0; c < 3; c++)
        pixels[3 * i + c] = stops[stop][c] + (along - stop) * (stops[stop + 1][c] - stops[stop][c]);
  };
  await forEach(width * height, paint, 4);
  // Loading sharp takes a turn of its own.
  await setImmediate();
  const png = await loadSharp()(pixels, { raw: { width, height, channels: 3 } })
    .png()
    .toBuffer();
  return picture(png, description, aspectOf(grid));
}

export function legend({ palette, least, most }: Scale, units = ''): Markup {
  const gradient = PALETTES[palette].map((colour) => `rgb(${colour.join()})`).join();
  const digits = clamp(2 + Math.ceil(Math.log10(Math.abs(most) / (most - least) + 1)), 3, 8);
  const bar = `display: inline-block; width: 8em; height: 0.8em; background: linear-gradient(90deg, ${gradient})`;
  return html`<br />${brief(least, digits)} <span style="${bar}"></span> ${brief(most, digits)} ${units}`;
}
