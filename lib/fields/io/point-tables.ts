// Tables of point measurements. This blocks, so it runs in the file thread.
import { InputError, OptionError } from '../../core/errors.js';
import { headingKey, readTable, type Table } from '../../files/csv.js';
import type { Warn } from './file-worker.js';
import { boundOf, comparing, keepsEqual, type KeepTest } from './keep.js';
import { dropMarks } from './marks.js';
import type { Quantity } from './netcdf/types.js';
import { covariatesIn, PLACE, placeOf, placesIn, type Listed } from './place-tables.js';
import { distinctRows, hasFewKinds, mixedKinds, onlyRows, type Label } from './repeats.js';

export type { Listed };

const ERROR = ['error', 'standard_error', 'std_error', 'stderr', 'err', 'sigma', 'sd', 'std', 'uncertainty'];
/** Columns that describe a place and are not what was measured there. */
const LABEL =
  /^(|(station|site|buoy|platform|wmo)?(id|name|code|no|number)?|index|row|unnamed\d*|elev(ation)?|alt(itude)?|depth|.*flag|qc)$/;
/** Columns that tell one instrument, or one sample, from another at the same place. */
const IDENTITY =
  /^((station|site|buoy|platform|wmo|sensor|instrument|sample)(id|name|code|no|number)?|id|name|rep(licate)?|poc)$/;
/** Columns that say which quantity a row holds. */
const QUANTITY = /^(element|param(eter)?(name|code|cd)?|variable|datatype|pollutant|quantity|units?)$/;
const VERTICAL = /^(depth|level|height|z)$/;
/** Weather services write M for a missing value, and T for a trace of rain or snow, which is too little to measure. */
const CODES = new Map([
  ...['m', 'mm', 'missing'].map((code) => [code, NaN] as const),
  ...['t', 'tr', 'trace'].map((code) => [code, 0] as const),
]);

export interface Measurements extends Listed, Quantity {
  name: string;
  values: Float64Array;
  errors?: Float64Array;
}

export interface PointRequest {
  variable?: string;
  errorVariable?: string;
  /** A variable that is preferred, though it need not be there. */
  likely?: string;
  tests?: KeepTest[];
  level?: number;
  covariates?: string[];
}

/** Without what typing adds: case, accents, wide letters and a full stop. */
const wordOf = (text: string): string =>
  text
    .normalize('NFKD')
    .replace(/\p{M}|\.$/gu, '')
    .toLowerCase();

function keptRows<Key extends string>(table: Table<Key>, test: KeepTest): Table<Key> {
  const place = placeOf(table, 'keep', test.name);
  const bound = boundOf(test);
  const isOrdering = test.signs.includes(1) !== test.signs.includes(-1);
  let passed: boolean[];
  if (isOrdering && !Number.isNaN(bound))
    passed = Array.from(table.numbers(place, { blanks: true, codes: CODES }), comparing(test, bound));
  else {
    const isEqual = (cell: string): boolean =>
      wordOf(cell) === wordOf(test.value) || (cell !== '' && Number(cell.replace(',', '.')) === bound);
    passed = table.texts(place).map((cell) => isEqual(cell) === keepsEqual(test));
  }
  if (!passed.includes(true))
    throw new OptionError('keep', `no row of ${table.name} passes the test of ${test.name}`);
  return table.where(passed);
}

/** The columns whose headings match, other than those at `taken`. */
function labelsIn(table: Table<string>, heading: RegExp, taken: readonly (number | undefined)[]): Label[] {
  return table.headings.flatMap((name, place) =>
    heading.test(headingKey(name)) && !taken.includes(place)
      ? [{ name, cells: table.rows.map((cells) => cells[place].trim()) }]
      : [],
  );
}

