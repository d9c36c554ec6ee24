// Tables as spreadsheets save them, on papaparse. Columns are found by their headings.
import type Papa from 'papaparse';
import { describe, InputError } from '../core/errors.js';
import { loadPapa } from '../core/libraries.js';
import { checkMemory } from '../core/memory.js';
import { readLines, statusOf } from './files.js';
import { decimalMarkOf, doubtfulMarkOf, numberOf, thousandsMarkOf } from './typed-numbers.js';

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
/** What a byte of the file takes as itself, as text and in its line. */
const TEXT_COPIES = 6;

const BLANK = /^(|na|n\/a|#n\/a|nan|null|none|-+|–|—|\*+|\?)$/i;

export const headingKey = (heading: string): string =>
  heading
    .slice(0, LONGEST_HEADING)
    .normalize('NFKC')
    .toLowerCase()
    .replace(/\(.*\)|\[.*\]|[^\p{L}\p{N}]/gu, '');

type MarkRole = 'decimal' | 'thousands' | 'unknown';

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
    const roles: Partial<Record<string, MarkRole>> = {};
    return new Float64Array(texts.length).map((_, row) => {
      const text = texts[row];
      const value = numberOf(text);
      if (Number.isNaN(value)) {
        const coded = blanks && BLANK.test(text) ? NaN : codes.get(text.toLowerCase());
        if (coded === undefined)
          throw this.error(row, column, `expected a number, but got ${describe(text)}`);
        return coded;
      }
      const mark = doubtfulMarkOf(text);
      const role = mark ? (roles[mark] ??= this.#roleOf(mark, texts)) : 'decimal';
      if (!mark || role === 'decimal') return value;
      const whole = numberOf(text.replace(mark, ''));
      if (role === 'thousands') return whole;
      const readings = `${text} may be ${value.toFixed(3)} or ${whole}`;
      throw this.error(
        row,
        column,
        `${readings}. Save numbers with one decimal mark, and none between thousands`,
      );
    });
  }

  /** What the mark in 1.234 or 1,234 is, by the other numbers of its column, or else by those of the table. */
  #roleOf(mark: string, column: readonly string[]): MarkRole {
    if (column.some((text) => decimalMarkOf(text) === mark)) return 'decimal';
    if (column.some((text) => thousandsMarkOf(text) === mark)) return 'thousands';
    if (column.some(decimalMarkOf)) return 'unknown';
    const shows = (markOf: typeof decimalMarkOf, wanted: string): boolean =>
      this.rows.some((cells) => cells.some((cell) => markOf(cell) === wanted));
    const isDecimal =
      mark === '.'
        ? shows(decimalMarkOf, '.') || !shows(decimalMarkOf, ',')
        : !shows(decimalMarkOf, '.') &&
          (shows(decimalMarkOf, ',') || (this.delimiter === ';' && !shows(doubtfulMarkOf, '.')));
    return isDecimal ? 'decimal' : 'unknown';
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

const split = (text: string, delimiter: string): Papa.ParseResult<string[]> =>
  loadPapa().parse<string[]>(text, { delimiter, newline: '\n' });

interface Header {
  /** Counted from 0. */
  line: number;
  delimiter: string;
  headings: string[];
}

/** The first line that has, with some delimiter, a heading for each column that is not optional. */
function findHeader(path: string, lines: readonly string[], columns: readonly Column[]): Header {
  const candidateAt = (line: number, delimiter: string): Header & { absent: Column[] } => {
    const headings = (split(lines[line], delimiter).data.at(0) ?? []).map((heading) => heading.trim());
    while (headings.at(-1) === '') headings.pop();
    const absent = columns.filter((column) => !column.optional && matches(headings, column).length === 0);
    return { line, delimiter, headings, absent };
  };
  let best = candidateAt(0, DELIMITERS[0]);
  for (let line = 0; line < Math.min(lines.length, TITLE_ROWS) && best.absent.length > 0; line++) {
    for (const next of DELIMITERS.map((delimiter) => candidateAt(line, delimiter)))
      if (next.absent.length < best.absent.length) best = next;
  }
  if (best.absent.length === 0) return best;
  const names = best.absent.map((column) => column.names.slice(0, 3).join(' or ')).join('; ');
  throw new InputError(
    `${path} has no column headed ${names}. Line ${best.line + 1} holds ${describe(best.headings)}.`,
  );
}

function placeAmong(path: string, headings: readonly string[], column: Column): number | undefined {
  const found = matches(headings, column);
  if (found.length > 1)
    throw new InputError(
      `${path} has ${found.length} columns headed ${describe(headings[found[0]])}. Keep one.`,
    );
  return found.at(0);
}

/** The rows under the header, without empty ones and comments, and the line that each begins on. */
function bodyOf(
  path: string,
  lines: readonly string[],
  { line, delimiter, headings }: Header,
  isUnits: (cells: string[]) => boolean,
): { rows: string[][]; starts: number[]; units?: string[] } {
  checkMemory(`reading ${path}`, lines.length * (headings.length + 1) * CELL_BYTES, 'Split the table');
  const { data, errors } = split(lines.slice(line + 1).join('\n'), delimiter);
  const rows: string[][] = [];
  const starts: number[] = [];
  let units: string[] | undefined;
  let next = line + 2;
  for (let index = 0; index < data.length; index++) {
    const cells = data[index];
    const start = next++;
    if (errors.at(0)?.row === index) throw new InputError(`${path}, line ${start}: a quote is not closed.`);
    for (const cell of cells) if (cell.includes('\n')) next += cell.split('\n').length - 1;
    const used = cells.findLastIndex((cell) => cell.trim() !== '') + 1;
    if (used === 0 || (used === 1 && headings.length > 1 && cells[0].startsWith('#'))) continue;
    if (index === 0 && isUnits(cells)) {
      units = cells;
      continue;
    }
    if (used > headings.length) {
      throw new InputError(
        `${path}, line ${start}: ${used} cells under ${headings.length} headings. Quote any cell that holds ${describe(delimiter)}.`,
      );
    }
    rows.push(cells.length === headings.length ? cells : headings.map((_, place) => cells.at(place) ?? ''));
    starts.push(start);
  }
  if (rows.length === 0) throw new InputError(`${path} has no rows under its headings.`);
  return { rows, starts, units };
}

/** Reads a CSV file whose headings include the columns that are not optional. */
export async function readTable<Key extends string>(
  path: string,
  columns: Record<Key, Column>,
): Promise<Table<Key>> {
  checkMemory(`reading ${path}`, TEXT_COPIES * ((await statusOf(path))?.size ?? 0), 'Split the table');
  const lines = await readLines(path);
  const header = findHeader(path, lines, Object.values(columns));
  const wanted = Object.entries<Column>(columns) as [Key, Column][];
  const places: Partial<Record<Key, number>> = {};
  for (const [key, column] of wanted) places[key] = placeAmong(path, header.headings, column);

  const tests = wanted.flatMap(([key, { units }]) => (units ? [{ units, place: places[key] ?? -1 }] : []));
  const isUnits = (cells: string[]): boolean =>
    tests.length > 0 && tests.every(({ units, place }) => units.test(cells[place] ?? ''));
  const { rows, starts, units } = bodyOf(path, lines, header, isUnits);
  return new Table(path, header.delimiter, header.headings, places, rows, starts, units);
}

/** A spreadsheet would run text that starts so, unless it is a number. */
const FORMULA = /^(?![+-]?[\d.,]+(e[+-]?\d+)?$)\s*[=+\-@\t\r]/i;

/** Comma-separated UTF-8. Text that would be a formula gets an apostrophe before it. */
export function encodeTable(rows: (string | number)[][]): Uint8Array {
  return Buffer.from(`${loadPapa().unparse(rows, { newline: '\n', escapeFormulae: FORMULA })}\n`);
}
