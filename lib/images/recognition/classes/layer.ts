// One layer of a codebook: the descriptors of some maps, and parts that are such descriptors of the training
// images. Clustering the parts gained nothing over drawing them.
import { joined, range, rows } from '../../../core/arrays.js';
import type { Draws } from '../../../core/draws.js';
import { Scratch } from '../../../core/scratch.js';
import { inSlices } from '../../../core/tasks.js';
import { rowProducts } from '../../kernels/algebra.js';
import type { Backend } from '../../kernels/backend.js';
import type { Cells, Maps, Matchers } from '../../kernels/types.js';
import { countOf, windowsAt, type Place } from '../features.js';
import { descriptorsOf, mirrorWindows, whitening, windowSize, type WindowShape } from '../whitening.js';

/** An image is cut into so many blocks each way. A region is 2x2 of them, so neighbouring regions overlap. */
const BLOCKS = 6;
export const REGIONS = (BLOCKS - 1) ** 2;
/** How far a window may overhang the maps, in cells. */
const OVERHANG = 2;
/** Windows that the whitening is learned from, with as many mirror images. */
const SAMPLES = 3072;
/** Candidates for each part, and the likeness to an earlier part at which one is passed over. */
const CANDIDATES = 2;
const TWIN = 0.95;

/** Where `count` windows start along an axis: evenly, and alike from either end. */
function startsAlong(cells: number, side: number, count: number): number[] {
  const span = cells - side + 2 * OVERHANG;
  const half = range(count / 2).map((i) => Math.round((i * span) / (count - 1)) - OVERHANG);
  return [...half, ...half.map((start) => cells - side - start).reverse()];
}

/** The windows of one image, row by row. There are `pool` each way in a block. */
export function placesOf({ rows: down, columns }: Cells, side: number, pool: number): Place[] {
  const across = startsAlong(columns, side, BLOCKS * pool);
  return startsAlong(down, side, BLOCKS * pool).flatMap((row) =>
    across.map((column) => ({ image: 0, row, column })),
  );
}

/** The places of `count` descriptors, twins last, since blank windows would otherwise be most of the parts. */
async function varied(
  backend: Backend,
  descriptors: Float32Array,
  dimensions: number,
  count: number,
): Promise<number[]> {
  const total = descriptors.length / dimensions;
  const likeness = rows(await rowProducts(backend, descriptors, descriptors, dimensions), total);
  const isTwin = likeness.map(
    (line, i) => line[i] === 0 || line.subarray(0, i).some((value) => value > TWIN),
  );
  return range(total)
    .sort((a, b) => Number(isTwin[a]) - Number(isTwin[b]))
    .slice(0, count);
}

/** Each region's best, from a part's best in each block. A mirror image's blocks run from right to left. */
function keepRegions(blocks: Float32Array, from: number, way: 1 | -1, out: Float32Array, at: number): void {
  for (let row = 0; row < BLOCKS - 1; row++) {
    let i = from + row * BLOCKS + (way > 0 ? 0 : BLOCKS - 1);
    // The sum and the distance of two numbers add up to twice the greater, with no branch to mispredict.
    let left = blocks[i] + blocks[i + BLOCKS] + Math.abs(blocks[i] - blocks[i + BLOCKS]);
    for (let column = 1; column < BLOCKS; column++) {
      i += way;
      const right = blocks[i] + blocks[i + BLOCKS] + Math.abs(blocks[i] - blocks[i + BLOCKS]);
      out[at++] = (left + right + Math.abs(left - right)) / 4;
      left = right;
    }
  }
}

export class Layer {
  readonly count: number;
  /** Every term of the parts, and then of their mirror images too. */
  readonly #matchers: Matchers[];
  /** Windows always overhang the maps at the same places, which so stay 0. */
  readonly #windows = new Scratch();

  constructor(
    readonly shape: WindowShape,
    /** Dimension x window. */
    readonly projection: Float32Array,
    /** Part x dimension, and then the same for the parts' mirror images. */
    readonly parts: Float32Array,
    /** The image that each part was cut from, while that is known. */
    readonly sources: readonly number[] = [],
  ) {
    const { dimensions } = shape;
    this.count = parts.length / dimensions / 2;
    const terms = new Int32Array(3 * parts.length);
    for (let i = 0; i < parts.length; i++) terms[3 * i] = i % dimensions;
    this.#matchers = [this.count, 2 * this.count].map((count) => ({
      terms: terms.subarray(0, 3 * count * dimensions),
      weights: parts.subarray(0, count * dimensions),
      starts: Int32Array.from(range(count + 1), (part) => part * dimensions),
    }));
  }

  static async learn(
    backend: Backend,
    shape: WindowShape,
    maps: Maps,
    count: number,
    draws: Draws,
  ): Promise<Layer> {
    const size = windowSize(shape);
    const within = (cells: number): number =>
      draws.below(Math.max(1, cells - shape.side + 2 * OVERHANG + 1)) - OVERHANG;
    const places = range(Math.max(SAMPLES, CANDIDATES * count)).map(() => ({
      image: draws.below(countOf(maps)),
      row: within(maps.rows),
      column: within(maps.columns),
    }));
    const windows = await windowsAt(maps, shape.side, places);
    const projection = await whitening(backend, shape, windows, draws);

    const candidates = windows.subarray(0, CANDIDATES * count * size);
    const descriptors = await descriptorsOf(backend, shape, projection, candidates);
    const all = rows(candidates, size);
    const chosen = await varied(backend, descriptors, shape.dimensions, count);
    const cut = joined(chosen.map((i) => all[i]));
    const parts = await descriptorsOf(backend, shape, projection, joined([cut, mirrorWindows(shape, cut)]));
    return new Layer(
      shape,
      projection,
      parts,
      chosen.map((i) => places[i].image),
    );
  }

  /** Image x window x dimension. The maps are always of one size. */
  async describe(backend: Backend, maps: Maps, pool: number): Promise<Float32Array> {
    const one = placesOf(maps, this.shape.side, pool);
    const places = range(countOf(maps)).flatMap((image) =>
      one.map(({ row, column }) => ({ image, row, column })),
    );
    return this.#windows.lend(places.length * windowSize(this.shape), async (windows) => {
      await windowsAt(maps, this.shape.side, places, windows);
      return descriptorsOf(backend, this.shape, this.projection, windows);
    });
  }

  /**
   * Writes each part's best score in each region. `outs` has a row for each image, and may have a second list of
   * rows for their mirror images, which match a part where the image matches the part's mirror image.
   */
  async pool(
    backend: Backend,
    descriptors: Float32Array,
    pool: number,
    outs: readonly (readonly Float32Array[])[],
  ): Promise<void> {
    const images = outs[0].length;
    const side = BLOCKS * pool;
    // The images are scanned as one tall map, which fills the processor's vectors.
    const tall = { rows: images * side, columns: side, channels: this.shape.dimensions, data: descriptors };
    const anchors = { top: 0, left: 0, height: tall.rows, width: side };
    const blocks = await backend.scan(tall, this.#matchers[outs.length - 1], anchors, pool);
    const keep = (first: number, end: number): void => {
      for (let scanned = first; scanned < end; scanned++) {
        const mirror = scanned >= this.count;
        const own = outs[Number(mirror)];
        for (let image = 0; image < images; image++)
          keepRegions(
            blocks,
            (scanned * images + image) * BLOCKS * BLOCKS,
            mirror ? -1 : 1,
            own[image],
            (scanned % this.count) * REGIONS,
          );
      }
    };
    await inSlices(outs.length * this.count, keep, { cost: images * REGIONS });
  }
}
