// Checks the caller's data, and brings its several forms to one.
import { describe, UsageError } from '../../core/errors.js';
import { checkMemory } from '../../core/memory.js';
import { isList } from '../../core/options.js';
import { clockOf, type Clock } from './calendar.js';
import { axesOf, cellCount, sameGrid } from './grid.js';
import { checkSteps, checkValues, fieldLimits, TAKE_LESS } from './limits.js';
import type { Dataset, Field, Grid, LinearObservation, Places, Points, PpcaData, Rows } from './types.js';

export interface Source extends Dataset {
  fields: readonly Field[];
  linear: readonly LinearObservation[];
  /** Rows of numbers, whose columns have no places. */
  plain: boolean;
}

const isNumbers = (value: unknown): value is ArrayLike<number> => isList(value) || ArrayBuffer.isView(value);
const has = (value: unknown, key: string): boolean =>
  typeof value === 'object' && value !== null && key in value;

function expect(holds: boolean, what: string, expected: string, got: unknown): void {
  if (!holds) throw new UsageError(`${what}: expected ${expected}, but got ${describe(got)}`);
}

/** With `gaps`, NaN is allowed. */
export function checkNumbers(what: string, values: unknown, length?: number, gaps = false): void {
  const expected = `${length ?? 'a list of'} ${gaps ? 'numbers, with NaN for gaps' : 'finite numbers'}`;
  expect(isNumbers(values) && values.length === (length ?? values.length), what, expected, values);
  const list = values as ArrayLike<number>;
  for (let i = 0; i < list.length; i++)
    if (!Number.isFinite(list[i]) && !(gaps && Number.isNaN(list[i]))) expect(false, what, expected, list[i]);
}

export function checkGrid(grid: Grid): void {
  expect(has(grid, 'x') && has(grid, 'y'), 'grid', 'an object with x and y', grid);
  for (const key of ['x', 'y'] as const) checkNumbers(`grid.${key}`, grid[key]);
  const ordered = cellCount(grid) > 0 && axesOf(grid).every((axis) => axis.ordered);
  expect(ordered, 'grid', 'coordinates that rise or fall', grid);
  const onEarth = Array.from(grid.y).every((lat) => Math.abs(lat) <= 90.001);
  expect(onEarth || !grid.geographic, 'grid.y', 'latitudes', grid.y);
}

export const stepsOf = (field: Field): number => field.data.length / cellCount(field.grid);

/** Times that have no units are taken as they are. */
export const clockOfField = (field: Field): Clock =>
  clockOf(field.timeUnits, field.calendar) ?? { origin: 0, unit: 1 };

/** In days since 1970 if the field's units say how to count them. */
export function timesOf(field: Field): Float64Array {
  const { origin, unit } = clockOfField(field);
  return new Float64Array(stepsOf(field)).map((_, step) => origin + unit * (field.times?.[step] ?? step));
}

export function covariateOf(
  holder: Pick<Places, 'covariates'> | undefined,
  name: string,
  what: string,
): ArrayLike<number> {
  const { covariates = {} } = holder ?? {};
  if (!Object.hasOwn(covariates, name)) throw new UsageError(`${what} lack the covariate ${describe(name)}.`);
  return covariates[name];
}

function checkField(field: Field, first: Field): void {
  const name = has(field, 'name') ? (field.name ?? 'field') : 'field';
  expect(has(field, 'data') && isNumbers(field.data), name, 'an object with a grid and data', field);
  checkGrid(field.grid);
  const cells = cellCount(field.grid);
  const steps = stepsOf(field);
  const { length } = field.data;
  expect(steps >= 1 && Number.isInteger(steps), `${name}.data`, `a multiple of ${cells} values`, length);
  checkSteps(steps);
  const { times, errors, mask } = field;
  if (times) {
    checkNumbers(`${name}.times`, times, steps);
    const rising = Array.from(times).every((time, i) => i === 0 || time > times[i - 1]);
    expect(rising, `${name}.times`, 'rising times', times);
  }
  if (errors) expect(errors.length === length, `${name}.errors`, `${length} values`, errors.length);
  if (mask) expect(mask.length === cells, `${name}.mask`, `${cells} values`, mask.length);
  if (field.timeBounds) checkNumbers(`${name}.timeBounds`, field.timeBounds, 2 * steps, true);
  for (const [key, values] of Object.entries(field.covariates ?? {})) {
    const fits = ArrayBuffer.isView(values) && [cells, length].includes(values.length);
    expect(fits, `${name}.covariates.${key}`, `a typed array of ${cells} or ${length} values`, values);
  }
  const own = timesOf({ ...first, ...field });
  const common = timesOf(first);
  const sameTimes = own.length === common.length && own.every((time, i) => Math.abs(time - common[i]) < 1e-7);
  if (!sameTimes || !sameGrid(field.grid, first.grid))
    throw new UsageError(
      `${name} and ${first.name ?? 'the first field'} differ in their grids or times. Fill them apart.`,
    );
}

