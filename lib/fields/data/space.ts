// What u is made of: the modelled cells of each variable, then a node for each fixed station, then one for
// the slope of each covariate of the points.
import { checkMemory } from '../../core/memory.js';
import type { Shape } from '../covariance/stencil.js';
import { cellCount } from './grid.js';
import type { Grid } from './types.js';

export type ResidualKind = 'isotropic' | 'diagonal' | 'spatial';

export interface Variable {
  name: string;
  units?: string;
  /** The mean of its observations. The nodes hold departures from it. */
  centre: number;
  cells: Int32Array;
  /** The least and the greatest value that is possible, if either is finite. */
  bounds?: readonly [number, number];
}

/** A point reads its slope's node times (value - centre) / spread. */
export interface Covariate {
  name: string;
  centre: number;
  spread: number;
}

/** One variable's share of Σ_u and Σ_y. */
export interface CovarianceParameters extends Shape {
  variance: number;
  /** The variance of a measurement, beyond any error that it brings, as a share of `variance`. */
  noise: number;
  /** The same for what is particular to a station. */
  station: number;
}

export interface Residual {
  covariances: CovarianceParameters[];
  /** Each node's multiple of its variable's variance. */
  local: Float64Array;
}

export class Space {
  readonly nodes: number;
  /** Each variable's first node. The last entry is the first station's. */
  readonly firsts = [0];
  /** For each variable, each cell's place among its own nodes, or -1. */
  readonly places: Int32Array[];
  /** The variable that each node belongs to. */
  readonly owners: Uint8Array;

  constructor(
    readonly kind: ResidualKind,
    readonly grid: Grid,
    readonly variables: readonly Variable[],
    /** Longitude and latitude of each. */
    readonly stations: Float64Array,
    readonly covariates: readonly Covariate[] = [],
  ) {
    checkMemory('the grid', 4 * variables.length * cellCount(grid), 'Take a smaller region');
    this.places = variables.map(({ cells }, v) => {
      this.firsts.push(this.firsts[v] + cells.length);
      const places = new Int32Array(cellCount(grid)).fill(-1);
      for (let place = 0; place < cells.length; place++) places[cells[place]] = place;
      return places;
    });
    this.nodes = this.cellNodes + stations.length / 2 + covariates.length;
    this.owners = new Uint8Array(this.nodes);
    variables.forEach((_, v) => this.owners.fill(v, this.firsts[v], this.firsts[v + 1]));
  }

  /** Where a cell's node is in the grid. */
  cellOf(node: number): number {
    const owner = this.owners[node];
    return this.variables[owner].cells[node - this.firsts[owner]];
  }

  isStation(node: number): boolean {
    return node >= this.cellNodes && node < this.nodes - this.covariates.length;
  }

  get cellNodes(): number {
    return this.firsts[this.variables.length];
  }
}
