// Files in, files out: all that the `fill` command does.
import type * as z from 'zod/mini';
import { InputError, OptionError } from '../core/errors.js';
import { tabulate } from '../core/loops.js';
import { between, checkOptions, flag } from '../core/options.js';
import { abortable, breathe, stopwatch } from '../core/tasks.js';
import { checkOutputs, formatOf, writeBytes } from '../files/files.js';
import { clockOf } from './data/calendar.js';

import type { Dataset, Field } from './data/types.js';

import type { Posterior } from './inference/posterior.js';
import { asList, fieldShape, listFields, readFields, text, type FieldOptions } from './io/fields.js';
import {
  checkOutput,
  encodeOutput,
  historyOf,
  prepareOutput,
  writeOutput,
  type Like,
  type OutputFile,
} from './io/outputs.js';
import type { Listed } from './io/point-tables.js';
import { holdsPoints, readMeasurements, readPlaces } from './io/points.js';
import { fitPpca, PpcaModel } from './model.js';
import { ppcaShape, type PpcaOptions } from './options.js';
import { inThread, startThread } from './thread/thread.js';

export interface FillOptions extends FieldOptions, PpcaOptions {
  /** A .nc file, or a .csv file with `at`. */
  output: string;
  /** A CSV file of times and places to predict at. */
  at?: string;
  /** For CSV input: the side of a cell, in degrees. */
  grid?: number;
  /** A CSV file of point measurements to add to a gridded input. */
  points?: string;
  denoise?: boolean;
  /** Where the model goes. */
  save?: string;
  /** A saved model to use in place of a fit. */
  model?: string;
  /** Where an HTML page of the result goes. */
  report?: string;
}

export interface FillResult {
  model: PpcaModel;
  rank: number;
  /** Of the first variable, in the gaps that were hidden when the model was fitted. */
  validationRmse: number | null;
  logLikelihood: number;
  /** Without reading and writing files. */
  seconds: number;
}

const fillShape = {
  ...fieldShape,
  ...ppcaShape,
  ...{ output: text, at: text, points: text, save: text, model: text, report: text },
  grid: between(1e-4, 90),
  denoise: flag,
};

/** The options that a shape names. */
const only = <T extends object>(shape: Record<string, z.ZodMiniType>, options: T): T =>
  Object.fromEntries(Object.entries(options).filter(([key]) => key in shape)) as T;

function checkCall(isTable: boolean, options: FillOptions): void {
  const { output, at, save, report, model, grid } = options;
  const refuse = (keys: string[], problem: string): void => {
    const key = keys.find((name) => options[name as keyof FillOptions] !== undefined);
    if (key) throw new OptionError(key, problem);
  };
  if (at === undefined) checkOutput(output);
  else formatOf(output, ['.csv']);
  if (save !== undefined) formatOf(save, ['.npz']);
  if (report !== undefined) formatOf(report, ['.html', '.htm']);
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
  if (at === undefined && grid === undefined && model === undefined)
    throw new OptionError('grid', 'points need the side of a cell in degrees, such as 0.5, or --at');
}

/** Puts a table's times on the clock of the data. Plain numbers are in a field's own units. */
async function onClock<T extends Listed>(table: T, path: string, data: Field | Listed): Promise<T> {
  if ('grid' in data && !data.grid.geographic)
    throw new InputError(
      `${path} cannot be placed, since the grid has no axes of latitude and longitude. Regrid it first.`,
    );
  const clock = 'grid' in data ? clockOf(data.timeUnits, data.calendar) : undefined;
  const dated = 'dated' in data ? data.dated : clock !== undefined;
  if (table.dated === dated) return table;
  if (!clock)
    throw new InputError(
      `${path} gives times as ${table.dated ? 'dates' : 'numbers'}, and the input does not. Write both alike.`,
    );
  const times = await tabulate(table.times.length, (i) => clock.origin + clock.unit * table.times[i]);
  return { ...table, times, inFieldCalendar: true };
}