/** A heading's name and units, which may follow it in brackets, or be in a row or a column of their own. */
function quantityIn(table: Table<string>, place: number): { name: string; units?: string } {
  const heading = table.headings[place].normalize('NFKC');
  const bracket = /[)\]]$/.test(heading) ? heading.search(/[([]/) : -1;
  const name = bracket < 0 ? heading : heading.slice(0, bracket).trim();
  const inColumn = labelsIn(table, /^units?$/, []).flatMap(
    ({ cells }) => Array.from(cells, String).find(Boolean) ?? [],
  );
  const stated = [
    bracket < 0 ? '' : heading.slice(bracket + 1, -1),
    table.units.at(place) ?? '',
    ...inColumn,
  ];
  return {
    name: name.replace(/[^\p{L}\p{N}_]+/gu, '_') || 'value',
    units: stated
      .map((units) => units.trim().replace(/^[([](.*)[)\]]$/, '$1'))
      .find((units) => /[^-–]/.test(units) && !units.includes('\uFFFD')),
  };
}

function valuePlace(table: Table<string>, used: readonly number[]): number {
  const taken = [...Object.values(table.places), ...used];
  const others = [...table.headings.keys()].filter((place) => !taken.includes(place));
  const numeric = others.filter((place) =>
    table.rows.some((cells) => /^\s*[-+−]?[\d.,]+(e[-+]?\d+)?\s*$/i.test(cells[place])),
  );
  const found = numeric.filter(
    (place) =>
      ![LABEL, IDENTITY, QUANTITY, VERTICAL].some((kind) => kind.test(headingKey(table.headings[place]))),
  );
  if (found.length === 1) return found[0];
  if (numeric.length === 0) throw new InputError(`${table.name} has no column of values.`);
  throw new OptionError(
    'variable',
    `say which column of ${table.name} holds the values: ${numeric.map((place) => table.headings[place]).join(', ')}`,
  );
}

export async function parsePoints(
  request: PointRequest & { path: string },
  warn: Warn,
): Promise<Measurements> {
  const { path, variable, errorVariable, likely, level, covariates = [] } = request;
  const whole = await readTable(path, {
    ...PLACE,
    value: {
      names: variable ? [variable] : [...(likely ? [likely] : []), 'value', 'obs', 'observation'],
      optional: !variable,
    },
    error: { names: errorVariable ? [errorVariable] : ERROR, optional: !errorVariable },
  });
  const tests = [...(request.tests ?? [])];
  if (level !== undefined) {
    const name = whole.headings.find((heading) => VERTICAL.test(headingKey(heading)));
    if (!name) throw new OptionError('level', `${path} has no column headed depth, level or height`);
    tests.push({ name, signs: [0], value: String(level) });
  }
  const table = tests.reduce(keptRows, whole);
  const place =
    table.places.value ??
    valuePlace(
      table,
      covariates.map((name) => placeOf(table, 'covariate', name)),
    );
  const tested = tests.map(({ name }) => placeOf(table, 'keep', name));
  const taken = [...Object.values(table.places), place, ...tested];
  const mixed = labelsIn(table, QUANTITY, taken).find(
    ({ cells }) => new Set(Array.from(cells).filter(Boolean)).size > 1,
  );
  if (mixed) throw mixedKinds(path, mixed);

  const values = dropMarks(path, table.numbers(place, { blanks: true, codes: CODES }), warn);
  const errors = table.has('error') ? table.numbers('error', { blanks: true, codes: CODES }) : undefined;
  const negative = errors?.findIndex((error, row) => error < 0 && !Number.isNaN(values[row])) ?? -1;
  if (negative >= 0) throw table.error(negative, 'error', 'a standard error cannot be negative');
  const rows = {
    ...placesIn(table, warn),
    ...quantityIn(table, place),
    values,
    errors,
    covariates: covariatesIn(table, covariates, warn),
  };
  const describers = (): { labels: Label[]; identities: Label[] } => {
    const isWords = ({ name, cells }: Label): boolean =>
      !LABEL.test(headingKey(name)) && Array.from(cells).some((cell) => /^\p{L}{2}/u.test(String(cell)));
    return {
      labels: [
        ...labelsIn(table, VERTICAL, taken),
        ...labelsIn(table, /./, taken).filter(isWords).filter(hasFewKinds),
      ],
      // Rows that differ in a column that was tested are ones that the user has chosen to keep together.
      identities: [
        ...labelsIn(table, IDENTITY, []),
        ...tested.filter((own) => own !== place).map((own) => ({ name: '', cells: table.texts(own) })),
      ],
    };
  };
  return onlyRows(rows, distinctRows(path, rows, describers));
}
