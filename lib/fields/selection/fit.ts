// The whole fit: hide some gaps, learn from the rest, choose and calibrate on the gaps, then learn from all.
import { padded } from '../algebra/native.js';
import { clamp } from '../../core/arrays.js';
import type { Progress } from '../../core/options.js';
import { fitTimescales } from '../covariance/timescales.js';
import { select, type Observations } from '../data/observations.js';
import type { Residual, Space } from '../data/space.js';
import { keepColumns } from '../em/basis.js';
import { refitPriors, type EmSettings, type Parameters } from '../em/em.js';
import { blank, firstResidual, localOf, startOf, TEXTBOOK_ITERATIONS } from '../em/start.js';
import { runEm, Training, type EmResult } from '../em/train.js';
import type { Engine } from '../inference/engine.js';
import { seenOf, type FieldModel, type Refinement } from '../inference/predict.js';
import { blocksOf, residualsOf } from '../inference/residuals.js';
import { UNCALIBRATED } from './calibration.js';
import { cutGaps, trialOf, type Trial } from './gaps.js';
import { fitCovariances, rescaled, tempered } from './covariance.js';
import { chooseRank, validate, type Validation } from './validate.js';

export interface FitSettings {
  rank?: number;
  prior: boolean;
  timeCorrelation: boolean;
  validate: boolean;
  iterations?: number;
  tolerance?: number;
  seed: number;
  onProgress?: (progress: Progress) => void;
}

export interface Fit {
  model: FieldModel;
  /** Of z at each step, as `Latents` holds them. */
  moments: Float64Array;
  /** Of the last run of EM. */
  objectives: number[];
  converged: boolean;
  validation: Validation | null;
}

interface Choice {
  parameters: Parameters;
  refined?: Residual;
  calibrations: Refinement['calibrations'];
  validation: Validation;
}

const USUAL_RANK = 31;
const FEWEST_HIDDEN = 20;
/** In multiplications: a sweep that is smaller gets the full number of iterations. */
const SMALL_SWEEP = 1e10;
const MOST_HIDDEN_WORK = 5e9;

class Fitter {
  readonly #space: Space;
  readonly #steps: number;
  readonly #rank: number;
  readonly #spatial: boolean;
  readonly #em: EmSettings;
  /** From 1 down: the share of the full number of iterations that the size allows. */
  readonly #effort: number;
  #done = 0;

