// The times and places of a table's rows, and the table of places to predict at. This blocks, so it runs in the file thread.
import { deserialize, serialize } from 'node:v8';
import { describe, InputError, OptionError } from '../../core/errors.js';
import { encodeTable, headingKey, readTable, type Table } from '../../files/csv.js';
import { gregorianDay } from '../data/calendar.js';
import type { Places } from '../data/types.js';
import { parseDates } from './dates.js';
import type { Warn } from './file-worker.js';
import { dropMarks, NEGATIVE_MARKS } from './marks.js';
import { isoDate } from './name-dates.js';

export const PLACE = {
  time: { names: ['time', 'date', 'datetime', 'timestamp', 'time_utc', 'date_utc', 'day'], units: /^\D*$/ },
  date: { names: ['date'], optional: true },
  year: { names: ['year', 'yr', 'yyyy'], optional: true },
  month: { names: ['month', 'mo', 'mon'], optional: true },
  day: { names: ['day'], optional: true },
  hour: { names: ['hour', 'hr'], optional: true },
  minute: { names: ['minute'], optional: true },
  lat: { names: ['lat', 'latitude', 'lat_deg', 'lat_dd', 'y'], units: /^\D*$/ },
  lon: { names: ['lon', 'longitude', 'long', 'lng', 'lon_deg', 'lon_dd', 'x'] },
};

/** Spreadsheets count days from 1900, and these are the years from 1954 to 2119. */
const SPREADSHEET_DAYS = { least: 20_000, most: 80_000 };
const ADDED = ['estimate', 'standard_error'];

export interface Listed extends Places {
  times: Float64Array;
  /** Whether the times were dates, and so are now days since 1970. */
  dated: boolean;
  lat: Float64Array;
  lon: Float64Array;
  /** Each has a value for each row, or NaN. */
  covariates?: Record<string, Float64Array>;
}

export function placeOf(table: Table<string>, option: string, name: string): number {
  const place = table.headings.findIndex((heading) => headingKey(heading) === headingKey(name));
  if (place < 0)
    throw new OptionError(
      option,
      `${table.name} has no column ${describe(name)}. It has ${table.headings.join(', ')}`,
    );
  return place;
}

export function covariatesIn(
  table: Table<string>,
  names: readonly string[],
  warn: Warn,
): Listed['covariates'] {
  const columnOf = (name: string): Float64Array => {
    const values = table.numbers(placeOf(table, 'covariate', name), { blanks: true });
    return dropMarks(`${table.name}, column ${describe(name)}`, values, warn, NEGATIVE_MARKS);
  };
  return names.length > 0 ? Object.fromEntries(names.map((name) => [name, columnOf(name)])) : undefined;
}

type PlaceTable = Table<keyof typeof PLACE>;

/** The dates that columns of their parts spell. Beside a year and no month, a day is that of the year. */
function datesFromParts(table: PlaceTable): string[] | undefined {
  if (!table.has('day') || !table.texts('day').some((text) => /^\d{1,3}$/.test(text))) return undefined;
  if (!table.has('year')) {
    if (table.has('month') && table.places.time === table.places.day)
      throw new InputError(`${table.name} has months and days, but no column headed year. Add one.`);
    return undefined;
  }
  const years = table.texts('year');
  if (table.has('month')) {
    const months = table.texts('month');
    return table.texts('day').map((day, row) => `${years[row]}-${months[row]}-${day}`);
  }
  return Array.from(table.numbers('day'), (day, row) => {
    const date = isoDate(gregorianDay(Number(years[row]), 1, day));
    if (!date.startsWith(`${years[row]}-`))
      throw table.error(
        row,
        'day',
        `the year ${years[row]} has no day ${day}. If the days are a running count, rename the column of years`,
      );
    return date;
  });
}

/** The times as text. Their date, or its parts, may be in columns of their own. */
function timesIn(table: PlaceTable): string[] {
  const { time, date, day, hour } = table.places;
  const own = table.texts('time');
  const dates = date === undefined ? datesFromParts(table) : table.texts(date);
  const clock = time === date || time === day ? hour : time;
  if (!dates || clock === undefined) return dates ?? own;
  const minutes = clock === hour && table.has('minute') ? table.texts('minute') : undefined;
  const clocks = table
    .texts(clock)
    .map((text, row) =>
      minutes ? `${text}:${minutes[row]}` : text.replace(/^([01]?\d|2[0-4])([0-5]\d)$/, '$1:$2'),
    );
  // A column headed `time` may hold the whole time, beside a copy of its date.
  if (clock === time && !clocks.every((text) => /^(\d\d?)?(:|$)/.test(text))) return own;
  return dates.map((text, row) => `${text} ${clocks[row]}`);
}

export function placesIn(table: PlaceTable, warn: Warn): Listed {
  const texts = timesIn(table);
  const days = parseDates(texts, (row, problem) => table.error(row, 'time', problem));
  const lat = table.numbers('lat');
  const lon = table.numbers('lon');
  for (const [key, values, most] of [
    ['lat', lat, 90],
    ['lon', lon, 360],
  ] as const) {
    const row = values.findIndex((value) => Math.abs(value) > most);
    if (row >= 0)
      throw table.error(row, key, `expected degrees from -${most} to ${most}, but got ${values[row]}`);
  }
  const times = days ?? table.numbers('time');
  if (!days && times.every((time) => time > SPREADSHEET_DAYS.least && time < SPREADSHEET_DAYS.most))
    warn(
      `${table.name}: the times are taken as plain numbers. If they are a spreadsheet's dates, save them as year-month-day`,
    );
  return { times, dated: days !== undefined, lat, lon };
}

/** `rows` is for `encodePlaces`. As bytes, a long table costs the other thread nothing. */
export async function parsePlaces(
  { path, covariates }: { path: string; covariates: string[] },
  warn: Warn,
): Promise<Listed & { rows: Uint8Array }> {
  const table = await readTable(path, PLACE);
  const { headings, delimiter } = table;
  const clash = headings.find((heading) => ADDED.includes(heading));
  if (clash) throw new InputError(`${path} already has a column ${clash}. Rename it.`);
  const places = placesIn(table, warn);
  const columns = headings.map((_, place) => {
    const cells = table.texts(place);
    // The output has commas between its cells, so its decimals have points.
    return delimiter === ',' ? cells : cells.map((cell) => cell.replace(/^([-+]?\d+),(\d+)$/, '$1.$2'));
  });
  return {
    ...places,
    covariates: covariatesIn(table, covariates, warn),
    rows: serialize([headings, ...table.rows.map((_, row) => columns.map((cells) => cells[row]))]),
  };
}

/** The rows that `parsePlaces` read, with a prediction beside them. */
export function encodePlaces(
  request: { rows: Uint8Array } & Record<'estimate' | 'standardError', Float64Array>,
): Uint8Array {
  const cell = (value: number): number | string => (Number.isNaN(value) ? '' : Number(value.toPrecision(8)));
  const rows = deserialize(request.rows) as (string | number)[][];
  rows.forEach((cells, line) =>
    cells.push(
      ...(line === 0 ? ADDED : [cell(request.estimate[line - 1]), cell(request.standardError[line - 1])]),
    ),
  );
  return encodeTable(rows);
}
