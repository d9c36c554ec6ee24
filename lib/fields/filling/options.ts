// The options of `fill`, and those that do not go together.
import type * as z from 'zod/mini';
import { OptionError } from '../../core/errors.js';
import { limits } from '../../core/limits.js';
import { between, flag, whole } from '../../core/options.js';
import { formatOf } from '../../files/files.js';
import { asList, fieldShape, text, type FieldOptions } from '../io/fields.js';
import { checkOutput } from '../io/outputs.js';
import { ppcaShape, type PpcaOptions } from '../options.js';

export interface FillOptions extends FieldOptions, PpcaOptions {
  /** A .nc or .tif file, a folder/ of GeoTIFFs, or a .csv file with `at`. */
  output: string;
  /** A CSV file of times and places to predict at. */
  at?: string;
  /** For CSV input: the side of a cell, in degrees. */
  grid?: number;
  /** A CSV file of point measurements to add to a gridded input. */
  points?: string;
  denoise?: boolean;
  /** In days: writes a regular time axis, and fills the steps that are absent. */
  every?: number;
  /** How many draws to write beside the estimate. */
  draws?: number;
  /** A .nc file for the components, their scores and the variance that each explains. */
  components?: string;
  /** Where the model goes. */
  save?: string;
  /** A saved model to use in place of a fit. */
  model?: string;
  /** Where an HTML page of the result goes. */
  report?: string;
}

export const fillShape = {
  ...fieldShape,
  ...ppcaShape,
  output: text,
  at: text,
  points: text,
  save: text,
  model: text,
  report: text,
  components: text,
  grid: between(1e-4, 90),
  denoise: flag,
  every: between(1e-6, 1e9),
  draws: whole(1, limits.samples),
};

/** The options that a shape names. */
export const only = <T extends object>(shape: Record<string, z.ZodMiniType>, options: T): T =>
  Object.fromEntries(Object.entries(options).filter(([key]) => key in shape)) as T;

export function checkCall(isTable: boolean, levels: number, options: FillOptions): void {
  const { output, at, save, report, model, grid } = options;
  const refuse = (keys: string[], problem: string): void => {
    const key = keys.find((name) => options[name as keyof FillOptions] !== undefined);
    if (key) throw new OptionError(key, problem);
  };
  if (at === undefined) checkOutput(output);
  else formatOf(output, ['.csv']);
  if (save !== undefined) formatOf(save, ['.npz']);
  if (report !== undefined) formatOf(report, ['.html', '.htm']);
  if (options.components !== undefined) formatOf(options.components, ['.nc', '.nc4']);
  if (at !== undefined) refuse(['every', 'draws'], 'this is for a grid, and --at asks for places');
  if (levels > 1)
    refuse(
      ['at', 'points', 'save', 'model', 'report', 'components'],
      `this is for one level, and there are ${levels}. Choose one with --level`,
    );
  if (model !== undefined)
    refuse(
      [...Object.keys(ppcaShape).filter((key) => !(key in fieldShape)), 'grid', 'mask'],
      'the saved model has settled this. Leave it out',
    );
  if (!isTable) {
    refuse(['grid', 'timeStep'], 'this is for CSV input. A NetCDF file keeps its own');
    return;
  }
  refuse(['mask', 'points', 'minCoverage'], 'this is for NetCDF input');
  if (model !== undefined) refuse(['region'], 'the saved model has settled this. Leave it out');
  if (asList(options.variable).length > 1)
    throw new OptionError('variable', 'a CSV file gives one variable at a time');
  if (at === undefined)
    refuse(['covariate'], 'it is not known in the cells of the grid. Give places that have it, with --at');
  if (at === undefined && grid === undefined && model === undefined)
    throw new OptionError('grid', 'points need the side of a cell in degrees, such as 0.5, or --at');
}
