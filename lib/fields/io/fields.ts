// Fields to and from NetCDF files.
import { stat } from 'node:fs/promises';
import * as z from 'zod/mini';
import { describe, InputError, OptionError, UsageError } from '../../core/errors.js';
import { checkMemory, memoryBytes } from '../../core/memory.js';
import { checkOptions, isList, runShape, warn, type RunOptions } from '../../core/options.js';
import { inSlices } from '../../core/tasks.js';
import { listFolder, writeBytes } from '../../files/files.js';
import { clockOf } from '../data/calendar.js';
import { cellCount, type Region } from '../data/grid.js';
import { fieldLimits, TAKE_LESS } from '../data/limits.js';
import type { Field } from '../data/types.js';
import type { Filled, Posterior } from '../inference/posterior.js';
import { buffersIn, inFileThread } from './file-thread.js';
import type { Test } from './netcdf/read.js';
import type { Metadata, NetcdfField } from './netcdf/types.js';
import type { Frame } from './netcdf/write.js';

export interface FieldOptions extends RunOptions {
  /** Default: the one variable that is on a grid. */
  variable?: string | readonly string[];
  /** Tests that a value must pass, such as `quality_level>=4`. */
  keep?: string | readonly string[];
  /** The variable that holds each value's standard error, for each `variable` in turn. */
  errorVariable?: string | readonly string[];
  region?: Region;
  /** A variable, or a file that holds one: not zero for the cells to fill. */
  mask?: string;
}

export const text = z.string({ error: 'text' });
const texts = z.union([text, z.array(text).check(z.maxLength(fieldLimits.variables))], {
  error: 'text, or a short list of texts',
});
const bounds = 'west, south, east and north, with the south below the north';

export const fieldShape = {
  ...runShape,
  variable: texts,
  keep: texts,
  errorVariable: texts,
  region: z
    .array(z.number({ error: bounds }), { error: bounds })
    .check(z.refine((list) => list.length === 4 && list[1] <= list[3], { error: bounds })),
  mask: text,
};

export const asList = (value: string | readonly string[] | undefined): string[] => [value ?? []].flat();

const SIGNS: Partial<Record<string, number[]>> = {
  '<': [-1],
  '<=': [-1, 0],
  '=': [0],
  '==': [0],
  '>=': [0, 1],
  '>': [1],
  '!=': [-1, 1],
};

function testOf(written: string): Test {
  const [, name = '', operator = '', value = ''] =
    /^\s*([^<>=!\s]+)\s*([<>=!]+)\s*(\S+)\s*$/.exec(written) ?? [];
  const signs = SIGNS[operator];
  if (!signs || !Number.isFinite(Number(value)))
    throw new OptionError(
      'keep',
      `expected a test such as 'quality_level>=4', in quotes, but got ${describe(written)}`,
    );
  return { name, signs, value: Number(value) };
}

/** @internal */
export const threadOptions = (options: RunOptions): RunOptions => ({
  signal: options.signal,
  onWarning: warn.bind(null, options),
});

/** The files that the paths name. A folder stands for its NetCDF files. */
export async function listFields(paths: string | readonly string[]): Promise<string[]> {
  const given = asList(paths);
  if (given.length === 0 || !given.every((path) => typeof path === 'string'))
    throw new UsageError(`expected a path or a list of paths, but got ${describe(paths)}`);
  const files: string[] = [];
  for (const path of given) {
    const own = (await listFolder(path))?.files.filter((file) => /\.(nc4?|cdf|netcdf)$/i.test(file)) ?? [
      path,
    ];
    if (own.length === 0) throw new InputError(`${path} holds no .nc file.`);
    files.push(...own);
  }
  return files;
}

