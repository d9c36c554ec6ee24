// The whole fit: hide some gaps, learn from the rest, choose and calibrate on the gaps, then learn from all.
import { clamp } from '../../core/arrays.js';
import { Draws } from '../../core/draws.js';
import type { Observations } from '../data/observations.js';
import { addDetail } from '../em/lift.js';
import type { EmResult } from '../em/train.js';
import { localOf } from '../em/start.js';
import type { Engine } from '../inference/engine.js';
import { climateOf, seenOf, type FieldModel, type Refinement } from '../inference/refinement.js';
import type { Session } from '../inference/session.js';
import { fitCycles, maskNoiseOf, type Scored } from '../mean/cycles.js';
import type { Trend, TrendParameters } from '../mean/trend.js';
import { baselinesOf } from './baselines.js';
import { UNCALIBRATED } from './calibration.js';
import { Coarse } from './coarse.js';
import {
  emSettingsOf,
  Learner,
  refineResidual,
  spatialTrial,
  unscaled,
  type Components,
} from './components.js';
import { tempered } from './covariance.js';
import { cutGaps, partOf, stepsIn, trialOf, type Trial, type Window } from './gaps.js';
import { validate, type Validation } from './validate.js';

export interface FitSettings {
  rank?: number;
  prior: boolean;
  timeCorrelation: boolean;
  validate: boolean;
  /** Of the cycles to try, in the units of the times. */
  periods: readonly number[];
  /** Those of a field. The covariates of points are nodes of the space. */
  covariates: readonly string[];
  iterations?: number;
  tolerance?: number;
  seed: number;
  onIteration?: () => void;
}

export interface Fit extends Pick<Components, 'moments' | 'objectives' | 'converged'> {
  model: FieldModel;
  trend: TrendParameters;
  validation: Validation | null;
}

const FEWEST_HIDDEN = 20;
/** Gaps are hidden in a run of steps that holds about this many values, but has at least so many steps. */
const WINDOW = { values: 2e6, steps: 12 };
/** Sweeps that add a fine grid's detail: as many as hold this many values, between these numbers. */
const DETAIL = { values: 3e6, least: 1, most: 2 };
/** A large grid is not swept again for hidden values that are a smaller share than this. */
const NEGLIGIBLE = 0.02;
/** With more `maskNoiseOf`, the cycles are fitted only once a first W can stand in for the gaps. */
const PATCHY = 0.025;

/** In the middle of the observations. */
function windowOf({ space }: Engine, { starts, probes, times }: Observations): Window {
  const length = Math.min(times.length, Math.max(WINDOW.steps, Math.floor(WINDOW.values / space.nodes)));
  const middle = starts.findIndex((start) => 2 * start >= probes.length);
  const first = clamp(middle - (length >> 1), 0, times.length - length);
  return { first, end: first + length };
}

function subtract({ engine }: Session, trend: Trend, parts: readonly Observations[]): void {
  for (const part of parts) trend.addTo(part.values, -1, engine.probes, part, part.times);
}

/** Fits the trend to the first of the parts, and takes it off all of them. */
async function detrend(
  session: Session,
  parts: readonly Observations[],
  { covariates, periods }: FitSettings,
  rough?: Scored,
): Promise<TrendParameters> {
  const { engine, lattice, trend: none } = session;
  const slopes = none.fitSlopes(parts[0], covariates);
  subtract(session, none.with({ slopes }), parts);
  const cycles = await fitCycles(engine, lattice, parts[0], periods, rough);
  subtract(session, none.with({ slopes: [], cycles }), parts);
  return { slopes, cycles };
}

function modelOf(
  { engine, lattice }: Session,
  { parameters, refined }: Components,
  observations: Observations,
): FieldModel & { refinement: Refinement } {
  const { rank, width, loadings, timescales, penalty, residual, priors } = parameters;
  const { variables, stations } = engine.space;
  const refinement = {
    residual: refined ?? residual,
    strengths: priors.map(({ support }, k) =>
      penalty[k] > 0 ? clamp(1 / penalty[k] - support, 0.1, 1e12) : 1,
    ),
    seen: seenOf(engine, observations),
    climate: climateOf(engine, lattice, observations),
    calibrations: Array.from({ length: variables.length + Number(stations.length > 0) }, () => UNCALIBRATED),
  };
  return { rank, width, loadings, timescales, penalty, scale: 1, residual, refinement };
}

