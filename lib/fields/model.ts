// Probabilistic PCA: y = h(u) + ε_y, u = W z + μ + ε_u, z ~ N(μ_z, Σ_z).
import * as z from 'zod/mini';
import { describe, InputError, OptionError } from '../core/errors.js';
import { limits } from '../core/limits.js';
import { checkMemory } from '../core/memory.js';
import { checkOptions, flag, runShape, whole, type RunOptions } from '../core/options.js';
import { abortable } from '../core/tasks.js';
import { Archive } from '../files/archive.js';
import { StoredModel } from '../files/stored-model.js';
import { carryOf } from './covariance/timescales.js';
import { cellCount } from './data/grid.js';
import { checkValues } from './data/limits.js';
import { checkNumbers, checkPlaces, sourceOf } from './data/source.js';
import type { ResidualKind, Texture } from './data/space.js';
import type { Grid, Places, PpcaData } from './data/types.js';
import { draw } from './inference/draw.js';
import { fieldGiven, jointOf, latentGiven } from './inference/joint.js';
import { inferGrid, inferLatent, inferPlaces } from './inference/posterior.js';
import type {
  InferOptions,
  LatentPosterior,
  Posterior,
  PosteriorOptions,
  Prediction,
} from './inference/posterior.js';
import { bare } from './inference/predict.js';
import { nothingAt, openSession } from './inference/session.js';
import { decodePpca, encodePpca, type PpcaSummary } from './model-file.js';
import { stateOf, type PpcaParameters } from './parameters.js';
import { combine, presenter, spread, type Gaussian, type State } from './state.js';

export interface DrawOptions extends RunOptions {
  /** Default 1. A draw does not depend on how many are drawn with it. */
  count?: number;
  /** Draws from the posterior given these. */
  given?: PpcaData;
  /** The steps of a draw from the prior. Default: one. */
  times?: ArrayLike<number>;
}

export interface Draw {
  /** Steps x rank. */
  z: number[][];
  /** For each step, a value for every cell. */
  u: Float64Array[];
}

export interface PpcaDescription extends Omit<Texture, 'station' | 'noise'> {
  kind: 'ppca';
  formatVersion: number;
  variables: string;
  size: { width: number; height: number };
  cells: number;
  stations: number;
  steps: number;
  rank: number;
  residual: ResidualKind;
  measurementVariance: number;
  log: boolean;
  explained: number;
  converged: boolean;
  validationRmse: number | null;
}

const inferShape = { ...runShape, exact: flag };

function checked<T>(
  shape: Record<string, z.ZodMiniType>,
  options: RunOptions,
  work: () => Promise<T>,
): Promise<T> {
  checkOptions(shape, options);
  return abortable(options.signal, work);
}

/**
 * Lists of cells run over variables, then rows, then columns, and hold NaN where a cell is not modelled.
 * With `log`, u is the logarithm, except in what `posterior` and `predict` return.
 */
export class PpcaModel extends StoredModel {
  readonly kind = 'ppca';
  readonly rank: number;
  readonly grid: Grid;
  readonly variables: readonly { name: string; units?: string }[];
  readonly #state: State;

  private constructor(
    state: State,
    readonly summary: Readonly<PpcaSummary>,
  ) {
    super();
    this.#state = state;
    this.rank = state.model.rank;
    this.grid = state.space.grid;
    this.variables = state.space.variables.map(({ name, units }) => ({ name, units }));
  }

  /** A model with the parameters that you give. */
  static create(parameters: PpcaParameters): PpcaModel {
    const summary = {
      steps: 0,
      observations: 0,
      explained: [],
      objectives: [],
      converged: true,
      validation: null,
    };
    return new PpcaModel(stateOf(parameters), summary);
  }

  /** @internal */
  static of(state: State, summary: PpcaSummary): PpcaModel {
    return new PpcaModel(state, summary);
  }

  /** @internal */
  static read(archive: Archive): PpcaModel {
    const { state, summary } = decodePpca(archive);
    return new PpcaModel(state, summary);
  }

  /** From a file, or from the bytes of one. A model of another kind is refused. */
  static async load(source: string | Uint8Array): Promise<PpcaModel> {
    const archive = await Archive.open(source);
    const kind = archive.text('kind');
    if (kind !== 'ppca')
      throw new InputError(`${archive.name} is a model of kind ${describe(kind)}. Use one that fill saved.`);
    return PpcaModel.read(archive).readFrom(archive);
  }

  /** @internal */
  get timeStep(): number {
    return this.#state.timeStep;
  }

  /** μ. */
  get mean(): Float64Array {
    return this.component(-1);
  }

  /** The columns of W. A fit makes them orthogonal, largest first, with scores of variance 1. */
  get components(): Float64Array[] {
    return Array.from({ length: this.rank }, (_, k) => this.component(k));
  }

  /** @internal One of them, or the mean for -1. */
  component(index: number): Float64Array {
    const { space, model, basis } = this.#state;
    const weights = basis.getColumn(index + 1);
    return spread(space, (node, centre) => weights[0] * centre + combine(model, node, weights));
  }

  /** Each component's share of the variance about the mean. Empty unless the model was fitted. */
  get explainedVariance(): readonly number[] {
    return this.summary.explained;
  }

