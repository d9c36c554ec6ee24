// A mixture's template: a grid of parts, each free to slide a little from its home. An image is
// matched as two views, itself and its mirror image.
import { argmax, joined, range, rows } from '../../../core/arrays.js';
import type { Backend } from '../../kernels/backend.js';
import type { Cells, Maps } from '../../kernels/types.js';
import { DIMENSIONS } from './descriptors.js';

/** In cells. */
const SLIDE = 3;
const SIDE = 2 * SLIDE + 1;
const SPACING = 3;

/** The cell that each part is centred on when at home. */
export function homesOf({ rows: down, columns }: Cells): number[] {
  const along = (cells: number): number[] => {
    const spacing = Math.max(SPACING, Math.round(cells / 9));
    const count = Math.max(1, Math.floor((cells - 1) / spacing) - 1);
    return range(count).map((i) => ((cells - 1 - (count - 1) * spacing) >> 1) + i * spacing);
  };
  return along(down).flatMap((row) => along(columns).map((column) => row * columns + column));
}

/** Part x dimension: the descriptors at some cells of one view. */
export function partsAt(views: Maps, view: number, cells: readonly number[]): Float32Array {
  const first = view * views.rows * views.columns;
  return joined(
    cells.map((cell) => views.data.subarray((first + cell) * DIMENSIONS, (first + cell + 1) * DIMENSIONS)),
  );
}

export class Grids {
  readonly homes: number[];
  readonly #origins: Int32Array;

  constructor(
    private readonly backend: Backend,
    private readonly cells: Cells,
    templates: number,
  ) {
    this.homes = homesOf(cells);
    const one = this.homes.flatMap((home) => [Math.floor(home / cells.columns), home % cells.columns]);
    this.#origins = Int32Array.from(range(templates).flatMap(() => one));
  }

  /** View x template x part: each part's best score. `weights` is template x part x dimension. */
  best(views: Maps, weights: Float32Array): Promise<Float32Array> {
    return this.#scan(views, weights, SIDE);
  }

  /** The same, and the cell where each part has it. */
  async match(views: Maps, weights: Float32Array): Promise<{ scores: Float32Array; cells: number[] }> {
    const { rows: down, columns } = this.cells;
    const slides = rows(await this.#scan(views, weights, 1), SIDE * SIDE);
    const places = slides.map(argmax);
    const cells = places.map((place, i) => {
      const home = this.homes[i % this.homes.length];
      const [row, column] = [
        Math.floor(home / columns) + Math.floor(place / SIDE) - SLIDE,
        (home % columns) + (place % SIDE) - SLIDE,
      ];
      return row >= 0 && row < down && column >= 0 && column < columns ? row * columns + column : home;
    });
    return { scores: Float32Array.from(places, (place, i) => slides[i][place]), cells };
  }

  #scan(views: Maps, weights: Float32Array, pool: number): Promise<Float32Array> {
    const windows = { windowRows: 1, windowColumns: 1, origins: this.#origins, weights };
    return this.backend.scan(views, windows, { top: -SLIDE, left: -SLIDE, height: SIDE, width: SIDE }, pool);
  }
}
