// The periods that a cycle in the mean may have, in days.
import { usualStep } from '../covariance/timescales.js';
import { clockOf } from '../data/calendar.js';
import type { Source } from '../data/source.js';
import type { Field } from '../data/types.js';

const YEARS: Partial<Record<string, number>> = {
  noleap: 365,
  '365_day': 365,
  all_leap: 366,
  '366_day': 366,
  '360_day': 360,
  julian: 365.25,
};
const GREGORIAN_YEAR = 365.2425;

/** The days in one unit of the times that a posterior gives. Undefined if they may count anything. */
export function daysPerUnit(field: Field): number | undefined {
  if (clockOf(field.timeUnits, field.calendar)) return 1;
  // Some models write a unit without an origin.
  return clockOf(`${field.timeUnits ?? ''} since 1970-01-01`)?.unit;
}

/** Without a calendar, monthly steps show the year's length by repeating exactly. */
function yearOf({ fields }: Source, days: Float64Array): number {
  const named = YEARS[fields.at(0)?.calendar?.toLowerCase() ?? ''];
  if (named) return named;
  if (usualStep(days) < 28) return GREGORIAN_YEAR;
  const all = new Set(days);
  const repeats = (year: number): boolean =>
    days.filter((day) => all.has(day + 4 * year)).length > Math.max(0, days.length - 50);
  return [365, 360].find(repeats) ?? GREGORIAN_YEAR;
}

/** In the units of `times`. By default a day and a year, where the record holds nearly two of them. */
export function periodsOf(source: Source, times: Float64Array, given?: readonly number[]): number[] {
  const unit = source.fields.length > 0 ? daysPerUnit(source.fields[0]) : 1;
  if (given) return given.map((days) => days / (unit ?? 1));
  if (unit === undefined) return [];
  const step = usualStep(times);
  const span = times[times.length - 1] - times[0] + step;
  const periods = [
    yearOf(
      source,
      times.map((time) => unit * time),
    ) / unit,
    1 / unit,
  ];
  return periods.filter((period) => span >= 1.8 * period && period >= 1.99 * step);
}
