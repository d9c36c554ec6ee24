// From a source to the cells that are modelled and the observations of each step.
import { UsageError } from '../core/errors.js';
import { breathe } from '../core/tasks.js';
import { cellCount, signedDegrees } from './grid.js';
import { placeKey, type Observations, type Operator } from './observations.js';
import { checkCells, checkSteps } from './limits.js';
import { stepsOf, type Source } from './source.js';
import { Space, type ResidualKind, type Variable } from './space.js';
import type { Timeline } from './timeline.js';
import type { Field, Grid, Points } from './types.js';

/** A place that is measured this often is a station, and may differ from the field about it. */
const STATION_VISITS = 5;

/** NaN for a value that cannot be used. */
export const modelled = (value: number, log: boolean): number =>
  log ? (value > 0 && value < Infinity ? Math.log(value) : NaN) : Number.isFinite(value) ? value : NaN;

async function variableOf(
  field: Field,
  log: boolean,
  minCoverage: number,
  signal?: AbortSignal,
): Promise<Variable> {
  const { data, mask, name = 'value', units } = field;
  const [size, steps] = [cellCount(field.grid), stepsOf(field)];
  const [counts, sums] = [new Int32Array(size), new Float64Array(size)];
  for (let step = 0; step < steps; step++) {
    for (let cell = 0; cell < size; cell++) {
      const value = modelled(data[step * size + cell], log);
      if (Number.isNaN(value)) continue;
      counts[cell]++;
      sums[cell] += value;
    }
    await breathe(signal);
  }
  const cells = counts
    .map((_, cell) => cell)
    .filter((cell) => (mask ? Boolean(mask[cell]) : counts[cell] > 0) && counts[cell] >= minCoverage * steps);
  const count = cells.reduce((sum, cell) => sum + counts[cell], 0);
  if (count === 0) {
    const remedy = 'Check the mask, the region, the quality test and the least coverage';
    throw new Error(`${name} has no ${log ? 'positive ' : ''}value in the cells to fill. ${remedy}.`);
  }
  return { name, units, cells, centre: cells.reduce((sum, cell) => sum + sums[cell], 0) / count };
}

function stationsOf({ lat, lon, values }: Points): Float64Array {
  const visits = new Map<string, number>();
  const stations: [number, number][] = [];
  for (let i = 0; i < values.length; i++) {
    if (Number.isNaN(values[i])) continue;
    const key = placeKey(lon[i], lat[i]);
    visits.set(key, (visits.get(key) ?? 0) + 1);
    if (visits.get(key) === STATION_VISITS) stations.push([signedDegrees(lon[i]), lat[i]]);
  }
  // Where most measurements are on the move, there are no stations to speak of.
  const fixed = [...visits.values()].reduce((sum, count) => sum + (count >= STATION_VISITS ? count : 0), 0);
  return Float64Array.from(
    2 * fixed < values.length ? [] : stations.sort((a, b) => a[1] - b[1] || a[0] - b[0]).flat(),
  );
}

export async function spaceOf(
  { fields, points, linear }: Source,
  grid: Grid,
  kind: ResidualKind,
  { log = false, minCoverage = 0, signal }: { log?: boolean; minCoverage?: number; signal?: AbortSignal },
): Promise<Space> {
  const variables: Variable[] = [];
  for (const field of fields) variables.push(await variableOf(field, log, minCoverage, signal));
  if (fields.length === 0) {
    checkCells(cellCount(grid));
    // The constant field that fits best.
    let [products, squares] = [0, 0];
    const add = (value: number, gain: number): void => {
      if (!Number.isNaN(value)) [products, squares] = [products + gain * value, squares + gain * gain];
    };
    for (const value of Array.from(points?.values ?? [])) add(modelled(value, log), 1);
    for (const { value, weights } of linear)
      add(
        value,
        Array.from(weights).reduce((a, b) => a + b),
      );
    const cells = Int32Array.from({ length: cellCount(grid) }, (_, cell) => cell);
    variables.push({
      name: points?.name ?? 'value',
      units: points?.units,
      cells,
      centre: squares > 1e-12 ? products / squares : 0,
    });
  }
  checkCells(variables.reduce((sum, { cells }) => sum + cells.length, 0));
  const stations =
    points && fields.length === 0 && kind === 'spatial' ? stationsOf(points) : new Float64Array();
  return new Space(kind, grid, variables, stations);
}