  constructor(
    private readonly engine: Engine,
    private readonly all: Observations,
    private readonly settings: FitSettings,
    /** How many nodes are ever observed. */
    seen: number,
  ) {
    const space = (this.#space = engine.space);
    const steps = (this.#steps = all.times.length);
    this.#spatial = space.kind === 'spatial';
    const places = space.stations.length > 0 ? space.stations.length / 2 : Math.min(seen, all.probes.length);
    this.#rank = settings.rank ?? Math.max(0, Math.min(USUAL_RANK, steps - 1, places - 1));
    engine.plan(all, { width: padded(this.#rank + 1), learns: true });
    const work = steps * engine.work(padded(this.#rank + 1), engine.caches(steps));
    this.#effort = Math.min(1, (SMALL_SWEEP / work) ** 0.45);
    const common = all.variances === undefined && (this.#spatial || space.variables.length === 1);
    this.#em = {
      learn: space.kind === 'diagonal' ? 'cells' : common ? 'scale' : this.#spatial ? 'nothing' : 'variables',
      observedSites: settings.prior ? places : 0,
      prune: settings.rank === undefined,
      // Linked steps take two sweeps, so a large fit learns its timescales at the end.
      timescales: settings.timeCorrelation && this.#spatial && this.#effort > 0.3,
      iterations: 0,
      onIteration: () => {
        const total = Math.round(TEXTBOOK_ITERATIONS + 14 * this.#effort);
        settings.onProgress?.({ stage: 'fit', done: ++this.#done, total: Math.max(this.#done, total) });
      },
      tolerance: settings.tolerance ?? (this.#spatial ? 1e-4 : settings.prior ? 1e-5 : 1e-12),
    };
  }

  async run(): Promise<Fit> {
    const { engine, all, settings } = this;
    const stations = this.#space.stations.length > 0;
    let residual = firstResidual(engine, all);
    const mostSteps = Math.max(8, Math.floor(MOST_HIDDEN_WORK / engine.work(8, false)));
    const split = settings.validate
      ? await cutGaps(engine, all, mostSteps, settings.seed)
      : { marks: new Uint8Array(all.probes.length), steps: [...all.times.keys()].slice(-mostSteps) };
    const trial = trialOf(all, split);
    if (trial.hidden.values.length < FEWEST_HIDDEN) {
      // One round changes the variance alone.
      if (this.#spatial) ({ residual } = await fitCovariances(engine, residual, trial, 1));
      using training = new Training(engine, all);
      return await this.#finish(training, await this.#start(training, residual), 14);
    }

    // Kriging alone gives a first idea of the noise. For a place without a station, it is nearly all there is.
    const kriged = this.#spatial
      ? await fitCovariances(engine, residual, trial, stations ? 6 : 3)
      : undefined;
    if (kriged) {
      const covariances = kriged.residual.covariances.map((covariance) =>
        stations ? covariance : tempered({ ...covariance, range: Infinity, anisotropy: 1 }),
      );
      residual = { ...residual, covariances };
    }
    const chosen = await this.#choose(
      select(all, [...all.times.keys()], split.marks, 0),
      trial,
      residual,
      kriged,
    );
    using training = new Training(engine, all);
    const start = await refitPriors(
      await training.under(chosen.parameters.residual),
      chosen.parameters,
      this.#em,
    );
    const fit = await this.#finish(training, start, 4);
    const { refinement } = fit.model;
    if (refinement) {
      refinement.calibrations = chosen.calibrations;
      if (chosen.refined) refinement.residual = chosen.refined;
    }
    return { ...fit, validation: chosen.validation };
  }

  #runEm(
    training: Training,
    start: Parameters,
    full: number,
    changes?: Partial<EmSettings>,
  ): Promise<EmResult> {
    const iterations = Math.max(1, Math.round(full * this.#effort * (this.#spatial ? 1 : 12)));
    return runEm(training, start, { ...this.#em, iterations, ...changes });
  }

  #start(training: Training, residual: Residual): Promise<Parameters> {
    const { prior, seed } = this.settings;
    return startOf(training, blank(this.#space.nodes, this.#rank, residual, this.#steps, prior), this.#em, {
      seed,
      effort: this.#effort,
    });
  }

  async #choose(
    shown: Observations,
    trial: Trial,
    first: Residual,
    kriged?: { residual: Residual; errors: Float64Array },
  ): Promise<Choice> {
    const { engine } = this;
    const stations = this.#space.stations.length > 0;
    using training = new Training(engine, shown);
    const { parameters: learned, latents } = await this.#runEm(
      training,
      await this.#start(training, first),
      10,
      this.#spatial ? { learn: 'scale' } : {},
    );
    const { observed } = await training.under(learned.residual);
    const every = [...learned.priors.keys()];
    const { kept, moments, ranks } =
      this.settings.rank === undefined
        ? await chooseRank(observed, learned, latents, trial)
        : { kept: every, moments: blocksOf(latents.moments, learned.width, trial.steps), ranks: [] };
    training[Symbol.dispose]();

    let residual = rescaled(learned.residual, learned.scale);
    let refined: Residual | undefined;
    if (kriged && !stations) {
      const seen = residualsOf(engine, learned, trial.shown, moments);
      const hidden = residualsOf(engine, learned, trial.hidden, moments);
      const local = localOf(engine, learned, latents, shown);
      const covariances = kriged.residual.covariances.map((covariance, v) => ({
        ...covariance,
        variance: residual.covariances[v].variance,
      }));
      refined = (await fitCovariances(engine, { covariances, local }, { ...trial, shown: seen, hidden }, 4))
        .residual;
      residual = { ...residual, covariances: refined.covariances.map(tempered) };
    }
    const refinement = this.#refinement(learned, refined ?? residual, shown);
    const model = { ...learned, scale: 1 };
    const { calibrations, validation } = await validate(
      engine,
      model,
      refinement,
      trial,
      moments,
      stations ? kriged?.errors : undefined,
    );
    const parameters = await keepColumns(engine, { ...model, residual }, kept);
    return { parameters, refined, calibrations, validation: { ...validation, ranks } };
  }

  #refinement({ priors, penalty }: Parameters, residual: Residual, observations: Observations): Refinement {
    const strengths = priors.map(({ support }, k) =>
      penalty[k] > 0 ? clamp(1 / penalty[k] - support, 0.1, 1e12) : 1,
    );
    const kinds = this.#space.variables.length + Number(this.#space.stations.length > 0);
    return {
      residual,
      strengths,
      seen: seenOf(this.engine, observations),
      calibrations: Array.from({ length: kinds }, () => UNCALIBRATED),
    };
  }

  async #finish(training: Training, start: Parameters, full: number): Promise<Fit> {
    const { all, settings } = this;
    const { iterations } = settings;
    const { parameters, latents, objectives, converged } = await this.#runEm(
      training,
      start,
      full,
      iterations ? { iterations } : {},
    );
    const { observed } = await training.under(parameters.residual);
    for (let round = 0; settings.timeCorrelation && round < 3; round++) {
      if (round > 0) await observed.smooth(parameters, latents);
      parameters.timescales = fitTimescales(all.times, parameters.timescales, parameters.width, latents);
    }
    const { rank, width, loadings, timescales, penalty } = parameters;
    const residual = rescaled(parameters.residual, parameters.scale);
    const refinement =
      settings.prior || settings.validate ? this.#refinement(parameters, residual, all) : undefined;
    return {
      model: { rank, width, loadings, timescales, penalty, scale: 1, residual, refinement },
      moments: latents.moments,
      objectives,
      converged,
      validation: null,
    };
  }
}

export async function fit(engine: Engine, observations: Observations, settings: FitSettings): Promise<Fit> {
  const seen = seenOf(engine, observations).reduce((count, times) => count + Number(times > 0), 0);
  return new Fitter(engine, observations, settings, seen).run();
}
