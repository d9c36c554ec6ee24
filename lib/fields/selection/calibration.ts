// Turns the model's variances into honest ones, from its errors in the hidden gaps.
import { clamp, dot, mean, tabulate } from '../../core/arrays.js';
import { cholesky, matrixOf } from '../../core/matrices.js';

/**
 * The log of a variance is a weighted sum of features. Let r be the share of its prior variance that the
 * model leaves at a target, and h the log of the place's variance over time, over that prior variance.
 * Each feature has the weight that is kept where the errors say nothing, and the firmness with which it is.
 * Those weights make the errors level off at the place's variance as r goes to 1.
 */
const PRIORS = {
  /** 1 - r. */
  explained: { usual: 0, firmness: 0 },
  /** The log of the model's own variance. */
  variance: { usual: 1, firmness: 1e9 },
  /** The log of how much livelier than usual the step is. */
  livelyStep: { usual: 0.5, firmness: 1 },
  /** The same for the place, times 1 - r. */
  livelyPlace: { usual: 0, firmness: 1 },
  /** r, and its log. */
  unexplained: { usual: 0, firmness: 0.3 },
  logUnexplained: { usual: 0, firmness: 1 },
  /** r h, and (1 - r) h. */
  climateUnexplained: { usual: 1, firmness: 10 },
  climateExplained: { usual: 0.5, firmness: 1 },
  /** The log of the share of the variance that persistence leaves. */
  persistence: { usual: 0, firmness: 1 },
  /** The log of the distance to the nearer bound: up to a deviation of the climate, and beyond that. */
  nearBound: { usual: 0, firmness: 1 },
  farBound: { usual: 0, firmness: 1 },
};
export const FEATURES = Object.keys(PRIORS).length;
/** Each feature's place among the weights. Model files depend on the order. */
export const Feature = Object.fromEntries(Object.keys(PRIORS).map((name, j) => [name, j])) as Record<
  keyof typeof PRIORS,
  number
>;

/** The weights. Files of format 1 have the first four, with r taken as 0. */
export type Calibration = readonly number[];

export const UNCALIBRATED: Calibration = [0, 1, 0, 0];

/** The unit of firmness, as a share of all the errors, since those in one gap are not independent. */
const FIRMNESS = 0.03;
/** In standard deviations: half the width of a 95% interval. */
export const NORMAL_95 = 1.959964;
/** With fewer errors, the variances are left as they are. */
const FEWEST = 20;
const ROUNDS = 20;
/** In variances: a few wild errors must not set the shape. */
const WILD = 40;
/** This share of the mean squared error is added to each, or exact zeros at a bound would set it. */
const FLOOR = 2e-3;
/** No weight moves farther in one round. */
const LONGEST_MOVE = 0.5;
/** The share of Fisher's step that a round takes, since the errors are far from normal. */
const RATE = 0.7;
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
  const usual = Object.values(PRIORS).map((prior) => prior.usual);
  const firmness = Object.values(PRIORS).map((prior) => 1e-6 + prior.firmness * (FIRMNESS + FEWEST / count));
  // The distance to a bound is centred, so that it tells places apart and does not set the level.
  const centres = usual.map((_, j) =>
    j === Feature.nearBound || j === Feature.farBound ? mean(features.map((row) => row[j])) : 0,
  );
  const rows = features.map((row) => row.map((value, j) => value - centres[j]));
  const floor = (FLOOR * dot(errors, errors)) / count;
  const weights = [...usual];
  // Where hardly any target was far from the data, the errors say little of the level there.
  const reach = Math.min(1, 3 * mean(rows.map((row) => row[Feature.unexplained])));
  const level = (): void => {
    const variances = tabulate(count, (i) => Math.exp(logVariance(weights, rows[i])));
    const ratios = variances.map((variance, i) => errors[i] ** 2 / variance).sort();
    const holding = ratios[Math.min(count - 1, Math.ceil(0.95 * count))] / NORMAL_95 ** 2;
    const matching = dot(errors, errors) / count / mean(variances);
    const shift = Math.log(Math.max(clamp(holding, WIDTHS.least * matching, WIDTHS.most * matching), 1e-12));
    weights[Feature.explained] += shift;
    weights[Feature.unexplained] += reach * shift;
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
    const shrink = RATE * Math.min(1, LONGEST_MOVE / Math.max(...step.map(Math.abs)));
    step.forEach((move, j) => (weights[j] += shrink * move));
  }
  for (let round = 0; round < 3; round++) level();
  for (const j of [Feature.explained, Feature.unexplained]) weights[j] -= dot(weights, centres);
  weights[Feature.explained] += Math.log(margin);
  return weights;
}
