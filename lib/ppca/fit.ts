// The whole fit: hide some gaps, learn from the rest, choose and calibrate on the gaps, then learn from all.
import { padded } from '../backend/field.js';
import { clamp } from '../core/arrays.js';
import type { Progress } from '../core/options.js';
import { breathe } from './breathe.js';
import { UNCALIBRATED } from './calibration.js';
import { keepColumns, refitPriors, type EmSettings, type Parameters } from './em.js';
import { Engine } from './engine.js';
import { cutGaps, trialOf, type Trial } from './gaps.js';
import { everyFew, select, type Observations } from './observations.js';
import { seenOf, type Model, type Refinement } from './predict.js';
import { Space, type Residual } from './space.js';
import { fitTextures, localVariances, rescaled, tempered, USUAL_TEXTURE } from './texture.js';
import { fitTimescales } from './timescales.js';
import { blank, randomMoments, regress, runEm, Training, type Fitted } from './train.js';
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

const env = (name: string, value: number): number => Number(process.env[name] ?? value);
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
  ) {
    const space = (this.#space = engine.space);
    const steps = (this.#steps = all.times.length);
    this.#spatial = space.kind === 'spatial';
    const seen = seenOf(engine, all).reduce((count, times) => count + Number(times > 0), 0);
    const places = space.stations.length > 0 ? space.stations.length / 2 : Math.min(seen, all.probes.length);
    this.#rank = settings.rank ?? Math.max(0, Math.min(USUAL_RANK, steps - 1, places - 1));
    const work = steps * engine.work(padded(this.#rank + 1), engine.caches(steps));
    this.#effort = Math.min(1, (SMALL_SWEEP / work) ** 0.45);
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
      if (this.#spatial) residual = (await fitTextures(engine, residual, { steps: [], shown: all, hidden: select(all, [...all.times.keys()], new Uint8Array(all.probes.length), 1) }, 1)).residual;
      using training = new Training(engine, all);
      return await this.#finish(training, await this.#start(training, residual), 14);
    }

    // Kriging alone gives a first idea of the noise. For a place without a station, it is nearly all there is.
    const kriged = this.#spatial ? await fitTextures(engine, residual, trial, stations ? 6 : env('R0', 3)) : undefined;
    if (kriged) {
      const textures = kriged.residual.textures.map((texture) => (stations ? texture : tempered({ ...texture, range: Infinity, anisotropy: 1 })));
      residual = { ...residual, textures };
    }
    const chosen = await this.#choose(select(all, [...all.times.keys()], split.marks, 0), trial, residual, kriged);
    using training = new Training(engine, all);
    const start = await refitPriors(await training.under(chosen.parameters.residual), chosen.parameters, this.#em);
    const fit = await this.#finish(training, start, env('IT', 4));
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

  #runEm(training: Training, start: Parameters, full: number, changes?: Partial<EmSettings>): Promise<Fitted> {
    const iterations = Math.max(1, Math.round(full * this.#effort * (this.#spatial ? 1 : 40)));
    const onIteration = (): void =>
      this.settings.onProgress?.({ stage: 'fit', done: ++this.#done, total: Math.max(this.#done, Math.round(8 + 14 * this.#effort)) });
    return runEm(training, start, { ...this.#em, iterations, onIteration, ...changes });
  }

  /** A spatial fit starts from the textbook one, which is cheap and finds the large patterns first. */
  async #start(training: Training, residual: Residual): Promise<Parameters> {
    const { engine, settings } = this;
    const { grid, variables, stations, nodes } = this.#space;
    const empty = blank(nodes, this.#rank, residual, this.#steps, settings.prior);
    const moments = await randomMoments(engine, empty, this.#steps, settings.seed);
    if (!this.#spatial || this.#rank === 0 || training.observations.probes.every((probe) => probe >= nodes))
      return regress(training, empty, moments, this.#em);
    using flat = await Engine.create(engine.algebra, new Space('isotropic', grid, variables, stations), engine.probes, engine.signal);
    using textbook = new Training(flat, training.observations);
    const textures = this.#firstResidual().textures.map((texture) => ({ ...texture, noise: 0 }));
    const start = await regress(textbook, { ...empty, residual: { ...residual, textures } }, moments, this.#em);
    const iterations = this.#effort > 0.3 ? env('ISO', 8) : 5;
    const { parameters, latents } = await this.#runEm(textbook, start, 0, { learn: 'scale', prune: false, timescales: false, iterations });
    return regress(training, { ...empty, loadings: parameters.loadings }, latents.moments, this.#em);
  }

  async #choose(shown: Observations, trial: Trial, first: Residual, kriged?: { residual: Residual; errors: Float64Array }) {
    const { engine } = this;
    const stations = this.#space.stations.length > 0;
    using training = new Training(engine, shown);
    const { parameters: learned, latents } = await this.#runEm(training, await this.#start(training, first), env('IT1', 10), this.#spatial ? { learn: 'scale' } : {});
    const { observed } = await training.under(learned.residual);
    const every = [...learned.priors.keys()];
    const { kept, moments, ranks } =
      this.settings.rank === undefined && env('CR', 1)
        ? await chooseRank(observed, learned, latents, trial)
        : { kept: every, moments: blocksOf(latents.moments, learned.width, trial.steps), ranks: [] };
    training[Symbol.dispose]();

    let residual = rescaled(learned.residual, learned.scale);
    let refined: Residual | undefined;
    if (kriged && !stations) {
      const [seen, hidden] = [trial.shown, trial.hidden].map((part) => residualsOf(engine, learned, part, moments));
      const { steps, some } = everyFew(shown);
      const local = localVariances(this.#space, residualsOf(engine, learned, some, blocksOf(latents.moments, learned.width, steps)));
      await breathe(engine.signal);
      const textures = kriged.residual.textures.map((texture, v) => ({ ...texture, variance: residual.textures[v].variance }));
      refined = (await fitTextures(engine, { textures, local }, { ...trial, shown: seen, hidden }, env('R1', 4))).residual;
      if (env('RE', 1)) residual = { ...residual, textures: refined.textures.map(tempered) };
    }
    const refinement = this.#refinement(learned, refined ?? residual, shown);
    const model = { ...learned, scale: 1 };
    const { calibrations, validation } = await validate(engine, model, refinement, trial, moments, stations ? kriged?.errors : undefined);
    const parameters = await keepColumns(engine, { ...model, residual }, kept);
    return { parameters, refined, calibrations, validation: { ...validation, ranks } };
  }

  #refinement({ priors, penalty }: Parameters, residual: Residual, observations: Observations): Refinement {
    const strengths = priors.map(({ support }, k) => (penalty[k] > 0 ? clamp(1 / penalty[k] - support, 0.1, 1e12) : 1));
    const kinds = this.#space.variables.length + Number(this.#space.stations.length > 0);
    return { residual, strengths, seen: seenOf(this.engine, observations), calibrations: Array.from({ length: kinds }, () => UNCALIBRATED) };
  }

  async #finish(training: Training, start: Parameters, full: number): Promise<Fit> {
    const { all, settings } = this;
    const { iterations } = settings;
    const { parameters, latents, objectives, converged } = await this.#runEm(training, start, full, iterations ? { iterations } : {});
    const { observed } = await training.under(parameters.residual);
    for (let round = 0; settings.timeCorrelation && round < 3; round++) {
      if (round > 0) await observed.smooth(parameters, latents);
      parameters.timescales = fitTimescales(all.times, parameters.timescales, parameters.width, latents);
    }
    const { rank, width, loadings, timescales, penalty } = parameters;
    const residual = rescaled(parameters.residual, parameters.scale);
    const refinement = settings.prior || settings.validate ? this.#refinement(parameters, residual, all) : undefined;
    return { model: { rank, width, loadings, timescales, penalty, scale: 1, residual, refinement }, moments: latents.moments, objectives, converged, validation: null };
  }
}

export const fit = (engine: Engine, observations: Observations, settings: FitSettings): Promise<Fit> =>
  new Fitter(engine, observations, settings).run();
