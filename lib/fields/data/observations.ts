// Observation operators. Each distinct row of any step's H is a probe, and the first probes are the nodes themselves.
import type { Probes, Readings } from '../algebra/native.js';
import { indicesWhere } from '../../core/arrays.js';
import { UsageError } from '../../core/errors.js';
import { axesOf, cellCount, cornersOf, type Axis } from './grid.js';
import { placeKey, sitesOf } from './sites.js';
import { covariateOf } from './source.js';
import type { Space } from './space.js';
import type { LinearObservation, Places } from './types.js';

export interface Observations extends Readings {
  times: Float64Array;
  /** Less what the variables' centres alone would give. */
  values: Float64Array;
  /** The squares of the errors that the observations bring. */
  variances?: Float64Array;
  /** Whether they come from a field, and so read single nodes. */
  gridded: boolean;
}

/** The most nodes that a point reads: four cells and a station, beside its covariates. */
export const POINT_NODES = 5;

export class Operator {
  readonly #probes: Probes;
  #count: number;
  readonly #linear = new Map<string, number>();
  readonly #stations = new Map<string, number>();
  readonly #axes: [Axis, Axis];

  /** There is room for `rows` more probes, which read `members` nodes in all. */
  constructor(
    readonly space: Space,
    rows: number,
    members: number,
  ) {
    const { grid, stations, nodes, cellNodes } = space;
    this.#axes = axesOf(grid);
    for (let i = 0; i < stations.length; i += 2)
      this.#stations.set(placeKey(stations[i], stations[i + 1], grid.geographic), cellNodes + i / 2);
    this.#count = nodes;
    const own = (this.#probes = {
      starts: new Int32Array(nodes + rows + 1),
      members: new Int32Array(nodes + members),
      weights: new Float64Array(nodes + members).fill(1, 0, nodes),
    });
    for (let node = 0; node < nodes; node++) own.starts[node + 1] = (own.members[node] = node) + 1;
  }

  /** The probe of each place, or -1 if no modelled cell is beside it. A row whose value is NaN has none. */
  points(places: Places & { values?: ArrayLike<number> }): Float64Array {
    const { lat, lon, values } = places;
    const { grid, covariates } = this.space;
    const columns = covariates.map(({ name }) =>
      covariateOf(places, name, values ? 'the points' : 'the places'),
    );
    const sites = sitesOf(places, grid.geographic);
    const probes = new Float64Array(lat.length).fill(-1);
    for (let site = 0; site < sites.length; site++) {
      // Rows at one place share a probe, unless their covariates differ.
      const known = new Map<string, number>();
      for (const row of sites.members(site)) {
        if (Number.isNaN(values?.[row])) continue;
        const weights = covariates.map(({ centre, spread }, j) => (columns[j][row] - centre) / spread || 0);
        const key = weights.join();
        probes[row] = known.get(key) ?? this.#point(lon[row], lat[row], weights);
        known.set(key, probes[row]);
      }
    }
    return probes;
  }

  #point(lon: number, lat: number, covariates: readonly number[]): number {
    const [places] = this.space.places;
    const corners = cornersOf(this.#axes, lon, lat).filter(([cell]) => places[cell] >= 0);
    if (corners.length === 0) return -1;
    const total = corners.reduce((sum, [, weight]) => sum + weight, 0);
    const row = corners.map(([cell, weight]): [number, number] => [places[cell], weight / total]);
    covariates.forEach((weight, j) => row.push([this.space.nodes - covariates.length + j, weight]));
    const station =
      this.#stations.size > 0 && this.#stations.get(placeKey(lon, lat, this.space.grid.geographic));
    return this.#add(station ? [...row, [station, 1]] : row);
  }

  linear({ cells, weights }: LinearObservation): number {
    const { grid, places, firsts } = this.space;
    const size = cellCount(grid);
    const key = `${Array.from(cells).join()};${Array.from(weights).join()}`;
    const known = this.#linear.get(key);
    if (known !== undefined) return known;
    const row = new Map<number, number>();
    Array.from(cells).forEach((cell, i) => {
      const variable = Math.floor(cell / size);
      const place = places.at(variable)?.[cell % size] ?? -1;
      if (place < 0) throw new UsageError(`linear: cell ${cell} is not one of the model's cells`);
      row.set(firsts[variable] + place, (row.get(firsts[variable] + place) ?? 0) + weights[i]);
    });
    this.#linear.set(key, this.#count);
    return this.#add(row);
  }

  /** What a probe reads where each variable is at its centre. */
  centre(probe: number): number {
    const { cellNodes, owners, variables } = this.space;
    const { starts, members, weights } = this.#probes;
    let total = 0;
    for (let i = starts[probe]; i < starts[probe + 1]; i++)
      if (members[i] < cellNodes) total += weights[i] * variables[owners[members[i]]].centre;
    return total;
  }

  get probes(): Probes {
    const { starts, members, weights } = this.#probes;
    const end = starts[this.#count];
    return {
      starts: starts.subarray(0, this.#count + 1),
      members: members.subarray(0, end),
      weights: weights.subarray(0, end),
    };
  }

  #add(row: Iterable<[node: number, weight: number]>): number {
    const { starts, members, weights } = this.#probes;
    let at = starts[this.#count];
    for (const [node, weight] of row) {
      members[at] = node;
      weights[at++] = weight;
    }
    starts[this.#count + 1] = at;
    return this.#count++;
  }
}

/** What a probe reads from one column of a matrix with a row for each node. */
export function read(
  probes: Probes,
  probe: number,
  matrix: ArrayLike<number>,
  width = 1,
  offset = 0,
): number {
  let total = 0;
  for (let i = probes.starts[probe]; i < probes.starts[probe + 1]; i++)
    total += probes.weights[i] * matrix[offset + probes.members[i] * width];
  return total;
}

export const countAt = ({ starts }: Readings, step: number): number => starts[step + 1] - starts[step];

export const hasValues = (readings: Readings, step: number): boolean => countAt(readings, step) > 0;

/** The steps that have values. */
export const stepsWithValues = (observations: Observations): number[] =>
  [...observations.times.keys()].filter((step) => hasValues(observations, step));

/** The lists of steps `first` up to `end`. */
export function between({ starts, probes }: Readings, first: number, end: number): Readings {
  return {
    starts: starts.slice(first, end + 1).map((start) => start - starts[first]),
    probes: probes.subarray(starts[first], starts[end]),
  };
}

/** The same probes at each of `steps` steps. A number stands for that many of the first. */
export function atEveryStep(some: number | Int32Array, steps: number): Readings {
  const own = typeof some === 'number' ? indicesWhere(0, some, () => true) : some;
  const probes = new Int32Array(own.length * steps);
  for (let step = 0; step < steps; step++) probes.set(own, step * own.length);
  return { starts: Int32Array.from({ length: steps + 1 }, (_, step) => step * own.length), probes };
}

/** Some steps, with those of their observations that pass. */
export function select(
  from: Observations,
  steps: readonly number[],
  passes: (at: number) => boolean = () => true,
): Observations {
  const most = steps.reduce((sum, step) => sum + countAt(from, step), 0);
  const starts = new Int32Array(steps.length + 1);
  const probes = new Int32Array(most);
  const values = new Float64Array(most);
  const variances = from.variances && new Float64Array(most);
  let count = 0;
  for (const [i, step] of steps.entries()) {
    for (let at = from.starts[step]; at < from.starts[step + 1]; at++) {
      if (!passes(at)) continue;
      if (variances) variances[count] = from.variances?.[at] ?? 0;
      probes[count] = from.probes[at];
      values[count++] = from.values[at];
    }
    starts[i + 1] = count;
  }
  const times = Float64Array.from(steps, (step) => from.times[step]);
  return {
    times,
    starts,
    probes: probes.subarray(0, count),
    values: values.subarray(0, count),
    variances: variances?.subarray(0, count),
    gridded: from.gridded,
  };
}