interface Scattered {
  probe: number;
  value: number;
  error: number;
}

/** The points and linear observations of each step, in an order that does not depend on the file's. */
function scatteredOf(
  { points, linear }: Source,
  operator: Operator,
  timeline: Timeline,
  warn: (message: string) => void,
): Scattered[][] {
  const steps = Array.from(timeline.times, (): Scattered[] => []);
  let [offGrid, offTime] = [0, 0];
  const add = (time: number, entry: Scattered): void => {
    if (entry.probe < 0) offGrid++;
    else if (timeline.covers(time)) steps[timeline.stepOf(time)].push(entry);
    else offTime++;
  };
  if (points) {
    const { times, lat, lon, values, errors } = points;
    const order = Array.from(values, (_, i) => i).filter((i) => !Number.isNaN(values[i]));
    for (const i of order.sort((a, b) => lat[a] - lat[b] || lon[a] - lon[b]))
      add(times[i], { probe: operator.point(lon[i], lat[i]), value: values[i], error: errors?.[i] ?? 0 });
  }
  for (const row of linear)
    add(row.time, { probe: operator.linear(row), value: row.value, error: row.error ?? 0 });
  if (offGrid > 0) warn(`${offGrid} points are left out, since they lie outside the cells to fill`);
  if (offTime > 0) warn(`${offTime} points are left out, since their times are in none of the field's steps`);
  return steps;
}

export async function observationsOf(
  source: Source,
  operator: Operator,
  timeline: Timeline,
  { log, warn, signal }: { log: boolean; warn: (message: string) => void; signal?: AbortSignal },
): Promise<Observations> {
  const { fields, points, linear } = source;
  const { variables, firsts, grid } = operator.space;
  const { times, ownSteps } = timeline;
  if (log && linear.length > 0) throw new UsageError('linear observations cannot be used with the logarithm');
  checkSteps(times.length);
  const scattered = scatteredOf(source, operator, timeline, warn);
  // Pages that are never written take no memory.
  const most = scattered.reduce(
    (sum, { length }) => sum + length,
    fields.length > 0 ? ownSteps.length * operator.space.cellNodes : 0,
  );
  const erring = [...fields, points].some((part) => part?.errors) || linear.some(({ error }) => error);
  const [probes, values] = [new Int32Array(most), new Float64Array(most)];
  const variances = erring ? new Float64Array(most) : undefined;
  const starts = new Int32Array(times.length + 1);
  let [count, unusable] = [0, 0];
  const add = (probe: number, raw: number, centre: number, error: number): void => {
    const value = modelled(raw, log);
    if (Number.isNaN(value)) {
      unusable++;
      return;
    }
    if (variances) variances[count] = Number.isFinite(error) ? (log ? error / raw : error) ** 2 : NaN;
    probes[count] = probe;
    values[count++] = value - centre;
  };
  const size = cellCount(grid);
  for (let step = 0, own = 0; step < times.length; step++) {
    if (ownSteps[own] === step) {
      const offset = own++ * size;
      fields.forEach(({ data, errors }, v) => {
        const { cells, centre } = variables[v];
        for (let place = 0; place < cells.length; place++) {
          const at = offset + cells[place];
          if (!Number.isNaN(data[at])) add(firsts[v] + place, data[at], centre, errors ? errors[at] : 0);
        }
      });
    }
    for (const { probe, value, error } of scattered[step]) add(probe, value, operator.centre(probe), error);
    starts[step + 1] = count;
    await breathe(signal);
  }
  if (unusable > 0)
    warn(`${unusable} values are not used, since they are ${log ? 'not above zero' : 'infinite'}`);
  const used = variances?.subarray(0, count);
  if (used) {
    // A value whose error is missing is given the usual one.
    let [sum, known] = [0, 0];
    for (const variance of used) if (variance >= 0) [sum, known] = [sum + variance, known + 1];
    if (known < count)
      for (let i = 0; i < count; i++) if (Number.isNaN(used[i])) used[i] = sum / (known || 1);
  }
  return {
    times,
    starts,
    probes: probes.subarray(0, count),
    values: values.subarray(0, count),
    variances: used,
  };
}
