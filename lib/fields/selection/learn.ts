// From the caller's data to the state of a fitted model.
import { InputError, UsageError } from '../../core/errors.js';
import { warn } from '../../core/options.js';
import { spaceOf } from '../data/assemble.js';
import { checkCells, checkValues } from '../data/limits.js';
import { distinct } from '../data/order.js';
import { gridOver } from '../data/sites.js';
import { rowGrid, sourceOf, type Source } from '../data/source.js';
import type { PpcaOptions } from '../options.js';
import type { PpcaSummary } from '../state/model-file.js';
import { flatten, type PlainState } from '../state/state.js';
import type { Grid, PpcaData } from '../data/types.js';
import { principalOf } from '../em/principal.js';
import { fit } from './fit.js';
import { openSession } from '../inference/session.js';

/** With fewer points in a step, there is no pattern to see in it. */
const FEWEST_POINTS = 4;

function timeStepOf({ fields, points }: Source, options: PpcaOptions): number {
  if (options.timeStep !== undefined || fields.length > 0 || !points) return options.timeStep ?? 0;
  const { times } = points;
  const steps = distinct(times.length, (i) => times[i]);
  const own = steps.length;
  const days = distinct(steps.length, (i) => Math.floor(steps[i])).length;
  if (times.length >= FEWEST_POINTS * own || days === own) return 0;
  warn(options, 'few points share a time, so they are gathered into days. Give a time step for another span');
  return 1;
}

function gridOf({ grid, points, linear }: Source): Grid {
  if (grid) return grid;
  if (points) return gridOver(points, undefined, {});
  const count = 1 + linear.reduce((most, { cells }) => Math.max(most, ...Array.from(cells)), 0);
  checkCells(count);
  return rowGrid(count);
}

export async function learn(
  data: PpcaData,
  options: PpcaOptions,
): Promise<{ state: PlainState; summary: PpcaSummary }> {
  const source = sourceOf(data);
  const placed = !source.plain && (source.grid !== undefined || source.points !== undefined);
  const { prior = true, validate = prior, timeCorrelation = !source.plain } = options;
  const { log = false, seed = 0 } = options;
  if (!prior && options.rank === undefined)
    throw new UsageError('maximum likelihood cannot choose a rank. Give one, or keep the prior.');
  if (source.points?.times.length === 0 && !source.grid) throw new UsageError('points: there are none');
  const space = spaceOf(
    source,
    gridOf(source),
    options.residual ?? (placed ? 'spatial' : 'isotropic'),
    options,
  );
  const frame = { space, log, timeStep: timeStepOf(source, options) };
  using session = await openSession(frame, source, options);
  const { engine, observations } = session;
  const steps = observations.times.length;
  const count = observations.probes.length;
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
  const summary = { steps, observations: count, explained, objectives, converged, validation };
  return { state: flatten({ ...frame, model, basis }), summary };
}
