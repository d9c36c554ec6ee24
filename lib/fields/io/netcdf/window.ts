// The part of a file's grid that is read, and the variables that describe it.
import { extent, range } from '../../../core/arrays.js';
import { InputError, OptionError } from '../../../core/errors.js';
import { checkMemory } from '../../../core/memory.js';
import { runs } from '../../../core/tasks.js';
import { axesOf, cellCount, type Region } from '../../data/grid.js';
import { checkValues, TAKE_LESS } from '../../data/limits.js';
import type { Grid } from '../../data/types.js';
import { lengthsOf, pick, product, stridesOf, type Floats, type Ranges } from '../formats/blocks.js';
import {
  checkShape,
  isMapping,
  namesIn,
  READ_BYTES,
  readWhole,
  without,
  type Contents,
  type Header,
  type Stored,
  type Variable,
} from '../formats/types.js';
import { coordinateOf, coordinatesFor, isLatitude, isLongitude, rolesOf, type FileRoles } from './layout.js';
import { cutAxes, cutCurvilinear, type Cut, type Positions } from './region.js';
import {
  emptyOf,
  PACKING,
  readCoordinates,
  unpack,
  unpackCoordinates,
  unpackedType,
  VALID_RANGE,
} from './unpack.js';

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

const lengthOf = ({ dimensions, shape }: Header, dimension = ''): number | undefined =>
  shape[dimensions.indexOf(dimension)];

/** The coordinates along one of a variable's dimensions, or else 0, 1, 2 and so on. */
export async function axisOf(file: Contents, variable: Variable, dimension: string): Promise<Float64Array> {
  const length = lengthOf(variable, dimension) ?? 0;
  checkShape(dimension, [length], 0);
  if (length === 0) throw new InputError(`${variable.name} has no cells along ${dimension}`);
  const coordinate = coordinateOf(file, dimension);
  if (!coordinate) return Float64Array.from(range(length));
  if (coordinate.shape[0] !== length)
    throw new InputError(`${variable.name} and ${coordinate.name} differ in length. Make the file again`);
  // An axis has no gaps, whatever fill value its writer gave it.
  return readCoordinates({
    ...coordinate,
    attributes: without(coordinate.attributes, ['_FillValue', 'missing_value']),
  });
}

/** A level as a user would type it: 0.494025, and not 0.49402499198913574. */
export const levelAsTyped = (level: number): number =>
  Math.fround(level) === level ? Number(level.toPrecision(7)) : level;

export class Window {
  grid: Grid = { x: [], y: [] };
  /** The level that is read, if the variable has several. */
  level?: number;
  #cut: Cut = { columns: [], rows: [] };
  readonly #chosen = new Map<string, number[]>();

  private constructor(
    readonly file: Contents,
    readonly variable: Variable,
    readonly roles: FileRoles,
  ) {}

  static async open(
    file: Contents,
    variable: Variable,
    { region, level }: { region?: Region; level?: number },
  ): Promise<Window> {
    const window = new Window(file, variable, rolesOf(file, variable));
    await window.#chooseLevel(level);
    await window.#chooseCells(region);
    return window;
  }

  get steps(): number {
    return lengthOf(this.variable, this.roles.time) ?? 1;
  }

  /** The variable that states the projection. */
  get mapping(): Variable | undefined {
    const { variables } = this.file;
    const listed = ['grid_mapping', 'coordinates'].flatMap((key) => namesIn(this.variable.attributes, key));
    return listed.map((name) => variables.get(name)).find((one) => one && isMapping(one.attributes));
  }

