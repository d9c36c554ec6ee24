// Rows of point measurements that share a time and a place: copies, replicates, or different quantities.
import { joined, tabulate } from '../../core/arrays.js';
import { describe, OptionError } from '../../core/errors.js';

export interface Rows {
  times: Float64Array;
  lat: Float64Array;
  lon: Float64Array;
  values: Float64Array;
  errors?: Float64Array;
  covariates?: Record<string, Float64Array>;
}

/** Another column, which may say what each row measures. */
export interface Label {
  name: string;
  cells: ArrayLike<string | number>;
}

/** With this many pairs at one time and place, an order that chance would not keep shows two quantities. */
const FEWEST_PAIRS = 20;
/** The share of the pairs in which a difference counts as the rule. */
const NEARLY_ALL = 0.95;
/** More kinds than this in a column make it a note or a measurement, and no label. */
const MOST_KINDS = 50;

/** For each row, the first that equals it in every column. A table of 2^24 rows is too long for a Map. */
function firstAlike(columns: Float64Array[]): Int32Array {
  const { length } = columns[0];
  const words = columns.map((column) => new Uint32Array(column.buffer, column.byteOffset, 2 * length));
  const bits = Math.ceil(Math.log2(2 * length + 2));
  const slots = new Int32Array(2 ** bits).fill(-1);
  return new Int32Array(length).map((_, row) => {
    let hash = 0;
    for (const own of words)
      for (let half = 0; half < 2; half++)
        hash = Math.imul(hash ^ (hash >>> 15) ^ own[2 * row + half], 0x9e3779b1);
    for (let slot = hash >>> (32 - bits); ; slot = (slot + 1) % slots.length) {
      if (slots[slot] < 0) slots[slot] = row;
      const other = slots[slot];
      if (other === row || columns.every((column) => Object.is(column[other], column[row]))) return other;
    }
  });
}

export function mixedKinds(source: string, { name, cells }: Label): OptionError {
  const kinds = [...new Set(Array.from(cells))].filter((kind) => kind !== '');
  return new OptionError(
    'keep',
    `${source} mixes rows whose ${name} is ${kinds.slice(0, 8).map(describe).join(', ')}. Choose one, as in '${name}=${kinds[0]}'`,
  );
}

/** `pairs` are rows of one time and place whose values differ. */
function checkReplicates(
  source: string,
  values: Float64Array,
  pairs: [number, number][],
  labels: Label[],
): void {
  const isRule = (test: (a: number, b: number) => boolean): boolean =>
    pairs.filter(([a, b]) => test(a, b)).length >= NEARLY_ALL * pairs.length;
  const label = labels.find(({ cells }) => isRule((a, b) => cells[a] !== cells[b]));
  if (label) throw mixedKinds(source, label);
  const isOrdered = isRule((a, b) => values[a] < values[b]) || isRule((a, b) => values[a] > values[b]);
  if (pairs.length >= FEWEST_PAIRS && 4 * pairs.length >= values.length && isOrdered)
    throw new OptionError(
      'keep',
      `${source} has two values for one time and place ${pairs.length} times, such as ${values[pairs[0][0]]} and ${values[pairs[0][1]]}, and nearly always in that order. If they are two quantities, such as a day's highest and lowest, keep the rows of one. If they are two instruments, add a column of their names headed sensor`,
    );
}

export const hasFewKinds = ({ cells }: Label): boolean => new Set(Array.from(cells)).size <= MOST_KINDS;

/**
 * The rows to use. A copy of a row would count as a second, agreeing measurement and shrink the errors, so it is
 * left out. Rows that differ are replicates, unless a label or their order shows different quantities. They are
 * replicates in any case where one of the `identities` differs, which tell instruments apart.
 */
export function distinctRows(
  source: string,
  rows: Rows,
  describers: () => { labels: Label[]; identities: Label[] },
): Int32Array {
  const { times, lat, lon, values } = rows;
  const firstThere = firstAlike([times, lat, lon]);
  const all = firstThere.map((_, row) => row);
  if (firstThere.every((first, row) => first === row)) return all;
  const firstSame = firstAlike([Float64Array.from(firstThere), values]);
  const firstMeasured = new Int32Array(values.length).fill(-1);
  const pairs: [number, number][] = [];
  for (const [row, there] of firstThere.entries()) {
    if (Number.isNaN(values[row]) || firstSame[row] !== row) continue;
    if (firstMeasured[there] < 0) firstMeasured[there] = row;
    else pairs.push([firstMeasured[there], row]);
  }
  if (pairs.length > 0) {
    const { labels, identities } = describers();
    const unexplained = pairs.filter(([a, b]) => identities.every(({ cells }) => cells[a] === cells[b]));
    if (unexplained.length > 0) checkReplicates(source, values, unexplained, labels);
  }
  return all.filter(
    (row) => firstSame[row] === row && !(Number.isNaN(values[row]) && firstMeasured[firstThere[row]] >= 0),
  );
}

/** The table with each of its columns made anew. `make` is given the way to get that column from such a table. */
function withColumns<T extends Rows>(
  table: T,
  make: (columnOf: (rows: Rows) => Float64Array) => Float64Array,
): T {
  const none = new Float64Array();
  const covariates = Object.keys(table.covariates ?? {}).map(
    (name) => [name, make((rows) => rows.covariates?.[name] ?? none)] as const,
  );
  return {
    ...table,
    times: make(({ times }) => times),
    lat: make(({ lat }) => lat),
    lon: make(({ lon }) => lon),
    values: make(({ values }) => values),
    errors: table.errors && make(({ errors = none }) => errors),
    covariates: table.covariates && Object.fromEntries(covariates),
  };
}

export function onlyRows<T extends Rows>(table: T, kept: Int32Array): T {
  if (kept.length === table.values.length) return table;
  return withColumns(table, (columnOf) => {
    const column = columnOf(table);
    return tabulate(kept.length, (i) => column[kept[i]]);
  });
}

/** The rows of tables that have the same columns. */
export const joinedRows = <T extends Rows>(tables: readonly T[]): T =>
  withColumns(tables[0], (columnOf) => joined(tables.map(columnOf), Float64Array));
