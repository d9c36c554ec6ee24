// Templates against clutter. FRAME tilts a reference until chosen wavelets have their observed means.
// Against white noise, any photograph scores well. Here the reference is a Gaussian fitted to
// windows from anywhere in the images, and the weights are then inverse(covariance) times the means.
import { dot, joined, rows, scale } from '../../core/arrays.js';
import type { Draws } from '../../core/draws.js';
import { breathe, runs } from '../../core/tasks.js';
import { columnProducts, invert, solve, times } from '../kernels/algebra.js';
import type { Backend } from '../kernels/backend.js';
import type { Maps } from '../kernels/types.js';
import { CHANNELS, countOf, windowsAt, type Place } from './features.js';
import { termAt, type Matcher } from './matchers.js';

/** A part's side, in cells. */
export const PART = 5;
export const PART_SIZE = PART * PART * CHANNELS;
/** Windows that the covariance is measured on. */
const SAMPLES = 6144;
/** Keeps the covariance of blank images invertible. */
const LEAST_VARIANCE = 1e-4;
/** Parts that are fitted in one call. */
const RUN = 64;

/** Windows that lie on the maps, where they fit. */
export function randomPlaces(maps: Maps, side: number, count: number, draws: Draws): Place[] {
  const within = (cells: number): number =>
    cells < side ? (cells - side) >> 1 : draws.below(cells - side + 1);
  return Array.from({ length: count }, () => ({
    image: draws.below(countOf(maps)),
    row: within(maps.rows),
    column: within(maps.columns),
  }));
}

/** The places of the `count` greatest magnitudes. */
function strongest(values: Float32Array, count: number): number[] {
  const least = values.map(Math.abs).sort()[values.length - count];
  const places: number[] = [];
  for (let i = 0; i < values.length && places.length < count; i++)
    if (Math.abs(values[i]) >= least) places.push(i);
  return places;
}

export class Background {
  private constructor(
    private readonly backend: Backend,
    private readonly channels: number,
    private readonly covariance: Float32Array,
    private readonly precision: Float32Array,
  ) {}

  /** Features in a part. */
  get size(): number {
    return PART * PART * this.channels;
  }

  /**
   * As shares of the mean variance, `ridge` is added to each feature's, and `level` to that of each
   * channel's mean over a part, so that even texture counts for less.
   */
  static async of(
    backend: Backend,
    maps: Maps,
    draws: Draws,
    { ridge, level }: { ridge: number; level: number },
  ): Promise<Background> {
    const { channels } = maps;
    const size = PART * PART * channels;
    const windows = await windowsAt(maps, PART, randomPlaces(maps, PART, SAMPLES, draws));
    const covariance = scale(await columnProducts(backend, windows, windows, SAMPLES), 1 / SAMPLES);
    const lines = rows(covariance, size);
    const variance = lines.reduce((total, line, i) => total + line[i], 0) / size;
    await breathe();
    for (const [i, line] of lines.entries()) {
      line[i] += ridge * variance + LEAST_VARIANCE;
      for (let j = i % channels; j < size; j += channels) line[j] += level * variance;
    }
    return new Background(backend, channels, covariance, await invert(backend, covariance, size));
  }

  /** A weight for every wavelet of a part, for each row of `means`. */
  weigh(means: Float32Array): Promise<Float32Array> {
    return times(this.backend, means, this.precision, this.size);
  }

  /** The reverse of `weigh`. */
  meansOf(weights: Float32Array): Promise<Float32Array> {
    return times(this.backend, weights, this.covariance, this.size);
  }

  /** For each row of `dense`, keeps the `count` wavelets with the largest weights, and fits those afresh. */
  async select(dense: Float32Array, count: number): Promise<Matcher[]> {
    const means = rows(await this.meansOf(dense), this.size);
    const parts = rows(dense, this.size);
    const matchers: Matcher[] = [];
    for (const [first, end] of runs(parts.length, RUN)) {
      await breathe();
      const chosen = parts.slice(first, end).map((weights) => strongest(weights, count));
      const sides = joined(chosen.map((places, m) => Float32Array.from(places, (i) => means[first + m][i])));
      const weights = await solve(
        this.backend,
        joined(chosen.map((places) => this.#among(places))),
        sides,
        count,
      );
      matchers.push(
        ...chosen.map((places, m) =>
          places.map((place, i) => termAt(place, PART, this.channels, weights[m * count + i])),
        ),
      );
    }
    return matchers;
  }

  /** Of a part's score on any window. */
  varianceOf(part: Matcher): number {
    const weights = part.map(({ weight }) => weight);
    const among = this.#among(
      part.map(({ channel, row, column }) => (row * PART + column) * this.channels + channel),
    );
    return rows(among, part.length).reduce((total, line, i) => total + weights[i] * dot(line, weights), 0);
  }

  #among(places: readonly number[]): Float32Array {
    const matrix = new Float32Array(places.length ** 2);
    for (let i = 0, out = 0; i < places.length; i++) {
      for (const j of places) matrix[out++] = this.covariance[places[i] * this.size + j];
    }
    return matrix;
  }
}
