// The whole fit: hide some gaps, learn from the rest, choose and calibrate on the gaps, then learn from all.
import { clamp, sum } from '../../core/arrays.js';
import { Draws } from '../../core/draws.js';
import { padded } from '../algebra/native.js';
import { RESULT_BYTES } from '../data/limits.js';
import { cellCount } from '../data/grid.js';
import { countAt, type Observations } from '../data/observations.js';
import type { EmResult } from '../em/train.js';
import type { Engine } from '../inference/engine.js';
import { climateOf, seenOf, type FieldModel, type Refinement } from '../inference/refinement.js';
import type { Session } from '../inference/session.js';
import { fitCycles, maskNoiseOf, type Scored } from '../mean/cycles.js';
import type { Trend, TrendParameters } from '../mean/trend.js';
import { baselinesOf } from './baselines.js';
import { UNCALIBRATED } from './calibration.js';
import { Coarse } from './coarse.js';
import { emSettingsOf, firstRank, Learner, type Components } from './components.js';
import { cutGaps, stepsIn, type Window } from './gaps.js';
import { lift, resumeLifted } from './lift.js';
import { partOf, trialOf, type Trial } from './trial.js';
import { validate, type ErrorPool, type Validation } from './validate.js';

export interface FitSettings {
  rank?: number;
  prior: boolean;
  timeCorrelation: boolean;
  validate: boolean;
  /** Of the cycles to try, in the units of the times. */
  periods: readonly number[];
  /** Whether the caller chose them. */
  periodsGiven: boolean;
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
/** Small data have too few gaps to calibrate on, so gaps are cut again: as often as makes this many values, up to so many times. */
const FOLDS = { values: 4e4, most: 3 };
/** Gaps are hidden in a run of steps that holds about this many values, but has at least so many steps. */
const WINDOW = { values: 2e6, steps: 12 };
/** A large grid is not swept again for hidden values that are a smaller share than this. */
const NEGLIGIBLE = 0.02;
/** With more `maskNoiseOf`, the cycles are fitted only once a first W can stand in for the gaps. */
const PATCHY = 0.06;
/** A step that observes less than this share of the sites cannot tell z. */
const BLIND = 0.05;
/** In steps: what the prior of a column of W may be worth. */
const STRENGTHS = { least: 0.1, most: 1e12 };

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
      penalty[k] > 0 ? clamp(1 / penalty[k] - support, STRENGTHS.least, STRENGTHS.most) : 1,
    ),
    seen: seenOf(engine, observations),
    climate: climateOf(engine, lattice, observations),
    calibrations: Array.from({ length: variables.length + Number(stations.length > 0) }, () => UNCALIBRATED),
  };
  return { rank, width, loadings, timescales, penalty, scale: 1, residual, refinement };
}

/** Refuses the fit at once if it, or the posterior that will follow, would not fit in memory. */
function planMemory({ engine, observations }: Session, settings: FitSettings): void {
  const { space } = engine;
  const { times, probes, gridded } = observations;
  const width = padded(
    firstRank(engine, observations, emSettingsOf(engine, observations, settings), settings) + 1,
  );
  const targets = gridded ? Math.max(0, times.length * space.cellNodes - probes.length) : 0;
  const bytes = gridded ? RESULT_BYTES * times.length * space.variables.length * cellCount(space.grid) : 0;
  engine.plan(observations, {
    width,
    learns: true,
    targets,
    bytes,
    persists: settings.timeCorrelation && settings.validate,
  });
}

/** The trial is on the coarse grid, if there is one. */
async function learnComponents(
  engine: Engine,
  coarse: Coarse | undefined,
  trial: Trial,
  settings: FitSettings,
  draws: Draws,
  retrend?: (rough: EmResult) => Promise<Trial>,
): Promise<Components> {
  using own = await coarse?.open();
  const learner = new Learner(own ?? engine, trial.shown, settings);
  if (trial.hidden.probes.length === 0) return await learner.withoutTrial(trial);
  return await learner.withTrial(trial, draws, retrend);
}

/** What was learned from the values that were not hidden. */
interface Fold {
  hiddenShare: number;
  trend: TrendParameters;
  /** Whether the cycles need W to be fitted, and so cannot be fitted again on their own. */
  patchy: boolean;
  /** On the coarse grid if there is one, and on the data's own. */
  learned: Components;
  components: Components;
  checked?: { refinement: Refinement; validation: Validation };
}

