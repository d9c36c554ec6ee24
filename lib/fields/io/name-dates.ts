// The date in the name of a file or of a band, which is often the only one that a raster has.
import { dateOf, gregorianDay } from '../data/calendar.js';

export const DAYS_SINCE_1970 = 'days since 1970-01-01';
export const DAY_SECONDS = 86_400;

/** In days since 1970. A name that gives only a month or a year stands for all of it, up to `end`. */
export interface NamedDate {
  start: number;
  end?: number;
}

const YEAR = String.raw`(?<!\d)(?<year>(?:18|19|20|21)\d\d)`;
const MONTH = String.raw`(?<month>0[1-9]|1[0-2])`;
const DAY = String.raw`(?<day>[0-3]\d)`;
const HOUR = String.raw`(?<hour>[01]\d|2[0-3])`;
const MINUTES = String.raw`[-_:h]?(?<minute>[0-5]\d)(?:[-_:m]?(?<second>[0-5]\d))?`;
/** After an underscore or a dot, two digits alone are more often a version or a tile than an hour. */
const CLOCK = String.raw`(?:(?:T|[-_. ]S?(?=\d\d[:hz]|\d{4}))?${HOUR}(?:${MINUTES})?)?`;
/** Eight digits that follow a date are a second date, not its time of day. */
const END = String.raw`(?!\d)`;

/** From the most exact. Where a name has two dates, as Landsat's do, the first is that of the measurement. */
const PATTERNS = [
  String.raw`${YEAR}(?<mark>[-_.]?)${MONTH}\k<mark>${DAY}(?=[-_. ]\d{4}[-_.]\d\d[-_.]\d\d)`,
  String.raw`${YEAR}(?<mark>[-_.]?)${MONTH}\k<mark>${DAY}${CLOCK}${END}`,
  String.raw`${YEAR}[-_.]?(?:doy)?(?<dayOfYear>[0-3]\d\d)${END}`,
  String.raw`${YEAR}[-_.m]?${MONTH}${END}`,
  String.raw`${YEAR}${END}`,
].map((pattern) => new RegExp(pattern, 'i'));

export function dateInName(name: string): NamedDate | undefined {
  // The earliest of the patterns that give a day, so that a date of processing does not hide a day of the year.
  const [full, timed, ofYear, ...coarse] = PATTERNS.map((pattern) => pattern.exec(name));
  const days = [full, timed, ofYear].filter((match) => match !== null).sort((a, b) => a.index - b.index);
  const parts: Partial<Record<string, string>> | undefined = (days.at(0) ?? coarse.find(Boolean))?.groups;
  if (!parts) return undefined;
  const { dayOfYear, hour = 0, minute = 0, second = 0 } = parts;
  const year = Number(parts.year);
  const month = Number(parts.month ?? 1);
  const day = parts.day ?? dayOfYear;
  const end = parts.month ? gregorianDay(year, month + 1, 1) : gregorianDay(year + 1, 1, 1);
  if (day === undefined) return { start: gregorianDay(year, month, 1), end };
  const start = gregorianDay(year, month, Number(day));
  if (Number(day) < 1 || start >= end) return undefined;
  return { start: start + (3600 * Number(hour) + 60 * Number(minute) + Number(second)) / DAY_SECONDS };
}

/** Such as 2024-01-31, or 2024-01-31T06:30:00 if the time is not midnight. */
export function isoDate(days: number, calendar?: string): string {
  const seconds = Math.round(days * DAY_SECONDS);
  const whole = Math.floor(seconds / DAY_SECONDS);
  const date = dateOf(whole, calendar)
    .map((part, i) => String(part).padStart(i === 0 ? 4 : 2, '0'))
    .join('-');
  const rest = seconds - DAY_SECONDS * whole;
  return rest > 0 && rest < DAY_SECONDS ? date + new Date(1000 * rest).toISOString().slice(10, 19) : date;
}
