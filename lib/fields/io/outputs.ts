// Filled fields to NetCDF and GeoTIFF files.
import { createRequire } from 'node:module';
import { basename, extname, join } from 'node:path';
import { sum } from '../../core/arrays.js';
import { describe, UsageError } from '../../core/errors.js';
import { checkMemory, memoryBytes } from '../../core/memory.js';
import { checkOptions, isList, runShape, type RunOptions } from '../../core/options.js';
import { inSlices } from '../../core/tasks.js';
import { flagOf } from '../../core/text.js';
import { checkOutputs, formatOf, makeFolder, namesFolder, writeBytes } from '../../files/files.js';
import { cellCount } from '../data/grid.js';
import { TAKE_LESS, RESULT_BYTES } from '../data/limits.js';
import type { Filled, Posterior } from '../inference/posterior.js';
import { buffersIn, inFileThread, threadOptions } from './file-thread.js';
import { alike, type Floats, type Numbers } from './formats/blocks.js';
import type { Components } from './netcdf/components.js';
import { frameOf, type Like } from './netcdf/frames.js';
import type { Layer } from './netcdf/write.js';

export type { Like };

export type OutputFile = [path: string, bytes: Uint8Array];

/** The result at one level, or of fields that have no levels. */
export interface FilledLevel {
  posterior: Pick<Posterior, 'variables'> & Partial<Pick<Posterior, 'times'>>;
  /** The fields that it came from. */
  like: readonly Like[];
  /** For each variable: members x steps x rows x columns. */
  draws?: readonly Floats[];
}

export interface OutputOptions extends RunOptions {
  /** The options that were used, for the file's record of how it was made. */
  history?: string;
  /** Moves the arrays to the file thread, and does not copy them. They are then no longer the caller's. */
  consume?: boolean;
}

/** The library holds a value's bytes, which may not compress, in a file that grows by copying, and in the result. */
const WRITE_COPIES = 2.5;
/** With this much free, the writer's own memory does not matter. */
const ROOMY = 2 ** 30;
/** The GeoTIFFs of its estimate, its standard error and its flag. */
const FILES_OF_VARIABLE = 3;

const { version } = createRequire(import.meta.url)('../../../package.json') as { version: string };

/** Options that do not bear on the values that are written. */
const INCIDENTAL = ['output', 'save', 'report', 'components', 'backend', 'devices', 'threads', 'signal'];

/** A call's options as the command's flags. Files go by their names alone, so that no folder's name is given away. */
export function historyOf(options: object): string {
  const flags = Object.entries(options).flatMap(([name, value]: [string, unknown]) => {
    if (value === undefined || typeof value === 'function' || INCIDENTAL.includes(name)) return [];
    const flag = flagOf(name);
    if (value === true) return [flag];
    const list: unknown[] = [value].flat();
    if (name === 'period' && list.length === 0) return [`${flag} none`];
    const texts = list.every((one) => typeof one === 'string') ? list : [list.join()];
    return texts.map((text) => {
      const own = ['keep', 'variable'].includes(name) ? text : basename(text);
      return `${flag} ${/^[\w.,/+-]+$/.test(own) ? own : `'${own.replaceAll("'", String.raw`'\''`)}'`}`;
    });
  });
  return flags.join(' ');
}

const fullHistory = ({ history }: OutputOptions): string =>
  `Gaps filled by sparse-frame ${version}, with probabilistic PCA${history ? `: fill ${history}` : ''}`;

const isRaster = (path: string): boolean => namesFolder(path) || /\.tiff?$/i.test(path);

/** Refuses a name that gives no format. One that ends in a slash is a folder of GeoTIFFs. */
export function checkOutput(path: string): void {
  if (!namesFolder(path)) formatOf(path, ['.nc', '.nc4', '.tif', '.tiff']);
}

function checkRasters(levels: number, hasDraws: boolean): void {
  if (levels > 1)
    throw new UsageError('a GeoTIFF holds one level. Choose it with --level, or write a .nc file.');
  if (hasDraws) throw new UsageError('a GeoTIFF holds no draws. Write a .nc file.');
}

/** Refuses, before they are computed, fields that could not be written to `path`, and loads the writer meanwhile. */
export async function prepareOutput(
  path: string,
  like: readonly Like[],
  { values, levels = 1, draws = 0 }: { values: number; levels?: number; draws?: number },
): Promise<void> {
  if (isRaster(path)) {
    checkRasters(levels, draws > 0);
    for (const one of like) await inFileThread('georeferenceOf', frameOf(one));
  } else {
    const loading = inFileThread('loadWriter', undefined);
    // If it fails, so will the real job. Where memory is short, what it takes must be known first.
    loading.catch(() => undefined);
    if (memoryBytes() < ROOMY) await loading;
  }
  checkMemory(
    'writing the fields',
    (1 + WRITE_COPIES) * (RESULT_BYTES + 4 * draws) * values * levels,
    TAKE_LESS,
  );
}

