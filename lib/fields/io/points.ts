// Point measurements from CSV files and from files of stations, and places to predict at.
import { UsageError } from '../../core/errors.js';
import { checkOptions, runShape, type RunOptions } from '../../core/options.js';
import type { Prediction } from '../inference/posterior.js';
import { asList, fieldShape, listFields, text, type FieldOptions } from './fields.js';
import { buffersIn, inFileThread, threadOptions } from './file-thread.js';
import { parseKeep } from './keep.js';
import type { Listed, Measurements } from './point-tables.js';

export interface PointOptions extends RunOptions, Pick<FieldOptions, 'keep' | 'level'> {
  /** The column or variable of values. Default: the one headed `value`, or the only one that was measured. */
  variable?: string;
  /** The column or variable of standard errors. Default: a column headed `error`, or the like. */
  errorVariable?: string;
  /** Columns or variables that are known wherever the answer is wanted. */
  covariate?: string | readonly string[];
}

const { keep, level, covariate } = fieldShape;
const pointShape = { ...runShape, variable: text, errorVariable: text, keep, level, covariate };

const isTable = (path: string): boolean => /\.(csv|tsv|txt)$/i.test(path);
const isStationFile = (path: string): boolean => /\.(nc4?|cdf|netcdf|zarr|h5)\/?$/i.test(path);

/** Whether the files, as listFields gives them, hold points and not grids. */
export async function holdsPoints(files: readonly string[], options: RunOptions = {}): Promise<boolean> {
  return files.some(isTable) || inFileThread('holdsStations', files[0], threadOptions(options));
}

/** @internal With `likely`, a column of that name is preferred, though it need not be there. */
export async function readMeasurements(
  given: string | readonly string[],
  options: PointOptions,
  likely?: string,
): Promise<Measurements> {
  const { variable, errorVariable, level } = options;
  const tests = asList(options.keep).map(parseKeep);
  const request = { variable, errorVariable, likely, tests, level, covariates: asList(options.covariate) };
  const paths = await listFields(given);
  if (paths.every(isStationFile))
    return inFileThread('readStations', { ...request, paths }, threadOptions(options));
  if (paths.length > 1)
    throw new UsageError('give NetCDF files, or one CSV file. Add points to a grid with --points.');
  return inFileThread('parsePoints', { ...request, path: paths[0] }, threadOptions(options));
}

/** Reads times, places, values and optionally their errors, from a CSV file or from CF's files of stations. */
export async function readPoints(
  paths: string | readonly string[],
  options: PointOptions = {},
): Promise<Measurements> {
  checkOptions(pointShape, options);
  return readMeasurements(paths, options);
}

/** Reads rows of time, lat and lon. `encode`, called once, gives the same rows with a prediction beside them. */
export async function readPlaces(
  path: string,
  options: RunOptions & Pick<PointOptions, 'covariate'>,
): Promise<Listed & { encode: (prediction: Prediction) => Promise<Uint8Array> }> {
  const wanted = { path, covariates: asList(options.covariate) };
  const { rows, ...places } = await inFileThread('parsePlaces', wanted, threadOptions(options));
  const encode = ({ estimate, standardError }: Prediction): Promise<Uint8Array> => {
    const request = { rows, estimate, standardError };
    return inFileThread('encodePlaces', request, threadOptions(options), buffersIn(request));
  };
  return { ...places, encode };
}
