// The sparse precision of a smooth random field on some of a grid's cells.
//
// With L the finite-volume Laplacian and M the cells' areas, it is M / range² + L + stiffness L M⁻¹ L.
// Nothing flows through cells that are left out, so seas that land divides are unrelated.
import type { Sparsity } from '../algebra/native.js';
import { median } from '../../core/arrays.js';
import { axesOf, shrinkAt } from '../data/grid.js';
import type { Grid } from '../data/types.js';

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
  columns: Int32Array;
  /** The arms of each node. */
  private readonly count: number;
  /** For each node: itself, then its neighbours along x, along y and perhaps along each diagonal, or -1. */
  private readonly arms: Int32Array;
  private readonly conductances: Float64Array;
  private readonly areas: Float64Array;

  /** `nodeOf` gives each cell's place in `cells`, or -1. Diagonals need a grid without holes. */
  constructor(grid: Grid, cells: Int32Array, nodeOf: Int32Array, diagonals: boolean) {
    const nodes = cells.length;
    this.count = diagonals ? 9 : 5;
    this.arms = new Int32Array(this.count * nodes);
    this.conductances = new Float64Array(this.count * nodes);
    this.areas = new Float64Array(nodes);
    this.rowStarts = new Int32Array(nodes + 1);
    this.columns = new Int32Array((diagonals ? 25 : 13) * nodes);
    this.#measure(grid, cells, nodeOf, diagonals);
    this.#findColumns();
  }

  #measure(grid: Grid, cells: Int32Array, nodeOf: Int32Array, diagonals: boolean): void {
    const { arms, areas, count, conductances } = this;
    const [across, down] = axesOf(grid);
    const width = grid.x.length;
    const shrinks = Float64Array.from(grid.y, (y) => (grid.geographic ? shrinkAt(y) : 1));
    const lone = grid.y.length === 1 || width === 1;
    for (let node = 0; node < cells.length; node++) {
      const row = Math.floor(cells[node] / width);
      const column = cells[node] % width;
      const wide = lone ? 1 : across.width(column);
      const tall = lone ? 1 : down.width(row);
      areas[node] = wide * shrinks[row] * tall;
      arms[count * node] = node;
      for (let side = 0; side < 2; side++) {
        const x = across.step(column, 2 * side - 1);
        const y = down.step(row, 2 * side - 1);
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
    }
    const usual = median(Array.from({ length: 101 }, (_, i) => areas[Math.floor((i * areas.length) / 101)]));
    for (let node = 0; node < areas.length; node++) areas[node] /= usual;
  }

  /** A node's row has the neighbours of its neighbours. */
  #findColumns(): void {
    const { arms, count, rowStarts, columns } = this;
    const lastRow = new Int32Array(this.areas.length).fill(-1);
    let entries = 0;
    for (let node = 0; node < lastRow.length; node++) {
      for (let a = count * node; a < count * (node + 1); a++) {
        for (let b = count * arms[a]; b >= 0 && b < count * (arms[a] + 1); b++) {
          if (arms[b] < 0 || lastRow[arms[b]] === node) continue;
          lastRow[arms[b]] = node;
          columns[entries++] = arms[b];
        }
      }
      rowStarts[node + 1] = entries;
    }
    this.columns = columns.subarray(0, entries);
  }

  /** Writes the entries, for a field whose roughness has the given variance at each node. */
  fill(shape: Shape, variances: Float64Array, out: Float64Array): void {
    this.#rows(shape, this.#laplacian(shape), variances, out);
  }

  #laplacian({ anisotropy, skew }: Shape): Float64Array {
    const { count } = this;
    const laplacian = new Float64Array(this.arms.length);
    const lean = Math.tanh(Math.log(skew));
    for (let own = 0; own < laplacian.length; own += count) {
      for (let arm = 1; arm < count; arm++) {
        const conductance =
          this.conductances[own + arm] * (arm < 3 ? anisotropy : arm < 5 ? 1 / anisotropy : lean);
        laplacian[own + arm] = -conductance;
        laplacian[own] += conductance;
      }
    }
    return laplacian;
  }

  #rows(
    { range, stiffness }: Shape,
    laplacian: Float64Array,
    variances: Float64Array,
    out: Float64Array,
  ): void {
    const row = new Float64Array(this.areas.length);
    const { arms, areas, count } = this;
    for (let node = 0; node < row.length; node++) {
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
    const { arms, count } = this;
    let last = values.slice();
    let next = values.slice();
    for (let time = 0; time < times; time++) {
      for (let node = 0; node < values.length; node++) {
        let total = 0;
        for (let a = count * node; a < count * (node + 1); a++) total += last[arms[a] < 0 ? node : arms[a]];
        next[node] = total / count;
      }
      [last, next] = [next, last];
    }
    return last;
  }
}
