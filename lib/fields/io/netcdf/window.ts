// The part of a file's grid that is read, and the variables that describe it.
import { extent, range } from '../../../core/arrays.js';
import { InputError, OptionError } from '../../../core/errors.js';
import { checkMemory } from '../../../core/memory.js';
import { runs } from '../../../core/tasks.js';
import { axesOf, cellCount, type Region } from '../../data/grid.js';
import { checkValues, TAKE_LESS } from '../../data/limits.js';
import type { Grid } from '../../data/types.js';
import { coordinateOf, isLatitude, isLongitude } from './layout.js';
import {
  checkShape,
  namesIn,
  pick,
  product,
  READ_BYTES,
  readWhole,
  stridesOf,
  type OpenFile,
  type Roles,
  type Stored,
  type Variable,
} from './types.js';
import { PACKING, unpack, unpackedType } from './unpack.js';

/** How many stored values are read at once. */
const SLAB = 2 ** 23;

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
      const length = this.#lengthOf(dimension) ?? 0;
      checkShape(dimension, [length], 0);
      if (length === 0) throw new InputError(`${variable.name} has no cells along ${dimension}`);
      if (!coordinate) return range(length);
      if (coordinate.shape[0] !== length)
        throw new InputError(`${variable.name} and ${coordinate.name} differ in length. Make the file again`);
      const { scale_factor, add_offset } = coordinate.attributes;
      return Array.from(unpack(readWhole(coordinate), { scale_factor, add_offset }));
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
    const disordered = axesOf(this.grid).findIndex((axis) => !axis.ordered);
    if (disordered >= 0)
      throw new InputError(
        `${[roles.x, roles.y][disordered]} must rise or fall, without gaps or repeats. Regrid it first`,
      );
  }

  get steps(): number {
    return this.#lengthOf(this.roles.time) ?? 1;
  }

  #lengthOf(dimension = ''): number | undefined {
    return this.variable.shape[this.variable.dimensions.indexOf(dimension)];
  }

  /** Steps x rows x columns, unpacked. A variable that does not change is repeated, unless `steps` is 1. */
  read(variable: Variable, steps = this.steps): Float32Array | Float64Array {
    const { name, dimensions, shape, attributes } = variable;
    const { time, y, x } = this.roles;
    const fits = (dimension: string, axis: number): boolean =>
      shape[axis] === (this.#lengthOf(dimension) ?? 1);
    if (!dimensions.includes(x) || !dimensions.includes(y) || !dimensions.every(fits))
      throw new InputError(`${name} is not on the grid of ${this.variable.name}`);
    const spans = dimensions.map((dimension): [number, number] => {
      const [least, most] = extent(this.#chosen.get(dimension) ?? [0]);
      return [least, most + 1];
    });
    const [size, span] = [cellCount(this.grid), product(spans.map(([start, end]) => end - start))];
    checkValues(span);
    const Values = unpackedType(variable.read(dimensions.map(() => [0, 0])), attributes);
    const slab = span * Math.min(steps, Math.ceil(SLAB / span));
    checkMemory(name, steps * size * Values.BYTES_PER_ELEMENT + slab * READ_BYTES, TAKE_LESS);
    const out = new Values(steps * size);
    for (const [first, end] of runs(steps, SLAB / span)) {
      const ranges = spans.map((own, axis): [number, number] =>
        dimensions[axis] === time ? [first, end] : own,
      );
      const strides = stridesOf(ranges.map(([from, to]) => to - from));
      const offsets = [time, y, x].map((dimension = '') => {
        const axis = dimensions.indexOf(dimension);
        return (this.#chosen.get(dimension) ?? range(end - first).map((step) => first + step)).map((index) =>
          axis < 0 ? 0 : (index - ranges[axis][0]) * strides[axis],
        );
      });
      out.set(unpack(pick(variable.read(ranges), offsets), attributes), first * size);
    }
    return out;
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
      const { name: own, dimensions, shape } = found;
      if (!dimensions.every((dimension, axis) => shape[axis] === (this.#lengthOf(dimension) ?? shape[axis])))
        continue;
      const stored = take(
        { name: own, dimensions, shape, attributes: found.attributes, data: readWhole(found) },
        this.#chosen,
      );
      const { actual_range: _range, ...attributes } = stored.attributes;
      if (longitudes.includes(found.name) && this.#shifts.some(Boolean)) {
        const each = stored.data.length / this.#shifts.length;
        const { scale_factor, add_offset } = attributes;
        stored.data = unpack(stored.data, { scale_factor, add_offset }).map(
          (lon, i) => lon + this.#shifts[Math.floor(i / each)],
        );
        for (const key of PACKING) attributes[key] = undefined;
      }
      kept.push({ ...stored, attributes });
    }
    return kept;
  }
}
