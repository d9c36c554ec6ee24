// What every template here is matched against: Gabor amplitudes, pooled over cells of 4x4 pixels
// and set against the local contrast. Saved models weigh these, so the recipe is part of the format.
import type { Backend, Bank } from '../backend/backend.js';
import { STRIDE, type Cells, type Maps } from '../backend/types.js';
import { columnMeans, joined, rows } from '../core/arrays.js';
import type { Raster, Size } from '../core/image.js';
import { runs } from '../core/tasks.js';
import { Dictionary } from '../frame/dictionary.js';
import { VARIANCE } from '../frame/stack.js';
import { ORIENTATIONS } from '../frame/taps.js';
import { boxAt, crop, type Box } from './warp.js';

const SCALES = [0.4, 0.75, 1.4];
export const FEATURES = new Dictionary({ scales: SCALES, dog: [] });
export const CHANNELS = FEATURES.count;
/** Of the square over which contrast is measured, in cells. */
export const RADIUS = 5;
/** Pixels all round the cells, so that the filters do not answer to the edge of the canvas. */
const MARGIN = 12;
/** Photographs' energies grow as the square of the scale. Far weaker ones are not amplified. */
const FLOORS = Float32Array.from(SCALES, (scale) => 0.01 * VARIANCE * scale ** 2);

/** Canvases are rounded up to this, so that scenes of many sizes share a few banks. */
const ROUNDING = 32;
const MOST_BANKS = 48;
const RUN = 32;
const LONGEST = 200;

/** The size at which a pattern is matched: 100 pixels long or twice its own, and at least 20 wide. */
export function workingSize({ width, height }: Size): Size {
  const [long, short] = [Math.max(width, height), Math.min(width, height)];
  const zoom = Math.max(20 / short, Math.min(100 / long, 2));
  const side = (pixels: number): number => STRIDE * Math.round(Math.min(pixels * zoom, LONGEST) / STRIDE);
  return { width: side(width), height: side(height) };
}

export const cellsOf = ({ width, height }: Size): Cells => ({
  rows: height / STRIDE,
  columns: width / STRIDE,
});

export const volumeOf = (maps: Omit<Maps, 'data'>): number => maps.rows * maps.columns * maps.channels;

export const countOf = (maps: Maps): number => maps.data.length / volumeOf(maps);

export const mapsOf = (maps: Maps, first: number, end = first + 1): Maps => ({
  ...maps,
  data: maps.data.subarray(first * volumeOf(maps), end * volumeOf(maps)),
});

export const meanOf = (maps: Maps): Maps => ({ ...maps, data: columnMeans(maps.data, volumeOf(maps)) });

export const joinMaps = (all: readonly Maps[]): Maps =>
  all.length === 1 ? all[0] : { ...all[0], data: joined(all.map(({ data }) => data)) };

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

/** Place x row x column x channel: square windows of the maps, with zeros beyond them. */
export function windowsAt(maps: Maps, side: number, places: readonly Place[]): Float32Array {
  const out = new Float32Array(places.length * side * side * CHANNELS);
  for (const [i, { image, row, column }] of places.entries()) {
    const [left, right] = [Math.max(column, 0), Math.min(column + side, maps.columns)];
    for (let y = Math.max(row, 0); y < Math.min(row + side, maps.rows) && left < right; y++) {
      const start = (image * maps.rows + y) * maps.columns;
      out.set(
        maps.data.subarray((start + left) * CHANNELS, (start + right) * CHANNELS),
        ((i * side + y - row) * side + left - column) * CHANNELS,
      );
    }
  }
  return out;
}

/** Computes features of standardised images, and keeps the banks that it has lately needed. */
export class Extractor implements Disposable {
  readonly #banks = new Map<string, Promise<Bank>>();

  constructor(
    readonly backend: Backend,
    readonly signal?: AbortSignal,
  ) {}

  /** Of each image in a stack. */
  ofStack(stack: Float32Array, size: Size): Promise<Maps> {
    const boxes = [boxAt(0, 0, size)];
    return this.ofBoxes(
      rows(stack, size.width * size.height).map((data) => ({ image: { ...size, data }, boxes })),
      size,
    );
  }

  /** Of what each box holds, brought upright and to `size`. */
  async ofBoxes(scenes: readonly { image: Raster; boxes: readonly Box[] }[], size: Size): Promise<Maps> {
    const canvas = { width: size.width + 2 * MARGIN, height: size.height + 2 * MARGIN };
    const pixels = canvas.width * canvas.height;
    const all: Maps[] = [];
    for (const [first, end] of runs(scenes.length, RUN)) {
      const some = scenes.slice(first, end);
      const canvases = new Float32Array(some.reduce((total, { boxes }) => total + boxes.length * pixels, 0));
      let at = 0;
      await Promise.all(
        some.map(({ image, boxes }) =>
          crop(
            this.backend,
            image,
            boxes,
            size,
            canvas,
            canvases.subarray(at, (at += boxes.length * pixels)),
          ),
        ),
      );
      all.push(await this.#extract(canvases, canvas, cellsOf(size)));
    }
    return joinMaps(all);
  }

  /** Of the cells from (left, top), with `step` of the image's pixels for each of theirs. */
  async ofWindow(image: Raster, left: number, top: number, step: number, cells: Cells): Promise<Maps> {
    const side = (count: number): number => ROUNDING * Math.ceil((count * STRIDE + 2 * MARGIN) / ROUNDING);
    const canvas = { width: side(cells.columns), height: side(cells.rows) };
    const box = boxAt(left - MARGIN * step, top - MARGIN * step, {
      width: canvas.width * step,
      height: canvas.height * step,
    });
    return this.#extract(await crop(this.backend, image, [box], canvas), canvas, cells);
  }

  [Symbol.dispose](): void {
    for (const key of this.#banks.keys()) this.#forget(key);
  }

  async #extract(canvases: Float32Array, canvas: Size, cells: Cells): Promise<Maps> {
    this.signal?.throwIfAborted();
    const key = `${canvas.width} ${canvas.height}`;
    const bank = this.#banks.get(key) ?? this.backend.createBank(FEATURES, canvas);
    this.#banks.delete(key);
    this.#banks.set(key, bank);
    if (this.#banks.size > MOST_BANKS) this.#forget([...this.#banks.keys()][0]);
    return (await bank).extract(canvases, { ...cells, inset: MARGIN, radius: RADIUS, floors: FLOORS });
  }

  /** Callers that already wait for the bank get to use it first. */
  #forget(key: string): void {
    this.#banks.get(key)?.then(
      (bank) => {
        bank.dispose();
      },
      () => undefined,
    );
    this.#banks.delete(key);
  }
}
