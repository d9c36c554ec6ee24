// The options of a fit.
import * as z from 'zod/mini';
import { limits } from '../core/limits.js';
import { between, flag, listOf, runShape, whole, type RunOptions } from '../core/options.js';
import { fieldLimits } from './data/limits.js';
import type { ResidualKind } from './data/space.js';

export interface PpcaOptions extends RunOptions {
  /** Default: chosen on hidden gaps, up to 31. */
  rank?: number;
  /** The form of Σ_u. Default: `spatial` where there is a grid, and `isotropic` for rows of numbers. */
  residual?: ResidualKind;
  /** Default true. False gives maximum likelihood, and needs a `rank`. */
  prior?: boolean;
  /** Whether z remembers the steps before. Default: true, except for rows of numbers. */
  timeCorrelation?: boolean;
  /** Whether to choose and calibrate on hidden gaps. Default: as `prior`. */
  validate?: boolean;
  /** Models the natural logarithm. */
  log?: boolean;
  /** Leaves out cells that a smaller share of the steps observed. */
  minCoverage?: number;
  /** For points alone: gathers them into steps of this many days. */
  timeStep?: number;
  /** The first variable's least and greatest possible value. Default: from its attributes and its values. */
  bounds?: readonly [low: number, high: number] | 'none';
  /** The periods of the cycles in the mean, in days. By default a day and a year are tried. */
  period?: number | readonly number[] | 'none';
  /** Names in the `covariates` of the points or of the first field, which the mean depends on linearly. */
  covariate?: string | readonly string[];
  /** The most iterations of each run of EM. */
  iterations?: number;
  /** EM stops when it gains less than this for each observation. */
  tolerance?: number;
}

const MOST_PERIODS = 8;
const MOST_COVARIATES = 32;
const period = between(1e-6, 1e9);

export const ppcaShape = {
  ...runShape,
  rank: whole(0, fieldLimits.rank),
  residual: z.enum(['isotropic', 'diagonal', 'spatial'], { error: 'isotropic, diagonal or spatial' }),
  prior: flag,
  timeCorrelation: flag,
  validate: flag,
  log: flag,
  minCoverage: between(0, 1),
  timeStep: between(0, 1e9),
  bounds: z.custom(
    (given) =>
      given === 'none' ||
      (Array.isArray(given) &&
        given.length === 2 &&
        given.every((x) => typeof x === 'number') &&
        given[0] < given[1]),
    { error: "the least and the greatest possible value, or 'none'" },
  ),
  period: z.union([z.literal('none'), period, listOf(period, 0, MOST_PERIODS)], {
    error: "a number of days, a list of them, or 'none'",
  }),
  covariate: z.union([z.string(), z.array(z.string()).check(z.maxLength(MOST_COVARIATES))], {
    error: `up to ${MOST_COVARIATES} names`,
  }),
  iterations: whole(1, limits.iterations),
  tolerance: between(0, 1),
};