/** Reads several variables. Files and folders of them are joined by their times. */
export async function readFields(
  paths: string | readonly string[],
  options: FieldOptions = {},
): Promise<NetcdfField[]> {
  checkOptions(fieldShape, options);
  const { region, mask } = options;
  const [variables, errorVariables] = [[...new Set(asList(options.variable))], asList(options.errorVariable)];
  if (errorVariables.length > Math.max(1, variables.length))
    throw new OptionError('errorVariable', 'there are more of these than variables');
  const tests = asList(options.keep).map(testOf);
  const isFile =
    mask !== undefined && (/\.nc4?$/i.test(mask) || (await stat(mask).catch(() => undefined))?.isFile());
  const where = mask === undefined ? undefined : isFile ? { path: mask } : { name: mask };
  const read = { paths: await listFields(paths), variables, errorVariables, tests, region, mask: where };
  return inFileThread('readNetcdf', read, threadOptions(options));
}

export async function readField(
  paths: string | readonly string[],
  options: FieldOptions & { variable?: string } = {},
): Promise<NetcdfField> {
  return (await readFields(paths, options))[0];
}

/** A field whose values need not be at hand. */
export type Like = Omit<Field, 'data'> & { metadata?: Metadata };

/** The library holds a value's nine bytes in its heap, in a file that grows by copying, and in the result. */
const WRITE_BYTES = 32;
const ROOMY = 2 ** 30;

/** @internal Refuses to write so many values before they are computed, and loads the writer meanwhile. */
export async function prepareEncoding(values: number): Promise<void> {
  const loading = inFileThread('encodeNetcdf', { frames: [], filled: [] });
  // If it fails, so will the real job. Where memory is short, what it takes must be known first.
  loading.catch(() => undefined);
  if (memoryBytes() < ROOMY) await loading;
  checkMemory('writing the fields', (9 + WRITE_BYTES) * values, TAKE_LESS);
}

async function copyOf({ name, mean, standardError, flags }: Filled, signal?: AbortSignal): Promise<Filled> {
  const { length } = mean;
  const copy = {
    name,
    mean: new Float32Array(length),
    standardError: new Float32Array(length),
    flags: new Int8Array(length),
  };
  const copySlice = (first: number, end: number): void => {
    copy.mean.set(mean.subarray(first, end), first);
    copy.standardError.set(standardError.subarray(first, end), first);
    copy.flags.set(flags.subarray(first, end), first);
  };
  await inSlices(length, copySlice, { signal });
  return copy;
}

/** @internal With `consume`, the posterior's arrays are moved and not copied. */
export async function encodeFields(
  posterior: Posterior,
  like: readonly Like[],
  options: RunOptions,
  consume = false,
): Promise<Uint8Array> {
  const frames = like.map(({ name, units, grid, timeUnits, calendar, metadata, times }): Frame => {
    const clock = clockOf(timeUnits, calendar) ?? { origin: 0, unit: 1 };
    return {
      name,
      units,
      grid,
      timeUnits,
      calendar,
      metadata,
      times: times ?? posterior.times.map((day) => (day - clock.origin) / clock.unit),
    };
  });
  const sizes = frames.map(({ times, grid }) => times.length * cellCount(grid));
  if (sizes.join() !== posterior.variables.map(({ mean }) => mean.length).join())
    throw new UsageError('the posterior is not of these fields');
  const values = sizes.reduce((a, b) => a + b, 0);
  checkMemory('writing the fields', (WRITE_BYTES + (consume ? 0 : 9)) * values, TAKE_LESS);
  const filled: Filled[] = [];
  for (const one of posterior.variables) filled.push(consume ? one : await copyOf(one, options.signal));
  return inFileThread('encodeNetcdf', { frames, filled }, threadOptions(options), buffersIn(filled));
}

/** Writes a posterior as NetCDF-4, with the coordinates and attributes of the fields that it came from. */
export async function writeField(
  posterior: Posterior,
  like: Like | readonly Like[],
  path: string,
  options: RunOptions = {},
): Promise<void> {
  checkOptions(runShape, options);
  if (!isList((posterior as Partial<Posterior> | undefined)?.variables))
    throw new UsageError(`posterior: expected what posterior() returns, but got ${describe(posterior)}`);
  await writeBytes(path, await encodeFields(posterior, [like].flat(), options));
}
