// Dense correspondence: one smooth warp for each image, and a flip where that helps, which take its feature
// maps closest to a template's. The template is given, or else is the mean of the warped maps. Gauss-Newton
// steps go from coarse maps and stiff warps to fine ones.
import { addTo, columnMeans, joined, range, rows } from '../../core/arrays.js';
import type { Size } from '../image.js';
import { solve } from '../kernels/algebra.js';
import type { Backend } from '../kernels/backend.js';
import { callMorph, SUMS } from '../kernels/morph.js';
import { createMaps, mapLength, smoothed, type FeatureMaps } from './maps.js';
import { ControlGrid, type Stiffness } from './spline.js';

// These were chosen on eight classes of animal faces, by how real the samples looked to a pretrained network.

/** The first level's spans along the longer side. */
const FIRST_SPANS = 3;
/** The share of the maps' cells that each level keeps, their blur in the full maps' cells, and whether the spans double. */
const LEVELS = [
  { share: 0.3, blur: 2.8, refine: false, steps: 8 },
  { share: 0.5, blur: 1.5, refine: true, steps: 6 },
  { share: 1, blur: 0.5, refine: true, steps: 5 },
];
const STIFFNESS: Stiffness = { stretching: 0.35, bending: 0.001 };
/** The share of each step that is added to the next. The Hessian is a bound, so plain steps fall short. */
const MOMENTUM = 0.6;
/** Holds a warp where it is along any direction that the maps say nothing of. */
const DAMPING = 0.1;
/** A mirror image must agree with the others better by this share, or lettering would flip by chance. */
const FLIP_MARGIN = 0.03;
/** The energy of what differs between warped images, over the template's: that of animal faces, and a floor. */
const USUAL_NOISE = 1.5;
const LEAST_NOISE = 0.001;

export interface Warps {
  /** Image x control value, on `gridFor` their frame. */
  warps: Float32Array;
  /** For each image, 1 if its warp is that of its mirror image. */
  flips: Int32Array;
}

/** One image's warp, for each of `count` images. */
export const repeated = ({ warps, flips }: Warps, count: number): Warps => ({
  warps: joined(range(count).map(() => warps)),
  flips: new Int32Array(count).fill(flips[0]),
});

export const coarsestGrid = (size: Size): ControlGrid => ControlGrid.over(size, FIRST_SPANS);

/** Warps on the coarsest grid, brought to `gridFor` the frame. */
export function refined(size: Size, warps: Float32Array): Float32Array {
  for (let grid = coarsestGrid(size); grid.length < gridFor(size).length; grid = grid.finer())
    warps = grid.refine(warps);
  return warps;
}

export function gridFor(size: Size): ControlGrid {
  return LEVELS.reduce((grid, { refine }) => (refine ? grid.finer() : grid), coarsestGrid(size));
}

/** Sums over the control points, which are sums over the whole map. */
function totalsOf(sums: Float32Array, grid: ControlGrid): Float64Array[] {
  return rows(sums, (SUMS * grid.length) / 2).map((own) => {
    const totals = new Float64Array(SUMS);
    for (let i = 0; i < own.length; i++) totals[i % SUMS] += own[i];
    return totals;
  });
}

/**
 * Solves (H + R) u' = H u - g for each warp u, where g is its gradient and R the penalty. H is the template's
 * own, so all warps share it, and it is lumped into a 2x2 block for each control point.
 * `matrix` comes as R, and is changed.
 */
async function gaussNewton(
  backend: Backend,
  warps: Float32Array,
  sums: Float32Array,
  matrix: Float32Array,
  gain: number,
): Promise<Float32Array> {
  const length = Math.sqrt(matrix.length);
  const count = warps.length / length;
  const sides = new Float32Array(warps.length);
  for (let i = 0; i < length; i += 2) {
    const own = (SUMS * (count * length + i)) / 2;
    const xx = gain * sums[own] + DAMPING / length;
    const xy = gain * sums[own + 1];
    const yy = gain * sums[own + 2] + DAMPING / length;
    matrix[i * length + i] += xx;
    matrix[i * length + i + 1] += xy;
    matrix[(i + 1) * length + i] += xy;
    matrix[(i + 1) * length + i + 1] += yy;
    for (let w = 0; w < count; w++) {
      const at = w * length + i;
      sides[i * count + w] = xx * warps[at] + xy * warps[at + 1] - gain * sums[(SUMS * at) / 2];
      sides[(i + 1) * count + w] = xy * warps[at] + yy * warps[at + 1] - gain * sums[(SUMS * at) / 2 + 1];
    }
  }
  const solved = await solve(backend, matrix, sides, length);
  const next = new Float32Array(warps.length);
  for (let w = 0; w < count; w++)
    for (let i = 0; i < length; i++) next[w * length + i] = solved[i * count + w];
  return next;
}

/** Every view of every image, with its warp so far. */
class Trials {
  grid: ControlGrid;
  warps: Float32Array;
  readonly flips: Int32Array;
  noise: number;

  constructor(
    private readonly backend: Backend,
    size: Size,
    count: number,
    private readonly views: number,
    /** Without it, the template is learned, and the noise is measured. */
    private readonly givenNoise?: number,
  ) {
    this.grid = coarsestGrid(size);
    this.warps = new Float32Array(count * views * this.grid.length);
    this.flips = new Int32Array(count);
    this.noise = givenNoise ?? USUAL_NOISE;
  }

  /** The trial that stands for each image. */
  get chosen(): number[] {
    return Array.from(this.flips, (flip, image) => image * this.views + flip);
  }

  get result(): Warps {
    return this.warpsOf(this.flips);
  }

