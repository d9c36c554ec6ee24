// A model's numbers, and their translation to the cells, units and components that its users see.
import { loadMatrices } from '../core/libraries.js';
import { cellCount } from './data/grid.js';
import type { Space } from './data/space.js';
import type { Model } from './inference/predict.js';
import { congruent, matrixOf, type Matrix } from './small.js';

export interface State {
  space: Space;
  model: Model;
  /** The model's own [1, z] is this times the [1, z] that is shown. */
  basis: Matrix;
  log: boolean;
  /** The span of time that points are gathered into, or 0. */
  timeStep: number;
}

export interface Gaussian {
  mean: number[];
  covariance: number[][];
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
export function combine({ loadings, width }: Model, node: number, weights: ArrayLike<number>): number {
  let total = 0;
  for (let k = 0; k < weights.length; k++) total += loadings[node * width + k] * weights[k];
  return total;
}

/** Turns the model's own z, given by its mean and covariance with the constant first, into the one that is shown. */
export function presenter({
  basis,
}: State): (mean: (k: number) => number, covariance: (a: number, b: number) => number) => Gaussian {
  const size = basis.rows;
  const back = loadMatrices().inverse(basis);
  return (mean, covariance) => ({
    mean: back
      .mmul(matrixOf(size, 1, (k) => (k === 0 ? 1 : mean(k))))
      .getColumn(0)
      .slice(1),
    get covariance() {
      const own = matrixOf(size, size, (a, b) => (a === 0 || b === 0 ? 0 : covariance(a, b)));
      return congruent(own, back.transpose())
        .to2DArray()
        .slice(1)
        .map((row) => row.slice(1));
    },
  });
}
