// The whole fit: hide some gaps, learn from the rest, choose and calibrate on the gaps, then learn from all.
import { padded } from '../backend/field.js';
import { clamp } from '../core/arrays.js';
import type { Progress } from '../core/options.js';
import { breathe } from './breathe.js';
import { UNCALIBRATED } from './calibration.js';
import { keepColumns, refitPriors, type EmSettings, type Parameters } from './em.js';
import { Engine, type Latents } from './engine.js';
import { cutGaps, trialOf, type Trial } from './gaps.js';
import { everyFew, select, type Observations } from './observations.js';
import { seenOf, type Model, type Refinement } from './predict.js';
import { Space, type Residual } from './space.js';
import { fitTextures, localVariances, rescaled, tempered, USUAL_TEXTURE } from './texture.js';
import { fitTimescales } from './timescales.js';
import { blank, meanLoadings, randomMoments, regress, runEm, Training, type Fitted } from './train.js';
import { blocksOf, chooseRank, residualsOf, validate, type Validation } from './validate.js';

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
  model: Model;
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
/** The textbook fit holds its noise at this share of the variance, so that no component fades before it has grown. */
const COOL = 0.05;
/** With fewer views of each cell, the textbook W is mostly noise, and only its scores are used. */
const FEW_VIEWS = 12;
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
  ) {
    const space = (this.#space = engine.space);
    const steps = (this.#steps = all.times.length);
    this.#spatial = space.kind === 'spatial';
    const seen = seenOf(engine, all).reduce((count, times) => count + Number(times > 0), 0);
    const places = space.stations.length > 0 ? space.stations.length / 2 : Math.min(seen, all.probes.length);
    this.#rank = settings.rank ?? Math.max(0, Math.min(USUAL_RANK, steps - 1, places - 1));
    const work = steps * engine.work(padded(this.#rank + 1), engine.caches(steps));
    this.#effort = Number(process.env.EFFORT ?? Math.min(1, (SMALL_SWEEP / work) ** 0.45));
    const common = all.variances === undefined && (this.#spatial || space.variables.length === 1);
    this.#em = {
      learn: space.kind === 'diagonal' ? 'cells' : common ? 'scale' : this.#spatial ? 'nothing' : 'variables',
      freedom: settings.prior ? places : 0,
      prune: settings.rank === undefined,
      // Linked steps take two sweeps, so a large fit learns its timescales at the end.
      timescales: settings.timeCorrelation && this.#spatial && this.#effort > 0.3,
      iterations: 0,
      tolerance: settings.tolerance ?? (this.#spatial ? 1e-4 : settings.prior ? 1e-6 : 1e-12),
    };
  }

  async run(): Promise<Fit> {
    const { engine, all, settings } = this;
    const stations = this.#space.stations.length > 0;
    let residual = this.#firstResidual();
    const mostSteps = Math.max(8, Math.floor(MOST_HIDDEN_WORK / engine.work(8, false)));
    const split = settings.validate ? await cutGaps(engine, all, mostSteps, settings.seed) : undefined;
    const trial = split && trialOf(all, split);
    if (!split || !trial || trial.hidden.values.length < FEWEST_HIDDEN) {
      if (this.#spatial)
        residual = (
          await fitTextures(
            engine,
            residual,
            {
              steps: [],
              shown: all,
              hidden: select(all, [...all.times.keys()], new Uint8Array(all.probes.length), 1),
            },
            1,
          )
        ).residual;
      using training = new Training(engine, all);
      return await this.#finish(training, await this.#start(training, residual), 14);
    }

    // Kriging alone gives a first idea of the noise. For a place without a station, it is nearly all there is.
    const kriged = this.#spatial ? await fitTextures(engine, residual, trial, stations ? 6 : 3) : undefined;
    if (kriged) {
      const textures = kriged.residual.textures.map((texture) =>
        stations ? texture : tempered({ ...texture, range: Infinity, anisotropy: 1 }),
      );
      residual = { ...residual, textures };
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

  #firstResidual(): Residual {
    const { probes, values } = this.all;
    const sums = this.#space.variables.map(() => ({ squares: 0, count: 0 }));
    for (let at = 0; at < probes.length; at += 1 + (probes.length >> 20)) {
      const sum = sums[this.engine.ownerOf(probes[at])];
      sum.squares += values[at] ** 2;
      sum.count++;
    }
    const textures = sums.map(({ squares, count }, v) => ({
      ...USUAL_TEXTURE,
      variance: squares / count || 1e-12 * this.#space.variables[v].centre ** 2 || 1e-12,
      noise: this.#spatial ? USUAL_TEXTURE.noise : 0,
    }));
    return { textures, local: new Float64Array(this.#space.nodes).fill(1) };
  }

  #runEm(
    training: Training,
    start: Parameters,
    full: number,
    changes?: Partial<EmSettings>,
  ): Promise<Fitted> {
    const iterations = Math.max(1, Math.round(full * this.#effort * (this.#spatial ? 1 : 40)));
    const onIteration = (): void =>
      this.settings.onProgress?.({
        stage: 'fit',
        done: ++this.#done,
        total: Math.max(this.#done, Math.round(8 + 14 * this.#effort)),
      });
    return runEm(training, start, { ...this.#em, iterations, onIteration, ...changes });
  }

  /** Every fit starts from the textbook one, which is cheap and finds the large patterns first. */
  async #start(training: Training, residual: Residual): Promise<Parameters> {
    const { engine, settings } = this;
    const { observations } = training;
    const { grid, variables, stations, nodes } = this.#space;
    const empty = blank(nodes, this.#rank, residual, this.#steps, settings.prior);
    const start = { ...empty, loadings: meanLoadings(nodes, empty.width, observations) };
    const moments = await randomMoments(engine, empty, this.#steps, settings.seed);
    const em = { ...this.#em, learn: 'nothing', timescales: false, prune: false } as const;
    if (this.#spatial && (this.#rank === 0 || observations.probes.every((probe) => probe >= nodes)))
      return regress(training, start, moments, em);

    using flat = await Engine.create(
      engine.algebra,
      new Space('isotropic', grid, variables, stations),
      engine.probes,
      engine.signal,
    );
    using textbook = new Training(flat, observations);
    const textures = this.#firstResidual().textures.map((texture) => ({ ...texture, noise: 0 }));
    const first = await regress(textbook, { ...start, residual: { ...residual, textures } }, moments, {
      ...em,
      learn: 'scale',
    });
    const cool = {
      ...first,
      residual: rescaled(first.residual, first.scale * Number(process.env.COOL ?? COOL)),
      scale: 1,
      priors: empty.priors,
    };
    const { parameters, latents } = await this.#runEm(textbook, cool, 0, {
      ...em,
      iterations: Number(process.env.ISO ?? 6),
    });
    if (!this.#spatial) return parameters;
    const known = observations.probes.length >= FEW_VIEWS * nodes;
    const local = known ? this.#localVariances(parameters, latents, observations) : residual.local;
    const next = {
      ...empty,
      residual: { ...residual, local },
      loadings: known ? parameters.loadings : empty.loadings,
    };
    return regress(training, next, latents.moments, em);
  }

  #localVariances(parameters: Parameters, { moments }: Latents, observations: Observations): Float64Array {
    const { steps, some } = everyFew(observations);
    return localVariances(
      this.#space,
      residualsOf(this.engine, parameters, some, blocksOf(moments, parameters.width, steps)),
    );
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
      const [seen, hidden] = [trial.shown, trial.hidden].map((part) =>
        residualsOf(engine, learned, part, moments),
      );
      const local = this.#localVariances(learned, latents, shown);
      await breathe(engine.signal);
      const textures = kriged.residual.textures.map((texture, v) => ({
        ...texture,
        variance: residual.textures[v].variance,
      }));
      refined = (await fitTextures(engine, { textures, local }, { ...trial, shown: seen, hidden }, 4))
        .residual;
      residual = { ...residual, textures: refined.textures.map(tempered) };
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

export const fit = (engine: Engine, observations: Observations, settings: FitSettings): Promise<Fit> =>
  new Fitter(engine, observations, settings).run();
