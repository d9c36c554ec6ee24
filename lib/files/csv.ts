// Tables as spreadsheets save them, on papaparse. Columns are found by their headings.
import { stat } from 'node:fs/promises';
import type Papa from 'papaparse';
import { describe, InputError } from '../core/errors.js';
import { loadPapa } from '../core/libraries.js';
import { checkMemory } from '../core/memory.js';
import { readLines } from './files.js';

export interface Column {
  /** Its usual heading first. Case, spaces, punctuation and a unit in brackets are ignored. */
  names: readonly string[];
  optional?: boolean;
  /** A first row that matches this, in every column that has one, gives units and is skipped. */
  units?: RegExp;
}

const DELIMITERS = [',', ';', '\t', '|'];
/** How far down the headings may be, under a title or notes. */
const TITLE_ROWS = 100;
const LONGEST_HEADING = 200;
/** What a cell takes as a string, in its row and in the lists that are made of its column. */
const CELL_BYTES = 120;

const BLANK = /^(|na|n\/a|#n\/a|nan|null|none|-+|–|—|\*+|\?)$/i;
const PLAIN = /^[+-]?(\d+(\.\d*)?|\.\d+)(e[+-]?\d+)?$/i;
const GROUPED = /^[+-]?[1-9]\d{0,2},\d{3}$/;

/** A number without the marks between its thousands, where they cannot be its decimal mark. */
function ungrouped(text: string): string {
  const [, mark = '', more, point] = (/^[-+−]?[1-9]\d{0,2}([,. '’])\d{3}(\1\d{3})*(?:([.,])\d+)?$/.exec(
    text,
  ) ?? []) as (string | undefined)[];
  const isClear = mark !== '' && mark !== point && Boolean(more ?? point ?? !'.,'.includes(mark));
  return isClear ? text.replaceAll(mark, '') : text;
}

export const headingKey = (heading: string): string =>
  heading
    .slice(0, LONGEST_HEADING)
    .toLowerCase()
    .replace(/\(.*\)|\[.*\]|[^\p{L}\p{N}]/gu, '');

export class Table<Key extends string> {
  constructor(
    readonly name: string,
    readonly delimiter: string,
    readonly headings: readonly string[],
    /** Where each column that was found is among the headings. */
    readonly places: Partial<Record<Key, number>>,
    /** The cells as they were typed, without empty rows. Each row is as long as the headings. */
    readonly rows: readonly string[][],
    private readonly lines: readonly number[],
    /** The row of units under the headings, if there is one. */
    readonly units: readonly string[] = [],
  ) {}

  /** The same table with only the rows that passed a test. */
  where(passed: readonly boolean[]): Table<Key> {
    const { name, delimiter, headings, places, rows, lines, units } = this;
    const kept = <T>(list: readonly T[]): T[] => list.filter((_, row) => passed[row]);
    return new Table(name, delimiter, headings, places, kept(rows), kept(lines), units);
  }

  has(key: Key): boolean {
    return this.places[key] !== undefined;
  }

  /** An error that names the file, the line and the column, given by its key or its place. */
  error(row: number, column: Key | number, problem: string): Error {
    const heading = describe(this.headings[this.#place(column)]);
    return new InputError(`${this.name}, line ${this.lines[row]}, column ${heading}: ${problem}.`);
  }

  texts(column: Key | number): string[] {
    const place = this.#place(column);
    return this.rows.map((cells, row) => {
      if (cells[place].includes('\uFFFD'))
        throw this.error(row, column, 'the text is not UTF-8. Save the file as "CSV UTF-8"');
      return cells[place].trim();
    });
  }

  /** With `blanks`, an empty cell or one such as NA is NaN. Otherwise it is an error, unless it is among the lower-case `codes`. */
  numbers(column: Key | number, { blanks = false, codes = new Map<string, number>() } = {}): Float64Array {
    const texts = this.texts(column);
    return new Float64Array(texts.length).map((_, row) => {
      const text = texts[row];
      const usual = PLAIN.test(text) ? Number(text) : NaN;
      if (Number.isFinite(usual)) return usual;
      if (blanks && BLANK.test(text)) return NaN;
      const coded = codes.get(text.toLowerCase());
      if (coded !== undefined) return coded;
      const plain = ungrouped(text.normalize('NFKC')).replace('−', '-').replace(',', '.');
      if (!PLAIN.test(plain) || !Number.isFinite(Number(plain)))
        throw this.error(row, column, `expected a number, but got ${describe(text)}`);
      if (GROUPED.test(text) && !this.#hasDecimalCommas()) {
        const readings = `${text} may be ${plain} or ${text.replace(',', '')}`;
        throw this.error(row, column, `${readings}. Save numbers without thousands separators`);
      }
      return Number(plain);
    });
  }

  #decimalCommas?: boolean;

  /** Whether the file shows that 1,234 is not a thousand and more. */
  #hasDecimalCommas(): boolean {
    const some = (test: (cell: string) => boolean): boolean => this.rows.some((cells) => cells.some(test));
    return (this.#decimalCommas ??=
      !some((cell) => /^[+-]?\d*\.\d+$/.test(cell)) &&
      (this.delimiter === ';' || some((cell) => /^[+-]?\d+,\d+$/.test(cell) && !GROUPED.test(cell))));
  }

  #place(column: Key | number): number {
    const place = typeof column === 'number' ? column : this.places[column];
    if (place === undefined) throw new InputError(`${this.name} has no column ${column}.`);
    return place;
  }
}

/** The places of the headings that have the earliest of a column's names. */
function matches(headings: readonly string[], { names }: Column): number[] {
  const keys = headings.map(headingKey);
  const name = names.map(headingKey).find((key) => keys.includes(key));
  return keys.flatMap((key, place) => (key === name ? [place] : []));
}

/** A line that may hold the headings, and the columns that it lacks. */
interface Candidate {
  line: number;
  delimiter: string;
  headings: string[];
  absent: Column[];
}

/** Reads a CSV file whose headings include the columns that are not optional. */
export async function readTable<Key extends string>(
  path: string,
  columns: Record<Key, Column>,
): Promise<Table<Key>> {
  // The bytes, the text and its lines.
  checkMemory(
    `reading ${path}`,
    6 * ((await stat(path).catch(() => undefined))?.size ?? 0),
    'Split the table',
  );
  const lines = await readLines(path);
  const split = (text: string, delimiter: string): Papa.ParseResult<string[]> =>
    loadPapa().parse<string[]>(text, { delimiter, newline: '\n' });
  const wanted = Object.entries<Column>(columns) as [Key, Column][];

  const candidateAt = (line: number, delimiter: string): Candidate => {
    const headings = (split(lines[line], delimiter).data.at(0) ?? []).map((heading) => heading.trim());
    const absent = Object.values<Column>(columns).filter(
      (column) => !column.optional && matches(headings, column).length === 0,
    );
    return { line, delimiter, headings, absent };
  };
  let best = candidateAt(0, DELIMITERS[0]);
  for (let line = 0; line < Math.min(lines.length, TITLE_ROWS) && best.absent.length > 0; line++) {
    for (const next of DELIMITERS.map((delimiter) => candidateAt(line, delimiter)))
      if (next.absent.length < best.absent.length) best = next;
  }
  const { line, delimiter, headings, absent } = best;
  if (absent.length > 0) {
    const names = absent.map((column) => column.names.slice(0, 3).join(' or ')).join('; ');
    throw new InputError(
      `${path} has no column headed ${names}. Line ${line + 1} holds ${describe(headings)}.`,
    );
  }
  while (headings.at(-1) === '') headings.pop();
  const places: Partial<Record<Key, number>> = {};
  for (const [key, column] of wanted) {
    const found = matches(headings, column);
    if (found.length > 1)
      throw new InputError(
        `${path} has ${found.length} columns headed ${describe(headings[found[0]])}. Keep one.`,
      );
    places[key] = found.at(0);
  }

  checkMemory(`reading ${path}`, lines.length * (headings.length + 1) * CELL_BYTES, 'Split the table');
  const { data, errors } = split(lines.slice(line + 1).join('\n'), delimiter);
  const tests = wanted.flatMap(([key, { units }]) => (units ? [{ units, place: places[key] ?? -1 }] : []));
  const isUnits = (cells: string[]): boolean =>
    tests.length > 0 && tests.every(({ units, place }) => units.test(cells[place] ?? ''));
  const rows: string[][] = [];
  const numbers: number[] = [];
  let units: string[] = [];
  let next = line + 2;
  for (let index = 0; index < data.length; index++) {
    const cells = data[index];
    const number = next++;
    if (errors.at(0)?.row === index) throw new InputError(`${path}, line ${number}: a quote is not closed.`);
    for (const cell of cells) if (cell.includes('\n')) next += cell.split('\n').length - 1;
    const used = cells.findLastIndex((cell) => cell.trim() !== '') + 1;
    if (used === 0 || (used === 1 && headings.length > 1 && cells[0].startsWith('#'))) continue;
    if (index === 0 && isUnits(cells)) {
      units = cells;
      continue;
    }
    if (used > headings.length) {
      throw new InputError(
        `${path}, line ${number}: ${used} cells under ${headings.length} headings. Quote any cell that holds ${describe(delimiter)}.`,
      );
    }
    rows.push(cells.length === headings.length ? cells : headings.map((_, place) => cells.at(place) ?? ''));
    numbers.push(number);
  }
  if (rows.length === 0) throw new InputError(`${path} has no rows under its headings.`);
  return new Table(path, delimiter, headings, places, rows, numbers, units);
}

/** A spreadsheet would run text that starts so, unless it is a number. */
const FORMULA = /^(?![+-]?[\d.,]+(e[+-]?\d+)?$)\s*[=+\-@\t\r]/i;

/** Comma-separated UTF-8. Text that would be a formula gets an apostrophe before it. */
export function encodeTable(rows: (string | number)[][]): Uint8Array {
  return Buffer.from(`${loadPapa().unparse(rows, { newline: '\n', escapeFormulae: FORMULA })}\n`);
}
