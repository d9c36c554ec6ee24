// The sparse precision of a smooth random field on some of a grid's cells.
//
// With L the finite-volume Laplacian and M the cells' areas, it is M / range² + L + stiffness L M⁻¹ L.
// Nothing flows through cells that are left out, so seas that land divides are unrelated.
import type { Sparsity } from '../backend/field.js';
import { median } from '../core/arrays.js';
import { axesOf, shrinkAt } from './grid.js';
import type { Grid } from './types.js';

export interface Shape {
  /** In cells: the distance over which values stay alike. */
  range: number;
  /** In cells squared: below the root of this, the field is smooth and not just continuous. */
  stiffness: number;
  /** How many times farther values stay alike along x than along y. */
  anisotropy: number;
  /** The same for the two diagonals, on a stencil that has them. */
  skew: number;
}

export class Stencil implements Sparsity {
  readonly rowStarts: Int32Array;
  readonly columns: Int32Array;
  /** For each node: itself, then its neighbours along x, along y and perhaps along each diagonal, or -1. */
  readonly #count: number;
  readonly #arms: Int32Array;
  readonly #conductances: Float64Array;
  readonly #areas: Float64Array;

  /** `nodeOf` gives each cell's place in `cells`, or -1. Diagonals need a grid without holes. */
  constructor(grid: Grid, cells: Int32Array, nodeOf: Int32Array, diagonals: boolean) {
    const count = (this.#count = diagonals ? 9 : 5);
    const [across, down] = axesOf(grid);
    const width = grid.x.length;
    const shrinks = Float64Array.from(grid.y, (y) => (grid.geographic ? shrinkAt(y) : 1));
    const arms = (this.#arms = new Int32Array(count * cells.length));
    const conductances = (this.#conductances = new Float64Array(count * cells.length));
    const areas = new Float64Array(cells.length);
    const lone = grid.y.length === 1 || width === 1;
    cells.forEach((cell, node) => {
      const [row, column] = [Math.floor(cell / width), cell % width];
      const [wide, tall] = lone ? [1, 1] : [across.width(column), down.width(row)];
      areas[node] = wide * shrinks[row] * tall;
      arms[count * node] = node;
      for (let side = 0; side < 2; side++) {
        const [x, y] = [across.step(column, 2 * side - 1), down.step(row, 2 * side - 1)];
        const at = count * node + 1 + side;
        arms[at] = x < 0 ? -1 : nodeOf[row * width + x];
        arms[at + 2] = y < 0 ? -1 : nodeOf[y * width + column];
        for (let turn = 0; diagonals && turn < 2; turn++) {
          const other = down.step(row, (2 * side - 1) * (1 - 2 * turn));
          arms[at + 4 + 2 * turn] = x < 0 || other < 0 ? -1 : nodeOf[other * width + x];
          if (arms[at + 4 + 2 * turn] >= 0) conductances[at + 4 + 2 * turn] = 0.5 - turn;
        }
        if (arms[at] >= 0)
          conductances[at] = lone ? 1 : tall / (across.gaps[side ? column : x] * shrinks[row]);
        if (arms[at + 2] >= 0)
          conductances[at + 2] = lone
            ? 1
            : (wide * (shrinks[row] + shrinks[y])) / 2 / down.gaps[side ? row : y];
      }
    });
    const usual = median(Array.from({ length: 101 }, (_, i) => areas[Math.floor((i * areas.length) / 101)]));
    this.#areas = areas.map((area) => area / usual);

    this.rowStarts = new Int32Array(cells.length + 1);
    const columns = new Int32Array((diagonals ? 25 : 13) * cells.length);
    const lastRow = new Int32Array(cells.length).fill(-1);
    let entries = 0;
    for (let node = 0; node < cells.length; node++) {
      for (let a = count * node; a < count * (node + 1); a++) {
        for (let b = count * arms[a]; b >= 0 && b < count * (arms[a] + 1); b++) {
          if (arms[b] < 0 || lastRow[arms[b]] === node) continue;
          lastRow[arms[b]] = node;
          columns[entries++] = arms[b];
        }
      }
      this.rowStarts[node + 1] = entries;
    }
    this.columns = columns.subarray(0, entries);
  }

  /** Writes the entries, for a field whose roughness has the given variance at each node. */
  fill({ range, stiffness, anisotropy, skew }: Shape, variances: Float64Array, out: Float64Array): void {
    const [arms, areas, count] = [this.#arms, this.#areas, this.#count];
    const lean = Math.tanh(Math.log(skew));
    const laplacian = new Float64Array(arms.length);
    for (let own = 0; own < arms.length; own += count) {
      for (let arm = 1; arm < count; arm++) {
        const conductance =
          this.#conductances[own + arm] * (arm < 3 ? anisotropy : arm < 5 ? 1 / anisotropy : lean);
        laplacian[own + arm] = -conductance;
        laplacian[own] += conductance;
      }
    }
    const row = new Float64Array(areas.length);
    for (let node = 0; node < areas.length; node++) {
      row[node] = areas[node] / (range * range * variances[node]);
      for (let a = count * node; a < count * (node + 1); a++) {
        const middle = arms[a];
        if (middle < 0) continue;
        if (middle !== node) {
          const flow = (2 * laplacian[a]) / (variances[node] + variances[middle]);
          row[middle] += flow;
          row[node] -= flow;
        }
        const amount = (stiffness * laplacian[a]) / (areas[middle] * variances[middle]);
        for (let b = count * middle; b < count * (middle + 1); b++)
          if (arms[b] >= 0) row[arms[b]] += amount * laplacian[b];
      }
      for (let i = this.rowStarts[node]; i < this.rowStarts[node + 1]; i++) {
        out[i] = row[this.columns[i]];
        row[this.columns[i]] = 0;
      }
    }
  }

  /** Averages each node's value with its neighbours', `times` over. */
  blur(values: Float64Array, times: number): Float64Array {
    const count = this.#count;
    let from = values;
    for (let time = 0; time < times; time++) {
      const to = new Float64Array(values.length);
      for (let node = 0; node < to.length; node++) {
        for (let a = count * node; a < count * (node + 1); a++)
          to[node] += from[this.#arms[a] < 0 ? node : this.#arms[a]] / count;
      }
      from = to;
    }
    return from;
  }
}
