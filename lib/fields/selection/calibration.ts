// Turns the model's variances into honest ones, from its errors in the hidden gaps.
import { tabulate } from '../../core/arrays.js';
import { cholesky, matrixOf } from '../../core/matrices.js';

/**
 * The log of a variance is a weighted sum of: 1; the log of the model's own variance; the log of how
 * much livelier than usual its step is; the same for its place.
 */
export type Calibration = readonly [number, number, number, number];

export const UNCALIBRATED: Calibration = [0, 1, 0, 0];

export interface Trials {
  errors: number[];
  /** The three logs, for each error. */
  features: number[];
}

/** The weights that are kept where the errors say nothing, and how firmly. Errors in one gap are not independent. */
const USUAL = [0, 1, 0.5, 0];
const FIRMNESS = 0.03;
const NORMAL_95 = 1.959964;
const FEWEST = 20;

export const logVariance = (weights: ArrayLike<number>, own: number, step: number, place: number): number =>
  weights[0] + weights[1] * own + weights[2] * step + weights[3] * place;

/** Fits the weights by Fisher scoring, then sets the level so that 95% intervals hold 95% of the errors. */
export function calibrate({ errors, features }: Trials): Calibration {
  const count = errors.length;
  if (count < FEWEST) return UNCALIBRATED;
  let weights = [...USUAL];
  const ratioOf = (i: number): number =>
    errors[i] ** 2 /
    Math.exp(logVariance(weights, features[3 * i], features[3 * i + 1], features[3 * i + 2]));
  const level = (): void => {
    const ratios = tabulate(count, ratioOf);
    weights[0] += Math.log(
      Math.max(ratios.sort()[Math.min(count - 1, Math.ceil(0.95 * count))] / NORMAL_95 ** 2, 1e-12),
    );
  };
  const firmness = FIRMNESS + FEWEST / count;
  const information = new Float64Array(16);
  const row = (i: number, j: number): number => (j === 0 ? 1 : features[3 * i + j - 1]);
  for (let i = 0; i < count; i++) {
    for (let j = 0; j < 16; j++) information[j] += (row(i, j >> 2) * row(i, j & 3)) / count;
  }
  const solver = cholesky(
    matrixOf(4, 4, (a, b) => information[4 * a + b] + (a === b && a > 0 ? firmness : 0)),
  );
  level();
  for (let round = 0; round < 5; round++) {
    const gradient = weights.map((weight, j) => (j > 0 ? firmness * (USUAL[j] - weight) : 0));
    for (let i = 0; i < count; i++) {
      // A few wild errors must not set the shape.
      const excess = Math.min(ratioOf(i), 9) - 1;
      for (let j = 0; j < 4; j++) gradient[j] += (excess * row(i, j)) / count;
    }
    const step = solver.solve(matrixOf(4, 1, (j) => gradient[j]));
    weights = weights.map((weight, j) => weight + step.get(j, 0));
  }
  level();
  return [weights[0], weights[1], weights[2], weights[3]];
}
