// The periods that a cycle in the mean may have, in days.
import { usualStep } from '../covariance/timescales.js';
import { calendarName, clockOf, fixedYearOf, GREGORIAN_YEAR } from '../data/calendar.js';
import type { Source } from '../data/source.js';
import type { Field } from '../data/types.js';

const JULIAN_YEAR = 365.25;
/** In days: steps this long are months. */
const SHORTEST_MONTH = 28;
/** The months of four years, which have no month four years on, and two to spare. */
const LAST_MONTHS = 50;
/** A cycle is tried if the record holds so many of its turns, and a turn so many steps. Both leave room for rounding. */
const FEWEST = { turns: 1.8, steps: 1.99 };

/** The days in one unit of the times that a posterior gives. Undefined if they may count anything. */
export function daysPerUnit(field: Field): number | undefined {
  if (clockOf(field.timeUnits, field.calendar)) return 1;
  // Some models write a unit without an origin.
  return clockOf(`${field.timeUnits ?? ''} since 1970-01-01`)?.unit;
}

/** Without a calendar, monthly steps show the year's length by repeating exactly. */
function yearOf({ fields }: Source, days: Float64Array): number {
  const calendar = fields.at(0)?.calendar;
  const named = calendarName(calendar) === 'julian' ? JULIAN_YEAR : fixedYearOf(calendar);
  if (named) return named;
  if (usualStep(days) < SHORTEST_MONTH) return GREGORIAN_YEAR;
  const all = new Set(days);
  const repeats = (year: number): boolean =>
    days.filter((day) => all.has(day + 4 * year)).length > Math.max(0, days.length - LAST_MONTHS);
  return [365, 360].find(repeats) ?? GREGORIAN_YEAR;
}

/** In the units of `times`. By default a day and a year, where the record holds nearly two of them. */
export function periodsOf(source: Source, times: Float64Array, given?: readonly number[]): number[] {
  const unit = source.fields.length > 0 ? daysPerUnit(source.fields[0]) : 1;
  if (given) return given.map((days) => days / (unit ?? 1));
  if (unit === undefined) return [];
  const step = usualStep(times);
  const span = times[times.length - 1] - times[0] + step;
  const days = times.map((time) => unit * time);
  const periods = [yearOf(source, days) / unit, 1 / unit];
  return periods.filter((period) => span >= FEWEST.turns * period && period >= FEWEST.steps * step);
}
