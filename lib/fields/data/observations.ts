// Observation operators. Each distinct row of any step's H is a probe, and the first probes are the nodes themselves.
import type { Probes, Readings } from '../algebra/native.js';
import { UsageError } from '../../core/errors.js';
import { axesOf, cellCount, cornersOf, type Axis } from './grid.js';
import { placeKey, sitesOf } from './sites.js';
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

/** The most nodes that a point reads: four cells and a station. */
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

  /** The probe of each place, or -1 if no modelled cell is beside it. A place without any of the `values` has none. */
  points(places: Places & { values?: ArrayLike<number> }): Float64Array {
    const { lat, lon, values } = places;
    const sites = sitesOf(places, this.space.grid.geographic);
    const probes = new Float64Array(lat.length);
    for (let site = 0; site < sites.length; site++) {
      const rows = sites.members(site);
      const used = rows.some((row) => !Number.isNaN(values?.[row]));
      const probe = used ? this.#point(lon[rows[0]], lat[rows[0]]) : -1;
      for (const row of rows) probes[row] = probe;
    }
    return probes;
  }

  #point(lon: number, lat: number): number {
    const [places] = this.space.places;
    const corners = cornersOf(this.#axes, lon, lat).filter(([cell]) => places[cell] >= 0);
    if (corners.length === 0) return -1;
    const total = corners.reduce((sum, [, weight]) => sum + weight, 0);
    const row = corners.map(([cell, weight]): [number, number] => [places[cell], weight / total]);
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

/** The lists of steps `first` up to `end`. */
export function between({ starts, probes }: Readings, first: number, end: number): Readings {
  return {
    starts: starts.slice(first, end + 1).map((start) => start - starts[first]),
    probes: probes.subarray(starts[first], starts[end]),
  };
}

/** The first `nodes` probes at each of `steps` steps. */
export function everyNode(nodes: number, steps: number): Readings {
  const probes = new Int32Array(nodes * steps);
  for (let node = 0; node < nodes; node++) probes[node] = node;
  for (let step = 1; step < steps; step++) probes.copyWithin(step * nodes, 0, nodes);
  return { starts: Int32Array.from({ length: steps + 1 }, (_, step) => step * nodes), probes };
}

/** Some steps, with those of their observations whose mark is `wanted`. */
export function select(
  from: Observations,
  steps: readonly number[],
  marks: Uint8Array,
  wanted: number,
): Observations {
  const most = steps.reduce((sum, step) => sum + from.starts[step + 1] - from.starts[step], 0);
  const starts = new Int32Array(steps.length + 1);
  const probes = new Int32Array(most);
  const values = new Float64Array(most);
  const variances = from.variances && new Float64Array(most);
  let to = 0;
  for (const [i, step] of steps.entries()) {
    for (let at = from.starts[step]; at < from.starts[step + 1]; at++) {
      if (marks[at] !== wanted) continue;
      if (variances) variances[to] = from.variances?.[at] ?? 0;
      probes[to] = from.probes[at];
      values[to++] = from.values[at];
    }
    starts[i + 1] = to;
  }
  const count = starts[steps.length];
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
