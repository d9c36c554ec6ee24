// Joins the steps of several files in order of time.
import { range } from '../../../core/arrays.js';
import { InputError } from '../../../core/errors.js';
import { checkMemory } from '../../../core/memory.js';
import { calendarName, clockOf } from '../../data/calendar.js';
import { cellCount, sameGrid, signedDegrees } from '../../data/grid.js';
import { TAKE_LESS } from '../../data/limits.js';
import type { Grid } from '../../data/types.js';
import { alike, product, type Floats, type Numbers } from '../formats/blocks.js';
import { sameProjection } from '../formats/projection.js';
import { isMapping, textOf, type Attributes, type Stored } from '../formats/types.js';
import { isoDate } from '../name-dates.js';
import type { Positions } from './region.js';
import { timeConverter, type TimeAxis, type TimeBounds } from './times.js';
import type { Metadata, NetcdfField, Quantity } from './types.js';
import { take } from './window.js';

/** Where on Earth a grid lies. */
export interface Placement {
  path: string;
  grid: Grid;
  mapping?: Attributes;
  positions?: Positions;
}

/** One variable of one file. */
export interface Part extends Placement {
  quantity: Quantity;
  data: Floats;
  errors?: Floats;
  mask?: Floats;
  /** The covariates that are read at each step, and those that are the same at all. */
  changing: Map<string, Floats>;
  constant: Map<string, Floats>;
  time?: TimeAxis;
  level?: number;
  metadata: Metadata;
}

/** One step of one part. */
interface Step {
  /** In the units of the first part. */
  time: number;
  part: number;
  index: number;
}

/** Global attributes that are true of one file alone. */
const OF_ONE_FILE = /^(time_coverage_.*|(start|stop|end)_(time|date)|id|uuid|product_name)$/i;
/** About ten metres: more than single precision loses, and less than any two grids differ by. */
const SAME_DEGREES = 1e-4;

function samePositions(a: Positions, b: Positions): boolean {
  const same = (one: Floats, other: Floats): boolean =>
    one.every((value, i) => !(Math.abs(signedDegrees(value - other[i])) > SAME_DEGREES));
  return same(a.lat, b.lat) && same(a.lon, b.lon);
}

/** What keeps two grids from being one, if anything does. */
export function differenceOf(a: Placement, b: Placement): string | undefined {
  if (a.mapping && b.mapping && !a.grid.geographic && !sameProjection(a.mapping, b.mapping))
    return 'projections';
  if (!sameGrid(a.grid, b.grid)) return 'grids';
  return a.positions && b.positions && !samePositions(a.positions, b.positions)
    ? 'latitudes and longitudes'
    : undefined;
}

function converterOf(part: Part, first: Part): (time: number) => number {
  if (!part.time || !first.time) {
    const { path } = part.time ? first : part;
    throw new InputError(
      `${path} has no times, and no date such as 2024-01-31 in its name, so it cannot be joined with other files.`,
    );
  }
  const convert = timeConverter(part.time.attributes, first.time.attributes);
  if (!convert)
    throw new InputError(`${part.path} and ${first.path} count time in ways that cannot be joined.`);
  return convert;
}

function stepsIn(parts: Part[], part: number): Step[] {
  const { time, data, grid, path } = parts[part];
  const cells = cellCount(grid);
  if (!time && parts.length === 1)
    return range(data.length / cells).map((index) => ({ time: index, part, index }));
  const convert = converterOf(parts[part], parts[0]);
  const steps = Array.from(time?.values ?? [], (value, index) => ({ time: convert(value), part, index }));
  // A record that was reserved and never written has neither a time nor values.
  const isUnwritten = ({ index }: Step): boolean =>
    data.subarray(index * cells, (index + 1) * cells).every(Number.isNaN);
  if (steps.some((step) => !Number.isFinite(step.time) && !isUnwritten(step)))
    throw new InputError(`${path} has values at a step whose time is missing. Make the file again.`);
  return steps.filter((step) => Number.isFinite(step.time));
}

function orderedSteps(name: string, parts: Part[]): Step[] {
  const steps = parts.flatMap((_, part) => stepsIn(parts, part)).sort((a, b) => a.time - b.time);
  if (steps.length === 0) throw new InputError(`${name} in ${parts[0].path} has no time steps.`);
  const twice = steps.findIndex(({ time }, i) => i > 0 && time === steps[i - 1].time);
  if (twice < 0) return steps;
  const calendar = textOf(parts[0].time?.attributes, 'calendar');
  const clock = clockOf(textOf(parts[0].time?.attributes, 'units'), calendar);
  const { time } = steps[twice];
  const when = clock ? isoDate(clock.origin + clock.unit * time, calendar) : time;
  const places = new Set([twice - 1, twice].map((i) => parts[steps[i].part].path));
  throw new InputError(`the time ${when} comes twice, in ${[...places].join(' and ')}. Keep one of the two.`);
}

/** Puts the parts' arrays, which have `each` values a step, in the order of the steps. */
function gather<T extends Numbers>(steps: Step[], arrays: T[], each: number): T {
  const [first] = arrays;
  if (
    arrays.length === 1 &&
    first.length === steps.length * each &&
    steps.every(({ index }, i) => index === i)
  )
    return first;
  const widest = arrays.reduce((a, b) => (b.BYTES_PER_ELEMENT > a.BYTES_PER_ELEMENT ? b : a));
  checkMemory('joining the steps', steps.length * each * widest.BYTES_PER_ELEMENT, TAKE_LESS);
  const out = alike(widest, steps.length * each);
  for (const [i, { part, index }] of steps.entries())
    out.set(arrays[part].subarray(index * each, (index + 1) * each), i * each);
  return out;
}

