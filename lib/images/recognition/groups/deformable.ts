// A mixture's template: a grid of parts, each free to slide a little from its home. An image is
// matched as two views, itself and its mirror image.
import { range } from '../../../core/arrays.js';
import type { Backend } from '../../kernels/backend.js';
import type { Cells, Maps } from '../../kernels/types.js';
import type { Recipe } from './descriptors.js';

/** A longer side has its homes further apart. */
const MOST_HOMES = 9;

/** The cell that each part is centred on when at home. */
export function homesOf(recipe: Recipe, { rows: down, columns }: Cells): number[] {
  const along = (cells: number): number[] => {
    const spacing = Math.max(recipe.spacing, Math.round(cells / MOST_HOMES));
    const count = Math.max(1, Math.floor((cells - 1) / spacing) - 1);
    return range(count).map((i) => ((cells - 1 - (count - 1) * spacing) >> 1) + i * spacing);
  };
  return along(down).flatMap((row) => along(columns).map((column) => row * columns + column));
}

/** Part x dimension: the descriptors at some cells of one view. */
export function partsAt(views: Maps, view: number, cells: readonly number[]): Float32Array {
  const { channels, data } = views;
  const parts = new Float32Array(cells.length * channels);
  for (let part = 0, at = 0; part < cells.length; part++) {
    const first = (view * views.rows * views.columns + cells[part]) * channels;
    for (let i = first; i < first + channels; i++) parts[at++] = data[i];
  }
  return parts;
}

export class Grids {
  readonly homes: number[];
  readonly #origins: Int32Array;

  constructor(
    private readonly backend: Backend,
    private readonly recipe: Recipe,
    private readonly cells: Cells,
    templates: number,
  ) {
    this.homes = homesOf(recipe, cells);
    const one = this.homes.flatMap((home) => [Math.floor(home / cells.columns), home % cells.columns]);
    this.#origins = Int32Array.from(range(templates).flatMap(() => one));
  }

  /** View x template x part: each part's best score. `weights` is template x part x dimension. */
  best(views: Maps, weights: Float32Array): Promise<Float32Array> {
    return this.#scan(views, weights, 2 * this.recipe.slide + 1);
  }

  /** The same, and the cell where each part has it. */
  async match(views: Maps, weights: Float32Array): Promise<{ scores: Float32Array; cells: number[] }> {
    const { rows: down, columns } = this.cells;
    const { slide } = this.recipe;
    const side = 2 * slide + 1;
    const slides = await this.#scan(views, weights, 1);
    const scores = new Float32Array(slides.length / side ** 2);
    const cells = new Array<number>(scores.length);
    for (let i = 0, first = 0; i < scores.length; i++, first += side ** 2) {
      let place = 0;
      for (let other = 1; other < side ** 2; other++)
        if (slides[first + other] > slides[first + place]) place = other;
      const home = this.homes[i % this.homes.length];
      const row = Math.floor(home / columns) + Math.floor(place / side) - slide;
      const column = (home % columns) + (place % side) - slide;
      scores[i] = slides[first + place];
      cells[i] = row >= 0 && row < down && column >= 0 && column < columns ? row * columns + column : home;
    }
    return { scores, cells };
  }

  #scan(views: Maps, weights: Float32Array, pool: number): Promise<Float32Array> {
    const { slide } = this.recipe;
    const side = 2 * slide + 1;
    const windows = { windowRows: 1, windowColumns: 1, origins: this.#origins, weights };
    return this.backend.scan(views, windows, { top: -slide, left: -slide, height: side, width: side }, pool);
  }
}
