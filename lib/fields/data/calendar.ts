// CF's times, as days since 1970-01-01 in their own calendar.

export const DAY_MS = 86_400_000;
/** Longer text is no date, and could keep the patterns busy for minutes. */
export const LONGEST_DATE = 100;

export const GREGORIAN_YEAR = 365.2425;

/** The days in each unit of time. Months and years are averages, which only data made by hand rely on. */
const DAYS_IN: [RegExp, number][] = [
  [/^(nanoseconds?|nsecs?|ns)$/, 1e-6 / DAY_MS],
  [/^(microseconds?|usecs?|us)$/, 1e-3 / DAY_MS],
  [/^(milliseconds?|millisecs?|msecs?|ms)$/, 1 / DAY_MS],
  [/^(seconds?|secs?|s)$/, 1 / 86_400],
  [/^(minutes?|mins?)$/, 1 / 1440],
  [/^(hours?|hrs?|h)$/, 1 / 24],
  [/^(days?|d)$/, 1],
  [/^weeks?$/, 7],
  [/^months?$/, GREGORIAN_YEAR / 12],
  [/^(years?|yrs?)$/, GREGORIAN_YEAR],
  [/^common_years?$/, 365],
];

/** The calendars whose years are all alike, and the days in each year. */
const FIXED_YEARS = new Map([
  ['360_day', 360],
  ['noleap', 365],
  ['all_leap', 366],
]);

const OTHER_NAMES = new Map([
  ['360', '360_day'],
  ['365', 'noleap'],
  ['365_day', 'noleap'],
  ['no_leap', 'noleap'],
  ['366', 'all_leap'],
  ['366_day', 'all_leap'],
  ['gregorian', 'standard'],
  ['', 'standard'],
]);

/** One name for each of CF's calendars, some of which have several. */
export function calendarName(calendar = ''): string {
  const name = calendar.toLowerCase();
  return OTHER_NAMES.get(name) ?? name;
}

/** The days in a year of a model's calendar. Undefined for one whose years differ, as the real ones do. */
export const fixedYearOf = (calendar?: string): number | undefined => FIXED_YEARS.get(calendarName(calendar));

export function gregorianDay(year: number, month: number, day: number): number {
  return new Date(0).setUTCFullYear(year, month - 1, day) / DAY_MS;
}

/** The year before 1 is 0. A month or a day past the last runs on into the next. */
export function dayOf(year: number, month: number, day: number, calendarAsWritten?: string): number {
  const calendar = calendarName(calendarAsWritten);
  const length = FIXED_YEARS.get(calendar);
  if (length === 360) return 360 * (year - 1970) + 30 * (month - 1) + day - 1;
  if (length) {
    const likeYear = length === 366 ? 2000 : 2001;
    return length * (year - 1970) + gregorianDay(likeYear, month, day) - gregorianDay(likeYear, 1, 1);
  }
  const gregorian = gregorianDay(year, month, day);
  // The standard calendar is the Julian one before October 1582.
  if (
    calendar === 'proleptic_gregorian' ||
    (calendar !== 'julian' && gregorian >= gregorianDay(1582, 10, 15))
  )
    return gregorian;
  const century = Math.floor((year - Number(month < 3)) / 100);
  return gregorian + century - Math.floor(century / 4) - 2;
}

/** The inverse of dayOf, for a whole day or a moment in it. */
export function dateOf(days: number, calendar?: string): [year: number, month: number, day: number] {
  const guess = 1970 + Math.floor(days / (fixedYearOf(calendar) ?? GREGORIAN_YEAR));
  const year = [guess + 1, guess].find((one) => dayOf(one, 1, 1, calendar) <= days) ?? guess - 1;
  let month = 12;
  while (month > 1 && dayOf(year, month, 1, calendar) > days) month--;
  return [year, month, Math.floor(days) - dayOf(year, month, 1, calendar) + 1];
}

const TIME_OF_DAY =
  /^(?:(?<hours>\d\d?)(?::(?<minutes>\d\d?)(?::(?<seconds>\d\d?(?:\.\d*)?))?)?)?\s*(?:(?<half>[ap])m)?\s*(?:z|utc|gmt)?\s*(?:(?<sign>[+-])(?<zoneHours>\d\d?):?(?<zoneMinutes>\d\d)?)?$/i;

