// When each step of a variable is, and the span that it covers.
import { basename } from 'node:path';
import { InputError } from '../../../core/errors.js';
import { calendarName, clockOf, converter, dateOf, dayOf } from '../../data/calendar.js';
import type { Numbers } from '../formats/blocks.js';
import {
  namesIn,
  readWhole,
  textOf,
  without,
  type Attributes,
  type Contents,
  type Variable,
} from '../formats/types.js';
import { dateInName, DAY_SECONDS, DAYS_SINCE_1970 } from '../name-dates.js';
import { ABSOLUTE_TIME, coordinateOf, coordinatesFor, isTime, preferring } from './layout.js';
import { PACKING, unpackCoordinates } from './unpack.js';

export interface TimeBounds {
  /** Of the variable, and of its dimension of length 2. */
  name: string;
  dimension: string;
  /** Steps x 2, in the units of the times. */
  values: Float64Array;
  /** CF's `bounds` or `climatology`, or else the coverage that the file states of itself as a whole. */
  source: 'bounds' | 'climatology' | 'coverage';
}

export interface TimeAxis {
  name: string;
  /** Their units are ones that clockOf reads exactly, or are no dates at all. */
  attributes: Attributes;
  /** NaN for a record that was never written. */
  values: Float64Array;
  bounds?: TimeBounds;
}

/** The day that is a number of calendar months, whole or not, after a date. */
function afterMonths([year, month, day]: number[], months: number, calendar?: string): number {
  const at = (whole: number): number => {
    const count = month - 1 + whole;
    const years = Math.floor(count / 12);
    const first = dayOf(year + years, count - 12 * years + 1, 1, calendar);
    return Math.min(first + day, dayOf(year + years, count - 12 * years + 2, 1, calendar)) - 1;
  };
  const whole = Math.floor(months);
  return at(whole) + (months - whole) * (at(whole + 1) - at(whole));
}

function absoluteDay(time: number, unit: string, calendar?: string): number {
  const whole = Math.floor(time);
  if (unit === 'year') return afterMonths([whole, 1, 1], 12 * (time - whole), calendar);
  if (unit === 'month') return afterMonths([Math.floor(whole / 100), whole % 100, 1], time - whole, calendar);
  // Eight digits of date leave a double too few for fractions of a second.
  const share = Math.round((time - whole) * DAY_SECONDS) / DAY_SECONDS;
  return dayOf(Math.floor(whole / 1e4), Math.floor(whole / 100) % 100, whole % 100, calendar) + share;
}

/** Months differ in length, so times that count them, or that spell a date, are turned into days. */
function evenly(values: Float64Array, attributes: Attributes): Pick<TimeAxis, 'values' | 'attributes'> {
  const units = textOf(attributes, 'units') ?? '';
  const calendar = textOf(attributes, 'calendar');
  const unit = units.split(/\s/, 1)[0].toLowerCase();
  const inDays = (dayAt: (time: number) => number): Pick<TimeAxis, 'values' | 'attributes'> => ({
    values: values.map(dayAt),
    attributes: { ...attributes, units: DAYS_SINCE_1970 },
  });
  if (ABSOLUTE_TIME.test(units)) return inDays((time) => absoluteDay(time, unit, calendar));
  const clock = clockOf(units, calendar);
  if (!clock || !/^(month|y)/.test(unit) || calendarName(calendar) === '360_day')
    return { values, attributes };
  const epoch = dateOf(clock.origin, calendar);
  const share = clock.origin - Math.floor(clock.origin);
  return inDays((time) => afterMonths(epoch, unit.startsWith('y') ? 12 * time : time, calendar) + share);
}

/** Gives a variable's times as plain doubles. It takes what its attributes lack from `inherited`. */
export function timesFrom(
  stored: Numbers,
  variable: Variable,
  inherited: Attributes = {},
): Pick<TimeAxis, 'values' | 'attributes'> {
  const values = unpackCoordinates(stored, variable.attributes);
  return evenly(values, { ...inherited, ...without(variable.attributes, [...PACKING, 'actual_range']) });
}

/** Turns times in one set of units into another's. Undefined if they cannot be. */
export function timeConverter(from: Attributes, to: Attributes): ((time: number) => number) | undefined {
  const [fromCalendar, toCalendar] = [from, to].map((one) => calendarName(textOf(one, 'calendar')));
  if (textOf(from, 'units') === textOf(to, 'units') && fromCalendar === toCalendar) return (time) => time;
  const isReal = (calendar: string): boolean =>
    ['standard', 'proleptic_gregorian', 'julian'].includes(calendar);
  if (fromCalendar !== toCalendar && !(isReal(fromCalendar) && isReal(toCalendar))) return undefined;
  const fromClock = clockOf(textOf(from, 'units'), fromCalendar);
  const toClock = clockOf(textOf(to, 'units'), toCalendar);
  return fromClock && toClock && converter(fromClock, toClock);
}

