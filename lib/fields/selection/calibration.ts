// Turns the model's variances into honest ones, from its errors in the hidden gaps.
import { clamp, dot, mean, tabulate } from '../../core/arrays.js';
import { cholesky, matrixOf } from '../../core/matrices.js';

/**
 * The log of a variance is a weighted sum of features. Let r be the share of its prior variance that the
 * model leaves at a target, and h the log of the place's variance over time, over that prior variance.
 * Each feature has the weight that is kept where the errors say nothing, and the firmness with which it is.
 * Those weights make the errors level off at the place's variance as r goes to 1.
 */
const PRIORS: [feature: string, usual: number, firmness: number][] = [
  ['1 - r', 0, 0],
  ["the log of the model's own variance", 1, 1e9],
  ['the log of how much livelier than usual the step is', 0.5, 1],
  ['the same for the place, times 1 - r', 0, 1],
  ['r', 0, 0.3],
  ['log r', 0, 1],
  ['r h', 1, 10],
  ['(1 - r) h', 0.5, 1],
  ['the log of the share of the variance that persistence leaves', 0, 1],
  ['the log of the distance to the nearer bound, up to a deviation of the climate', 0, 1],
  ['the same, beyond that', 0, 1],
];
export const FEATURES = PRIORS.length;
const EXPLAINED = 0;
const UNEXPLAINED = 4;
const ROOMS = [9, 10];

/** The weights. Files of format 1 have the first four, with r taken as 0. */
export type Calibration = readonly number[];

export const UNCALIBRATED: Calibration = [0, 1, 0, 0];

/** The unit of firmness, as a share of all the errors, since those in one gap are not independent. */
const FIRMNESS = 0.03;
const NORMAL_95 = 1.959964;
const FEWEST = 20;
const ROUNDS = 20;
/** In variances: a few wild errors must not set the shape. */
const WILD = 40;
/** This share of the mean squared error is added to each, or exact zeros at a bound would set it. */
const FLOOR = 2e-3;
/** No weight moves farther in one round. */
const LONGEST_MOVE = 0.5;
/** Holding 95% of the errors may take the mean variance this far from their mean square. */
const WIDTHS = { least: 0.9, most: 1.5 };

export const logVariance = (weights: Calibration, features: ArrayLike<number>): number =>
  dot(weights, features);

/** Fits the weights by Fisher scoring, then sets the level so that 95% intervals hold 95% of the errors, times a `margin`. */
export function calibrate(
  errors: readonly number[],
  features: readonly Float64Array[],
  margin = 1,
): Calibration {
  const count = errors.length;
  if (count < FEWEST) return UNCALIBRATED;
  const usual = PRIORS.map(([, weight]) => weight);
  const firmness = PRIORS.map(([, , share]) => 1e-6 + share * (FIRMNESS + FEWEST / count));
  // The distance to a bound is centred, so that it tells places apart and does not set the level.
  const centres = usual.map((_, j) => (ROOMS.includes(j) ? mean(features.map((row) => row[j])) : 0));
  const rows = features.map((row) => row.map((value, j) => value - centres[j]));
  const floor = (FLOOR * dot(errors, errors)) / count;
  const weights = [...usual];
  const reach = Math.min(1, 3 * mean(rows.map((row) => row[UNEXPLAINED])));
  const level = (): void => {
    const variances = tabulate(count, (i) => Math.exp(logVariance(weights, rows[i])));
    const ratios = variances.map((variance, i) => errors[i] ** 2 / variance).sort();
    const holding = ratios[Math.min(count - 1, Math.ceil(0.95 * count))] / NORMAL_95 ** 2;
    const matching = dot(errors, errors) / count / mean(variances);
    const shift = Math.log(Math.max(clamp(holding, WIDTHS.least * matching, WIDTHS.most * matching), 1e-12));
    weights[EXPLAINED] += shift;
    weights[UNEXPLAINED] += reach * shift;
  };
  const information = new Float64Array(FEATURES * FEATURES);
  for (const row of rows)
    for (let a = 0; a < FEATURES; a++)
      for (let b = 0; b < FEATURES; b++) information[a * FEATURES + b] += (row[a] * row[b]) / count;
  const solver = cholesky(
    matrixOf(
      FEATURES,
      FEATURES,
      (a, b) => information[a * FEATURES + b] + (a === b ? firmness[a] + 1e-3 : 0),
    ),
  );
  level();
  for (let round = 0; round < ROUNDS; round++) {
    const gradient = weights.map((weight, j) => firmness[j] * (usual[j] - weight));
    rows.forEach((row, i) => {
      const excess = Math.min((errors[i] ** 2 + floor) / Math.exp(logVariance(weights, row)), WILD) - 1;
      for (let j = 0; j < FEATURES; j++) gradient[j] += (excess * row[j]) / count;
    });
    const step = solver.solve(matrixOf(FEATURES, 1, (j) => gradient[j])).getColumn(0);
    const shrink = 0.7 * Math.min(1, LONGEST_MOVE / Math.max(...step.map(Math.abs)));
    step.forEach((move, j) => (weights[j] += shrink * move));
  }
  for (let round = 0; round < 3; round++) level();
  for (const j of [EXPLAINED, UNEXPLAINED]) weights[j] -= dot(weights, centres);
  weights[EXPLAINED] += Math.log(margin);
  return weights;
}
