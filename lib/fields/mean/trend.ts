// The part of the mean that changes with the calendar, or with other fields that are known everywhere.
import { InputError } from '../../core/errors.js';
import { cholesky, matrixOf } from '../../core/matrices.js';
import type { Probes, Readings } from '../algebra/native.js';
import { cellCount } from '../data/grid.js';
import { hasValues, read, type Observations } from '../data/observations.js';
import { covariateOf, type Source } from '../data/source.js';
import type { Space } from '../data/space.js';
import type { Timeline } from '../data/timeline.js';
import { wavesAt, type Cycles } from './cycles.js';

/** What the first variable gains for each unit by which a gridded covariate exceeds its centre. */
export interface Slope {
  name: string;
  centre: number;
  slope: number;
}

export interface TrendParameters {
  cycles?: Cycles;
  slopes: Slope[];
}

export const NO_TREND: TrendParameters = { slopes: [] };

export class Trend {
  readonly #nodes: Float64Array;

  constructor(
    readonly parameters: TrendParameters,
    private readonly space: Space,
    private readonly source: Source,
    private readonly timeline: Timeline,
  ) {
    this.#nodes = new Float64Array(space.nodes);
  }

  with(parameters: TrendParameters): Trend {
    return new Trend(parameters, this.space, this.source, this.timeline);
  }

  /** A gridded covariate at a time. One that does not change has a single step. */
  #covariate(name: string, time: number): Float32Array | Float64Array {
    const size = cellCount(this.space.grid);
    const values = covariateOf(this.source.fields.at(0), name, 'the fields') as Float32Array | Float64Array;
    const step = values.length === size ? 0 : this.timeline.nearestOwnStep(time);
    return values.subarray(step * size, (step + 1) * size);
  }

  /** Its value at each node, good until the next call. */
  at(time: number): Float64Array {
    const { cycles, slopes } = this.parameters;
    const nodes = this.#nodes.fill(0);
    if (cycles) {
      const waves = wavesAt(cycles.frequencies, time);
      for (let node = 0, at = 0; node < nodes.length; node++)
        for (const wave of waves) nodes[node] += wave * cycles.amplitudes[at++];
    }
    for (const { name, centre, slope } of slopes) {
      const values = this.#covariate(name, time);
      this.space.variables[0].cells.forEach(
        (cell, node) => (nodes[node] += slope * (values[cell] - centre || 0)),
      );
    }
    return nodes;
  }

  /** Adds `sign` times the trend to the values of some readings. */
  addTo(values: Float64Array, sign: 1 | -1, probes: Probes, readings: Readings, times: Float64Array): void {
    if (!this.parameters.cycles && this.parameters.slopes.length === 0) return;
    times.forEach((time, step) => {
      if (!hasValues(readings, step)) return;
      const nodes = this.at(time);
      for (let at = readings.starts[step]; at < readings.starts[step + 1]; at++)
        values[at] += sign * read(probes, readings.probes[at], nodes);
    });
  }

  /**
   * Regresses the differences between neighbouring cells on the covariates' own. Taking differences removes
   * the smooth part of the residual, as generalised least squares would.
   */
  fitSlopes({ times, starts, probes, values }: Observations, names: readonly string[]): Slope[] {
    if (names.length === 0) return [];
    const { cells } = this.space.variables[0];
    const columns = this.space.grid.x.length;
    const size = names.length;
    const products = new Float64Array(size * (size + 1));
    const totals = new Float64Array(size);
    const field = new Float64Array(cellCount(this.space.grid));
    const row = new Float64Array(size + 1);
    let count = 0;
    times.forEach((time, step) => {
      field.fill(NaN);
      for (let at = starts[step]; at < starts[step + 1]; at++)
        if (probes[at] < cells.length) field[cells[probes[at]]] = values[at];
      const maps = [...names.map((name) => this.#covariate(name, time)), field];
      for (const cell of cells) {
        for (const next of [(cell + 1) % columns > 0 ? cell + 1 : -1, cell + columns]) {
          for (let j = 0; j <= size; j++) row[j] = maps[j][next] - maps[j][cell];
          if (row.includes(NaN)) continue;
          count++;
          for (let a = 0; a < size; a++) {
            totals[a] += maps[a][cell];
            for (let b = 0; b <= size; b++) products[a * (size + 1) + b] += row[a] * row[b];
          }
        }
      }
    });
    const flat = names.find((_, a) => !(products[a * (size + 2)] > 0));
    if (flat)
      throw new InputError(
        `the covariate ${flat} does not change between observed cells, so it can explain nothing.`,
      );
    const slopes = cholesky(
      matrixOf(size, size, (a, b) => products[a * (size + 1) + b] * (a === b ? 1 + 1e-6 : 1)),
    )
      .solve(matrixOf(size, 1, (a) => products[a * (size + 1) + size]))
      .getColumn(0);
    return names.map((name, a) => ({ name, centre: totals[a] / count, slope: slopes[a] }));
  }
}
