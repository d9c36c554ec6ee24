// Computes features: Gabor amplitudes at a few points of each cell of 4x4 pixels, set against the local
// contrast. Saved models weigh these, so the recipe is part of the format.
import { addTo, joined, range, rows } from '../../core/arrays.js';
import { mapFew } from '../../core/map-few.js';
import { Scratch } from '../../core/scratch.js';
import { breathe, runs } from '../../core/tasks.js';
import { VARIANCE } from '../frame/stack.js';
import { ORIENTATIONS, spanOf, writeGabors } from '../frame/taps.js';
import type { Raster, Size } from '../image.js';
import type { Backend, DeviceArray, Floats } from '../kernels/backend.js';
import type { CellFilters, Maps } from '../kernels/types.js';
import { halved } from './coarse.js';
import { BANDS, cellsOf, CHANNELS, RADIUS, volumeOf } from './features.js';
import { boxAt, crop, type Box } from './warp.js';

/** Pixels all round the cells, which the widest filter needs. */
const INSET = 12;
/** Pixels that are cut out at once. */
const RUN_PIXELS = 2 ** 19;

/** The 32 filters on one quadrant: (cos or sin, the sign of the upper half, the orientations). */
const FOLDS = [
  [0, 1, range(9)],
  [0, -1, range(8).slice(1)],
  [1, -1, range(8)],
  [1, 1, range(9).slice(1)],
] as const;

export async function foldFilters(
  bands: typeof BANDS,
): Promise<Pick<CellFilters, 'bands' | 'taps' | 'floors'>> {
  const folded = await mapFew(bands, async ({ scale, reach, samples }) => {
    const side = 2 * reach;
    const whole = new Float32Array(2 * ORIENTATIONS * side * side);
    await writeGabors(scale, whole, reach - 0.5);
    const spans = range(reach).map((dy) => spanOf(reach - 0.5, dy + 0.5) + 0.5);
    const taps = spans.flatMap((span, dy) =>
      range(span).flatMap((dx) =>
        FOLDS.flatMap(([part, sign, orientations]) =>
          orientations.map((k) => {
            const at = (y: number): number => whole[((2 * k + part) * side + y) * side + reach + dx];
            return (at(reach + dy) + sign * at(reach - 1 - dy)) / 2;
          }),
        ),
      ),
    );
    return { shape: [samples, reach, ...spans], taps: Float32Array.from(taps) };
  });
  return {
    bands: Int32Array.from(folded.flatMap(({ shape }) => shape)),
    taps: joined(folded.map(({ taps }) => taps)),
    // Photographs' energies grow as the square of the scale. Far weaker ones are not amplified.
    floors: Float32Array.from(bands, ({ scale }) => 0.01 * VARIANCE * scale ** 2),
  };
}

/** A floor so many times the usual one swamps any local contrast. */
const SWAMPING = 2 ** 20;
const ROOT_GAIN = SWAMPING ** (1 / 4);
/** What native/core/features.h takes from each feature. */
const ORDINARY = 0.75;

/** The root of a Gabor amplitude, in units of the usual floor. */
export const rootOf = (feature: number): number => (feature + ORDINARY) * ROOT_GAIN;

const prepared = new WeakMap<Backend, CellFilters<DeviceArray>>();

export interface Cutting {
  image: Raster;
  boxes: readonly Box[];
}

/** Works on standardised images. */
export class Extractor {
  readonly #canvases = new Scratch();
  readonly #fineMaps = new Scratch();

  private constructor(
    readonly backend: Backend,
    private readonly filters: CellFilters<DeviceArray>,
    readonly signal?: AbortSignal,
  ) {}

  static async on(backend: Backend, signal?: AbortSignal): Promise<Extractor> {
    let filters = prepared.get(backend);
    if (!filters) {
      const folded = await foldFilters(BANDS);
      filters = { ...folded, taps: await backend.upload(folded.taps), inset: INSET, radius: RADIUS };
      prepared.set(backend, filters);
    }
    return new Extractor(backend, filters, signal);
  }

