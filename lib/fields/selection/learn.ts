// From the caller's data to the state of a fitted model.
import { InputError, UsageError } from '../../core/errors.js';
import { warn } from '../../core/options.js';
import { spaceOf } from '../data/assemble.js';
import { checkCells, checkValues } from '../data/limits.js';
import { distinct } from '../data/order.js';
import { gridOver, isTrack } from '../data/sites.js';
import { anglesOf, projected, type Angle } from '../data/angles.js';
import { forSines } from '../inference/directions.js';
import { sourceOf, rowGrid, type Source } from '../data/source.js';
import type { PpcaOptions } from '../options.js';
import type { PpcaSummary } from '../state/model-file.js';
import { flatten, type PlainState } from '../state/state.js';
import type { Space } from '../data/space.js';
import type { Grid, PpcaData } from '../data/types.js';
import { principalOf } from '../em/principal.js';
import { fit } from './fit.js';
import { periodsOf } from '../mean/periods.js';
import { NO_TREND } from '../mean/trend.js';
import { TEXTBOOK_ITERATIONS } from '../em/start.js';
import { cleanSource, openSession } from '../inference/session.js';

interface Learned {
  state: PlainState;
  summary: PpcaSummary;
}

/** With fewer points in a step, there is no pattern to see in it. */
const FEWEST_POINTS = 4;
const ROUNDING = 1e-11;
/** What progress is reported against, since EM stops when it has converged. */
const USUAL_ITERATIONS = 20;

function timeStepOf({ fields, points }: Source, { stations }: Space, options: PpcaOptions): number {
  if (options.timeStep !== undefined || fields.length > 0 || !points) return options.timeStep ?? 0;
  const { times } = points;
  const steps = distinct(times.length, (i) => times[i]);
  const own = steps.length;
  const days = distinct(steps.length, (i) => Math.floor(steps[i])).length;
  // A few stations that measure together are a few time series.
  const enough = Math.min(FEWEST_POINTS, stations.length > 0 ? (0.6 * stations.length) / 2 : Infinity);
  if (times.length >= enough * own || days === own || (own === times.length && isTrack(points))) return 0;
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

async function learnValues(source: Source, options: PpcaOptions): Promise<Learned> {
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
  const frame = { space, log, timeStep: timeStepOf(source, space, options), trend: NO_TREND, screens: true };
  using session = await openSession(frame, source, options);
  const { engine, observations } = session;
  const steps = observations.times.length;
  const count = observations.probes.length;
  checkValues(steps * space.cellNodes);
  if (count === 0) throw new InputError(`${space.variables[0].name} has no value that can be used.`);
  if (steps < 2 && (space.kind !== 'spatial' || options.rank))
    throw new InputError(
      `${space.variables[0].name} has a single time step, which can only be kriged. Give more steps, or neither a rank nor a residual.`,
    );
  if (steps === 1 && source.fields.some(({ mask }) => !mask))
    warn(
      options,
      'a single step cannot tell gaps from land, so every cell is filled. Give a mask to leave some out',
    );
  const { period, onProgress } = options;
  const periods =
    period === 'none' || (period === undefined && !prior)
      ? []
      : periodsOf(source, observations.times, period === undefined ? undefined : [period].flat());
  const covariates = source.fields.length > 0 ? [options.covariate ?? []].flat() : [];
  let done = 0;
  const onIteration = (): void =>
    onProgress?.({
      stage: 'fit',
      done: ++done,
      total: Math.max(done + 1, TEXTBOOK_ITERATIONS + USUAL_ITERATIONS),
    });
  const settings = {
    ...options,
    prior,
    validate,
    timeCorrelation,
    seed,
    periods,
    periodsGiven: period !== undefined,
    covariates,
    onIteration,
  };
  // A constant differs from its centre by rounding alone, and there is nothing to learn from that.
  const constant = observations.values.every(
    (value, at) =>
      Math.abs(value) <= ROUNDING * Math.abs(space.variables[engine.ownerOf(observations.probes[at])].centre),
  );
  if (constant) observations.values.fill(0);
  const fitted = await fit(
    session,
    constant ? { ...settings, rank: 0, validate: false, periods: [], iterations: 0 } : settings,
  );
  const { model, objectives, converged, validation } = fitted;
  if (validate && !validation && !constant)
    warn(options, 'there are too few values to hide some, so the errors are not calibrated');
  if (!converged)
    warn(
      options,
      `EM had not converged after ${objectives.length} iterations. More of them may fill the gaps better`,
    );
  const { basis, explained } = await principalOf(engine, fitted, observations);
  const summary = { steps, observations: count, explained, objectives, converged, validation };
  return { state: flatten({ ...frame, model, basis, trend: fitted.trend }), summary };
}

/** The errors in hidden gaps of a cosine and a sine make up one of the angle, while it is small. */
function inTurns(
  cosine: PpcaSummary['validation'],
  sine: PpcaSummary['validation'],
  { turn }: Angle,
): PpcaSummary['validation'] {
  if (!cosine || !sine) return null;
  const angle = (a: number, b: number): number =>
    (turn / Math.PI) * Math.asin(Math.min(1, Math.hypot(a, b) / 2));
  const either = (a?: number | null, b?: number | null): number | null =>
    typeof a === 'number' && typeof b === 'number' ? angle(a, b) : null;
  const baselines = {
    time: either(cosine.baselines?.time, sine.baselines?.time),
    space: either(cosine.baselines?.space, sine.baselines?.space),
  };
  const newPlaceRmse = either(cosine.newPlaceRmse, sine.newPlaceRmse) ?? undefined;
  return { ...cosine, rmse: angle(cosine.rmse, sine.rmse), baselines, newPlaceRmse };
}

export async function learn(data: PpcaData, options: PpcaOptions): Promise<Learned> {
  const source = cleanSource(data, true, options);
  const angles =
    options.log || options.bounds !== undefined || source.linear.length > 0 ? [] : anglesOf(source);
  if (angles.length === 0) return learnValues(source, options);
  const cosine = await learnValues(sourceOf(projected(source, angles, Math.cos)), options);
  const sine = await learnValues(sourceOf(projected(source, angles, Math.sin)), forSines(options));
  const { summary } = cosine;
  const validation =
    angles[0].variable === 0
      ? inTurns(summary.validation, sine.summary.validation, angles[0])
      : summary.validation;
  return {
    // The directions are screened before they are projected.
    state: {
      ...cosine.state,
      screens: false,
      directions: { angles, sine: { ...sine.state, screens: false } },
    },
    summary: { ...summary, validation, converged: summary.converged && sine.summary.converged },
  };
}