export function checkPlaces(what: string, places: Places): void {
  expect(has(places, 'times'), what, 'an object with times, lat and lon', places);
  checkNumbers(`${what}.times`, places.times);
  for (const key of ['lat', 'lon'] as const) {
    checkNumbers(`${what}.${key}`, places[key], places.times.length);
  }
  for (const [key, values] of Object.entries(places.covariates ?? {}))
    checkNumbers(`${what}.covariates.${key}`, values, places.times.length, true);
}

function checkLinear(row: LinearObservation, index: number): void {
  const what = `linear[${index}]`;
  expect(has(row, 'cells'), what, 'an object with time, cells, weights and value', row);
  checkNumbers(`${what}.cells`, row.cells);
  const { length } = row.cells;
  const whole = Array.from(row.cells).every((cell) => Number.isInteger(cell) && cell >= 0);
  const fits = whole && length >= 1 && length <= fieldLimits.span;
  expect(fits, `${what}.cells`, `1 to ${fieldLimits.span} indices`, row.cells);
  checkNumbers(`${what}.weights`, row.weights, length);
  checkNumbers(`${what}'s time, value and error`, [row.time, row.value, row.error ?? 0]);
}

/** A grid of one row, for columns that have no places. */
export const rowGrid = (length: number): Grid => ({ x: Float64Array.from({ length }, (_, i) => i), y: [0] });

function fieldOfRows(rows: Rows): Field {
  const { length } = rows[0];
  checkValues(rows.length * length);
  checkMemory('the rows', 8 * rows.length * length, TAKE_LESS);
  const data = new Float64Array(rows.length * length);
  for (let i = 0; i < rows.length; i++) {
    checkNumbers(`row ${i}`, rows[i], length, true);
    data.set(rows[i], i * length);
  }
  return { grid: rowGrid(length), data };
}

export function sourceOf(data: PpcaData): Source {
  const plain = isList(data) && isNumbers((data as Rows)[0]);
  let dataset = data as Dataset;
  if (isList(data)) dataset = { fields: plain ? [fieldOfRows(data as Rows)] : (data as Field[]) };
  else if (has(data, 'data')) dataset = { fields: [data as Field] };
  else if (has(data, 'values')) dataset = { points: data as Points };
  const { fields = [], linear = [], points, grid } = has(dataset, 'constructor') ? dataset : ({} as Dataset);
  const known =
    isList(fields) && isList(linear) && (fields.length > 0 || linear.length > 0 || points !== undefined);
  expect(known, 'data', 'a field, a list of fields, points, rows of numbers or a dataset', data);
  expect(fields.length <= fieldLimits.variables, 'fields', `at most ${fieldLimits.variables}`, fields.length);
  for (const field of fields) checkField(field, fields[0]);
  if (grid) checkGrid(grid);
  if (points) {
    checkPlaces('points', points);
    checkNumbers('points.values', points.values, points.times.length, true);
    if (points.errors) checkNumbers('points.errors', points.errors, points.times.length, true);
  }
  for (const [i, row] of linear.entries()) {
    checkLinear(row, i);
  }
  checkValues(fields.reduce((sum, { data: values }) => sum + values.length, 0));
  return { fields, linear, points, grid: fields.at(0)?.grid ?? grid, plain };
}
