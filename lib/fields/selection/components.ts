// Learns W, the rank and the residual's covariance on one grid.
import type { Draws } from '../../core/draws.js';
import { rescaled, tempered } from '../covariance/residual.js';
import { fitTimescales } from '../covariance/timescales.js';
import { hasValues, type Observations } from '../data/observations.js';
import type { Residual } from '../data/space.js';
import { keepColumns, keepMoments } from '../em/basis.js';
import { refitPriors, type EmSettings, type Parameters } from '../em/em.js';
import { localOf } from '../em/local.js';
import { blank, firstResidual, startOf } from '../em/start.js';
import { runEm, Training, type EmResult } from '../em/train.js';
import type { Engine } from '../inference/engine.js';
import { seenOf } from '../inference/refinement.js';
import { blocksOf, residualsOf } from '../inference/residuals.js';
import { fitCovariances, fitVariances } from './covariance.js';
import type { FitSettings } from './fit.js';
import { chooseRank, type Ranks } from './rank.js';
import { someSteps, spatialTrial, type Trial } from './trial.js';

/** W and z, with the scale folded into the residual. */
export interface Components extends Pick<EmResult, 'parameters' | 'objectives' | 'converged'> {
  /** Of z at each step, as `Latents` holds them. */
  moments: Float64Array;
  /** For kriging what W z leaves, if that is not the parameters' own. */
  refined?: Residual;
  ranks: Ranks;
  /** For stations: some that were hidden, and the errors of kriging them from the rest. */
  elsewhere?: { trial: Trial; errors: Float64Array };
}

const USUAL_RANK = 31;
/** Few sites get half as many components, but may have this many. */
const SMALL_RANK = 7;
/** The most iterations of a run of EM. Without a spatial residual they are much cheaper, and more are needed. */
const MOST_ITERATIONS = { spatial: 60, independent: 200 };
/** The gain for each observation at which EM stops. Maximum likelihood is expected to reach its closed form. */
const TOLERANCES = { spatial: 1e-4, independent: 1e-5, exact: 1e-12 };
/** The timescales and z are fitted in turn this often, once W is settled. */
const TIMESCALE_ROUNDS = 3;
/** After the hidden values are put back, W has only a little way to go. */
const LAST_ITERATIONS = { spatial: 4, independent: 48 };
/** Rounds of Gauss-Newton steps on the covariance. For a place without a station, kriging is nearly all there is. */
const ROUNDS = { field: 3, stations: 7, refined: 4 };

export function emSettingsOf(engine: Engine, observations: Observations, settings: FitSettings): EmSettings {
  const { space } = engine;
  const spatial = space.kind === 'spatial';
  const seen = seenOf(engine, observations).reduce((count, times) => count + Number(times > 0), 0);
  const common = observations.variances === undefined && (spatial || space.variables.length === 1);
  return {
    learn: space.kind === 'diagonal' ? 'cells' : common ? 'scale' : spatial ? 'nothing' : 'variables',
    observedSites: space.stations.length / 2 || Math.min(seen, observations.probes.length),
    prior: settings.prior,
    prune: settings.rank === undefined,
    timescales: settings.timeCorrelation && spatial,
    iterations: settings.iterations ?? MOST_ITERATIONS[spatial ? 'spatial' : 'independent'],
    tolerance:
      settings.tolerance ?? TOLERANCES[spatial ? 'spatial' : settings.prior ? 'independent' : 'exact'],
    onIteration: settings.onIteration,
  };
}

/**
 * Chooses the covariance under which to krige what W z leaves. Unless there are stations, z is then
 * inferred under a tempered form of it. The grid is `stride` times finer than the one that W was learned on.
 */
export async function refineResidual(
  engine: Engine,
  { parameters, moments }: Pick<Components, 'parameters' | 'moments'>,
  all: Observations,
  trial: Trial,
  start: Residual,
  stride = 1,
): Promise<Required<Pick<Components, 'parameters' | 'refined'>>> {
  const own = blocksOf(moments, parameters.width, trial.steps);
  const left = {
    ...trial,
    shown: residualsOf(engine, parameters, trial.shown, own),
    hidden: residualsOf(engine, parameters, trial.hidden, own),
  };
  const covariances = start.covariances.map((covariance, v) => ({
    ...covariance,
    variance: parameters.residual.covariances[v].variance,
  }));
  const local = localOf(engine, parameters, moments, all);
  const { residual: refined } = await fitCovariances(engine, { covariances, local }, left, ROUNDS.refined);
  if (engine.space.stations.length > 0) return { parameters, refined };
  // The variance of a smooth residual is many times that of a rough one. Left as it is, it would shrink z
  // too much, and the errors would be calibrated on another model than the one that EM ends with.
  const rough = { ...parameters.residual, covariances: tempered(refined.covariances, stride) };
  return { parameters: { ...parameters, residual: await fitVariances(engine, rough, left) }, refined };
}

export const unscaled = (parameters: Parameters): Parameters => ({
  ...parameters,
  residual: rescaled(parameters.residual, parameters.scale),
  scale: 1,
});

/** The rank that EM starts from. */
export function firstRank(
  { space }: Engine,
  { times }: Observations,
  { observedSites }: EmSettings,
  { rank }: FitSettings,
): number {
  const most = space.kind === 'spatial' ? Math.max(SMALL_RANK, observedSites >> 1) : USUAL_RANK;
  return rank ?? Math.max(0, Math.min(USUAL_RANK, most, times.length - 1, observedSites - 1));
}

export class Learner {
  readonly #em: EmSettings;
  readonly #rank: number;
  readonly #kind: 'spatial' | 'independent';

