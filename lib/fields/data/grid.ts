// The geometry of a grid: distances, wrapped longitudes and bilinear interpolation.
import { clamp } from '../../core/arrays.js';
import type { Grid } from './types.js';

export const cellCount = ({ x, y }: Grid): number => x.length * y.length;

/** The same longitude, from -180 up to 180. */
export const signedDegrees = (degrees: number): number => degrees - 360 * Math.floor(degrees / 360 + 0.5);

/** How much shorter a degree of longitude is than one of latitude. It stays finite at a pole. */
export const shrinkAt = (lat: number): number => Math.max(Math.cos((lat * Math.PI) / 180), 0.02);

export class Axis {
  /** Rising, and continuous across the date line. */
  readonly positions: Float64Array;
  /** From each centre to the next. The last leads back to the first if the axis wraps, and is NaN otherwise. */
  readonly gaps: Float64Array;
  readonly wraps: boolean;
  readonly #sign: number;

  constructor(
    values: ArrayLike<number>,
    private readonly circular: boolean,
  ) {
    const positions = Float64Array.from(values);
    const last = positions.length - 1;
    if (circular)
      for (let i = 1; i <= last; i++)
        positions[i] -= 360 * Math.round((positions[i] - positions[i - 1]) / 360);
    this.#sign = positions[last] < positions[0] ? -1 : 1;
    this.positions = positions.map((position) => this.#sign * position);
    this.gaps = this.positions.map((position, i) => this.positions[i + 1] - position);
    const seam = 360 - (this.positions[last] - this.positions[0]);
    this.wraps = circular && last >= 2 && seam < 1.5 * this.gaps[0] && seam > -0.5 * this.gaps[0];
    // A last column that repeats the first is tied closely to it.
    if (this.wraps) this.gaps[last] = Math.max(seam, 0.1 * this.gaps[0]);
  }

  get falls(): boolean {
    return this.#sign < 0;
  }

  get ordered(): boolean {
    return this.positions.every((position, i) => Number.isFinite(position) && !(this.gaps[i] <= 0));
  }

  /** The index `by` places on, or -1 past an end. */
  step(index: number, by: number): number {
    const { length } = this.positions;
    if (this.wraps) return (index + by + length) % length;
    return index + by >= 0 && index + by < length ? index + by : -1;
  }

  /** The width of a cell, or 1 on an axis of one. */
  width(index: number): number {
    const before = this.gaps.at(index - 1) ?? NaN;
    const after = this.gaps[index];
    return (before + after) / 2 || before || after || 1;
  }

  /** The two centres about a value, and the second's share. Undefined beyond the outer cells. */
  locate(value: number): [number, number, number] | undefined {
    const { positions, gaps } = this;
    const last = positions.length - 1;
    const start = positions[0] - (this.wraps ? 0 : this.width(0) / 2);
    let position = this.#sign * value;
    if (this.circular) position -= 360 * Math.floor((position - start) / 360);
    if (!(position >= start && (this.wraps || position <= positions[last] + this.width(last) / 2)))
      return undefined;
    let low = 0;
    let high = last;
    while (low < high) {
      const middle = (low + high + 1) >> 1;
      if (positions[middle] <= position) low = middle;
      else high = middle - 1;
    }
    const next = this.step(low, 1);
    return next < 0 ? [low, low, 0] : [low, next, clamp((position - positions[low]) / gaps[low], 0, 1)];
  }
}

export const axesOf = ({ x, y, geographic = false }: Grid): [Axis, Axis] => [
  new Axis(x, geographic),
  new Axis(y, false),
];

/** The cells about a place, each with its bilinear weight. None if it is off the grid. */
export function cornersOf(
  [across, down]: [Axis, Axis],
  x: number,
  y: number,
): [cell: number, weight: number][] {
  const column = across.locate(x);
  const row = down.locate(y);
  if (!column || !row) return [];
  const weight = (side: number, share: number): number => (side ? share : 1 - share);
  return [0, 1, 2, 3]
    .map((i): [number, number] => [
      row[i >> 1] * across.positions.length + column[i & 1],
      weight(i >> 1, row[2]) * weight(i & 1, column[2]),
    ])
    .filter(([, share]) => share > 0);
}

export const nearestCell = (axes: [Axis, Axis], x: number, y: number): number | undefined =>
  cornersOf(axes, x, y)
    .sort((a, b) => b[1] - a[1])
    .at(0)?.[0];

export function sameGrid(a: Grid, b: Grid): boolean {
  const same = (one: ArrayLike<number>, other: ArrayLike<number>, circular = false): boolean => {
    const tolerance = 0.01 * Math.abs(new Axis(one, circular).width(0));
    const apart = (i: number): number => (circular ? signedDegrees(one[i] - other[i]) : one[i] - other[i]);
    return one.length === other.length && Array.from(one).every((_, i) => Math.abs(apart(i)) <= tolerance);
  };
  return same(a.x, b.x, a.geographic) && same(a.y, b.y);
}

/** West, south, east and north, in degrees. */
export type Region = readonly [number, number, number, number];
