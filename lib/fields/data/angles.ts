// Directions, which wrap. Their cosines and their sines are filled, each by a model of its own.
import { extent } from '../../core/arrays.js';
import { sampleOf } from './screen.js';
import type { Source } from './source.js';
import type { Dataset, Quantity } from './types.js';

/** A variable whose values run from `start` up to `start + turn`. */
export interface Angle {
  variable: number;
  start: number;
  turn: number;
}

const RADIANS = /^rad(ians?)?$/i;
const DEGREES = /^(°|deg(rees?)?([ _]?t(rue)?)?)$/i;

function isDirection({ name = '', standardName = '', units = '' }: Quantity): boolean {
  if (/_direction($|_at_|_of_)|^direction_of_|azimuth/.test(standardName))
    return !/spread/.test(standardName);
  const called = /direction|^(w(ind)?|m?w(ave)?|c(urrent)?)?_?dir\d*$|^m?wd$|heading|bearing/i.test(name);
  return called && (units === '' || DEGREES.test(units) || RADIANS.test(units));
}

export function anglesOf({ fields, points }: Source): Angle[] {
  const quantities =
    fields.length > 0 ? fields.map((field) => ({ ...field, values: field.data })) : points ? [points] : [];
  return quantities.flatMap((quantity, variable) => {
    if (!isDirection(quantity)) return [];
    const turn = RADIANS.test(quantity.units ?? '') ? 2 * Math.PI : 360;
    const [least, most] = extent(sampleOf(quantity.values));
    // Values that span more than a turn have been unwrapped, or are no direction after all.
    return most - least <= 1.01 * turn ? [{ variable, turn, start: least < 0 ? -turn / 2 : 0 }] : [];
  });
}

/** The data, with each direction replaced by its cosine or its sine. */
export function projected(
  { fields, points, linear, grid }: Source,
  angles: readonly Angle[],
  project: (radians: number) => number,
): Dataset {
  const of = <T extends Quantity & { errors?: ArrayLike<number> }>(
    quantity: T,
    variable: number,
    key: keyof T,
  ): T => {
    const angle = angles.find((one) => one.variable === variable);
    if (!angle) return quantity;
    const radian = angle.turn / (2 * Math.PI);
    const values = Float64Array.from(quantity[key] as ArrayLike<number>, (value) => project(value / radian));
    // On average, half of an angle's variance falls along either axis.
    const errors =
      quantity.errors && Float64Array.from(quantity.errors, (error) => error / radian / Math.SQRT2);
    return { ...quantity, [key]: values, errors, standardName: undefined, validRange: [-1, 1] };
  };
  return {
    fields: fields.map((field, v) => of(field, v, 'data')),
    points: points && of(points, 0, 'values'),
    linear,
    grid,
  };
}

export function directionOf({ start, turn }: Angle, cosine: number, sine: number): number {
  const turns = Math.atan2(sine, cosine) / (2 * Math.PI) - start / turn;
  return start + turn * (turns - Math.floor(turns));
}

/** A unit vector errs along its circle. The error levels off at that of a direction which is not known at all. */
export function directionError(
  { turn }: Angle,
  cosine: number,
  sine: number,
  cosineError: number,
  sineError: number,
): number {
  const length = Math.hypot(cosine, sine);
  const radians = length > 0 ? Math.hypot(cosineError, sineError) / Math.sqrt(length) : Infinity;
  return (turn / (2 * Math.PI)) * Math.min(radians, Math.PI / Math.sqrt(3));
}