  /** Its features are not set against the local contrast, and `rootOf` reads them. */
  static async ofAmplitudes(backend: Backend, signal?: AbortSignal): Promise<Extractor> {
    const { filters } = await Extractor.on(backend);
    const floors = filters.floors.map((floor) => floor * SWAMPING);
    return new Extractor(backend, { ...filters, floors, radius: 0 }, signal);
  }

  /** Of each image in a stack. */
  ofStack(stack: Float32Array, size: Size): Promise<Maps> {
    const boxes = [boxAt(0, 0, size)];
    return this.ofBoxes(
      rows(stack, size.width * size.height).map((data) => ({ image: { ...size, data }, boxes })),
      size,
    );
  }

  /**
   * A few maps whose mean is that of a stack's. The images go to the `groups` in turn, and are added up in the back end.
   * With no more images than groups, they are the images' own.
   */
  async meansOfStack(stack: Float32Array, size: Size, groups: number): Promise<Maps> {
    const images = rows(stack, size.width * size.height);
    if (images.length <= groups) return this.ofStack(stack, size);
    const grid = { ...cellsOf(size), channels: CHANNELS };
    const boxes = [boxAt(0, 0, size)];
    const data = new Float32Array(groups * volumeOf(grid));
    const run = groups * Math.ceil(RUN_PIXELS / size.width / size.height / groups);
    for (const [first, end] of runs(images.length, run)) {
      using maps = await this.backend.createArray((end - first) * volumeOf(grid));
      await this.#extract(
        images.slice(first, end).map((image) => ({ image: { ...size, data: image }, boxes })),
        size,
        maps,
      );
      addTo(data, await this.backend.sumRows(maps, volumeOf(grid), { groups }), groups / images.length);
    }
    return { ...grid, data };
  }

  /** Of what each box holds, brought upright and to `size`. */
  async ofBoxes(cuttings: readonly Cutting[], size: Size): Promise<Maps> {
    const grid = { ...cellsOf(size), channels: CHANNELS };
    const data = new Float32Array(countBoxes(cuttings) * volumeOf(grid));
    let at = 0;
    for (const [first, end] of runs(cuttings.length, RUN_PIXELS / size.width / size.height)) {
      await breathe();
      const some = cuttings.slice(first, end);
      await this.#extract(some, size, data.subarray(at, (at += countBoxes(some) * volumeOf(grid))));
    }
    return { ...grid, data };
  }

  /** The same, kept in the back end. */
  async hold(cutting: Cutting, size: Size): Promise<Maps<DeviceArray> & Disposable> {
    const grid = { ...cellsOf(size), channels: CHANNELS };
    const data = await this.backend.createArray(cutting.boxes.length * volumeOf(grid));
    await this.#extract([cutting], size, data);
    return { ...grid, data, [Symbol.dispose]: data.dispose.bind(data) };
  }

  /** The same, halved for the coarse stage of a search. */
  coarse(cutting: Cutting, size: Size): Promise<Maps> {
    const grid = { ...cellsOf(size), channels: CHANNELS };
    return this.#fineMaps.lend(cutting.boxes.length * volumeOf(grid), async (data) => {
      await this.#extract([cutting], size, data);
      return halved({ ...grid, data });
    });
  }

  async #extract(cuttings: readonly Cutting[], size: Size, data: Floats): Promise<void> {
    this.signal?.throwIfAborted();
    const canvas = { width: size.width + 2 * INSET, height: size.height + 2 * INSET };
    const pixels = canvas.width * canvas.height;
    await this.#canvases.lend(countBoxes(cuttings) * pixels, async (canvases) => {
      let at = 0;
      const cut = ({ image, boxes }: Cutting): Promise<unknown> => {
        const own = canvases.subarray(at, (at += boxes.length * pixels));
        return crop(this.backend, image, boxes, size, canvas, own);
      };
      await Promise.all(cuttings.map(cut));
      await this.backend.extract(canvases, this.filters, { ...cellsOf(size), channels: CHANNELS, data });
    });
  }
}

const countBoxes = (cuttings: readonly Cutting[]): number =>
  cuttings.reduce((total, { boxes }) => total + boxes.length, 0);
