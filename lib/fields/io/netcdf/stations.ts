// Point measurements from CF's files of stations, trajectories and profiles (chapter 9). This blocks, so it runs
// in the file thread.
import { indicesWhere } from '../../../core/arrays.js';
import { InputError, OptionError } from '../../../core/errors.js';
import { checkMemory } from '../../../core/memory.js';
import { calendarName, clockOf, converter, dateOf, DAY_MS, gregorianDay } from '../../data/calendar.js';
import { product } from '../formats/blocks.js';
import { withFile } from '../formats/open.js';
import { textOf, withoutGroup, type Contents, type Variable } from '../formats/types.js';
import type { Measurements, PointRequest } from '../point-tables.js';
import { distinctRows, joinedRows, onlyRows } from '../repeats.js';
import { checkOf } from './flags.js';
import { find, groupOf, inEachGroup, needed, pathOf, seenFrom, soleVariable } from './groups.js';
import {
  coordinatesFor,
  isLatitude,
  isLongitude,
  isOnStatedGrid,
  isTime,
  isVertical,
  measurementsOf,
  preferring,
} from './layout.js';
import { checkPoints, reachOf, readAll, Samples, TAKE_FEWER } from './ragged.js';
import { timesFrom } from './times.js';
import { quantityOf } from './unpack.js';
import { levelAsTyped } from './window.js';

/** A point's time, place, value and indices, and their copies when files are joined. */
const POINT_BYTES = 120;

const DISCRETE = /^(point|station|(timeSeries|trajectory)(Profile)?|profile)$/i;

/** The variable of some kind that has a value for each of another's. */
function describing(
  file: Contents,
  variable: Variable,
  test: (one: Variable) => boolean,
): Variable | undefined {
  const reach = reachOf(file, variable);
  const fits = ({ dimensions, shape }: Variable): boolean =>
    dimensions.every((one, axis) => reach.has(one) || shape[axis] === 1);
  const found = coordinatesFor(file, variable, test).filter((one) => one.name !== variable.name && fits(one));
  // A float's file also has one place and one time for its launch.
  return preferring(found, ({ shape }) => product(shape) > 1).at(0);
}

const isLocated = (file: Contents, variable: Variable): boolean =>
  [isLatitude, isLongitude, isTime].every((test) => describing(file, variable, test));

function candidatesIn(file: Contents, used: readonly string[]): Variable[] {
  const isIndex = ({ attributes }: Variable): boolean =>
    ['cf_role', 'sample_dimension', 'instance_dimension'].some((key) => key in attributes);
  const changes = (one: Variable): boolean => product(describing(file, one, isTime)?.shape ?? []) > 1;
  const fits = (one: Variable): boolean =>
    one.shape.length > 0 &&
    one.dimensions[0] !== one.name &&
    !isTime(one) &&
    !isIndex(one) &&
    isLocated(file, one);
  return preferring(measurementsOf(file, used, fits), changes, (one) => !isVertical(one));
}

/** Whether a file holds stations or trajectories, and no grid. */
export function holdsStations(path: string): Promise<boolean> {
  return withFile(path, (file) => {
    const groups = [...new Set([...file.variables.keys()].map(groupOf))].map((group) =>
      seenFrom(file, group),
    );
    if (groups.some((group) => [...group.variables.values()].some((one) => isOnStatedGrid(group, one))))
      return false;
    const isStated = DISCRETE.test(
      textOf(file.attributes, 'featureType') ?? textOf(file.attributes, 'cdm_data_type') ?? '',
    );
    // Latitudes along two dimensions are those of a curvilinear grid, unless the file says otherwise.
    const isListed = (group: Contents, one: Variable): boolean =>
      describing(group, one, isLatitude)?.shape.length !== 2 &&
      one.shape.filter((length) => length > 1).length <= 2;
    return groups.some((group) => candidatesIn(group, []).some((one) => isStated || isListed(group, one)));
  });
}

/** Days since 1970 in the usual calendar, as a table's dates are. */
async function daysOf(time: Variable): Promise<Float64Array> {
  const { values, attributes } = timesFrom(await readAll(time), time);
  const calendar = calendarName(textOf(attributes, 'calendar'));
  const clock = clockOf(textOf(attributes, 'units'), calendar);
  if (!clock) throw new InputError(`${time.name} holds no dates`);
  const toMilliseconds = converter(clock, { origin: 0, unit: 1 / DAY_MS });
  const days = values.map((value) => Math.round(toMilliseconds(value)) / DAY_MS);
  return /day|leap/.test(calendar)
    ? days.map((day) => gregorianDay(...dateOf(day, calendar)) + (day - Math.floor(day)))
    : days;
}

