// From a source to the cells that are modelled and the observations of each step.
import { InputError, UsageError } from '../../core/errors.js';
import { indicesWhere, mean, tabulate } from '../../core/arrays.js';
import { checkMemory } from '../../core/memory.js';
import type { PpcaOptions } from '../options.js';
import { boundsOf, type Bounds } from './bounds.js';
import { cellCount } from './grid.js';
import { checkCells } from './limits.js';
import type { Observations, Operator } from './observations.js';
import { orderOf } from './order.js';
import { stationsOf } from './sites.js';
import { sampleOf } from './screen.js';
import { covariateOf, stepsOf, type Source } from './source.js';
import { Space, type Covariate, type ResidualKind, type Variable } from './space.js';
import type { Timeline } from './timeline.js';
import type { Field, Grid, Points } from './types.js';

/** NaN for a value that cannot be used. */
const modelled = (value: number, log: boolean): number =>
  log ? (value > 0 && value < Infinity ? Math.log(value) : NaN) : Number.isFinite(value) ? value : NaN;

function variableOf(field: Field, log: boolean, minCoverage: number): Variable {
  const { data, mask, name = 'value', units } = field;
  const size = cellCount(field.grid);
  const steps = stepsOf(field);
  checkMemory('the grid', 16 * size, 'Take a smaller region');
  const counts = new Int32Array(size);
  const sums = new Float64Array(size);
  // With the logarithm, a cell may be observed and still have no value that can be used.
  // A single step cannot tell land from cloud, so all of it is filled.
  const observed = new Uint8Array(size).fill(Number(steps === 1));
  for (let at = 0, cell = 0; at < data.length; at++, cell = cell + 1 < size ? cell + 1 : 0) {
    if (!Number.isFinite(data[at])) continue;
    observed[cell] = 1;
    const value = modelled(data[at], log);
    if (Number.isNaN(value)) continue;
    counts[cell]++;
    sums[cell] += value;
  }
  const cells = indicesWhere(
    0,
    size,
    (cell) => Boolean((mask ?? observed)[cell]) && counts[cell] >= minCoverage * steps,
  );
  checkCells(cells.length);
  let count = 0;
  let total = 0;
  for (let place = 0; place < cells.length; place++) {
    count += counts[cells[place]];
    total += sums[cells[place]];
  }
  if (count === 0) {
    const remedy = 'Check the mask, the region, the quality test and the least coverage';
    throw new InputError(`${name} has no ${log ? 'positive ' : ''}value in the cells to fill. ${remedy}.`);
  }
  return { name, units, cells, centre: total / count };
}

function describeCovariate(points: Points | undefined, name: string): Covariate {
  const known = Float64Array.from(covariateOf(points, name, 'the points')).filter(Number.isFinite);
  const centre = mean(known);
  const spread = Math.sqrt(mean(known.map((value) => (value - centre) ** 2)));
  if (!(spread > 1e-9 * Math.abs(centre)))
    throw new InputError(
      `the covariate ${name} does not change between the points, so it can explain nothing.`,
    );
  return { name, centre, spread };
}

export function spaceOf(
  { fields, points, linear, plain }: Source,
  grid: Grid,
  kind: ResidualKind,
  { log = false, minCoverage = 0, bounds, covariate }: PpcaOptions,
): Space {
  const variables: Variable[] = [];
  for (const field of fields) variables.push(variableOf(field, log, minCoverage));
  if (fields.length === 0) {
    checkCells(cellCount(grid));
    // The constant field that fits best.
    let products = 0;
    let squares = 0;
    const add = (value: number, gain: number): void => {
      if (Number.isNaN(value)) return;
      products += gain * value;
      squares += gain * gain;
    };
    const values = points?.values ?? [];
    for (let i = 0; i < values.length; i++) {
      add(modelled(values[i], log), 1);
    }
    for (const { value, weights } of linear) add(value, mean(weights) * weights.length);
    const cells = indicesWhere(0, cellCount(grid), () => true);
    const centre = squares > 1e-12 ? products / squares : 0;
    variables.push({ name: points?.name ?? 'value', units: points?.units, cells, centre });
  }
  checkCells(variables.reduce((sum, { cells }) => sum + cells.length, 0));
  const stations =
    points && fields.length === 0 && kind === 'spatial'
      ? stationsOf(points, grid.geographic)
      : new Float64Array();
  variables.forEach((variable, v) => {
    const quantity = fields.at(v) ?? points;
    const values = fields.at(v)?.data ?? points?.values;
    // The option is for the first variable.
    const found =
      plain || !quantity || !values || bounds === 'none' ? undefined : boundsOf(quantity, sampleOf(values));
    const own = v === 0 && Array.isArray(bounds) ? (bounds as Bounds) : found;
    if (own?.some(Number.isFinite)) variable.bounds = own;
  });
  const covariates =
    fields.length > 0 ? [] : [covariate ?? []].flat().map((name) => describeCovariate(points, name));
  return new Space(kind, grid, variables, stations, covariates);
}

