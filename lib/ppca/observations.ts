// Observation operators. Each distinct row of any step's H is a probe, and the first probes are the nodes themselves.
import type { Probes, Readings } from '../backend/field.js';
import { UsageError } from '../core/errors.js';
import { breathe } from '../core/tasks.js';
import { axesOf, cellCount, cornersOf, signedDegrees, type Axis } from './grid.js';
import type { Space } from './space.js';
import type { LinearObservation } from './types.js';

export interface Observations extends Readings {
  times: Float64Array;
  /** Less what the variables' centres alone would give. */
  values: Float64Array;
  /** The squares of the errors that the observations bring. */
  variances?: Float64Array;
}

/** The same for both ways of writing a longitude. */
export const placeKey = (lon: number, lat: number): string =>
  `${Math.round(1e6 * signedDegrees(lon))} ${Math.round(1e6 * lat)}`;

export class Operator {
  readonly #starts: number[] = [];
  readonly #members: number[] = [];
  readonly #weights: number[] = [];
  readonly #known = new Map<string, number>();
  readonly #stations = new Map<string, number>();
  readonly #axes: [Axis, Axis];

  constructor(readonly space: Space) {
    this.#axes = axesOf(space.grid);
    for (let i = 0; i < space.stations.length; i += 2)
      this.#stations.set(placeKey(space.stations[i], space.stations[i + 1]), space.cellNodes + i / 2);
  }

  /** The probe of a place, or -1 if no modelled cell is beside it. */
  point(lon: number, lat: number): number {
    const key = placeKey(lon, lat);
    return this.#probe(key, () => {
      const [places] = this.space.places;
      const corners = cornersOf(this.#axes, lon, lat).filter(([cell]) => places[cell] >= 0);
      const total = corners.reduce((sum, [, weight]) => sum + weight, 0);
      const row = new Map(corners.map(([cell, weight]) => [places[cell], weight / total]));
      const station = this.#stations.get(key);
      return station === undefined || row.size === 0 ? row : row.set(station, 1);
    });
  }

  linear({ cells, weights }: LinearObservation): number {
    const { grid, places, firsts } = this.space;
    const size = cellCount(grid);
    return this.#probe(`${Array.from(cells).join()};${Array.from(weights).join()}`, () => {
      const row = new Map<number, number>();
      Array.from(cells).forEach((cell, i) => {
        const variable = Math.floor(cell / size);
        const place = places.at(variable)?.[cell % size] ?? -1;
        if (place < 0) throw new UsageError(`linear: cell ${cell} is not one of the model's cells`);
        row.set(firsts[variable] + place, (row.get(firsts[variable] + place) ?? 0) + weights[i]);
      });
      return row;
    });
  }

  /** What a probe reads where each variable is at its centre. */
  centre(probe: number): number {
    const { nodes, cellNodes, owners, variables } = this.space;
    if (probe < nodes) return variables[owners[probe]].centre;
    let total = 0;
    for (let i = this.#starts[probe - nodes - 1] ?? 0; i < this.#starts[probe - nodes]; i++)
      if (this.#members[i] < cellNodes)
        total += this.#weights[i] * variables[owners[this.#members[i]]].centre;
    return total;
  }

  get probes(): Probes {
    const { nodes } = this.space;
    const starts = new Int32Array(nodes + 1 + this.#starts.length);
    const members = new Int32Array(nodes + this.#members.length);
    for (let node = 0; node < nodes; node++) starts[node + 1] = (members[node] = node) + 1;
    this.#starts.forEach((end, i) => (starts[nodes + 1 + i] = nodes + end));
    members.set(this.#members, nodes);
    const weights = new Float64Array(members.length).fill(1);
    weights.set(this.#weights, nodes);
    return { starts, members, weights };
  }

  #probe(key: string, rowOf: () => Map<number, number>): number {
    let probe = this.#known.get(key);
    if (probe === undefined) {
      const row = rowOf();
      probe = row.size > 0 ? this.space.nodes + this.#starts.length : -1;
      this.#members.push(...row.keys());
      this.#weights.push(...row.values());
      if (row.size > 0) this.#starts.push(this.#members.length);
      this.#known.set(key, probe);
    }
    return probe;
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
export async function select(
  from: Observations,
  steps: readonly number[],
  marks: Uint8Array,
  wanted: number,
): Promise<Observations> {
  const most = steps.reduce((sum, step) => sum + from.starts[step + 1] - from.starts[step], 0);
  const [starts, probes, values] = [
    new Int32Array(steps.length + 1),
    new Int32Array(most),
    new Float64Array(most),
  ];
  const variances = from.variances && new Float64Array(most);
  const copy = (step: number, to: number): number => {
    for (let at = from.starts[step]; at < from.starts[step + 1]; at++) {
      if (marks[at] !== wanted) continue;
      if (variances) variances[to] = from.variances?.[at] ?? 0;
      probes[to] = from.probes[at];
      values[to++] = from.values[at];
    }
    return to;
  };
  for (const [i, step] of steps.entries()) {
    starts[i + 1] = copy(step, starts[i]);
    await breathe();
  }
  const count = starts[steps.length];
  const times = Float64Array.from(steps, (step) => from.times[step]);
  return {
    times,
    starts,
    probes: probes.subarray(0, count),
    values: values.subarray(0, count),
    variances: variances?.subarray(0, count),
  };
}

/** Evenly spaced steps that hold at most about half a million observations. */
export async function everyFew(from: Observations): Promise<{ steps: number[]; some: Observations }> {
  const steps = [...from.times.keys()].filter((step) => step % (1 + (from.probes.length >> 19)) === 0);
  return { steps, some: await select(from, steps, new Uint8Array(from.probes.length), 0) };
}
