// What correspondence compares: oriented energies at two scales, which are blind to sign and contrast, and
// three signed bands, at every second pixel. Saved models hold their mean, so the recipe is part of the format.
import { dot, range, sum } from '../../core/arrays.js';
import { blurMatrix } from '../blur.js';
import type { Size } from '../image.js';
import type { Backend, DeviceArray } from '../kernels/backend.js';
import { callMorph, MAP_CHANNELS, MAP_ORIENTATIONS, MAP_REACH, type Separable } from '../kernels/morph.js';
import type { Cells } from '../kernels/types.js';

/** Images are compared at this many pixels on their longer side, or twice their own if that is fewer. */
const WORKING_SIDE = 100;
const LEAST_CELLS = 4;
/** Of each Gabor pair, in pixels. `faint` is a weak energy, in an image of the standard variance. */
const GABORS = [
  { wavelength: 4, deviation: 2, faint: 0.5 },
  { wavelength: 8, deviation: 3.5, faint: 2 },
];
/** Each signed band is a blur less a wider one, or less its own surround. `clear` is a plain response. */
const BANDS = [
  { deviation: 0.8, wider: 1.8, clear: 0.3 },
  { deviation: 1.5, wider: 3.5, clear: 0.4 },
  { deviation: 2.5, clear: 1 },
];
/** The deviation, in cells, of the surround over which contrast is measured. */
const SURROUND = 4;

export interface FeatureMaps extends Cells, Disposable {
  data: DeviceArray;
}

export const mapLength = ({ rows, columns }: Cells): number => rows * columns * MAP_CHANNELS;

export function cellsFor({ width, height }: Size): Cells {
  const zoom = Math.min(2, WORKING_SIDE / Math.max(width, height));
  const cells = (side: number): number => Math.max(LEAST_CELLS, Math.round((side * zoom) / 2));
  return { rows: cells(height), columns: cells(width) };
}

export const pixelsFor = ({ rows, columns }: Cells): Size => ({ width: 2 * columns, height: 2 * rows });

/** Tap x (even, odd) x channel, on the half of the square below a cell's centre. */
function makeTaps(): Float32Array {
  const points = range(2 * MAP_REACH ** 2).map((i) => ({
    x: (i % (2 * MAP_REACH)) - MAP_REACH + 0.5,
    y: Math.floor(i / (2 * MAP_REACH)) + 0.5,
  }));
  const taps = new Float32Array(2 * points.length * MAP_CHANNELS);
  const write = (channel: number, part: number, values: number[], gain: number): void => {
    values.forEach((value, i) => (taps[(2 * i + part) * MAP_CHANNELS + channel] = gain * value));
  };
  /** It adds up to 1 over both halves. */
  const gaussian = (deviation: number): number[] => {
    const heights = points.map(({ x, y }) => Math.exp(-(x * x + y * y) / (2 * deviation ** 2)));
    const total = 2 * sum(heights);
    return heights.map((height) => height / total);
  };

  let channel = 0;
  for (const { wavelength, deviation, faint } of GABORS) {
    const envelope = gaussian(deviation);
    for (let k = 0; k < MAP_ORIENTATIONS; k++, channel++) {
      const angle = (Math.PI * k) / MAP_ORIENTATIONS;
      const phases = points.map(
        ({ x, y }) => (2 * Math.PI * (y * Math.cos(angle) + x * Math.sin(angle))) / wavelength,
      );
      for (const [part, wave] of [phases.map(Math.cos), phases.map(Math.sin)].entries()) {
        const mean = part === 0 ? 2 * dot(wave, envelope) : 0;
        const values = wave.map((value, i) => (value - mean) * envelope[i]);
        write(channel, part, values, 1 / Math.sqrt(2 * dot(values, values) * faint));
      }
    }
  }
  for (const { deviation, wider, clear } of BANDS) {
    const outer = wider ? gaussian(wider) : undefined;
    write(
      channel++,
      0,
      gaussian(deviation).map((value, i) => value - (outer?.[i] ?? 0)),
      1 / clear,
    );
  }
  return taps;
}

let taps: Float32Array | undefined;

const blurOf = (from: Cells, to: Cells, deviation: number): Separable => ({
  down: blurMatrix(from.rows, to.rows, deviation),
  across: blurMatrix(from.columns, to.columns, deviation),
});

export async function createMaps(
  backend: Backend,
  { rows, columns }: Cells,
  count: number,
): Promise<FeatureMaps> {
  const data = await backend.createArray(count * mapLength({ rows, columns }));
  return { rows, columns, data, [Symbol.dispose]: data.dispose.bind(data) };
}

/**
 * The maps of standardised images of `pixelsFor(cells)`, each followed by its mirror image's if there are two
 * `views`. `visible` gives the share of each cell that is to be trusted.
 */
export async function describe(
  backend: Backend,
  images: Float32Array,
  cells: Cells,
  views: number,
  visible?: Float32Array,
): Promise<FeatureMaps> {
  const { rows, columns } = cells;
  const maps = await createMaps(backend, cells, (views * images.length) / (4 * rows * columns));
  taps ??= makeTaps();
  await callMorph('describe', {
    backend,
    rows,
    columns,
    ...blurOf(cells, cells, SURROUND),
    images,
    visible,
    taps,
    views,
    maps: maps.data,
  });
  return maps;
}

/** A blurred copy, with `share` as many cells along each side. */
export async function smoothed(
  backend: Backend,
  maps: FeatureMaps,
  share: number,
  deviation: number,
): Promise<FeatureMaps> {
  const shrunk = (side: number): number => Math.max(LEAST_CELLS, Math.round(share * side));
  const cells = { rows: shrunk(maps.rows), columns: shrunk(maps.columns) };
  const copy = await createMaps(backend, cells, maps.data.length / mapLength(maps));
  await callMorph('smoothMaps', {
    backend,
    ...cells,
    ...blurOf(maps, cells, deviation),
    from: maps.data,
    to: copy.data,
  });
  return copy;
}
