// A model's numbers, and their translation to the cells, units and components that its users see.
import { loadMatrices } from '../../core/libraries.js';
import type { Angle } from '../data/angles.js';
import { cellCount } from '../data/grid.js';
import { Space } from '../data/space.js';
import type { FieldModel } from '../inference/refinement.js';
import type { TrendParameters } from '../mean/trend.js';
import { congruent, matrixOf, type Matrix } from '../../core/matrices.js';

export interface State {
  space: Space;
  model: FieldModel;
  /** The model's own [1, z] is this times the [1, z] that is shown. */
  basis: Matrix;
  log: boolean;
  /** The span of time that points are gathered into, or 0. */
  timeStep: number;
  trend: TrendParameters;
  /** Whether absurd values are left out of the data that it is given. */
  screens: boolean;
  /** If any variable is a direction, this state is of its cosine. */
  directions?: { angles: Angle[]; sine: State };
}

export interface Gaussian {
  mean: number[];
  covariance: number[][];
}

/** A state as plain data, since classes do not cross between threads. */
export interface PlainState extends Omit<State, 'space' | 'basis' | 'directions'> {
  space: Pick<Space, 'kind' | 'grid' | 'variables' | 'stations' | 'covariates'>;
  basis: number[][];
  directions?: { angles: Angle[]; sine: PlainState };
}

export function flatten({ space, basis, directions, ...rest }: State): PlainState {
  const { kind, grid, variables, stations, covariates } = space;
  return {
    ...rest,
    space: { kind, grid, variables, stations, covariates },
    basis: basis.to2DArray(),
    directions: directions && { ...directions, sine: flatten(directions.sine) },
  };
}

export function revive({ space, basis, directions, ...rest }: PlainState): State {
  return {
    ...rest,
    space: new Space(space.kind, space.grid, space.variables, space.stations, space.covariates),
    basis: matrixOf(basis.length, basis.length, (a, b) => basis[a][b]),
    directions: directions && { ...directions, sine: revive(directions.sine) },
  };
}

/** Where each node of a cell is in a list of all cells of all variables. */
export function cellsOf({ variables, grid, firsts }: Space): Int32Array {
  const all = new Int32Array(firsts[variables.length]);
  variables.forEach(({ cells }, v) => {
    for (let i = 0; i < cells.length; i++) all[firsts[v] + i] = v * cellCount(grid) + cells[i];
  });
  return all;
}

/** Values of the nodes, spread over all cells with NaN for those that are not modelled. */
export function spread(space: Space, valueOf: (node: number, centre: number) => number): Float64Array {
  const { variables, grid, firsts } = space;
  const out = new Float64Array(variables.length * cellCount(grid)).fill(NaN);
  variables.forEach(({ cells, centre }, v) => {
    cells.forEach((cell, i) => (out[v * cellCount(grid) + cell] = valueOf(firsts[v] + i, centre)));
  });
  return out;
}

/** The weighted sum of a node's row of the loadings. */
export function combine({ loadings, width }: FieldModel, node: number, weights: ArrayLike<number>): number {
  let total = 0;
  for (let k = 0; k < weights.length; k++) total += loadings[node * width + k] * weights[k];
  return total;
}

/** Turns the model's own z into the one that is shown. A block holds its mean in row 0, and then its covariance. */
export function presenter({ basis, model: { width } }: State): (block: ArrayLike<number>) => Gaussian {
  const size = basis.rows;
  const back = loadMatrices().inverse(basis);
  const rows = back.to2DArray().slice(1);
  return (block) => ({
    mean: rows.map((row) => row.reduce((sum, weight, k) => sum + weight * (k === 0 ? 1 : block[k]), 0)),
    get covariance() {
      const own = matrixOf(size, size, (a, b) => (a === 0 || b === 0 ? 0 : block[a * width + b]));
      return congruent(own, back.transpose())
        .to2DArray()
        .slice(1)
        .map((row) => row.slice(1));
    },
  });
}