  /** The diagonal of an isotropic or diagonal Σ_u. For a spatial one, the scale of each cell's roughness. */
  get residualVariance(): Float64Array {
    const { space, model } = this.#state;
    return spread(
      space,
      (node) => model.residual.local[node] * model.residual.textures[space.owners[node]].variance,
    );
  }

  /** μ_z and Σ_z. With `elapsed`, the covariance is that between steps so far apart. */
  latentPrior(elapsed = 0): Gaussian {
    checkNumbers('elapsed', [elapsed]);
    const { timescales } = this.#state.model;
    const carry = (k: number): number => (elapsed === 0 ? 1 : carryOf(Math.abs(elapsed), timescales[k - 1]));
    return presenter(this.#state)(
      () => 0,
      (a, b) => (a === b ? carry(a) : 0),
    );
  }

  /** p(u, z) at one step: u at up to 2,048 `cells` (default: all that are modelled), then z. */
  async joint(options: RunOptions & { cells?: ArrayLike<number> } = {}): Promise<Gaussian> {
    return checked({ ...runShape, cells: z.any() }, options, () =>
      jointOf(this.#state, options.cells, options),
    );
  }

  /** p(u | z). */
  async fieldGiven(
    latent: ArrayLike<number>,
    options: RunOptions = {},
  ): Promise<Record<'mean' | 'standardError', Float64Array>> {
    return checked(runShape, options, () => fieldGiven(this.#state, latent, options));
  }

  /** p(z | u), for one step without gaps. */
  async latentGiven(field: ArrayLike<number>, options: RunOptions = {}): Promise<Gaussian> {
    return checked(runShape, options, () => latentGiven(this.#state, field, options));
  }

  /** p(z | y), and log p(y). */
  async latent(data: PpcaData, options: InferOptions = {}): Promise<LatentPosterior> {
    return checked(inferShape, options, async () => inferLatent(this.#state, await sourceOf(data), options));
  }

  /** The marginal likelihood, log p(y). */
  async logLikelihood(data: PpcaData, options: RunOptions = {}): Promise<number> {
    return (await this.latent(data, { ...options, exact: true })).logLikelihood;
  }

  /** p(u | y) at every cell and step. The steps need not be those of the fit. */
  async posterior(data: PpcaData, options: PosteriorOptions = {}): Promise<Posterior> {
    return checked({ ...inferShape, denoise: flag }, options, async () =>
      inferGrid(this.#state, await sourceOf(data), options),
    );
  }

  /** p(u | y) of the first variable, at any places and times. */
  async predict(data: PpcaData, places: Places, options: InferOptions = {}): Promise<Prediction> {
    await checkPlaces('places', places);
    return checked(inferShape, options, async () =>
      inferPlaces(this.#state, await sourceOf(data), places, options),
    );
  }

  /** Draws z and u together, over all steps, from the prior or from the exact posterior. */
  async draw(options: DrawOptions = {}): Promise<Draw[]> {
    return checked(
      { ...runShape, count: whole(1, limits.samples), given: z.any(), times: z.any() },
      options,
      async () => {
        const { count = 1, given, times = [0], seed = 0 } = options;
        checkNumbers('times', times);
        if (times.length === 0) throw new OptionError('times', 'expected at least one');
        const { space } = this.#state;
        const model = bare(this.#state.model);
        using session = await openSession(
          given ? this.#state : { ...this.#state, timeStep: 0 },
          given ? await sourceOf(given) : nothingAt(times),
          options,
        );
        const steps = [...session.timeline.times.keys()];
        const values = steps.length * this.variables.length * cellCount(this.grid);
        checkValues(values);
        // The draws, and what one is made from.
        const bytes = (count + 3) * (8 * values + 200 * steps.length);
        checkMemory('the draws', bytes, 'Draw fewer at a time');
        session.engine.plan(session.observations, { width: model.width, bytes });
        using observed = await session.engine.observe(model.residual, session.observations);
        const present = presenter(this.#state);
        const draws: Draw[] = [];
        while (draws.length < count) {
          const { z: own, u } = await draw(observed, model, seed, draws.length);
          draws.push({
            z: steps.map(
              (step) =>
                present(
                  (k) => own[step * model.width + k],
                  () => 0,
                ).mean,
            ),
            u: steps.map((step) => spread(space, (node, centre) => centre + u[step * space.nodes + node])),
          });
        }
        return draws;
      },
    );
  }

  describe(): PpcaDescription {
    const { space, model, log } = this.#state;
    const [{ station: _station, noise, ...texture }] = model.residual.textures;
    const { steps, explained, converged, validation } = this.summary;
    return {
      kind: this.kind,
      formatVersion: this.formatVersion,
      variables: this.variables.map(({ name }) => name).join(', '),
      size: { width: this.grid.x.length, height: this.grid.y.length },
      cells: space.cellNodes,
      stations: space.stations.length / 2,
      steps,
      rank: this.rank,
      residual: space.kind,
      ...texture,
      measurementVariance: noise * texture.variance,
      log,
      explained: explained.reduce((a, b) => a + b, 0),
      converged,
      validationRmse: validation?.rmse ?? null,
    };
  }

  toBytes(): Promise<Uint8Array> {
    return encodePpca(this.#state, this.summary);
  }
}