/** Hides some gaps, learns from the rest, and calibrates on their errors, which join those in `pool`. */
async function tryFold(
  session: Session,
  coarse: Coarse | undefined,
  settings: FitSettings,
  draws: Draws,
  pool: ErrorPool[],
): Promise<Fold> {
  const { engine, lattice, observations: all } = session;
  const window = windowOf(engine, all);
  const marks = settings.validate
    ? cutGaps(engine, lattice, all, window, draws)
    : new Uint8Array(all.probes.length);
  const count = sum(marks);
  const validates = count >= FEWEST_HIDDEN;
  const whole = trialOf(all, validates ? marks : marks.fill(0), [...all.times.keys()]);
  const baselines = validates
    ? await baselinesOf(engine, lattice, partOf(whole, stepsIn(window)))
    : undefined;

  const parts = [whole.shown, whole.hidden];
  const patchy = validates && maskNoiseOf(lattice, all, settings.periods) > PATCHY;
  let trend = await detrend(session, parts, patchy ? { ...settings, periods: [] } : settings);
  const thinned = (): Trial =>
    coarse ? { ...whole, shown: coarse.restrict(whole.shown), hidden: coarse.restrict(whole.hidden) } : whole;
  const addCycles = async ({ parameters, latents: { moments } }: EmResult): Promise<Trial> => {
    const loadings = (await coarse?.interpolate(parameters.loadings)) ?? parameters.loadings;
    const rough = { ...parameters, loadings, moments };
    const { cycles } = await detrend(session, parts, { ...settings, covariates: [] }, rough);
    trend = { ...trend, cycles };
    return thinned();
  };
  // Where every step shows enough to give z, W holds the cycles as well as they would.
  const blind = all.times.some((_, step) => countAt(all, step) < BLIND * lattice.sites);
  const retrend = patchy && (blind || settings.periodsGiven) ? addCycles : undefined;

  const learned = await learnComponents(engine, coarse, thinned(), settings, draws, retrend);
  const components = coarse ? await lift(engine, coarse, learned, whole, settings, draws) : learned;
  const fold = { hiddenShare: count / all.probes.length, trend, patchy, learned, components };
  if (!validates) return fold;
  const context = { ...session, trend: session.trend.with(trend), pool, persists: settings.timeCorrelation };
  const model = modelOf(session, components, whole.shown);
  // Taken anew, since the trend has come off the values.
  const inWindow = partOf(whole, stepsIn(window));
  const { refinement, validation } = await validate(context, model, inWindow, components);
  return { ...fold, checked: { refinement, validation: { ...validation, baselines } } };
}

/** Puts the hidden values back, and takes the trend off the session's observations. */
async function resume(
  session: Session,
  coarse: Coarse | undefined,
  fold: Fold,
  settings: FitSettings,
): Promise<Pick<Fold, 'trend' | 'components'>> {
  const { engine, observations: all } = session;
  const worthwhile = fold.checked && all.times.length > 1 && !(coarse && fold.hiddenShare < NEGLIGIBLE);
  let { trend } = fold;
  if (worthwhile && !fold.patchy) trend = await detrend(session, [all], settings);
  else subtract(session, session.trend.with(trend), [all]);
  if (!worthwhile) return fold;
  const components = coarse
    ? await resumeLifted(engine, coarse, fold, all, settings)
    : await new Learner(engine, all, settings).resume(all, fold.learned);
  return { trend, components };
}

export async function fit(session: Session, settings: FitSettings): Promise<Fit> {
  const { engine, observations: all } = session;
  planMemory(session, settings);
  const coarse = Coarse.of(engine, all);
  const draws = new Draws(settings.seed);
  const pool: ErrorPool[] = [];
  const folds = Math.min(FOLDS.most, Math.floor(FOLDS.values / (all.times.length * engine.space.nodes)));
  let fold = await tryFold(session, coarse, settings, draws, pool);
  for (let done = 1; done < folds && fold.checked; done++) {
    const next = await tryFold(session, coarse, settings, draws, pool);
    if (next.checked) fold = next;
  }
  const { trend, components } = await resume(session, coarse, fold, settings);
  const model = modelOf(session, components, all);
  const {
    calibrations = model.refinement.calibrations,
    persistence,
    coherence,
  } = fold.checked?.refinement ?? {};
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
    validation: fold.checked?.validation ?? null,
  };
}
