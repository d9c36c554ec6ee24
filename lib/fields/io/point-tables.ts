// Tables of point measurements and of places. This blocks, so it runs in the file thread.
import { deserialize, serialize } from 'node:v8';
import { extent } from '../../core/arrays.js';
import { InputError, OptionError } from '../../core/errors.js';
import { encodeTable, headingKey, readTable, type Table } from '../../files/csv.js';
import type { Places, Points } from '../data/types.js';
import { parseDates } from './dates.js';
import type { Warn } from './file-worker.js';

const PLACE = {
  time: { names: ['time', 'date', 'datetime', 'timestamp', 'time_utc', 'date_utc', 'day'], units: /^\D*$/ },
  date: { names: ['date'], optional: true },
  year: { names: ['year', 'yr', 'yyyy'], optional: true },
  month: { names: ['month', 'mo', 'mon'], optional: true },
  day: { names: ['day'], optional: true },
  hour: { names: ['hour', 'hr'], optional: true },
  lat: { names: ['lat', 'latitude', 'lat_deg', 'lat_dd', 'y'], units: /^\D*$/ },
  lon: { names: ['lon', 'longitude', 'long', 'lng', 'lon_deg', 'lon_dd', 'x'] },
};
const ERROR = ['error', 'standard_error', 'std_error', 'stderr', 'err', 'sigma', 'sd', 'std', 'uncertainty'];
/** Columns that describe a place and are not what was measured there. */
const LABEL =
  /^(|(station|site|buoy|platform|wmo)?(id|name|code|no|number)?|index|row|unnamed\d*|elev(ation)?|alt(itude)?|depth|.*flag|qc)$/;
/** What loggers write for a missing value. */
const MARKS = [
  -99, -99.9, -99.99, -999, -999.9, -999.99, -9999, -9999.9, -99999, 999, 999.9, 9999, 9999.9, 99999, -32768,
  1e20,
];
const ADDED = ['estimate', 'standard_error'];

export interface Listed extends Places {
  times: Float64Array;
  /** Whether the times were dates, and so are now days since 1970. */
  dated: boolean;
}

/** The times as text. Their date, or its parts, may be in columns of their own. */
function timesIn(table: Table<keyof typeof PLACE>): string[] {
  const { time, date, year, month, day, hour } = table.places;
  const own = table.texts('time');
  let dates: string[];
  if (date !== undefined) dates = table.texts(date);
  else if (year === undefined || month === undefined || day === undefined) return own;
  else {
    const [years, months] = [year, month].map((place) => table.texts(place));
    dates = table.texts(day).map((last, row) => `${years[row]}-${months[row]}-${last}`);
  }
  const clock = time === date || time === day ? hour : time;
  if (clock === undefined) return dates;
  const clocks = table.texts(clock).map((text) => text.replace(/^([01]?\d|2[0-4])([0-5]\d)$/, '$1:$2'));
  // A column headed `time` may hold the whole time, beside a copy of its date.
  if (clock === time && !clocks.every((text) => /^(\d\d?)?(:|$)/.test(text))) return own;
  return dates.map((text, row) => `${text} ${clocks[row]}`);
}

function placesIn(table: Table<keyof typeof PLACE>, warn: Warn): Listed {
  const texts = timesIn(table);
  const days = parseDates(texts, (row, problem) => table.error(row, 'time', problem));
  const [lat, lon] = [table.numbers('lat'), table.numbers('lon')];
  for (const [key, values, most] of [
    ['lat', lat, 90],
    ['lon', lon, 360],
  ] as const) {
    const row = values.findIndex((value) => Math.abs(value) > most);
    if (row >= 0)
      throw table.error(row, key, `expected degrees from -${most} to ${most}, but got ${values[row]}`);
  }
  const times = days ?? table.numbers('time');
  if (!days && times.every((time) => time > 20_000 && time < 80_000))
    warn(
      `${table.name}: the times are taken as plain numbers. If they are a spreadsheet's dates, save them as year-month-day`,
    );
  return { times, dated: days !== undefined, lat, lon };
}

function valuePlace(table: Table<string>): number {
  const taken = Object.values(table.places);
  const others = [...table.headings.keys()].filter((place) => !taken.includes(place));
  const numeric = others.filter((place) =>
    table.rows.some((cells) => /^\s*[-+−]?[\d.,]+(e[-+]?\d+)?\s*$/i.test(cells[place])),
  );
  const found = numeric.filter((place) => !LABEL.test(headingKey(table.headings[place])));
  if (found.length === 1) return found[0];
  if (numeric.length === 0) throw new InputError(`${table.name} has no column of values.`);
  throw new OptionError(
    'variable',
    `say which column of ${table.name} holds the values: ${numeric.map((place) => table.headings[place]).join(', ')}`,
  );
}

/** With `likely`, a column of that name is preferred, though it need not be there. */
export async function parsePoints(
  request: { path: string; variable?: string; errorVariable?: string; likely?: string },
  warn: Warn,
): Promise<Points & Listed> {
  const { path, variable, errorVariable, likely } = request;
  const table = await readTable(path, {
    ...PLACE,
    value: {
      names: variable ? [variable] : [...(likely ? [likely] : []), 'value', 'obs', 'observation'],
      optional: !variable,
    },
    error: { names: errorVariable ? [errorVariable] : ERROR, optional: !errorVariable },
  });
  const place = table.places.value ?? valuePlace(table);
  const values = table.numbers(place, { blanks: true });
  const [least, most] = extent(values.filter((value) => !Number.isNaN(value) && !MARKS.includes(value)));
  const marks = new Set(
    values.filter(
      (value) => MARKS.includes(value) && Math.max(least - value, value - most) > 2 * (most - least),
    ),
  );
  if (marks.size > 0)
    warn(`${path}: ${[...marks].join(' and ')} is far from the other values, and is taken to mean missing`);
  const errors = table.has('error') ? table.numbers('error', { blanks: true }) : undefined;
  const negative =
    errors?.findIndex((error, row) => error < 0 && !Number.isNaN(values[row]) && !marks.has(values[row])) ??
    -1;
  if (negative >= 0) throw table.error(negative, 'error', 'a standard error cannot be negative');
  const heading = table.headings[place];
  const bracket = /[)\]]$/.test(heading) ? heading.search(/[([]/) : -1;
  const [name, units] =
    bracket < 0 ? [heading] : [heading.slice(0, bracket).trim(), heading.slice(bracket + 1, -1)];
  return {
    ...placesIn(table, warn),
    name: name.replace(/[^\p{L}\p{N}_]+/gu, '_') || 'value',
    units: units?.includes('\uFFFD') ? undefined : units,
    values: values.map((value) => (marks.has(value) ? NaN : value)),
    errors,
  };
}

/** `rows` is for `encodePlaces`. As bytes, a long table costs the other thread nothing. */
export async function parsePlaces(path: string, warn: Warn): Promise<Listed & { rows: Uint8Array }> {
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
