import * as z from 'zod/mini';
import { InputError, UsageError } from '../core/errors.js';
import { limits } from '../core/limits.js';
import { between, checkOptions, flag, runShape, warn, whole, type RunOptions } from '../core/options.js';
import { abortable } from '../core/tasks.js';
import { spaceOf } from './data/assemble.js';
import { checkCells, checkValues, fieldLimits } from './data/limits.js';
import { distinct } from './data/order.js';
import { gridOver } from './data/sites.js';
import { rowGrid, sourceOf, type Source } from './data/source.js';
import type { ResidualKind } from './data/space.js';
import type { Grid, PpcaData } from './data/types.js';
import { principalOf } from './em/principal.js';
import { fit } from './fit.js';
import { openSession } from './inference/session.js';
import { PpcaModel } from './model.js';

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

/** With fewer points in a step, there is no pattern to see in it. */
const FEWEST_POINTS = 4;

async function timeStepOf({ fields, points }: Source, options: PpcaOptions): Promise<number> {
  if (options.timeStep !== undefined || fields.length > 0 || !points) return options.timeStep ?? 0;
  const { times } = points;
  const steps = await distinct(times.length, (i) => times[i]);
  const [own, days] = [steps.length, (await distinct(steps.length, (i) => Math.floor(steps[i]))).length];
  if (times.length >= FEWEST_POINTS * own || days === own) return 0;
  warn(options, 'few points share a time, so they are gathered into days. Give a time step for another span');
  return 1;
}

async function gridOf({ grid, points, linear }: Source): Promise<Grid> {
  if (grid) return grid;
  if (points) return gridOver(points);
  const count = 1 + linear.reduce((most, { cells }) => Math.max(most, ...Array.from(cells)), 0);
  checkCells(count);
  return rowGrid(count);
}

/** Fits probabilistic PCA to fields, points, rows of numbers or your own linear observations. */
export async function fitPpca(data: PpcaData, options: PpcaOptions = {}): Promise<PpcaModel> {
  checkOptions(ppcaShape, options);
  return abortable(options.signal, async () => {
    const source = await sourceOf(data);
    const placed = !source.plain && (source.grid !== undefined || source.points !== undefined);
    const {
      prior = true,
      validate = prior,
      timeCorrelation = !source.plain,
      log = false,
      seed = 0,
    } = options;
    if (!prior && options.rank === undefined)
      throw new UsageError('maximum likelihood cannot choose a rank. Give one, or keep the prior.');
    if (source.points?.times.length === 0 && !source.grid) throw new UsageError('points: there are none');
    const space = await spaceOf(
      source,
      await gridOf(source),
      options.residual ?? (placed ? 'spatial' : 'isotropic'),
      options,
    );
    const frame = { space, log, timeStep: await timeStepOf(source, options) };
    using session = await openSession(frame, source, options);
    const { engine, observations } = session;
    const [steps, count] = [observations.times.length, observations.probes.length];
    checkValues(steps * space.cellNodes);
    if (count === 0) throw new InputError(`${space.variables[0].name} has no value that can be used.`);
    if (steps < 2)
      throw new InputError(
        `${space.variables[0].name} has a single time step, and a model needs two or more. Give more steps, or use a saved model.`,
      );
    const fitted = await fit(engine, observations, { ...options, prior, validate, timeCorrelation, seed });
    const { model, objectives, converged, validation } = fitted;
    if (validate && !validation)
      warn(options, 'there are too few values to hide some, so the errors are not calibrated');
    const { basis, explained } = await principalOf(engine, fitted, observations);
    return PpcaModel.of(
      { ...frame, model, basis },
      { steps, observations: count, explained, objectives, converged, validation },
    );
  });
}
