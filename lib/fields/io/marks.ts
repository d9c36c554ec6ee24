// Numbers that stand for a missing value in a table, which has no place to declare them.
import { extent } from '../../core/arrays.js';
import type { Warn } from './file-worker.js';

/** What loggers write for a missing value. */
const MARKS = [
  -99, -99.9, -99.99, -999, -999.9, -999.99, -9999, -9999.9, -99999, 999, 999.9, 9999, 9999.9, 99999, -32768,
  1e20,
];
/** For covariates, since a station may well stand at 999 m. */
export const NEGATIVE_MARKS = MARKS.filter((mark) => mark < 0);
/** How many spans of the other values lie between them and a mark. */
const FAR = 2;

/** The values, with gaps for the marks that are far from the rest. */
export function dropMarks(source: string, values: Float64Array, warn: Warn, known = MARKS): Float64Array {
  const [least, most] = extent(values.filter((value) => !Number.isNaN(value) && !known.includes(value)));
  const isFar = (value: number): boolean => Math.max(least - value, value - most) > FAR * (most - least);
  const marks = new Set(values.filter((value) => known.includes(value) && isFar(value)));
  if (marks.size === 0) return values;
  warn(`${source}: ${[...marks].join(' and ')} is far from the other values, and is taken to mean missing`);
  return values.map((value) => (marks.has(value) ? NaN : value));
}
