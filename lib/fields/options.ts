// The options of a fit.
import * as z from 'zod/mini';
import { limits } from '../core/limits.js';
import { between, flag, runShape, whole, type RunOptions } from '../core/options.js';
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
  /** The most iterations of the last run of EM. Default: fewer for larger data. */
  iterations?: number;
  /** EM stops when it gains less than this for each observation. */
  tolerance?: number;
}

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
  iterations: whole(1, limits.iterations),
  tolerance: between(0, 1),
};