  warpsOf(flips: Int32Array): Warps {
    const all = rows(this.warps, this.grid.length);
    return { warps: joined(Array.from(flips, (flip, image) => all[image * this.views + flip])), flips };
  }

  /** Compares each warped map with the template, which it first writes if that is being learned. */
  compare(maps: FeatureMaps, template: FeatureMaps): Promise<Float32Array> {
    const { chosen, views } = this;
    const trials = range(chosen.length * views).flatMap((trial) => [
      trial,
      this.givenNoise ? -1 : chosen[Math.floor(trial / views)],
    ]);
    return this.#match(maps, template, Int32Array.from(trials), this.warps);
  }

  /** Writes the mean of the warped maps, for which the views that were not chosen are not needed. */
  async average(maps: FeatureMaps, mean: FeatureMaps): Promise<void> {
    const trials = this.chosen.flatMap((map, image) => [map, image]);
    await this.#match(maps, mean, Int32Array.from(trials), this.result.warps);
  }

  async #match(
    maps: FeatureMaps,
    template: FeatureMaps,
    trials: Int32Array,
    warps: Float32Array,
  ): Promise<Float32Array> {
    const { backend, grid } = this;
    const sums = new Float32Array(((trials.length / 2 + 1) * SUMS * grid.length) / 2);
    const basis = grid.basis({ width: maps.columns, height: maps.rows });
    await callMorph('match', {
      backend,
      rows: maps.rows,
      columns: maps.columns,
      ...basis,
      maps: maps.data,
      trials,
      warps,
      mean: template.data,
      sums,
    });
    return sums;
  }

  async runLevel(
    maps: FeatureMaps,
    template: FeatureMaps,
    { refine, steps }: (typeof LEVELS)[number],
    signal?: AbortSignal,
  ): Promise<void> {
    if (refine) {
      this.warps = this.grid.refine(this.warps);
      this.grid = this.grid.finer();
    }
    const penalty = this.grid.penalty(STIFFNESS);
    const matrix = new Float32Array(penalty.length);
    let previous = this.warps;
    for (let step = 0; step < steps; step++) {
      signal?.throwIfAborted();
      const sums = await this.compare(maps, template);
      const totals = totalsOf(sums, this.grid);
      const energy = totals[totals.length - 1][3];
      if (!(energy > 0)) return;
      if (!this.givenNoise) {
        const own = this.chosen.reduce((total, trial) => total + totals[trial][3], 0) / this.flips.length;
        this.noise = Math.max(LEAST_NOISE, own / energy - 1);
      }
      if (this.views === 2) this.#chooseFlips(totals);

      matrix.set(penalty);
      const next = await gaussNewton(
        this.backend,
        this.warps,
        sums,
        matrix,
        1 / (energy * Math.sqrt(this.noise)),
      );
      addTo(next, this.warps, MOMENTUM);
      addTo(next, previous, -MOMENTUM);
      previous = this.warps;
      this.warps = next;
      if (!this.givenNoise) this.#centre();
      this.grid.unfold(next);
    }
  }

  #chooseFlips(totals: readonly Float64Array[]): void {
    const agreement = (trial: number): number => totals[trial][2] / Math.sqrt(totals[trial][3] || 1);
    // One image has no others to agree with.
    if (!this.givenNoise && this.flips.length === 1) return;
    for (let image = 0; image < this.flips.length; image++) {
      const own = agreement(2 * image);
      this.flips[image] = Number(agreement(2 * image + 1) > own + FLIP_MARGIN * Math.abs(own));
    }
  }

  /** Puts the frame where the mean warp is none. */
  #centre(): void {
    const mean = columnMeans(this.result.warps, this.grid.length);
    for (const warp of rows(this.warps, this.grid.length)) addTo(warp, mean, -1);
  }
}

export interface Search {
  /** The frame's shape. */
  size: Size;
  /** 2 if each map is followed by its mirror image's, and otherwise 1. */
  views: number;
  signal?: AbortSignal;
}

/** Warps the maps towards their own mean, which becomes the template. */
export async function correspond(
  backend: Backend,
  maps: FeatureMaps,
  { size, views, signal }: Search,
): Promise<Warps & { template: Float32Array; noise: number }> {
  const trials = new Trials(backend, size, maps.data.length / mapLength(maps) / views, views);
  for (const level of LEVELS) {
    using coarse = await smoothed(backend, maps, level.share, level.blur);
    using mean = await createMaps(backend, coarse, 1);
    await trials.runLevel(coarse, mean, level, signal);
  }
  using mean = await createMaps(backend, maps, 1);
  await trials.average(maps, mean);
  return { ...trials.result, template: await mean.data.read(), noise: trials.noise };
}

/** Warps the maps towards a template. Each image's result does not depend on the others. `opposite` is its other view's. */
export async function fitWarps(
  backend: Backend,
  maps: FeatureMaps,
  template: Float32Array,
  { size, views, signal, noise = USUAL_NOISE }: Search & { noise?: number },
): Promise<Warps & { opposite: Warps }> {
  const trials = new Trials(backend, size, maps.data.length / mapLength(maps) / views, views, noise);
  using whole = await createMaps(backend, maps, 1);
  await whole.data.write(template);
  for (const level of LEVELS) {
    using coarse = await smoothed(backend, maps, level.share, level.blur);
    using mean = await smoothed(backend, whole, level.share, level.blur);
    await trials.runLevel(coarse, mean, level, signal);
  }
  return { ...trials.result, opposite: trials.warpsOf(trials.flips.map((flip) => views - 1 - flip)) };
}