/** Carries what was learned on a coarse grid to the fine one. */
async function lift(
  engine: Engine,
  coarse: Coarse,
  from: Components,
  whole: Trial,
  settings: FitSettings,
  draws: Draws,
): Promise<Components> {
  const { shown } = whole;
  const { moments } = from;
  const smooth = coarse.refine(from.refined ?? from.parameters.residual);
  const temper = ({ covariances }: typeof smooth): typeof covariances =>
    covariances.map((own) => tempered(own, coarse.stride));
  const start = await coarse.lift(from.parameters, { ...smooth, covariances: temper(smooth) });
  engine.plan(shown, { width: start.width, learns: true });
  start.residual.local = localOf(engine, start, moments, shown);
  const sweeps = clamp(Math.floor(DETAIL.values / shown.probes.length), DETAIL.least, DETAIL.most);
  const em = { ...emSettingsOf(engine, shown, settings), learn: 'scale' } as const;
  const parameters =
    shown.times.length > 1
      ? unscaled(await addDetail(engine, shown, start, moments, em, sweeps, true))
      : start;
  if (!from.refined) return { ...from, parameters };
  const refined = await refineResidual(
    engine,
    { parameters, moments },
    shown,
    spatialTrial(engine, whole, draws),
    smooth,
  );
  return {
    ...from,
    refined,
    parameters: { ...parameters, residual: { ...parameters.residual, covariances: temper(refined) } },
  };
}

/** It takes the trend off the session's observations. */
export async function fit(session: Session, settings: FitSettings): Promise<Fit> {
  const { engine, lattice, observations: all } = session;
  const draws = new Draws(settings.seed);
  const window = windowOf(engine, all);
  let marks = settings.validate
    ? cutGaps(engine, lattice, all, window, draws)
    : new Uint8Array(all.probes.length);
  const count = marks.reduce((sum, mark) => sum + mark, 0);
  if (count < FEWEST_HIDDEN) marks = marks.fill(0);
  const whole = trialOf(all, marks, [...all.times.keys()]);
  const baselines =
    count >= FEWEST_HIDDEN ? await baselinesOf(engine, lattice, partOf(whole, stepsIn(window))) : undefined;
  const parts = [whole.shown, whole.hidden];
  const patchy = baselines !== undefined && maskNoiseOf(lattice, all, settings.periods) > PATCHY;
  let trend = await detrend(session, parts, patchy ? { ...settings, periods: [] } : settings);

  using coarse = await Coarse.of(engine, all);
  const thin = (observations: Observations): Observations => coarse?.restrict(observations) ?? observations;
  const thinTrial = (): Trial => ({ ...whole, shown: thin(whole.shown), hidden: thin(whole.hidden) });
  const addCycles = async ({ parameters, latents: { moments } }: EmResult): Promise<Trial> => {
    const loadings = (await coarse?.interpolate(parameters.loadings)) ?? parameters.loadings;
    const { cycles } = await detrend(
      session,
      parts,
      { ...settings, covariates: [] },
      { ...parameters, loadings, moments },
    );
    trend = { ...trend, cycles };
    return thinTrial();
  };
  const thinned = thinTrial();
  const learner = new Learner(coarse?.engine ?? engine, thinned.shown, settings);
  const learned =
    thinned.hidden.probes.length > 0
      ? await learner.withTrial(thinned, draws, patchy ? addCycles : undefined)
      : await learner.withoutTrial(thinned);
  let components = coarse ? await lift(engine, coarse, learned, whole, settings, draws) : learned;
  const trained = modelOf(session, components, whole.shown);
  const checked =
    baselines &&
    (await validate(
      { ...session, trend: session.trend.with(trend) },
      trained,
      partOf(whole, stepsIn(window)),
      components,
      settings.timeCorrelation,
    ));

  const resumes = checked && all.times.length > 1 && !(coarse && count < NEGLIGIBLE * all.probes.length);
  if (resumes && !patchy) trend = await detrend(session, [all], settings);
  else subtract(session, session.trend.with(trend), [all]);
  if (resumes) {
    const resumed = await learner.resume(thin(all), learned, coarse !== undefined);
    if (!coarse) components = resumed;
    else {
      const { moments } = resumed;
      const start = { ...components.parameters, timescales: resumed.parameters.timescales };
      const parameters = unscaled(
        await addDetail(engine, all, start, moments, emSettingsOf(engine, all, settings), 1, false),
      );
      components = { ...components, moments, parameters };
    }
  }
  const model = modelOf(session, components, all);
  const { calibrations = model.refinement.calibrations, persistence, coherence } = checked?.refinement ?? {};
  const refinement =
    settings.prior || settings.validate
      ? { ...model.refinement, calibrations, persistence, coherence }
      : undefined;
  const { moments, objectives, converged } = components;
  return {
    model: { ...model, refinement },
    trend,
    moments,
    objectives,
    converged,
    validation: checked ? { ...checked.validation, baselines } : null,
  };
}