  async #chooseLevel(wanted?: number): Promise<void> {
    const { level: dimension } = this.roles;
    if (dimension === undefined) return;
    const levels = Array.from(await axisOf(this.file, this.variable, dimension), levelAsTyped);
    if (wanted === undefined && levels.length === 1) return;
    const index = levels.findIndex((one) => one === wanted || Number(one.toPrecision(6)) === wanted);
    if (index < 0)
      throw new OptionError(
        'level',
        `${this.variable.name} has levels along ${dimension}. Choose from ${levels.slice(0, 100).join(', ')}`,
      );
    this.#chosen.set(dimension, [index]);
    this.level = levels[index];
  }

  async #chooseCells(region?: Region): Promise<void> {
    const { file, variable, roles } = this;
    const x = await axisOf(file, variable, roles.x);
    const y = await axisOf(file, variable, roles.y);
    const across = coordinateOf(file, roles.x);
    const down = coordinateOf(file, roles.y);
    const geographic = Boolean(across && down && isLongitude(across) && isLatitude(down));
    const apply = (cut: Cut): void => {
      this.#cut = cut;
      this.#chosen.set(roles.x, cut.columns).set(roles.y, cut.rows);
      this.grid = {
        x: Float64Array.from(cut.columns, (column, i) => x[column] + (cut.shifts?.[i] ?? 0)),
        y: Float64Array.from(cut.rows, (row) => y[row]),
        geographic,
      };
    };
    apply({ columns: range(x.length), rows: range(y.length) });
    if (region) {
      const positions = await this.positions();
      apply(
        positions
          ? cutCurvilinear(variable.name, positions, x.length, region)
          : cutAxes(variable.name, x, y, geographic, region),
      );
    }
    const disordered = axesOf(this.grid).findIndex((axis) => !axis.ordered);
    if (disordered >= 0)
      throw new InputError(
        `${[roles.x, roles.y][disordered]} must rise or fall, without gaps or repeats. Regrid it first`,
      );
  }

  #fits({ dimensions, shape }: Header): boolean {
    const { x, y } = this.roles;
    const same = dimensions.every(
      (dimension, axis) => shape[axis] === (lengthOf(this.variable, dimension) ?? 1),
    );
    return same && dimensions.includes(x) && dimensions.includes(y);
  }

  /** The variables of latitude and longitude, if the grid is curvilinear or projected and has both. */
  #positionVariables(): Variable[] {
    if (this.grid.geographic) return [];
    const found = [isLatitude, isLongitude].flatMap((test) =>
      coordinatesFor(this.file, this.variable, test)
        .filter((one) => this.#fits(one))
        .slice(0, 1),
    );
    return found.length === 2 ? found : [];
  }

  changes({ dimensions }: Header): boolean {
    return dimensions.some((dimension) => dimension === this.roles.time);
  }

  /** Undefined on a grid of latitude and longitude, and on one that does not say where it is. */
  async positions(): Promise<Positions | undefined> {
    const planes: Floats[] = [];
    for (const one of this.#positionVariables()) {
      const plain = { ...one, attributes: without(one.attributes, VALID_RANGE) };
      const values = await this.#readRectangle(plain, this.changes(one) ? this.steps : 1);
      const first = values.slice(0, cellCount(this.grid));
      if (!values.every((value, i) => Object.is(value, first[i % first.length])))
        throw new InputError(`${one.name} changes from step to step. Regrid the steps to one grid first`);
      planes.push(first);
    }
    return planes.length > 0 ? { lat: planes[0], lon: planes[1] } : undefined;
  }

  /** Steps x rows x columns, unpacked. A variable that does not change is repeated, unless `steps` is 1. */
  async read(variable: Variable, steps = this.steps): Promise<Floats> {
    const values = await this.#readRectangle(variable, steps);
    const { inside } = this.#cut;
    if (inside) for (let i = 0; i < values.length; i++) if (!inside[i % inside.length]) values[i] = NaN;
    return values;
  }

  async #readRectangle(variable: Variable, steps: number): Promise<Floats> {
    const { name, dimensions, attributes } = variable;
    const { time, y, x } = this.roles;
    if (!this.#fits(variable)) throw new InputError(`${name} is not on the grid of ${this.variable.name}`);
    const oneStep: Ranges = dimensions.map((dimension) => {
      const [least, most] = extent(this.#chosen.get(dimension) ?? [0]);
      return [least, most + 1];
    });
    const cells = cellCount(this.grid);
    const storedEach = product(lengthsOf(oneStep));
    checkValues(storedEach);
    const Values = unpackedType(await emptyOf(variable), attributes);
    const slab = storedEach * Math.min(steps, Math.ceil(SLAB / storedEach));
    checkMemory(name, steps * cells * Values.BYTES_PER_ELEMENT + slab * READ_BYTES, TAKE_LESS);
    const out = new Values(steps * cells);
    for (const [first, end] of runs(steps, SLAB / storedEach)) {
      const ranges: Ranges = oneStep.map((own, axis) => (dimensions[axis] === time ? [first, end] : own));
      const strides = stridesOf(lengthsOf(ranges));
      const offsets = [time, y, x].map((dimension = '') => {
        const axis = dimensions.indexOf(dimension);
        const indices = this.#chosen.get(dimension) ?? range(end - first).map((step) => first + step);
        return indices.map((index) => (axis < 0 ? 0 : (index - ranges[axis][0]) * strides[axis]));
      });
      out.set(unpack(pick(await variable.read(ranges), offsets), attributes), first * cells);
    }
    return out;
  }

  /** The variable's attributes, which now name its positions and its projection even if the file's did not. */
  attributes(): Header['attributes'] {
    const { attributes } = this.variable;
    const coordinates = new Set([
      ...namesIn(attributes, 'coordinates'),
      ...this.#positionVariables().map(({ name }) => name),
    ]);
    return {
      ...attributes,
      coordinates: [...coordinates].join(' ') || undefined,
      grid_mapping: attributes.grid_mapping ?? this.mapping?.name,
    };
  }

  /** Those that are `wanted` of the variable's coordinates, their bounds and its grid mapping. */
  async companions(wanted: (one: Header) => boolean): Promise<Stored[]> {
    const { file, variable } = this;
    const names = new Set([
      ...variable.dimensions.map((dimension) => coordinateOf(file, dimension)?.name),
      ...['coordinates', 'grid_mapping'].flatMap((key) => namesIn(this.attributes(), key)),
    ]);
    const kept: Stored[] = [];
    for (const name of names) {
      const found = file.variables.get(name ?? '');
      if (!found || found === variable) continue;
      for (const bounds of namesIn(found.attributes, 'bounds')) names.add(bounds);
      const { dimensions, shape } = found;
      const fits = dimensions.every(
        (dimension, axis) => shape[axis] === (lengthOf(variable, dimension) ?? shape[axis]),
      );
      if (!fits || !wanted(found)) continue;
      const attributes = without(found.attributes, ['actual_range', 'GeoTransform']);
      const whole = { name: found.name, dimensions, shape, attributes, data: await readWhole(found) };
      kept.push(this.#shifted(take(whole, this.#chosen)));
    }
    return kept;
  }

  /** Longitudes and their bounds as the region has them. Anything else is left as it is. */
  #shifted(stored: Stored): Stored {
    const { shifts } = this.#cut;
    const lon = coordinateOf(this.file, this.roles.x);
    if (!shifts || !lon || ![lon.name, ...namesIn(lon.attributes, 'bounds')].includes(stored.name))
      return stored;
    const each = stored.data.length / shifts.length;
    const data = unpackCoordinates(stored.data, stored.attributes).map(
      (one, i) => one + shifts[Math.floor(i / each)],
    );
    return { ...stored, data, attributes: without(stored.attributes, PACKING) };
  }
}
