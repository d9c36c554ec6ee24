// CF's times, as days since 1970-01-01 in their own calendar.

export const DAY_MS = 86_400_000;
/** Longer text is no date, and could keep the patterns busy for minutes. */
export const LONGEST_DATE = 100;

const DAYS_IN: [RegExp, number][] = [
  [/^(milliseconds?|msecs?|ms)$/, 1 / DAY_MS],
  [/^(seconds?|secs?|s)$/, 1 / 86_400],
  [/^(minutes?|mins?)$/, 1 / 1440],
  [/^(hours?|hrs?|h)$/, 1 / 24],
  [/^(days?|d)$/, 1],
  [/^weeks?$/, 7],
  [/^months?$/, 365.2425 / 12],
  [/^years?$/, 365.2425],
];
const YEARS: Partial<Record<string, number>> = { noleap: 365, '365_day': 365, all_leap: 366, '366_day': 366 };

export function gregorianDay(year: number, month: number, day: number): number {
  return new Date(0).setUTCFullYear(year, month - 1, day) / DAY_MS;
}

function dayOf(year: number, month: number, day: number, calendar: string): number {
  if (calendar === '360_day') return 360 * (year - 1970) + 30 * (month - 1) + day - 1;
  const length = YEARS[calendar];
  if (length)
    return (
      length * (year - 1970) + gregorianDay(2366 - length, month, day) - gregorianDay(2366 - length, 1, 1)
    );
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

/** A time of day such as 6, 06:30:00.5 or 06:30+01:00, as a share of a day in UTC. */
export function shareOfDay(clock: string): number {
  const match =
    /^(?:(\d\d?)(?::(\d\d?)(?::(\d\d?(?:\.\d*)?))?)?)?\s*(?:([ap])m)?\s*(?:z|utc|gmt)?\s*(?:([+-])(\d\d?):?(\d\d)?)?$/i.exec(
      clock,
    );
  if (!match) return NaN;
  const [, hours = 0, minutes = 0, seconds = 0, half, sign = '+', zoneHours = 0, zoneMinutes = 0] = match as (
    string | undefined
  )[];
  const late = Number(hours) + Number(minutes) / 60 + Number(seconds) / 3600 > 24.001;
  if (late || Number(seconds) >= 61 || Number(zoneHours) > 14) return NaN;
  if (Number(minutes) > 59 || Number(zoneMinutes) > 59) return NaN;
  const hour = half ? (Number(hours) % 12) + (half.toLowerCase() === 'p' ? 12 : 0) : Number(hours);
  const zone = Number(`${sign}1`) * (60 * Number(zoneHours) + Number(zoneMinutes));
  return (60 * (60 * hour + Number(minutes) - zone) + Number(seconds)) / 86_400;
}

/** A time in these units is the day `origin + time * unit`. Undefined unless they read "UNIT since DATE". */
export function clockOf(units = '', calendar = 'standard'): { origin: number; unit: number } | undefined {
  const match =
    units.length <= LONGEST_DATE &&
    /^(\w+)\s+since\s+(-?\d{1,4})(?!\d)(?:[-/](\d+)(?:[-/](\d+))?)?[t\s]*(.*)$/.exec(
      units.trim().toLowerCase(),
    );
  if (!match) return undefined;
  const [, name = '', year, month = 1, day = 1, clock = ''] = match as (string | undefined)[];
  if (Number(month) < 1 || Number(month) > 12 || Number(day) < 1 || Number(day) > 31) return undefined;
  const kind = calendar.toLowerCase();
  const unit =
    kind === '360_day' && /^months?$/.test(name) ? 30 : DAYS_IN.find(([names]) => names.test(name))?.[1];
  const origin = dayOf(Number(year), Number(month), Number(day), kind) + shareOfDay(clock);
  return unit && Number.isFinite(origin) ? { origin, unit } : undefined;
}

/** The day that has the same date in a model's calendar. */
export function inCalendar(days: number, calendar = 'standard'): number {
  const whole = Math.floor(days);
  const date = new Date(whole * DAY_MS);
  return (
    dayOf(date.getUTCFullYear(), date.getUTCMonth() + 1, date.getUTCDate(), calendar.toLowerCase()) +
    (days - whole)
  );
}
