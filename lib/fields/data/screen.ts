// Leaves out values that the rest make absurd, such as a -999 that no attribute declares, or one spike.
//
// A real extreme, such as a storm's rain, is reached through values in between. An absurd one lies beyond
// an empty stretch that is longer than the span of all the others.
import { InputError } from '../../core/errors.js';
import { distinct } from './order.js';
import type { Source } from './source.js';
import type { Quantity } from './types.js';

const SAMPLE = 2 ** 16;
/** With fewer distinct values, there is no telling what is usual. */
const FEWEST_DISTINCT = 20;
/** The share of the distinct values, at each end, that is searched for an empty stretch. */
const TAIL = 0.05;
/** How many spans of the others the stretch must be: before a value that is met again and again, and before any. */
const STRETCH = { mark: 1, spike: 1.5 };
/** A value that is met this often looks like a mark. */
const REPEATS = 3;
/** A tail is long if it reaches this many times farther from the median than the other. There a spike must be ten times too far. */
const LONG_TAIL = { reach: 3, stretch: 9 };
/** More distinct values than this beyond the stretch are another regime of the data, and stay. */
const MOST_ABSURD = 10;
/** The output is float32, and a variance must fit in float64 with room to spare. */
const LARGEST = 1e37;

/** Evenly spaced finite values, with the least and the greatest among them, rising. */
export function sampleOf(values: ArrayLike<number>): Float64Array {
  let count = 0;
  let least = Infinity;
  let most = -Infinity;
  for (let i = 0; i < values.length; i++) {
    if (!Number.isFinite(values[i])) continue;
    count++;
    if (values[i] < least) least = values[i];
    if (values[i] > most) most = values[i];
  }
  const sample = new Float64Array(Math.min(count, SAMPLE));
  for (let i = 0, seen = 0; i < values.length; i++)
    if (Number.isFinite(values[i])) sample[Math.floor((seen++ * sample.length) / count)] = values[i];
  sample.sort().fill(least, 0, 1);
  return sample.fill(most, sample.length - 1);
}

/** The last plausible value above `inner`, or below it if `sign` is -1. `other` is the other end of the usual values. */
function edgeOf(
  values: ArrayLike<number>,
  sign: number,
  inner: number,
  middle: number,
  other: number,
  zeroIsUsual: boolean,
): number {
  const beyond: number[] = [];
  for (let i = 0; i < values.length; i++)
    if (sign * values[i] >= sign * inner && Number.isFinite(values[i])) beyond.push(sign * values[i]);
  const sorted = Float64Array.from(beyond).sort();
  const long = sign * (inner - middle) > LONG_TAIL.reach * sign * (middle - other);
  for (let i = 1; i < sorted.length; i++) {
    const repeated = sorted[i + REPEATS - 1] === sorted[i];
    const stretch = repeated ? STRETCH.mark : long ? LONG_TAIL.stretch : STRETCH.spike;
    if (
      sorted[i] - sorted[i - 1] <= stretch * (sorted[i - 1] - sign * other) ||
      (sorted[i] === 0 && zeroIsUsual)
    )
      continue;
    if (distinct(sorted.length - i, (j) => sorted[i + j]).length <= MOST_ABSURD) return sign * sorted[i - 1];
  }
  return sign * Infinity;
}

type Floats = Float32Array | Float64Array;

/** An array of integers would turn NaN into 0. */
const asFloats = (values: ArrayLike<number>): Floats =>
  values instanceof Float32Array || values instanceof Float64Array ? values : Float64Array.from(values);

/** Replaces the absurd values by NaN, in place. */
function screenValues(
  values: Floats,
  { name = 'value', units = '' }: Quantity,
  warn: (message: string) => void,
): void {
  const sample = sampleOf(values);
  const levels = distinct(sample.length, (i) => sample[i]);
  const [low, middle, high] = [TAIL, 0.5, 1 - TAIL].map(
    (share) => levels[Math.round(share * (levels.length - 1))],
  );
  // Open water beside pack ice is a true zero. A temperature of 0 K is not.
  const zeroIsUsual = !/^(k|kelvin|deg(rees?)?_?k)$/i.test(units);
  const judged = levels.length >= FEWEST_DISTINCT;
  const least = judged ? edgeOf(values, -1, low, middle, high, zeroIsUsual) : -Infinity;
  const most = judged ? edgeOf(values, 1, high, middle, low, zeroIsUsual) : Infinity;
  const absurd = new Set<number>();
  let count = 0;
  for (let i = 0; i < values.length; i++) {
    if (!Number.isFinite(values[i])) continue;
    if (values[i] < least || values[i] > most) {
      absurd.add(Number(values[i].toPrecision(6)));
      values[i] = NaN;
      count++;
    } else if (Math.abs(values[i]) > LARGEST)
      throw new InputError(
        `${name} holds ${values[i].toPrecision(3)}, and the most that can be filled is ${LARGEST}. Declare it as missing, or change the units.`,
      );
  }
  if (count > 0)
    warn(
      `${count} values of ${name} are left out and filled, since they are far from all the others: ${[...absurd].join(', ')}`,
    );
}

/** Changes the source, which must be this thread's own copy. */
export function screen({ fields, points, plain }: Source, warn: (message: string) => void): void {
  // The columns of a table may each have units of their own.
  if (plain) return;
  for (const field of fields) screenValues((field.data = asFloats(field.data)), field, warn);
  if (points) screenValues((points.values = asFloats(points.values)), points, warn);
}