/** What every part has, or nothing. */
function fromAll<T>(parts: Part[], get: (part: Part) => T | undefined): T[] | undefined {
  const found = parts.map(get).filter((one) => one !== undefined);
  return found.length === parts.length ? found : undefined;
}

function joinBounds(steps: Step[], parts: Part[]): TimeBounds | undefined {
  const all = fromAll(parts, ({ time }) => time?.bounds);
  if (!all) return undefined;
  const converted = all.map(({ values }, part) => values.map(converterOf(parts[part], parts[0])));
  const values = gather(steps, converted, 2);
  if (!values.every(Number.isFinite)) return undefined;
  if (all.some(({ source }) => source === 'coverage')) {
    for (let next = 2; next < values.length; next += 2) {
      // Files that were cut from a longer one may all state its coverage.
      if (values[next] <= values[next - 2]) return undefined;
      values[next - 1] = Math.min(values[next - 1], values[next]);
    }
  }
  return { ...all[0], values };
}

/** The coordinates of all the files together. One that is true of the first file alone is left out. */
function joinCompanions(steps: Step[], parts: Part[]): Stored[] {
  const { companions, roles } = parts[0].metadata;
  const scalingOf = ({ attributes }: Stored): string =>
    [attributes.units, attributes.scale_factor, attributes.add_offset].join();
  return companions.flatMap((companion): Stored[] => {
    const { name, dimensions, shape, data } = companion;
    const changes = dimensions.includes(roles.time);
    if (parts.length === 1)
      return [take(companion, new Map([[roles.time, steps.map(({ index }) => index)]]))];
    if (!changes && (shape.length > 0 || isMapping(companion.attributes))) return [companion];
    const same = fromAll(parts, ({ metadata }) =>
      metadata.companions.find(
        (one) =>
          one.name === name &&
          one.shape.slice(1).join() === shape.slice(1).join() &&
          scalingOf(one) === scalingOf(companion),
      ),
    );
    if (!changes) return same?.every((one) => one.data[0] === data[0]) ? [companion] : [];
    if (!same || dimensions[0] !== roles.time) return [];
    const joined = gather(
      steps,
      same.map((one) => one.data),
      product(shape.slice(1)),
    );
    return [{ ...companion, data: joined, shape: shape.with(0, steps.length) }];
  });
}

/** The time coordinate and its bounds, as they will be written. */
function timeCompanions({ time, metadata }: Part, times: Float64Array, bounds?: TimeBounds): Stored[] {
  const dimension = metadata.roles.time;
  // GDAL warns of a dimension without coordinates, so steps that have no times are numbered.
  const { name, attributes: own } = time ?? { name: dimension, attributes: { long_name: 'step', axis: 'T' } };
  const key = bounds?.source === 'climatology' ? 'climatology' : 'bounds';
  const attributes = { ...own, [key]: bounds?.name };
  const coordinate = {
    name,
    dimensions: [dimension],
    shape: [times.length],
    attributes,
    data: times,
  };
  if (!bounds) return [coordinate];
  const dimensions = [dimension, bounds.dimension];
  return [
    coordinate,
    { name: bounds.name, dimensions, shape: [times.length, 2], attributes: {}, data: bounds.values },
  ];
}

export function joinParts(name: string, parts: Part[]): NetcdfField {
  const [first] = parts;
  const { grid, metadata, quantity } = first;
  const odd = parts.find((part) => part.quantity.units !== quantity.units);
  if (odd)
    throw new InputError(
      `${name} is in ${odd.quantity.units ?? 'no units'} in ${odd.path}, and in ${quantity.units ?? 'none'} in ${first.path}. Convert one.`,
    );
  const steps = orderedSteps(name, parts);
  const times = Float64Array.from(steps, ({ time }) => time);
  const bounds = joinBounds(steps, parts);
  const maps = (get: (part: Part) => Floats | undefined): Floats | undefined => {
    const arrays = fromAll(parts, get);
    return arrays && gather(steps, arrays, cellCount(grid));
  };
  const covariates = new Map(first.constant);
  for (const key of first.changing.keys()) {
    const values = maps(({ changing }) => changing.get(key));
    if (!values)
      throw new InputError(`only some of the files have ${key} at each step. Give it in all of them.`);
    const cells = cellCount(grid);
    const isConstant = values.every((value, i) => Object.is(value, values[i % cells]));
    covariates.set(key, isConstant ? values.slice(0, cells) : values);
  }
  const globals = Object.fromEntries(
    Object.entries(metadata.globals).filter(([key]) => parts.length === 1 || !OF_ONE_FILE.test(key)),
  );
  const companions = [...timeCompanions(first, times, bounds), ...joinCompanions(steps, parts)];
  const calendar = textOf(first.time?.attributes, 'calendar');
  // Files that are packed each in its own way have ranges of their own.
  const ranges = fromAll(parts, (part) => part.quantity.validRange);
  return {
    name,
    ...quantity,
    validRange: ranges?.reduce((a, b) => [Math.min(a[0], b[0]), Math.max(a[1], b[1])]),
    grid,
    times,
    timeUnits: textOf(first.time?.attributes, 'units'),
    calendar: calendar && (/^\d+$/.test(calendar) ? calendarName(calendar) : calendar.toLowerCase()),
    timeBounds: bounds?.source === 'climatology' ? undefined : bounds?.values,
    level: first.level,
    data: gather(
      steps,
      parts.map(({ data }) => data),
      cellCount(grid),
    ),
    errors: maps(({ errors }) => errors),
    mask: first.mask,
    covariates: covariates.size > 0 ? Object.fromEntries(covariates) : undefined,
    metadata: { ...metadata, globals, companions },
  };
}
