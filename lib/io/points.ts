// Point measurements, and places to predict at, as CSV.
import { extent } from '../core/arrays.js';
import { OptionError } from '../core/errors.js';
import { checkOptions, runShape, warn, type RunOptions } from '../core/options.js';
import type { Prediction } from '../ppca/posterior.js';
import type { Places, Points } from '../ppca/types.js';
import { encodeTable, headingKey, readTable, type Table } from './csv.js';
import { parseDates } from './dates.js';
import { text } from './fields.js';

const PLACE = {
  time: { names: ['time', 'date', 'datetime', 'timestamp', 'time_utc', 'date_utc', 'day'] },
  date: { names: ['date'], optional: true },
  lat: { names: ['lat', 'latitude', 'lat_deg', 'lat_dd', 'y'], units: /^\s*[([]?(deg|°)/i },
  lon: { names: ['lon', 'longitude', 'long', 'lng', 'lon_deg', 'lon_dd', 'x'] },
};
const ERROR = ['error', 'standard_error', 'std_error', 'stderr', 'err', 'sigma', 'sd', 'std', 'uncertainty'];
/** Columns that describe a place and are not what was measured there. */
const LABEL =
  /^(|(station|site|buoy|platform|wmo)?(id|name|code|no|number)?|index|row|unnamed\d*|elev(ation)?|alt(itude)?|depth|year|month|day|.*flag|qc)$/;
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

function placesIn(table: Table<keyof typeof PLACE>): Listed {
  let texts = table.texts('time');
  if (
    table.has('date') &&
    table.places.date !== table.places.time &&
    texts.every((clock) => /^\d\d?:/.test(clock))
  )
    texts = table.texts('date').map((date, row) => `${date} ${texts[row]}`);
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
  return { times: days ?? table.numbers('time'), dated: days !== undefined, lat, lon };
}

function valuePlace(table: Table<string>): number {
  const taken = Object.values(table.places);
  const others = [...table.headings.keys()].filter((place) => !taken.includes(place));
  const numeric = others.filter((place) =>
    table.rows.some((cells) => /^\s*[-+−]?[\d.,]+(e[-+]?\d+)?\s*$/i.test(cells[place])),
  );
  const found = numeric.filter((place) => !LABEL.test(headingKey(table.headings[place])));
  if (found.length === 1) return found[0];
  if (numeric.length === 0) throw new Error(`${table.name} has no column of values.`);
  throw new OptionError(
    'variable',
    `say which column of ${table.name} holds the values: ${numeric.map((place) => table.headings[place]).join(', ')}`,
  );
}

export interface PointOptions extends RunOptions {
  /** The column of values. Default: the one headed `value`, or the only other column of numbers. */
  variable?: string;
  /** The column of standard errors. Default: one headed `error`, or the like. */
  errorVariable?: string;
}

/** @internal With `likely`, a column of that name is preferred, though it need not be there. */
export async function readMeasurements(
  path: string,
  options: PointOptions,
  likely?: string,
): Promise<Points & Listed> {
  const { variable, errorVariable } = options;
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
    warn(
      options,
      `${path}: ${[...marks].join(' and ')} is far from the other values, and is taken to mean missing`,
    );
  const errors = table.has('error') ? table.numbers('error', { blanks: true }) : undefined;
  const negative =
    errors?.findIndex((error, row) => error < 0 && !Number.isNaN(values[row]) && !marks.has(values[row])) ??
    -1;
  if (negative >= 0) throw table.error(negative, 'error', 'a standard error cannot be negative');
  const [, name, units] = /^(.*?)\s*(?:[([](.*)[)\]])?$/s.exec(table.headings[place]) as unknown as [
    string,
    string,
    string?,
  ];
  const places = placesIn(table);
  if (!places.dated && places.times.every((time) => time > 20_000 && time < 80_000))
    warn(
      options,
      `${path}: the times are taken as plain numbers. If they are a spreadsheet's dates, save them as year-month-day`,
    );
  return {
    ...places,
    name: name.replace(/[^\p{L}\p{N}_]+/gu, '_') || 'value',
    units: units?.includes('\uFFFD') ? undefined : units,
    values: values.map((value) => (marks.has(value) ? NaN : value)),
    errors,
  };
}

/** Reads rows of time, lat, lon, a value and optionally its error. */
export async function readPoints(path: string, options: PointOptions = {}): Promise<Points & Listed> {
  checkOptions({ ...runShape, variable: text, errorVariable: text }, options);
  return readMeasurements(path, options);
}

/** Reads rows of time, lat and lon. `encode` gives the same rows with a prediction beside them. */
export async function readPlaces(
  path: string,
): Promise<Listed & { encode: (prediction: Prediction) => Promise<Uint8Array> }> {
  const table = await readTable(path, PLACE);
  const { headings } = table;
  const clash = headings.find((heading) => ADDED.includes(heading));
  if (clash) throw new Error(`${path} already has a column ${clash}. Rename it.`);
  const places = placesIn(table);
  const columns = headings.map((_, place) => {
    const cells = table.texts(place);
    // The output has commas between its cells, so its decimals have points.
    return table.delimiter === ',' ? cells : cells.map((cell) => cell.replace(/^([-+]?\d+),(\d+)$/, '$1.$2'));
  });
  const cell = (value: number): number | string => (Number.isNaN(value) ? '' : Number(value.toPrecision(8)));
  const encode = ({ estimate, standardError }: Prediction): Promise<Uint8Array> =>
    encodeTable([
      [...headings, ...ADDED],
      ...table.rows.map((_, row) => [
        ...columns.map((cells) => cells[row]),
        cell(estimate[row]),
        cell(standardError[row]),
      ]),
    ]);
  return { ...places, encode };
}