/** The points, then the linear observations. `order` has those that are used, by step and then by probe. */
function scatteredOf(
  { points, linear }: Source,
  operator: Operator,
  timeline: Timeline,
  warn: (message: string) => void,
): Record<'steps' | 'probes', Float64Array> & { order: Int32Array } {
  const count = points?.values.length ?? 0;
  const sited = points ? operator.points(points) : new Float64Array();
  const parts = [timeline.locate(points), timeline.locate({ times: linear.map(({ time }) => time) })];
  const probes = tabulate(count + linear.length, (i) =>
    i < count ? sited[i] : operator.linear(linear[i - count]),
  );
  let blank = 0;
  let offGrid = 0;
  let offTime = 0;
  const steps = tabulate(probes.length, (i) => {
    const { steps: own, covered } = parts[Number(i >= count)];
    const row = i < count ? i : i - count;
    if (i < count && Number.isNaN(points?.values[i])) blank++;
    else if (probes[i] < 0) offGrid++;
    else if (covered[row]) return own[row];
    else offTime++;
    return -1;
  });
  if (offGrid > 0) warn(`${offGrid} points are left out, since they lie outside the cells to fill`);
  if (offTime > 0) warn(`${offTime} points are left out, since their times are in none of the field's steps`);
  return { steps, probes, order: orderOf(steps, probes).subarray(blank + offGrid + offTime) };
}

export function observationsOf(
  source: Source,
  operator: Operator,
  timeline: Timeline,
  { log, warn }: { log: boolean; warn: (message: string) => void },
): Observations {
  const { fields, points, linear } = source;
  const { variables, firsts, grid } = operator.space;
  const { times, ownSteps } = timeline;
  if (log && linear.length > 0) throw new UsageError('linear observations cannot be used with the logarithm');
  const scattered = scatteredOf(source, operator, timeline, warn);
  // Pages that are never written take no memory.
  const most = scattered.order.length + (fields.length > 0 ? ownSteps.length * operator.space.cellNodes : 0);
  const erring = [...fields, points].some((part) => part?.errors) || linear.some(({ error }) => error);
  const probes = new Int32Array(most);
  const values = new Float64Array(most);
  const variances = erring ? new Float64Array(most) : undefined;
  const starts = new Int32Array(times.length + 1);
  let count = 0;
  let unusable = 0;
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
  const { order, steps } = scattered;
  for (let step = 0, own = 0, next = 0; step < times.length; step++) {
    if (ownSteps[own] === step) {
      for (const [v, { data, errors }] of fields.entries()) {
        const { cells, centre } = variables[v];
        for (let place = 0; place < cells.length; place++) {
          const at = own * size + cells[place];
          if (!Number.isNaN(data[at])) add(firsts[v] + place, data[at], centre, errors ? errors[at] : 0);
        }
      }
      own++;
    }
    for (; next < order.length && steps[order[next]] === step; next++) {
      const i = order[next];
      const { value, error = 0 } =
        points && i < points.values.length
          ? { value: points.values[i], error: points.errors?.[i] }
          : linear[i - (points?.values.length ?? 0)];
      add(scattered.probes[i], value, operator.centre(scattered.probes[i]), error);
    }
    starts[step + 1] = count;
  }
  if (unusable > 0)
    warn(`${unusable} values are not used, since they are ${log ? 'not above zero' : 'infinite'}`);
  const used = variances?.subarray(0, count);
  if (used) {
    // A value whose error is missing is given the usual one.
    const usual = mean(used.filter((variance) => !Number.isNaN(variance))) || 0;
    for (let i = 0; i < count; i++) if (Number.isNaN(used[i])) used[i] = usual;
  }
  return {
    times,
    starts,
    probes: probes.subarray(0, count),
    values: values.subarray(0, count),
    variances: used,
    gridded: fields.length > 0,
  };
}
