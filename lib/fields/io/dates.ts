// A table's column of dates, as people and spreadsheets write them.
import { describe } from '../../core/errors.js';
import { gregorianDay, LONGEST_DATE, shareOfDay } from '../data/calendar.js';

const MONTHS = ['jan', 'feb', 'mar', 'apr', 'may', 'jun', 'jul', 'aug', 'sep', 'oct', 'nov', 'dec'];
/** Three parts, or a year and a month, then a time of day. */
const DATE =
  /^(?:[a-z]+day,? )?(\d+|[a-z]{3,9})(?:st|nd|rd|th)?[-/., ]+(\d+|[a-z]{3,9})(?:(?:st|nd|rd|th)?[-/., ]+(\d{1,4})(?![\d:]))?[t, ]*(.*)$/;
const COMPACT = /^((?:18|19|20|21)\d\d)(0[1-9]|1[0-2])([0-3]\d)(?:t?(\d\d)(\d\d)?(\d\d)?z?)?$/;

function dayOf(year: string, month: string, day: string): number {
  const number = /\d/.test(month) ? Number(month) : MONTHS.indexOf(month.slice(0, 3)) + 1;
  const days = gregorianDay(Number(year), number, Number(day));
  const real =
    /^\d{4}$/.test(year) &&
    !/\d{3}/.test(month) &&
    number >= 1 &&
    number <= 12 &&
    day.length <= 2 &&
    Number(day) >= 1 &&
    days < gregorianDay(Number(year), number + 1, 1);
  return real ? days : NaN;
}

/** The readings with the day first and with the month first. They agree unless the text leaves it open. */
function readingsOf(text: string): [number, number] {
  if (text.length > LONGEST_DATE) return [NaN, NaN];
  const lower = text
    .toLowerCase()
    .replace(COMPACT, (_, y, m, d, h = '0', min = '0', s = '0') => `${y}-${m}-${d} ${h}:${min}:${s}`);
  const [, a = '', b = '', c, clock = ''] = (DATE.exec(lower) ?? []) as (string | undefined)[];
  const share = shareOfDay(clock);
  if (/^\d{4}$/.test(a)) return [dayOf(a, b, c ?? '1') + share, dayOf(a, b, c ?? '1') + share];
  const dayFirst = dayOf(c ?? '', b, a) + share;
  const monthFirst = dayOf(c ?? '', a, b) + share;
  if (/[a-z]/.test(a)) return [monthFirst, monthFirst];
  return /[a-z]/.test(b) || lower.startsWith(`${a}.`) ? [dayFirst, dayFirst] : [dayFirst, monthFirst];
}

/** Days since 1970-01-01, in UTC. Undefined if the column holds plain numbers. */
export function parseDates(
  texts: readonly string[],
  fail: (row: number, problem: string) => Error,
): Float64Array | undefined {
  const known = new Map<string, [number, number]>();
  for (const text of texts) if (!known.has(text)) known.set(text, [NaN, NaN]);
  const distinct = [...known.keys()];
  if (
    distinct.every((text) => /^[+-]?(\d*[.,])?\d+(e[+-]?\d+)?$/i.test(text)) &&
    !distinct.every((text) => COMPACT.test(text))
  )
    return undefined;
  for (const text of distinct) known.set(text, readingsOf(text));
  const readings = [0, 1].map((order) =>
    new Float64Array(texts.length).map((_, row) => known.get(texts[row])?.[order] ?? NaN),
  );
  const wrong = readings.map((days) => days.findIndex(Number.isNaN));
  if (wrong.every((row) => row >= 0)) {
    const row = Math.max(...wrong);
    throw fail(
      row,
      `expected a date such as 2024-01-31 or 2024-01-31T12:00, but got ${describe(texts[row])}`,
    );
  }
  const open = wrong.every((row) => row < 0)
    ? readings[0].findIndex((day, row) => day !== readings[1][row])
    : -1;
  if (open >= 0)
    throw fail(open, `${texts[open]} may have the day or the month first. Write dates as year-month-day`);
  return readings[wrong.indexOf(-1)];
}
