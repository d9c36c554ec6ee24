// The part of a file's grid that is read, and the variables that describe it.
import { range } from '../../core/arrays.js';
import { OptionError } from '../../core/errors.js';
import type { Region } from '../../ppca/grid.js';
import type { Grid } from '../../ppca/types.js';
import { coordinateOf, isLatitude, isLongitude } from './layout.js';
import { namesIn, pick, stridesOf, type OpenFile, type Roles, type Stored, type Variable } from './types.js';
import { unpack } from './unpack.js';

/** Takes the listed indices along some dimensions. */
export function take(stored: Stored, chosen: ReadonlyMap<string, number[]>): Stored {
  const lists = stored.dimensions.map(
    (dimension, axis) => chosen.get(dimension) ?? range(stored.shape[axis]),
  );
  const strides = stridesOf(stored.shape);
  const data = pick(
    stored.data,
    lists.map((list, axis) => list.map((index) => index * strides[axis])),
  );
  return { ...stored, data, shape: lists.map(({ length }) => length) };
}

export class Window {
  readonly grid: Grid;
  readonly #chosen = new Map<string, number[]>();
  /** The turns of 360 degrees that keep a region's longitudes rising across the file's seam. */
  readonly #shifts: number[];

  constructor(
    private readonly file: OpenFile,
    private readonly variable: Variable,
    private readonly roles: Omit<Roles, 'time'> & Partial<Roles>,
    region?: Region,
  ) {
    const coordinates = [roles.x, roles.y].map((dimension) => coordinateOf(file, dimension));
    const [x, y] = [roles.x, roles.y].map((dimension, i) => {
      const coordinate = coordinates[i];
      const length = variable.shape[variable.dimensions.indexOf(dimension)];
      const { scale_factor, add_offset } = coordinate?.attributes ?? {};
      return coordinate ? Array.from(unpack(coordinate.read(), { scale_factor, add_offset })) : range(length);
    });
    const geographic = Boolean(
      coordinates[0] && coordinates[1] && isLongitude(coordinates[0]) && isLatitude(coordinates[1]),
    );
    let [columns, rows] = [range(x.length), range(y.length)];
    let shifts = x.map(() => 0);
    if (region) {
      // Coordinates in single precision may fall just outside a bound that they were meant to meet.
      const [west, south, east, north] = region.map((bound, i) => bound + (i < 2 ? -2e-5 : 2e-5));
      if (!geographic && [...this.file.variables.values()].some(isLatitude))
        throw new OptionError(
          'region',
          `${variable.name} is not on a grid of latitude and longitude. Cut it out beforehand`,
        );
      if (geographic) shifts = x.map((lon) => -360 * Math.floor((lon - west) / 360));
      columns = columns.filter(
        (i) => x[i] + shifts[i] >= west && x[i] + shifts[i] <= east + (geographic && east < west ? 360 : 0),
      );
      rows = rows.filter((i) => y[i] >= south && y[i] <= north);
      if (columns.length === 0 || rows.length === 0)
        throw new OptionError(
          'region',
          `it holds none of ${variable.name}, which spans ${[x[0], y[0], x.at(-1), y.at(-1)].join()}`,
        );
      if (columns.every((i) => shifts[i] === shifts[columns[0]])) shifts.fill(0);
      else columns.sort((a, b) => x[a] + shifts[a] - (x[b] + shifts[b]));
    }
    this.#chosen.set(roles.x, columns).set(roles.y, rows);
    this.#shifts = columns.map((i) => shifts[i]);
    this.grid = {
      x: Float64Array.from(columns, (i) => x[i] + shifts[i]),
      y: Float64Array.from(rows, (i) => y[i]),
      geographic,
    };
  }

  get steps(): number {
    return this.roles.time === undefined
      ? 1
      : this.variable.shape[this.variable.dimensions.indexOf(this.roles.time)];
  }

  /** Steps x rows x columns, unpacked. A variable that does not change is repeated, unless `steps` is 1. */
  read(variable: Variable, steps = this.steps): Float32Array | Float64Array {
    const { name, dimensions, shape, attributes } = variable;
    const { time, y, x } = this.roles;
    const fits = (dimension: string, axis: number): boolean =>
      shape[axis] === (this.variable.shape[this.variable.dimensions.indexOf(dimension)] ?? 1);
    if (!dimensions.includes(x) || !dimensions.includes(y) || !dimensions.every(fits))
      throw new Error(`${name} is not on the grid of ${this.variable.name}`);
    const ranges = dimensions.map((dimension, axis): [number, number] => {
      const list = this.#chosen.get(dimension);
      return list
        ? [list.reduce((a, b) => Math.min(a, b)), 1 + list.reduce((a, b) => Math.max(a, b))]
        : [0, dimension === time ? steps : shape[axis]];
    });
    const strides = stridesOf(ranges.map(([start, end]) => end - start));
    const offsets = [time, y, x].map((dimension) => {
      const axis = dimensions.indexOf(dimension ?? '');
      return (this.#chosen.get(dimension ?? '') ?? range(steps)).map((index) =>
        axis < 0 ? 0 : (index - ranges[axis][0]) * strides[axis],
      );
    });
    return unpack(pick(variable.read(ranges), offsets), attributes);
  }

  /** The coordinates of the variable, their bounds and its grid mapping. */
  companions(): Stored[] {
    const { file, variable, roles } = this;
    const names = new Set([
      ...variable.dimensions.map((dimension) => coordinateOf(file, dimension)?.name),
      ...['coordinates', 'grid_mapping'].flatMap((key) => namesIn(variable.attributes, key)),
    ]);
    const along = coordinateOf(file, roles.x);
    const longitudes = along ? [along.name, ...namesIn(along.attributes, 'bounds')] : [];
    const kept: Stored[] = [];
    for (const name of names) {
      const found = file.variables.get(name ?? '');
      if (!found || found === variable) continue;
      for (const key of ['bounds', 'climatology'])
        for (const bounds of namesIn(found.attributes, key)) names.add(bounds);
      const { read, ...header } = found;
      const stored = take({ ...header, data: read() }, this.#chosen);
      const { actual_range: _range, ...attributes } = stored.attributes;
      if (longitudes.includes(found.name) && this.#shifts.some(Boolean)) {
        const each = stored.data.length / this.#shifts.length;
        stored.data = (stored.data as Float64Array).map((lon, i) => lon + this.#shifts[Math.floor(i / each)]);
        attributes.valid_min = attributes.valid_max = attributes.valid_range = undefined;
      }
      kept.push({ ...stored, attributes });
    }
    return kept;
  }
}
