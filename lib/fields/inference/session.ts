// Brings a caller's data to a model's space, ready to be conditioned on.
import { SparseAlgebra } from '../algebra/native.js';
import { OptionError, UsageError } from '../../core/errors.js';
import { warn, type RunOptions } from '../../core/options.js';
import { observationsOf } from '../data/assemble.js';
import { sameGrid } from '../data/grid.js';
import { Lattice } from '../data/lattice.js';
import { screen } from '../data/screen.js';
import { inFieldUnits } from '../data/units.js';
import { Trend } from '../mean/trend.js';
import { Operator, POINT_NODES, type Observations } from '../data/observations.js';
import { sourceOf, type Source } from '../data/source.js';
import type { Space } from '../data/space.js';
import { Timeline } from '../data/timeline.js';
import type { Places, PpcaData } from '../data/types.js';
import type { State } from '../state/state.js';
import { checkSetUp } from './budget.js';
import { Engine } from './engine.js';

export interface Session extends Disposable {
  engine: Engine;
  observations: Observations;
  timeline: Timeline;
  lattice: Lattice;
  /** It has been taken off the observations. */
  trend: Trend;
  log: boolean;
  /** The probe of each wanted place, or -1. */
  probes: Float64Array;
}

function checkMatch({ variables, grid }: Space, fields: Source['fields']): void {
  const names = variables.map(({ name }) => name);
  if (
    fields.length !== names.length ||
    fields.some(({ name }, v) => name && names[v] !== 'value' && name !== names[v])
  )
    throw new UsageError(
      `the model is of ${names.join(', ')}, but the data are of ${fields.map(({ name = 'value' }) => name).join(', ')}.`,
    );
  if (!sameGrid(fields[0].grid, grid))
    throw new UsageError(
      "the data are not on the model's grid. Use the region that it was fitted to, or fit it again.",
    );
  fields.forEach(({ units }, v) => {
    const own = variables[v].units;
    if (units && own && units !== own)
      throw new UsageError(`the model's units are ${own}, but the data's are ${units}.`);
  });
}

/** Checks the data, brings points to the field's units, and with `screens` leaves out absurd values. */
export function cleanSource(data: PpcaData, screens: boolean, options: RunOptions): Source {
  const source = sourceOf(data);
  if (screens) screen(source, warn.bind(null, options));
  return inFieldUnits(source);
}

export async function openSession(
  { space, log, timeStep, trend: parameters }: Pick<State, 'space' | 'log' | 'timeStep' | 'trend'>,
  source: Source,
  options: RunOptions,
  places?: Places,
): Promise<Session> {
  if (options.backend === 'cuda')
    throw new OptionError('backend', 'probabilistic PCA runs on the CPU alone. Leave this out');
  const { signal } = options;
  const { fields, points, linear } = source;
  if (fields.length > 0) checkMatch(space, fields);
  const wanted = places?.times.length ?? 0;
  checkSetUp(space, source, wanted);
  const timeline = new Timeline(source, timeStep, places);
  const sited = wanted + (points?.times.length ?? 0);
  const members = linear.reduce(
    (sum, { cells }) => sum + cells.length,
    (POINT_NODES + space.covariates.length) * sited,
  );
  const operator = new Operator(space, sited + linear.length, members);
  const observations = observationsOf(source, operator, timeline, { log, warn: warn.bind(null, options) });
  const probes = places ? operator.points({ ...places, values: undefined }) : new Float64Array();
  const trend = new Trend(parameters, space, source, timeline);
  trend.addTo(observations.values, -1, operator.probes, observations, timeline.times);
  const lattice = new Lattice(space, operator.probes, fields.length > 0);
  const algebra = await SparseAlgebra.open(options.threads);
  const engine = await Engine.create(algebra, space, operator.probes, signal);
  return {
    engine,
    observations,
    timeline,
    lattice,
    trend,
    log,
    probes,
    [Symbol.dispose]() {
      engine[Symbol.dispose]();
      algebra.dispose();
    },
  };
}

/** Data that observe nothing at the given times. */
export function nothingAt({ covariates }: Space, times: ArrayLike<number>): Source {
  const values = new Float64Array(times.length).fill(NaN);
  const columns = Object.fromEntries(covariates.map(({ name }) => [name, values]));
  return {
    fields: [],
    linear: [],
    plain: false,
    points: { times, lat: times, lon: times, values, covariates: columns },
  };
}
