// Fields from NetCDF files, GeoTIFFs and Zarr stores.
import { join } from 'node:path';
import * as z from 'zod/mini';
import { describe, InputError, OptionError, UsageError } from '../../core/errors.js';
import { checkOptions, runShape, type RunOptions } from '../../core/options.js';
import { listFolder, statusOf } from '../../files/files.js';
import type { Region } from '../data/grid.js';
import { fieldLimits } from '../data/limits.js';
import { inFileThread, threadOptions } from './file-thread.js';
import { parseKeep } from './keep.js';
import type { MapSource, Request } from './netcdf/read.js';
import type { NetcdfField } from './netcdf/types.js';

export interface FieldOptions extends RunOptions {
  /** Default: the one variable that is on a grid. */
  variable?: string | readonly string[];
  /** Tests that a value must pass, such as `quality_level>=4` or `l2p_flags!=land`. */
  keep?: string | readonly string[];
  /** The variable that holds each value's standard error, for each `variable` in turn. */
  errorVariable?: string | readonly string[];
  region?: Region;
  /** A variable, or a file that holds one: not zero for the cells to fill. */
  mask?: string;
  /** Which level to read, by its coordinate, of a variable that has several. */
  level?: number;
  /** Variables, or files that each hold one, that are known wherever the answer is wanted. */
  covariate?: string | readonly string[];
}

export const text = z.string({ error: 'text' });
export const texts = z.union([text, z.array(text).check(z.maxLength(fieldLimits.variables))], {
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
  level: z.number({ error: 'a number' }),
  covariate: texts,
};

export const asList = (value: string | readonly string[] | undefined): string[] => [value ?? []].flat();

const NETCDF = /\.(nc4?|cdf|netcdf)$/i;
const GEOTIFF = /\.tiff?$/i;
/** HDF5 is read if it follows NetCDF's conventions. The others are listed so that they are refused by name. */
const OTHER = /\.(h5|he5|hdf5?|h4|hdf4|grb2?|grib[12]?)$/i;

async function isZarr(folder: string): Promise<boolean> {
  const found = await Promise.all(
    ['zarr.json', '.zgroup', '.zarray'].map((name) => statusOf(join(folder, name))),
  );
  return found.some(Boolean);
}

/** A folder stands for one kind of file, since pictures of the data often lie beside it. */
async function filesIn(path: string): Promise<string[]> {
  const folder = (await isZarr(path)) ? undefined : await listFolder(path);
  if (!folder) return [path];
  const named = (files: string[], pattern: RegExp): string[] => files.filter((file) => pattern.test(file));
  const kinds = [
    named(folder.files, NETCDF),
    named(folder.folders, /\.zarr$/i),
    named(folder.files, GEOTIFF),
    named(folder.files, OTHER),
  ];
  const files = kinds.find(({ length }) => length > 0);
  if (!files) throw new InputError(`${path} holds no .nc file, .tif file or .zarr store.`);
  return files;
}

/** The files and the Zarr stores that the paths name. */
export async function listFields(paths: string | readonly string[]): Promise<string[]> {
  const given = asList(paths);
  if (given.length === 0 || !given.every((path) => typeof path === 'string'))
    throw new UsageError(`expected a path or a list of paths, but got ${describe(paths)}`);
  const files: string[][] = [];
  for (const path of given) files.push(await filesIn(path));
  return files.flat();
}

async function mapSourceOf(given: string): Promise<MapSource> {
  const isFile = NETCDF.test(given) || GEOTIFF.test(given) || (await statusOf(given))?.isFile();
  return isFile || (await isZarr(given)) ? { path: given } : { name: given };
}

async function requestOf(paths: string | readonly string[], options: FieldOptions): Promise<Request> {
  checkOptions(fieldShape, options);
  const { region, mask, level } = options;
  const variables = [...new Set(asList(options.variable))];
  const errorVariables = asList(options.errorVariable);
  if (errorVariables.length > Math.max(1, variables.length))
    throw new OptionError('errorVariable', 'there are more of these than variables');
  return {
    tests: asList(options.keep).map(parseKeep),
    paths: await listFields(paths),
    variables,
    errorVariables,
    region,
    level,
    mask: mask === undefined ? undefined : await mapSourceOf(mask),
    covariates: await Promise.all(asList(options.covariate).map(mapSourceOf)),
  };
}

/** Reads several variables. Files and folders of them are joined by their times. */
export async function readFields(
  paths: string | readonly string[],
  options: FieldOptions = {},
): Promise<NetcdfField[]> {
  return inFileThread('readNetcdf', await requestOf(paths, options), threadOptions(options));
}

export async function readField(
  paths: string | readonly string[],
  options: FieldOptions & { variable?: string } = {},
): Promise<NetcdfField> {
  return (await readFields(paths, options))[0];
}

/** The values that `level` may take. Empty if the variables have one level or none. */
export async function listLevels(
  paths: string | readonly string[],
  options: FieldOptions = {},
): Promise<number[]> {
  return inFileThread('readLevels', await requestOf(paths, options), threadOptions(options));
}
