// Joins the steps of several files in order of time.
import { range } from '../../../core/arrays.js';
import { InputError } from '../../../core/errors.js';
import { checkMemory } from '../../../core/memory.js';
import { clockOf } from '../../data/calendar.js';
import { cellCount, sameGrid } from '../../data/grid.js';
import { TAKE_LESS } from '../../data/limits.js';
import type { Grid } from '../../data/types.js';
import {
  alike,
  product,
  textOf,
  type Metadata,
  type NetcdfField,
  type Numbers,
  type Stored,
} from './types.js';
import { take } from './window.js';

/** One variable of one file. */
export interface Part {
  path: string;
  grid: Grid;
  data: Float32Array | Float64Array;
  errors?: Float32Array | Float64Array;
  mask?: Float32Array | Float64Array;
  time?: Stored;
  metadata: Metadata;
}

/** Global attributes that are true of one file alone. */
const OF_ONE_FILE = /^(time_coverage_.*|(start|stop|end)_(time|date)|id|uuid|product_name)$/i;

const unitsOf = (stored?: Stored): string | undefined => textOf(stored?.attributes, 'units');
const calendarOf = ({ time }: Part): string | undefined =>
  textOf(time?.attributes, 'calendar')?.toLowerCase();

/** A part's times in the units of the first. */
function timesOf(part: Part, first: Part, alone: boolean): number[] {
  const { time, path } = part;
  if (!time) {
    if (alone) return range(part.data.length / cellCount(part.grid));
    throw new InputError(`${path} has no times, so it cannot be joined with other files.`);
  }
  const family = (one: Part): string =>
    calendarOf(one)?.replace(/^(proleptic_)?gregorian$/, 'standard') ?? 'standard';
  if (unitsOf(time) === unitsOf(first.time) && family(part) === family(first)) return Array.from(time.data);
  const [own, common] = [part, first].map((one) => clockOf(unitsOf(one.time), calendarOf(one)));
  if (!own || !common || family(part) !== family(first))
    throw new InputError(`${path} and ${first.path} count time in ways that cannot be joined.`);
  return Array.from(
    time.data,
    (value) => (own.origin - common.origin) / common.unit + (value * own.unit) / common.unit,
  );
}

export function joinParts(name: string, parts: Part[]): NetcdfField {
  const [first] = parts;
  const { grid, metadata } = first;
  const units = textOf(metadata.attributes, 'units');
  const steps = parts.flatMap((part, index) => {
    if (!sameGrid(part.grid, grid))
      throw new InputError(`${part.path} and ${first.path} have different grids. Fill them apart.`);
    const own = textOf(part.metadata.attributes, 'units');
    if (own !== units)
      throw new InputError(
        `${name} is in ${own ?? 'no units'} in ${part.path}, and in ${units ?? 'none'} in ${first.path}. Convert one.`,
      );
    return timesOf(part, first, parts.length === 1).map((time, step) => ({ time, index, step }));
  });
  if (steps.length === 0) throw new InputError(`${name} in ${first.path} has no time steps.`);
  steps.sort((a, b) => a.time - b.time);
  const twice = steps.findIndex(({ time }, i) => i > 0 && time === steps[i - 1].time);
  if (twice > 0) {
    const places = new Set([twice - 1, twice].map((i) => parts[steps[i].index].path));
    throw new InputError(
      `the time ${steps[twice].time} comes twice, in ${[...places].join(' and ')}. Keep one of the two.`,
    );
  }

  const inOrder = parts.length === 1 && steps.every(({ step }, i) => step === i);
  const join = <T extends Numbers>(arrays: T[], size: number): T => {
    if (inOrder) return arrays[0];
    checkMemory(`joining the steps of ${name}`, steps.length * size * arrays[0].BYTES_PER_ELEMENT, TAKE_LESS);
    const widest = arrays.reduce((a, b) => (b.BYTES_PER_ELEMENT > a.BYTES_PER_ELEMENT ? b : a));
    const out = alike(widest, steps.length * size) as T;
    steps.forEach(({ index, step }, i) => {
      out.set(arrays[index].subarray(step * size, (step + 1) * size), i * size);
    });
    return out;
  };
  const times = Float64Array.from(steps, ({ time }) => time);
  const dimension = metadata.roles.time;
  const companions = metadata.companions.flatMap((companion): Stored[] => {
    if (!companion.dimensions.includes(dimension)) return [companion];
    if (parts.length === 1) return [take(companion, new Map([[dimension, steps.map(({ step }) => step)]]))];
    // Time bounds and their like are kept if every file has them in the same units.
    const same = parts.flatMap(({ time, metadata: own }) =>
      own.companions.filter(
        (one) =>
          one.name === companion.name &&
          one.shape.slice(1).join() === companion.shape.slice(1).join() &&
          unitsOf(one) === unitsOf(companion) &&
          unitsOf(time) === unitsOf(first.time),
      ),
    );
    if (same.length < parts.length || companion.dimensions[0] !== dimension) return [];
    const data = join(
      same.map((one) => one.data),
      product(companion.shape.slice(1)),
    );
    return [{ ...companion, data, shape: [steps.length, ...companion.shape.slice(1)] }];
  });
  if (first.time) companions.unshift({ ...first.time, data: times, shape: [times.length] });
  const globals = Object.fromEntries(
    Object.entries(metadata.globals).filter(([key]) => parts.length === 1 || !OF_ONE_FILE.test(key)),
  );
  return {
    name,
    units,
    grid,
    times,
    timeUnits: unitsOf(first.time),
    calendar: calendarOf(first),
    data: join(
      parts.map(({ data }) => data),
      cellCount(grid),
    ),
    errors:
      first.errors &&
      join(
        parts.flatMap(({ errors }) => (errors ? [errors] : [])),
        cellCount(grid),
      ),
    mask: first.mask,
    metadata: { ...metadata, globals, companions },
  };
}
