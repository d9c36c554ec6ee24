// Point measurements, and places to predict at, from CSV files.
import { describe, UsageError } from '../../core/errors.js';
import { checkOptions, runShape, type RunOptions } from '../../core/options.js';
import type { Points } from '../data/types.js';
import type { Prediction } from '../inference/posterior.js';
import { text, threadOptions } from './fields.js';
import { buffersIn, inFileThread } from './file-thread.js';
import type { Listed } from './point-tables.js';

export interface PointOptions extends RunOptions {
  /** The column of values. Default: the one headed `value`, or the only other column of numbers. */
  variable?: string;
  /** The column of standard errors. Default: one headed `error`, or the like. */
  errorVariable?: string;
}

/** @internal With `likely`, a column of that name is preferred, though it need not be there. */
export function readMeasurements(
  path: string,
  options: PointOptions,
  likely?: string,
): Promise<Points & Listed> {
  const { variable, errorVariable } = options;
  return inFileThread('parsePoints', { path, variable, errorVariable, likely }, threadOptions(options));
}

/** Reads rows of time, lat, lon, a value and optionally its error. */
export async function readPoints(path: string, options: PointOptions = {}): Promise<Points & Listed> {
  checkOptions({ ...runShape, variable: text, errorVariable: text }, options);
  if (typeof path !== 'string') throw new UsageError(`expected a path, but got ${describe(path)}`);
  return readMeasurements(path, options);
}

/** Reads rows of time, lat and lon. `encode`, called once, gives the same rows with a prediction beside them. */
export async function readPlaces(
  path: string,
  options: RunOptions,
): Promise<Listed & { encode: (prediction: Prediction) => Promise<Uint8Array> }> {
  const { rows, ...places } = await inFileThread('parsePlaces', path, threadOptions(options));
  const encode = ({ estimate, standardError }: Prediction): Promise<Uint8Array> => {
    const request = { rows, estimate, standardError };
    return inFileThread('encodePlaces', request, threadOptions(options), buffersIn(request));
  };
  return { ...places, encode };
}
