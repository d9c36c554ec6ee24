// Small dense matrices, on ml-matrix.
import type * as Library from 'ml-matrix';
import { loadMatrices } from './libraries.js';

export type Matrix = Library.Matrix;

export function matrixOf(
  rows: number,
  columns: number,
  entry: (row: number, column: number) => number,
): Matrix {
  const matrix = new (loadMatrices().Matrix)(rows, columns);
  for (let i = 0; i < rows; i++) for (let j = 0; j < columns; j++) matrix.set(i, j, entry(i, j));
  return matrix;
}

export const diagonalOf = (values: readonly number[]): Matrix =>
  matrixOf(values.length, values.length, (i, j) => (i === j ? values[i] : 0));

/** The leading square of a padded matrix. */
export const unpad = (values: Float64Array, width: number, size: number): Matrix =>
  matrixOf(size, size, (i, j) => values[i * width + j]);

export function pad(matrix: Matrix, rows: number, width = rows): Float64Array {
  const values = new Float64Array(rows * width);
  for (let i = 0; i < matrix.rows; i++) values.set(matrix.getRow(i), i * width);
  return values;
}

/** The library tests for symmetry exactly. */
const symmetric = (matrix: Matrix): Matrix => matrix.transpose().add(matrix).div(2);

export const cholesky = (matrix: Matrix): Library.CholeskyDecomposition =>
  new (loadMatrices().CholeskyDecomposition)(symmetric(matrix));

export const inverse = (matrix: Matrix): Matrix =>
  cholesky(matrix).solve(loadMatrices().Matrix.eye(matrix.rows));

/** B' A B. */
export const congruent = (a: Matrix, b: Matrix): Matrix => b.transpose().mmul(a).mmul(b);

/** The eigenvectors of a symmetric matrix as columns, from the largest eigenvalue down. */
export function eigen(matrix: Matrix): { vectors: Matrix; values: number[] } {
  const found = new (loadMatrices().EigenvalueDecomposition)(symmetric(matrix), { assumeSymmetric: true });
  return { vectors: found.eigenvectorMatrix.flipRows(), values: found.realEigenvalues.toReversed() };
}