  constructor(
    readonly engine: Engine,
    all: Observations,
    private readonly settings: FitSettings,
  ) {
    const em = (this.#em = emSettingsOf(engine, all, settings));
    this.#kind = engine.space.kind === 'spatial' ? 'spatial' : 'independent';
    this.#rank = firstRank(engine, all, em, settings);
  }

  async #run(training: Training, residual: Residual, changes: Partial<EmSettings>): Promise<EmResult> {
    const { prior, seed } = this.settings;
    const steps = training.observations.times.length;
    const empty = blank(this.engine.space.nodes, this.#rank, residual, steps, prior);
    // One step cannot tell a mean from a residual, so all of it is residual.
    if (steps === 1 || this.#em.iterations === 0)
      return runEm(training, empty, { ...this.#em, iterations: 0 });
    return runEm(training, await startOf(training, empty, this.#em, seed), { ...this.#em, ...changes });
  }

  /** With nothing hidden, EM runs until its objective stops rising. */
  async withoutTrial(whole: Trial): Promise<Components> {
    const { engine } = this;
    let residual = firstResidual(engine, whole.shown);
    if (this.#kind === 'spatial')
      residual = await fitVariances(
        engine,
        residual,
        someSteps(engine, whole, () => true),
      );
    using training = new Training(engine, whole.shown);
    return { ...(await this.#settle(training, await this.#run(training, residual, {}))), ranks: [] };
  }

  /** EM runs until the error in the hidden gaps stops falling. It does so again if `retrend` changes the values. */
  async withTrial(
    whole: Trial,
    draws: Draws,
    retrend?: (rough: EmResult) => Promise<Trial>,
  ): Promise<Components> {
    const { engine } = this;
    const stations = engine.space.stations.length > 0;
    let residual = firstResidual(engine, whole.shown);
    // Kriging alone gives a first idea of the noise.
    let trial = this.#kind === 'spatial' ? spatialTrial(engine, whole, draws) : undefined;
    let kriged =
      trial && (await fitCovariances(engine, residual, trial, ROUNDS[stations ? 'stations' : 'field']));
    if (kriged) {
      const { covariances } = kriged.residual;
      const [{ range }] = residual.covariances;
      const rough = tempered(covariances.map((own) => ({ ...own, range, anisotropy: 1 })));
      residual = { ...residual, covariances: stations ? covariances : rough };
    }
    using training = new Training(engine, whole.shown);
    const em = { ...this.#em, hidden: whole.hidden, ...(trial && ({ learn: 'scale' } as const)) };
    let result = await this.#run(training, residual, em);
    if (retrend) {
      // The factors do not depend on the values, so they are kept.
      const next = await retrend(result);
      whole.shown.values.set(next.shown.values);
      whole.hidden.values.set(next.hidden.values);
      result = await runEm(training, result.parameters, em);
      trial &&= spatialTrial(engine, whole, draws);
      if (trial && stations) kriged = await fitCovariances(engine, residual, trial, 1);
    }
    const { shown, hidden } = whole;
    const { kept, moments, ranks } = await chooseRank(
      training,
      result,
      someSteps(engine, whole, (step) => hasValues(hidden, step)),
      this.settings.rank,
    );
    training[Symbol.dispose]();

    let parameters = unscaled(result.parameters);
    let refined: Residual | undefined;
    if (trial && kriged)
      ({ parameters, refined } = await refineResidual(
        engine,
        { parameters, moments },
        shown,
        trial,
        kriged.residual,
      ));
    const elsewhere = stations && trial && kriged ? { trial, errors: kriged.errors } : undefined;
    const fewer = await keepColumns(engine, parameters, kept);
    const { objectives, converged } = result;
    return {
      parameters: fewer,
      moments: keepMoments(moments, parameters.width, kept),
      refined,
      ranks,
      elsewhere,
      objectives,
      converged,
    };
  }

  /** Goes on with the values that were hidden. With `onlyScores`, it takes one iteration and drops no component. */
  async resume(all: Observations, from: Components, { onlyScores = false } = {}): Promise<Components> {
    using training = new Training(this.engine, all);
    let { residual } = from.parameters;
    // From the larger variance of the smooth residual, the first iterations shrink z and W more. On made-up
    // fields of 20 steps, that lowered the RMSE by 3%. The M-step then finds the variance again.
    if (from.refined && this.#em.learn === 'scale' && this.engine.space.stations.length === 0)
      residual = { ...residual, covariances: tempered(from.refined.covariances) };
    const start = await refitPriors(
      await training.under(residual),
      { ...from.parameters, residual },
      this.#em,
    );
    const iterations = onlyScores ? 1 : (this.settings.iterations ?? LAST_ITERATIONS[this.#kind]);
    const result = await runEm(training, start, {
      ...this.#em,
      iterations,
      prune: this.#em.prune && !onlyScores,
    });
    return {
      ...from,
      ...(await this.#settle(training, result)),
      objectives: from.objectives,
      converged: from.converged,
    };
  }

  async #settle(
    training: Training,
    { parameters, latents, objectives, converged }: EmResult,
  ): Promise<Omit<Components, 'ranks'>> {
    const { observed } = await training.under(parameters.residual);
    for (let round = 0; this.settings.timeCorrelation && round < TIMESCALE_ROUNDS; round++) {
      if (round > 0) await observed.smooth(parameters, latents);
      parameters.timescales = fitTimescales(
        training.observations.times,
        parameters.timescales,
        parameters.width,
        latents,
      );
    }
    return { parameters: unscaled(parameters), moments: latents.moments, objectives, converged };
  }
}