async function boundsOf(file: Contents, time: Variable, axis: TimeAxis): Promise<TimeBounds | undefined> {
  const source = 'climatology' in time.attributes ? 'climatology' : 'bounds';
  const variable = file.variables.get(namesIn(time.attributes, source).at(0) ?? `${time.name}_bnds`);
  if (variable?.shape.at(-1) !== 2) return undefined;
  const { units, calendar } = time.attributes;
  const own = timesFrom(await readWhole(variable), variable, { units, calendar });
  if (own.values.length !== 2 * axis.values.length) return undefined;
  const values = own.values.map(timeConverter(own.attributes, axis.attributes) ?? (() => NaN));
  for (let i = 0; i < values.length; i += 2) values.subarray(i, i + 2).sort();
  return { name: variable.name, dimension: variable.dimensions.at(-1) ?? 'nv', values, source };
}

/** A satellite's day starts and ends with an orbit, up to about this many days from midnight. */
const ORBIT_SLACK = 4 / 24;
const TWO_SECONDS = 2 / DAY_SECONDS;

/** The span that a file states of itself, in days since 1970. */
function statedSpan({ attributes }: Contents): { time: number; span?: number[] } | undefined {
  const [startText = '', endText = ''] = ['start', 'end'].map((side) =>
    textOf(attributes, `time_coverage_${side}`)
      ?.replace(/^(\d{4})(\d\d)(\d\d)(?!\d)/, '$1-$2-$3')
      .replace(/^(\d{4})(\d\d)(\d\d)(\d{4})/, '$1-$2-$3T$4')
      .replace(
        /T(\d\d)(\d\d)(\d\d)?/,
        (_, hour: string, minute: string, second = '00') => `T${hour}:${minute}:${second as string}`,
      ),
  );
  const start = clockOf(`days since ${startText}`)?.origin;
  if (start === undefined) return undefined;
  // An end without a time of day takes in that whole day.
  const end = (clockOf(`days since ${endText}`)?.origin ?? NaN) + Number(!endText.includes(':'));
  if (!(end > start)) return { time: start };
  const offMidnight = (day: number): number => Math.abs(day - Math.round(day));
  const isOfWholeDays = end - start > 0.5 && Math.max(offMidnight(start), offMidnight(end)) < ORBIT_SLACK;
  const isDeliberate = offMidnight(start) > 0 && offMidnight(end - start) < TWO_SECONDS;
  return {
    time: start,
    span: isOfWholeDays && !isDeliberate ? [Math.round(start), Math.round(end)] : [start, end],
  };
}

const coverage = (span: number[]): TimeBounds => ({
  name: 'time_bnds',
  dimension: 'time_bound',
  values: Float64Array.from(span),
  source: 'coverage',
});

/** The time of a variable that has no time dimension. A forecast's own time goes before the time that it began. */
function loneTimeOf(file: Contents, variable: Variable): Variable | undefined {
  const scalars = coordinatesFor(file, variable, isTime).filter(({ shape }) =>
    shape.every((length) => length === 1),
  );
  return preferring(
    scalars,
    ({ attributes }) => textOf(attributes, 'standard_name') === 'time',
    ({ name }) => name === 'time',
  ).at(0);
}

/** Of a file that has no time variable: from the coverage that it states, or else from its name. */
function timeOfWhole(file: Contents, path: string): TimeAxis | undefined {
  const named = dateInName(basename(path));
  const stated =
    statedSpan(file) ??
    (named && { time: named.start, span: named.end === undefined ? undefined : [named.start, named.end] });
  if (!stated) return undefined;
  const attributes = { units: DAYS_SINCE_1970, standard_name: 'time' };
  return {
    name: 'time',
    attributes,
    values: Float64Array.of(stated.time),
    bounds: stated.span && coverage(stated.span),
  };
}

export async function timeAxisOf(
  file: Contents,
  variable: Variable,
  dimension: string | undefined,
  path: string,
): Promise<TimeAxis | undefined> {
  const steps = variable.shape[variable.dimensions.indexOf(dimension ?? '')] ?? 1;
  const time = dimension === undefined ? loneTimeOf(file, variable) : coordinateOf(file, dimension);
  if (!time) return steps === 1 ? timeOfWhole(file, path) : undefined;
  const name = dimension === undefined ? 'time' : time.name;
  const axis: TimeAxis = { name, ...timesFrom(await readWhole(time), time) };
  if (axis.values.length !== steps)
    throw new InputError(
      `${variable.name} has ${steps} steps and ${axis.values.length} times. Make the file again`,
    );
  axis.bounds = await boundsOf(file, time, axis);
  const span = steps === 1 && !axis.bounds ? statedSpan(file)?.span : undefined;
  const convert = timeConverter({ units: DAYS_SINCE_1970 }, axis.attributes);
  if (span && convert && convert(span[0] - 1) <= axis.values[0] && axis.values[0] <= convert(span[1] + 1))
    axis.bounds = coverage(span.map(convert));
  return axis;
}