/** A time of day such as 6, 06:30:00.5 or 06:30+01:00, as a share of a day in UTC. */
export function shareOfDay(clock: string): number {
  const parts: Partial<Record<string, string>> | undefined = TIME_OF_DAY.exec(clock)?.groups;
  if (!parts) return NaN;
  const { hours = 0, minutes = 0, seconds = 0, half, sign = '+', zoneHours = 0, zoneMinutes = 0 } = parts;
  const late = Number(hours) + Number(minutes) / 60 + Number(seconds) / 3600 > 24.001;
  if (late || Number(seconds) >= 61 || Number(zoneHours) > 14) return NaN;
  if (Number(minutes) > 59 || Number(zoneMinutes) > 59) return NaN;
  const hour = half ? (Number(hours) % 12) + (half.toLowerCase() === 'p' ? 12 : 0) : Number(hours);
  const zone = Number(`${sign}1`) * (60 * Number(zoneHours) + Number(zoneMinutes));
  return (60 * (60 * hour + Number(minutes) - zone) + Number(seconds)) / 86_400;
}

/** A time is the day `origin + time * unit`. */
export interface Clock {
  origin: number;
  unit: number;
}

const SINCE =
  /^(?<name>\w+)\s+since\s+(?<year>-?\d{1,4})(?!\d)(?:[-/](?<month>\d+)(?:[-/](?<day>\d+))?)?[t\s]*(?<clock>.*)$/;

/** Undefined unless the units read "UNIT since DATE". */
export function clockOf(units = '', calendar?: string): Clock | undefined {
  if (units.length > LONGEST_DATE) return undefined;
  const plain = units
    .trim()
    .toLowerCase()
    .replace(/(since\s+\d{4})(\d\d)(\d\d)\b/, '$1-$2-$3')
    // UDUNITS lets a zone go without its sign, as in "00:00:00 0:00".
    .replace(/(:[\d.]+)\s+(\d\d?(:?\d\d)?)$/, '$1 +$2');
  const parts: Partial<Record<string, string>> | undefined = SINCE.exec(plain)?.groups;
  if (!parts) return undefined;
  const { name = '', year, month = 1, day = 1, clock = '' } = parts;
  if (Number(month) < 1 || Number(month) > 12 || Number(day) < 1 || Number(day) > 31) return undefined;
  const kind = calendarName(calendar);
  const usualUnit = DAYS_IN.find(([names]) => names.test(name))?.[1] ?? NaN;
  const fixedYear = FIXED_YEARS.get(kind);
  const unit = fixedYear && /^(month|y)/.test(name) ? fixedYear / (name.startsWith('y') ? 1 : 12) : usualUnit;
  // These two calendars go from the year -1 straight to the year 1.
  const skipsYearZero = Number(year) < 0 && ['standard', 'julian'].includes(kind);
  const origin =
    dayOf(Number(year) + Number(skipsYearZero), Number(month), Number(day), kind) + shareOfDay(clock);
  return Number.isFinite(origin + unit) ? { origin, unit } : undefined;
}

/** The day that has the same date in a model's calendar, or the month's last if it lacks that date. */
export function inCalendar(days: number, calendar?: string): number {
  const whole = Math.floor(days);
  const date = new Date(whole * DAY_MS);
  const year = date.getUTCFullYear();
  const month = date.getUTCMonth() + 1;
  const lastOfMonth = dayOf(year, month + 1, 1, calendar) - 1;
  return Math.min(dayOf(year, month, date.getUTCDate(), calendar), lastOfMonth) + (days - whole);
}

/** Turns one clock's times into another's. It works in milliseconds, where the usual epochs and units are exact. */
export function converter(from: Clock, to: Clock): (time: number) => number {
  const milliseconds = (days: number): number => Number((days * DAY_MS).toPrecision(12));
  const offset = Math.round((from.origin - to.origin) * DAY_MS);
  const fromUnit = milliseconds(from.unit);
  const toUnit = milliseconds(to.unit);
  return (time) => (offset + time * fromUnit) / toUnit;
}
