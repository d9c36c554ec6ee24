// Fields to and from NetCDF files.
import { once } from 'node:events';
import { stat } from 'node:fs/promises';
import { Worker } from 'node:worker_threads';
import * as z from 'zod/mini';
import { describe, OptionError, UsageError } from '../core/errors.js';
import { checkOptions, runShape, warn, type RunOptions } from '../core/options.js';
import { clockOf } from '../ppca/calendar.js';
import type { Region } from '../ppca/grid.js';
import type { Posterior } from '../ppca/posterior.js';
import { fieldLimits } from '../ppca/source.js';
import type { Field } from '../ppca/types.js';
import { listFolder, writeBytes } from './files.js';
import type { Test } from './netcdf/read.js';
import type { Metadata, NetcdfField } from './netcdf/types.js';
import type { Job, Reply } from './netcdf/worker.js';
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

async function inWorker(job: Job, options: RunOptions, transferList: ArrayBuffer[] = []): Promise<unknown> {
  const worker = new Worker(new URL('netcdf/worker.js', import.meta.url), {
    workerData: job,
    transferList,
    execArgv: [],
  });
  try {
    const [{ result, warnings, failure }] = (await once(worker, 'message', { signal: options.signal })) as [
      Reply,
    ];
    for (const message of warnings) warn(options, message);
    if (!failure) return result;
    const { option, message, usage } = failure;
    throw option ? new OptionError(option, message) : usage ? new UsageError(message) : new Error(message);
  } catch (error) {
    options.signal?.throwIfAborted();
    throw error;
  } finally {
    void worker.terminate();
  }
}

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
    if (own.length === 0) throw new Error(`${path} holds no .nc file.`);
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
  return (await inWorker({ read }, options)) as NetcdfField[];
}

export async function readField(
  paths: string | readonly string[],
  options: FieldOptions & { variable?: string } = {},
): Promise<NetcdfField> {
  return (await readFields(paths, options))[0];
}

/** A field whose values need not be at hand. */
export type Like = Omit<Field, 'data'> & { metadata?: Metadata };

/** @internal With `consume`, the posterior's arrays are moved and not copied. */
export async function encodeFields(
  posterior: Posterior,
  like: readonly Like[],
  options: RunOptions,
  consume = false,
): Promise<Uint8Array> {
  const filled = posterior.variables;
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
  if (
    frames.length !== filled.length ||
    frames.some(
      ({ times, grid }, v) => times.length * grid.x.length * grid.y.length !== filled[v].mean.length,
    )
  )
    throw new UsageError('the posterior is not of these fields');
  const arrays = filled.flatMap(({ mean, standardError, flags }) => [mean, standardError, flags]);
  return (await inWorker(
    { frames, filled },
    options,
    consume ? arrays.map(({ buffer }) => buffer as ArrayBuffer) : [],
  )) as Uint8Array;
}

/** Writes a posterior as NetCDF-4, with the coordinates and attributes of the fields that it came from. */
export async function writeField(
  posterior: Posterior,
  like: Like | readonly Like[],
  path: string,
  options: RunOptions = {},
): Promise<void> {
  checkOptions(runShape, options);
  await writeBytes(path, await encodeFields(posterior, [like].flat(), options));
}