function chooseVariable(
  file: Contents,
  path: string,
  { errorVariable = '', covariates = [], tests = [], likely }: PointRequest,
): string {
  const candidates = inEachGroup(file, (group) => candidatesIn(group, [errorVariable, ...covariates]));
  const names = preferring(
    candidates,
    (name) => withoutGroup(name) === likely,
    (name) => tests.every((test) => test.name !== withoutGroup(name)),
  );
  return soleVariable(names, path, 'with a time, a latitude and a longitude');
}

async function readOne(
  whole: Contents,
  name: string,
  path: string,
  request: PointRequest,
): Promise<Measurements> {
  const { errorVariable, covariates = [], tests = [], level } = request;
  const [file, variable] = find(whole, name, path);
  checkPoints(product(variable.shape));
  checkMemory(variable.name, product(variable.shape) * POINT_BYTES, TAKE_FEWER);
  const [lat, lon, time, vertical] = [isLatitude, isLongitude, isTime, isVertical].map((test) =>
    describing(file, variable, test),
  );
  if (!lat || !lon || !time)
    throw new InputError(`${variable.name} has no time, latitude and longitude for each of its values`);
  const samples = await Samples.of(file, variable);
  const values = await samples.read(variable);
  for (const test of tests) {
    const check = await checkOf(file, test, path);
    const tested = await samples.read(check.variable);
    for (const [i, value] of tested.entries()) if (!check.passes(value)) values[i] = NaN;
  }
  const depths = vertical ? (await samples.readCoordinates(vertical)).map(levelAsTyped) : undefined;
  if (level !== undefined) {
    if (!depths?.includes(level))
      throw new OptionError('level', `${variable.name} in ${path} has no level ${level}`);
    for (const [i, depth] of depths.entries()) if (depth !== level) values[i] = NaN;
  }
  const columns = new Map<string, Float64Array>();
  for (const own of covariates) columns.set(own, await samples.read(needed(file, 'covariate', own, path)));
  const table: Measurements = {
    name: variable.name,
    ...(await quantityOf(variable)),
    times: samples.spread(time, await daysOf(time)),
    dated: true,
    lat: await samples.readCoordinates(lat),
    lon: await samples.readCoordinates(lon),
    values,
    errors: errorVariable
      ? await samples.read(needed(file, 'errorVariable', errorVariable, path))
      : undefined,
    covariates: columns.size > 0 ? Object.fromEntries(columns) : undefined,
  };
  // Incomplete arrays are padded with samples that have no time or place.
  const isPlaced = (i: number): boolean =>
    Number.isFinite(table.times[i]) && Math.abs(table.lat[i]) <= 90 && Math.abs(table.lon[i]) <= 360;
  const placed = indicesWhere(0, samples.length, isPlaced);
  const rows = onlyRows(table, placed);
  const isChosen = tests.some((test) => test.name === vertical?.name);
  const labels =
    vertical && depths
      ? [{ name: vertical.name, cells: Float64Array.from(placed, (i) => depths[i] || 0) }]
      : [];
  // Without a vertical coordinate, two samples at one time and place are from two instruments.
  const identities = labels.length > 0 && !isChosen ? [] : [{ name: 'sample', cells: placed }];
  return onlyRows(
    rows,
    distinctRows(path, rows, () => ({ labels, identities })),
  );
}

export async function readStations(request: PointRequest & { paths: string[] }): Promise<Measurements> {
  const tables: Measurements[] = [];
  let name = request.variable;
  let count = 0;
  for (const path of request.paths) {
    await withFile(path, async (file) => {
      name ??= chooseVariable(file, path, request);
      // Not every station measures every quantity.
      if (request.paths.length > 1 && pathOf(file, name) === undefined) return;
      const table = await readOne(file, name, path, request);
      const units = tables.at(0)?.units ?? table.units;
      if (table.units !== units)
        throw new InputError(
          `${name} is in ${table.units ?? 'no units'} there, and in ${units} before. Convert one`,
        );
      count += table.values.length;
      checkPoints(count);
      tables.push(table);
    });
  }
  if (tables.length === 0) throw new OptionError('variable', `none of the files has ${name}`);
  if (count === 0)
    throw new InputError(`${name} in ${request.paths[0]} has no value with a time and a place.`);
  if (tables.length === 1) return tables[0];
  const all = joinedRows(tables);
  // Downloads of one station often overlap in time.
  const identities = [{ name: 'sample', cells: all.values.map((_, i) => i) }];
  return onlyRows(
    all,
    distinctRows(request.paths[0], all, () => ({ labels: [], identities })),
  );
}