async function reportOf(
  model: PpcaModel,
  data: Dataset,
  posterior: Posterior,
  dated: boolean,
): Promise<Uint8Array> {
  const { fields = [], points } = data;
  const { drawFillReport, SHOWN_COMPONENTS } = await import('./render/fill-report.js');

  const columns: Float64Array[] = [];
  for (let k = -1; k < Math.min(model.rank, SHOWN_COMPONENTS); k++) {
    await breathe();
    columns.push(model.component(k));
  }
  const [mean, ...components] = columns;
  return drawFillReport({
    ...model.summary,
    ...{
      fields,
      posterior,
      dated,
      grid: model.grid,
      variables: model.variables,
      mean,
      components,
      log: model.describe().log,
    },
    points: points && { ...points, ...(await inThread('locatePoints', [data, model.timeStep], {})) },
  });
}

/** Fills the gaps in NetCDF files, or maps the points of a CSV file. Nothing is written until all is computed. */
export async function fill(inputs: string | readonly string[], options: FillOptions): Promise<FillResult> {
  checkOptions(fillShape, options, ['output']);
  const { seed, backend, threads, signal, onProgress, onWarning, output, at, save, report } = options;
  const run = { seed, backend, threads, signal, onProgress, onWarning };
  return abortable(signal, async () => {
    startThread();
    const files = await listFields(inputs);
    const isTable = await holdsPoints(files, run);
    checkCall(isTable, options);
    await checkOutputs([output, save, report], [...files, at, options.points, options.model, options.mask]);
    const saved = options.model === undefined ? undefined : await PpcaModel.load(options.model);
    const named = saved?.variables.map(({ name }) => name);
    const [variable, errorVariable] = [options.variable, options.errorVariable].map((names) =>
      asList(names).at(0),
    );
    const table = isTable
      ? await readMeasurements(
          files,
          { ...run, keep: options.keep, level: options.level, variable, errorVariable },
          named?.[0],
        )
      : undefined;
    const fields = table
      ? []
      : await readFields(files, {
          ...only(fieldShape, options),
          variable: options.variable ?? (named?.[0] === 'value' ? undefined : named),
        });
    const first = table ?? fields[0];
    const points =
      options.points === undefined
        ? table
        : await onClock(await readMeasurements(options.points, run, fields[0].name), options.points, first);
    const places = at === undefined ? undefined : await onClock(await readPlaces(at, run), at, first);
    const grid =
      table && !saved
        ? await inThread('gridOver', [table, places], {
            ...run,
            ...{ spacing: options.grid, region: options.region },
          })
        : undefined;
    const data = { fields, points, grid };

    if (!places)
      await prepareOutput(output, fields, {
        values: fields.reduce((sum, field) => sum + field.data.length, 0),
      });
    const lap = stopwatch();
    const model = saved ?? (await fitPpca(data, only(ppcaShape, options)));
    const prediction = places && (await model.predict(data, places, run));
    // The fit has already said which data it could not use.
    const quiet = saved && !places ? run : { ...run, onWarning: () => undefined };
    const posterior =
      places && report === undefined
        ? undefined
        : await model.posterior(data, { ...quiet, denoise: options.denoise });
    const seconds = lap();

    const outputs: OutputFile[] = [];
    let filled: OutputFile[] = [];
    const dated =
      table?.dated ??
      (clockOf(fields[0].timeUnits) !== undefined && !/day|leap/.test(fields[0].calendar ?? ''));
    if (report !== undefined && posterior)
      outputs.push([report, await reportOf(model, data, posterior, dated)]);
    if (save !== undefined) outputs.push([save, await model.toBytes()]);
    if (places && prediction) outputs.unshift([output, await places.encode(prediction)]);
    else if (posterior) {
      const like: Like[] = table
        ? model.variables.map((variable) => ({
            ...variable,
            grid: model.grid,
            timeUnits: dated ? 'days since 1970-01-01' : undefined,
          }))
        : fields;
      filled = await encodeOutput(output, [{ posterior, like }], {
        ...run,
        history: historyOf(options),
        consume: true,
      });
    }
    signal?.throwIfAborted();
    await writeOutput(output, filled, files);
    for (const [path, bytes] of outputs) await writeBytes(path, bytes);
    const logLikelihood = (prediction ?? posterior)?.logLikelihood ?? NaN;
    return {
      model,
      rank: model.rank,
      validationRmse: model.summary.validation?.rmse ?? null,
      logLikelihood,
      seconds,
    };
  });
}