async function copyOf<T extends Numbers>(values: T, signal?: AbortSignal): Promise<T> {
  const copy = alike(values, values.length);
  const copySlice = (first: number, end: number): void => {
    copy.set(values.subarray(first, end), first);
  };
  await inSlices(values.length, copySlice, { signal });
  return copy;
}

async function layersOf(
  { posterior, like, draws }: FilledLevel,
  { consume, signal }: OutputOptions,
): Promise<Layer[]> {
  const frames = like.map((one) => frameOf(one, posterior.times));
  const sizes = frames.map(({ times, grid }) => times.length * cellCount(grid));
  if (sizes.join() !== posterior.variables.map(({ mean }) => mean.length).join())
    throw new UsageError('the posterior is not of these fields');
  const own = async <T extends Numbers>(values: T): Promise<T> => (consume ? values : copyOf(values, signal));
  const layers: Layer[] = [];
  for (const [v, { name, mean, standardError, flags }] of posterior.variables.entries()) {
    const filled: Filled = {
      name,
      mean: await own(mean),
      standardError: await own(standardError),
      flags: await own(flags),
    };
    layers.push({ ...filled, frame: frames[v], draws: draws && (await own(draws[v])) });
  }
  return layers;
}

/** The files that an output's name stands for. A .tif has two more beside it for each variable. */
export async function encodeOutput(
  path: string,
  results: readonly FilledLevel[],
  options: OutputOptions = {},
): Promise<OutputFile[]> {
  const arrays = results.flatMap(({ posterior, draws = [] }) => [
    ...posterior.variables.flatMap(({ mean, standardError, flags }) => [mean, standardError, flags]),
    ...draws,
  ]);
  const bytes = sum(arrays.map(({ byteLength }) => byteLength));
  const copies = WRITE_COPIES + Number(!options.consume) + Number(results.length > 1);
  checkMemory('writing the fields', copies * bytes, TAKE_LESS);
  const levels: Layer[][] = [];
  for (const result of results) levels.push(await layersOf(result, options));
  // The frames stay the caller's.
  const moved = buffersIn(levels.flat().map(({ frame: _, ...values }) => values));
  const history = fullHistory(options);
  if (!isRaster(path))
    return [[path, await inFileThread('encodeNetcdf', { levels, history }, threadOptions(options), moved)]];

  checkRasters(levels.length, levels[0][0].draws !== undefined);
  const eachStep = namesFolder(path);
  const files = await inFileThread(
    'encodeRasters',
    { layers: levels[0], eachStep, history },
    threadOptions(options),
    moved,
  );
  if (eachStep) return files.map(([name, file]) => [join(path, `${name}.tif`), file]);
  const extension = extname(path);
  const stem = path.slice(0, -extension.length);
  // The first variable's files are named after the output alone: out.tif, out_standard_error.tif and out_flag.tif.
  const suffixOf = (name: string, i: number): string =>
    i < FILES_OF_VARIABLE ? name.slice(files[0][0].length) : `_${name}`;
  return files.map(([name, file], i) => [stem + suffixOf(name, i) + extension, file]);
}

/** Writes what encodeOutput gave for `path`, unless one of its files is among the `inputs`. */
export async function writeOutput(
  path: string,
  files: readonly OutputFile[],
  inputs: readonly (string | undefined)[] = [],
): Promise<void> {
  if (namesFolder(path)) await makeFolder(path);
  if (files.length > 1)
    await checkOutputs(
      files.map(([own]) => own),
      inputs,
    );
  for (const [own, bytes] of files) await writeBytes(own, bytes);
}

/** `times` are the posterior's: days since 1970, if the fields' units are dates. */
export function encodeComponents(
  { like, times, ...components }: Components & { like: readonly Like[]; times: ArrayLike<number> },
  options: OutputOptions = {},
): Promise<Uint8Array> {
  const frames = like.map((one) => frameOf(one, times));
  return inFileThread(
    'encodeComponents',
    { ...components, frames, history: fullHistory(options) },
    threadOptions(options),
  );
}

/**
 * Writes a posterior with the coordinates and attributes of the fields that it came from: as GeoTIFF if the
 * path ends in .tif or in a slash, and otherwise as NetCDF-4.
 */
export async function writeField(
  posterior: Posterior,
  like: Like | readonly Like[],
  path: string,
  options: RunOptions = {},
): Promise<void> {
  checkOptions(runShape, options);
  if (!isList((posterior as Partial<Posterior> | undefined)?.variables))
    throw new UsageError(`posterior: expected what posterior() returns, but got ${describe(posterior)}`);
  if (typeof path !== 'string') throw new UsageError(`expected a path, but got ${describe(path)}`);
  await writeOutput(path, await encodeOutput(path, [{ posterior, like: [like].flat() }], options));
}
