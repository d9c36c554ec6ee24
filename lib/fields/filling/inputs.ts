// Reads all that one level of a `fill` needs.
import { InputError } from '../../core/errors.js';
import { tabulate } from '../../core/loops.js';
import type { RunOptions } from '../../core/options.js';
import { clockOf, fixedYearOf } from '../data/calendar.js';
import type { Dataset, Field } from '../data/types.js';
import { asList, fieldShape, readFields } from '../io/fields.js';
import type { Listed } from '../io/point-tables.js';
import { readMeasurements, readPlaces } from '../io/points.js';
import type { PpcaModel } from '../model.js';
import { inThread } from '../thread/thread.js';
import { only, type FillOptions } from './options.js';

export interface Inputs {
  data: Dataset & { fields: Field[] };
  places?: Awaited<ReturnType<typeof readPlaces>>;
  /** Whether the times are days since 1970 in the usual calendar. */
  dated: boolean;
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

export async function readInputs(
  files: string[],
  isTable: boolean,
  options: FillOptions,
  run: RunOptions,
  saved?: PpcaModel,
): Promise<Inputs> {
  const { at, keep, level, region } = options;
  const named = saved?.variables.map(({ name }) => name);
  const covariate = options.covariate ?? saved?.covariates;
  const [variable, errorVariable] = [options.variable, options.errorVariable].map((names) =>
    asList(names).at(0),
  );
  const table = isTable
    ? await readMeasurements(files, { ...run, keep, level, covariate, variable, errorVariable }, named?.[0])
    : undefined;
  const variables = options.variable ?? (named?.[0] === 'value' ? undefined : named);
  const fields = table
    ? []
    : await readFields(files, { ...only(fieldShape, options), covariate, variable: variables });
  const first = table ?? fields[0];
  const points =
    options.points === undefined
      ? table
      : await onClock(await readMeasurements(options.points, run, fields[0].name), options.points, first);
  // A field's covariates are interpolated to the places, as the field is.
  const places =
    at === undefined
      ? undefined
      : await onClock(await readPlaces(at, { ...run, covariate: table && covariate }), at, first);
  const grid =
    table && !saved
      ? await inThread('gridOver', [table, places, { spacing: options.grid, region }], run)
      : undefined;
  const dated =
    table?.dated ?? (clockOf(fields[0].timeUnits) !== undefined && !fixedYearOf(fields[0].calendar));
  return { data: { fields, points, grid }, places, dated };
}
