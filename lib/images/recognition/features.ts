// Maps of features, which every template here is matched against, and ways to rearrange them.
import { clamp, columnMeans, extent } from '../../core/arrays.js';
import { concatenate } from '../../core/loops.js';
import { inSlices } from '../../core/tasks.js';
import { Dictionary } from '../frame/dictionary.js';
import { ORIENTATIONS } from '../frame/taps.js';
import type { Raster, Size } from '../image.js';
import { STRIDE, type Cells, type Maps } from '../kernels/types.js';

/** Each Gabor scale, its radius in pixels, and its sample points along a cell's side. A wide one varies slowly. */
export const BANDS: readonly { scale: number; reach: number; samples: 1 | 2 }[] = [
  { scale: 0.4, reach: 4, samples: 2 },
  { scale: 0.75, reach: 8, samples: 2 },
  { scale: 1.4, reach: 14, samples: 1 },
];
export const FEATURES = new Dictionary({ scales: BANDS.map(({ scale }) => scale), dog: [] });
export const CHANNELS = FEATURES.count;
/** Of the square over which contrast is measured, in cells. */
export const RADIUS = 5;
/** Mean features are stored to this precision. */
export const FEATURE_STEP = 2 ** -10;
/** In pixels: a pattern's usual length, its least width, and the length at which a thin one is squeezed. */
const SIDES = { usual: 100, narrowest: 20, longest: 200 };
const MOST_ZOOM = 2;

/** The size at which a pattern is matched. */
export function workingSize({ width, height }: Size): Size {
  const long = Math.max(width, height);
  const short = Math.min(width, height);
  const zoom = Math.max(SIDES.narrowest / short, Math.min(SIDES.usual / long, MOST_ZOOM));
  const side = (pixels: number): number =>
    STRIDE * Math.round(Math.min(pixels * zoom, SIDES.longest) / STRIDE);
  return { width: side(width), height: side(height) };
}

export const cellsOf = ({ width, height }: Size): Cells => ({
  rows: height / STRIDE,
  columns: width / STRIDE,
});

/** For each cell, 1 if a mask covers any of it or comes within half a cell, as its outline does. Otherwise 0. */
export function cellsCovered({ width, height, data }: Raster): Float32Array {
  const { rows, columns } = cellsOf({ width, height });
  const covered = new Float32Array(rows * columns);
  const least = extent(data)[1] / 2;
  const cellAt = (pixel: number, cells: number): number => clamp(Math.floor(pixel / STRIDE), 0, cells - 1);
  for (let i = 0; i < data.length; i++) {
    if (data[i] < least) continue;
    for (const down of [-STRIDE / 2, STRIDE / 2]) {
      for (const right of [-STRIDE / 2, STRIDE / 2])
        covered[cellAt(Math.floor(i / width) + down, rows) * columns + cellAt((i % width) + right, columns)] =
          1;
    }
  }
  return covered;
}

export const volumeOf = (maps: Omit<Maps, 'data'>): number => maps.rows * maps.columns * maps.channels;

export const countOf = (maps: Maps): number => maps.data.length / volumeOf(maps);

export const mapsOf = (maps: Maps, first: number, end = first + 1): Maps => ({
  ...maps,
  data: maps.data.subarray(first * volumeOf(maps), end * volumeOf(maps)),
});

export const meanOf = (maps: Maps): Maps => ({ ...maps, data: columnMeans(maps.data, volumeOf(maps)) });

export async function joinMaps(all: readonly Maps[]): Promise<Maps> {
  return {
    ...all[0],
    data: await concatenate(
      all.map(({ data }) => data),
      Float32Array,
    ),
  };
}

/** The channel that one becomes when its filter is mirrored, then turned by some orientation steps. */
export function turnedChannel(channel: number, flipped: boolean, steps = 0): number {
  const orientation = channel % ORIENTATIONS;
  return channel - orientation + (((flipped ? -orientation : orientation) + steps) & (ORIENTATIONS - 1));
}

/** The maps of the mirror images. */
export function mirrored(maps: Maps): Maps {
  const { columns, data: from } = maps;
  const sources = Int32Array.from({ length: CHANNELS }, (_, channel) => turnedChannel(channel, true));
  const data = new Float32Array(from.length);
  for (let cell = 0; cell < from.length / CHANNELS; cell++) {
    const opposite = (cell + columns - 1 - 2 * (cell % columns)) * CHANNELS;
    for (let c = 0; c < CHANNELS; c++) data[cell * CHANNELS + c] = from[opposite + sources[c]];
  }
  return { ...maps, data };
}

export interface Place {
  image: number;
  /** The top left cell. */
  row: number;
  column: number;
}

/** Place x row x column x channel: square windows of the maps. What lies beyond them is left as it is in `out`. */
export async function windowsAt(
  maps: Maps,
  side: number,
  places: readonly Place[],
  out: Float32Array = new Float32Array(places.length * side * side * maps.channels),
): Promise<Float32Array> {
  const copy = (first: number, end: number): void => {
    for (let i = first; i < end; i++) {
      const { image, row, column } = places[i];
      const left = Math.max(column, 0);
      const right = Math.min(column + side, maps.columns);
      for (let y = Math.max(row, 0); y < Math.min(row + side, maps.rows) && left < right; y++) {
        const start = (image * maps.rows + y) * maps.columns;
        out.set(
          maps.data.subarray((start + left) * maps.channels, (start + right) * maps.channels),
          ((i * side + y - row) * side + left - column) * maps.channels,
        );
      }
    }
  };
  await inSlices(places.length, copy, { cost: side * side * maps.channels });
  return out;
}
