// The sparse precision of a smooth random field on some of a grid's cells.
//
// With L the finite-volume Laplacian and M the cells' areas, it is M / range² + L + stiffness L M⁻¹ L.
// Nothing flows through cells that are left out, so seas that land divides are unrelated.
import type { Sparsity } from '../../addon/field.js';
import { median } from '../../core/arrays.js';
import { forEach } from '../../core/loops.js';
import { inSlices } from '../../core/tasks.js';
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
  /** For each node: itself, then its neighbours along x, along y and perhaps along each diagonal, or -1. */
  readonly #count: number;
  readonly #arms: Int32Array;
  readonly #conductances: Float64Array;
  readonly #areas: Float64Array;

  private constructor(nodes: number, diagonals: boolean) {
    this.#count = diagonals ? 9 : 5;
    this.#arms = new Int32Array(this.#count * nodes);
    this.#conductances = new Float64Array(this.#count * nodes);
    this.#areas = new Float64Array(nodes);
    this.rowStarts = new Int32Array(nodes + 1);
    this.columns = new Int32Array((diagonals ? 25 : 13) * nodes);
  }

  /** `nodeOf` gives each cell's place in `cells`, or -1. Diagonals need a grid without holes. */
  static async create(
    grid: Grid,
    cells: Int32Array,
    nodeOf: Int32Array,
    diagonals: boolean,
  ): Promise<Stencil> {
    const stencil = new Stencil(cells.length, diagonals);
    await stencil.#measure(grid, cells, nodeOf, diagonals);
    await stencil.#findColumns();
    return stencil;
  }

  async #measure(grid: Grid, cells: Int32Array, nodeOf: Int32Array, diagonals: boolean): Promise<void> {
    const [arms, areas, count, conductances] = [this.#arms, this.#areas, this.#count, this.#conductances];
    const [across, down] = axesOf(grid);
    const width = grid.x.length;
    const shrinks = Float64Array.from(grid.y, (y) => (grid.geographic ? shrinkAt(y) : 1));
    const lone = grid.y.length === 1 || width === 1;
    const join = (node: number): void => {
      const [row, column] = [Math.floor(cells[node] / width), cells[node] % width];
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
    };
    await forEach(cells.length, join, 16);
    const usual = median(Array.from({ length: 101 }, (_, i) => areas[Math.floor((i * areas.length) / 101)]));
    for (let node = 0; node < areas.length; node++) areas[node] /= usual;
  }

  /** A node's row has the neighbours of its neighbours. */
  async #findColumns(): Promise<void> {
    const [arms, count, { rowStarts, columns }] = [this.#arms, this.#count, this];
    const lastRow = new Int32Array(this.#areas.length).fill(-1);
    let entries = 0;
    const addRow = (node: number): void => {
      for (let a = count * node; a < count * (node + 1); a++) {
        for (let b = count * arms[a]; b >= 0 && b < count * (arms[a] + 1); b++) {
          if (arms[b] < 0 || lastRow[arms[b]] === node) continue;
          lastRow[arms[b]] = node;
          columns[entries++] = arms[b];
        }
      }
      rowStarts[node + 1] = entries;
    };
    await forEach(lastRow.length, addRow, count);
    this.columns = columns.subarray(0, entries);
  }

  /** Writes the entries, for a field whose roughness has the given variance at each node. */
  async fill(shape: Shape, variances: Float64Array, out: Float64Array): Promise<void> {
    const [nodes, count] = [this.#areas.length, this.#count];
    const [laplacian, row] = [new Float64Array(count * nodes), new Float64Array(nodes)];
    await inSlices(nodes, this.#laplacian.bind(this, shape, laplacian), { cost: 2 * count });
    await inSlices(nodes, this.#rows.bind(this, shape, laplacian, variances, row, out), {
      cost: 2 * count * count,
    });
  }

  #laplacian({ anisotropy, skew }: Shape, laplacian: Float64Array, first: number, end: number): void {
    const count = this.#count;
    const lean = Math.tanh(Math.log(skew));
    for (let own = count * first; own < count * end; own += count) {
      for (let arm = 1; arm < count; arm++) {
        const conductance =
          this.#conductances[own + arm] * (arm < 3 ? anisotropy : arm < 5 ? 1 / anisotropy : lean);
        laplacian[own + arm] = -conductance;
        laplacian[own] += conductance;
      }
    }
  }

  /** `row` is zero before and after. */
  #rows(
    { range, stiffness }: Shape,
    laplacian: Float64Array,
    variances: Float64Array,
    row: Float64Array,
    out: Float64Array,
    first: number,
    end: number,
  ): void {
    const [arms, areas, count] = [this.#arms, this.#areas, this.#count];
    for (let node = first; node < end; node++) {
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
  async blur(values: Float64Array, times: number): Promise<Float64Array> {
    const [arms, count] = [this.#arms, this.#count];
    let [last, next] = [values.slice(), values.slice()];
    for (let time = 0; time < times; time++) {
      const [from, to] = [last, next];
      const slice = (first: number, end: number): void => {
        for (let node = first; node < end; node++) {
          let total = 0;
          for (let a = count * node; a < count * (node + 1); a++) total += from[arms[a] < 0 ? node : arms[a]];
          to[node] = total / count;
        }
      };
      await inSlices(values.length, slice, { cost: count });
      [last, next] = [to, from];
    }
    return last;
  }
}
