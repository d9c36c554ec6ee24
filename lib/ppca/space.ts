// What u is made of: the modelled cells of each variable, then one node for each fixed station.
import type { Sparsity } from '../backend/field.js';
import { cellCount } from './grid.js';
import { Stencil, type Shape } from './stencil.js';
import type { Grid } from './types.js';

export type ResidualKind = 'isotropic' | 'diagonal' | 'spatial';

export interface Variable {
  name: string;
  units?: string;
  /** The mean of its observations. The nodes hold departures from it. */
  centre: number;
  cells: Int32Array;
}

/** One variable's share of Σ_u and Σ_y. */
export interface Texture extends Shape {
  variance: number;
  /** The variance of a measurement, beyond any error that it brings, as a share of `variance`. */
  noise: number;
  /** The same for what is particular to a station. */
  station: number;
}

export interface Residual {
  textures: Texture[];
  /** Each node's multiple of its variable's variance. */
  local: Float64Array;
}

export class Space implements Sparsity {
  readonly nodes: number;
  /** Each variable's first node. The last entry is the first station's. */
  readonly firsts = [0];
  /** For each variable, each cell's place among its own nodes, or -1. */
  readonly places: Int32Array[];
  /** The variable that each node belongs to. */
  readonly owners: Uint8Array;
  readonly stencils: Stencil[];
  readonly rowStarts: Int32Array;
  readonly columns: Int32Array;

  constructor(
    readonly kind: ResidualKind,
    readonly grid: Grid,
    readonly variables: readonly Variable[],
    /** Longitude and latitude of each. */
    readonly stations: Float64Array,
  ) {
    this.places = variables.map(({ cells }, v) => {
      this.firsts.push(this.firsts[v] + cells.length);
      const places = new Int32Array(cellCount(grid)).fill(-1);
      cells.forEach((cell, place) => (places[cell] = place));
      return places;
    });
    this.nodes = this.cellNodes + stations.length / 2;
    this.owners = new Uint8Array(this.nodes);
    variables.forEach((_, v) => this.owners.fill(v, this.firsts[v], this.firsts[v + 1]));
    this.stencils =
      kind === 'spatial'
        ? variables.map(({ cells }, v) => new Stencil(grid, cells, this.places[v], stations.length > 0))
        : [];

    const lone = this.firsts[this.stencils.length];
    this.rowStarts = new Int32Array(this.nodes + 1);
    this.columns = new Int32Array(
      this.stencils.reduce((sum, { columns }) => sum + columns.length, this.nodes - lone),
    );
    this.stencils.forEach(({ rowStarts, columns }, v) => {
      const [first, start] = [this.firsts[v], this.rowStarts[this.firsts[v]]];
      for (let i = 0; i < rowStarts.length; i++) this.rowStarts[first + i] = start + rowStarts[i];
      for (let i = 0; i < columns.length; i++) this.columns[start + i] = first + columns[i];
    });
    for (let node = lone; node < this.nodes; node++) {
      this.columns[this.rowStarts[node]] = node;
      this.rowStarts[node + 1] = this.rowStarts[node] + 1;
    }
  }

  get cellNodes(): number {
    return this.firsts[this.variables.length];
  }

  /** The entries of Q, the inverse of Σ_u. */
  precision(
    { textures, local }: Residual,
    out: Float64Array = new Float64Array(this.columns.length),
  ): Float64Array {
    const variances = local.map((share, node) => share * textures[this.owners[node]].variance);
    this.stencils.forEach((stencil, v) => {
      const first = this.firsts[v];
      stencil.fill(textures[v], variances.subarray(first), out.subarray(this.rowStarts[first]));
    });
    for (let node = this.firsts[this.stencils.length]; node < this.nodes; node++)
      out[this.rowStarts[node]] = 1 / (variances[node] * (node < this.cellNodes ? 1 : textures[0].station));
    return out;
  }
}
