// Probabilistic PCA: y = h(u) + ε_y, u = W z + μ + ε_u, z ~ N(μ_z, Σ_z).
import * as z from 'zod/mini';
import { sum } from '../core/arrays.js';
import { describe, InputError } from '../core/errors.js';
import { limits } from '../core/limits.js';
import { forEach } from '../core/loops.js';
import { checkOptions, flag, runShape, whole, type RunOptions } from '../core/options.js';
import { Archive } from '../files/archive.js';
import { StoredModel } from '../files/stored-model.js';
import { diagonalOf, pad } from '../core/matrices.js';
import { carryOf } from './covariance/timescales.js';
import { checkNumbers } from './data/source.js';
import type { ResidualKind, CovarianceParameters } from './data/space.js';
import type { Grid, Places, PpcaData } from './data/types.js';
import type { Draw, DrawOptions } from './inference/draw.js';
import type { InferOptions, LatentPosterior, Posterior } from './inference/posterior.js';
import type { PosteriorOptions, Prediction, Unpresented } from './inference/posterior.js';
import { ppcaShape, type PpcaOptions } from './options.js';
import { decodePpca, encodePpca, type PpcaSummary } from './state/model-file.js';
import { stateOf, type PpcaParameters } from './state/parameters.js';
import { combine, flatten, presenter, revive, spread } from './state/state.js';
import type { Gaussian, PlainState, State } from './state/state.js';
import { inThread } from './thread/thread.js';

export interface PpcaDescription extends Omit<CovarianceParameters, 'station' | 'noise'> {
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
    const unfitted = { steps: 0, observations: 0, explained: [], objectives: [] };
    return new PpcaModel(stateOf(parameters), { ...unfitted, converged: true, validation: null });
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

  /** The names of the covariates that the data and the places must bring. */
  get covariates(): string[] {
    const { space, trend } = this.#state;
    return [...space.covariates, ...trend.slopes].map(({ name }) => name);
  }

  /** μ, without its cycles. */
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
      (node) => model.residual.local[node] * model.residual.covariances[space.owners[node]].variance,
    );
  }

  /** μ_z and Σ_z. With `elapsed`, the covariance is that between steps so far apart. */
  latentPrior(elapsed = 0): Gaussian {
    checkNumbers('elapsed', [elapsed]);
    const { timescales, width } = this.#state.model;
    const carries = timescales.map((timescale) =>
      elapsed === 0 ? 1 : carryOf(Math.abs(elapsed), timescale),
    );
    return presenter(this.#state)(pad(diagonalOf([0, ...carries]), width));
  }

  /** p(u, z) at one step: u at up to 2,048 `cells` (default: all that are modelled), then z. */
  async joint(options: RunOptions & { cells?: ArrayLike<number> } = {}): Promise<Gaussian> {
    checkOptions({ ...runShape, cells: z.any() }, options);
    return inThread('jointOf', [this.#plain, options.cells], options);
  }

  /** p(u | z). */
  async fieldGiven(
    latent: ArrayLike<number>,
    options: RunOptions = {},
  ): Promise<Record<'mean' | 'standardError', Float64Array>> {
    checkOptions(runShape, options);
    return inThread('fieldGiven', [this.#plain, latent], options);
  }

  /** p(z | u), for one step without gaps. */
  async latentGiven(field: ArrayLike<number>, options: RunOptions = {}): Promise<Gaussian> {
    checkOptions(runShape, options);
    return inThread('latentGiven', [this.#plain, field], options);
  }

  /** p(z | y), and log p(y). */
  async latent(data: PpcaData, options: InferOptions = {}): Promise<LatentPosterior> {
    checkOptions(inferShape, options);
    return this.#present(await inThread('inferLatent', [this.#plain, data], options));
  }

  /** The marginal likelihood, log p(y). */
  async logLikelihood(data: PpcaData, options: RunOptions = {}): Promise<number> {
    return (await this.latent(data, { ...options, exact: true })).logLikelihood;
  }

  /** p(u | y) at every cell and step. The steps need not be those of the fit. */
  async posterior(data: PpcaData, options: PosteriorOptions = {}): Promise<Posterior> {
    checkOptions({ ...inferShape, denoise: flag }, options);
    return this.#present(await inThread('inferGrid', [this.#plain, data], options));
  }

  /** p(u | y) of the first variable, at any places and times. */
  async predict(data: PpcaData, places: Places, options: InferOptions = {}): Promise<Prediction> {
    checkOptions(inferShape, options);
    return this.#present(await inThread('inferPlaces', [this.#plain, data, places], options));
  }

  /** Draws z and u together, over all steps, from the prior or from the posterior. */
  async draw(options: DrawOptions = {}): Promise<Draw[]> {
    checkOptions(
      { ...runShape, count: whole(1, limits.samples), given: z.any(), times: z.any(), exact: flag },
      options,
    );
    const { given, ...rest } = options;
    return inThread('drawMany', [this.#plain, given], rest);
  }

  get #plain(): PlainState {
    return flatten(this.#state);
  }

  async #present<Result extends Unpresented<LatentPosterior>>({
    moments,
    ...result
  }: Result): Promise<Omit<Result, 'moments'> & LatentPosterior> {
    const { width } = this.#state.model;
    const present = presenter(this.#state);
    const latent: Gaussian[] = [];
    await forEach(
      result.times.length,
      (step) => latent.push(present(moments.subarray(step * width * width))),
      width * width,
    );
    return { ...result, latent, scores: latent.map(({ mean }) => mean) };
  }

  describe(): PpcaDescription {
    const { space, model, log } = this.#state;
    const [{ station: _station, noise, ...covariance }] = model.residual.covariances;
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
      ...covariance,
      measurementVariance: noise * covariance.variance,
      log,
      explained: sum(explained),
      converged,
      validationRmse: validation?.rmse ?? null,
    };
  }

  toBytes(): Promise<Uint8Array> {
    return encodePpca(this.#state, this.summary);
  }
}

/** Fits probabilistic PCA to fields, points, rows of numbers or your own linear observations. */
export async function fitPpca(data: PpcaData, options: PpcaOptions = {}): Promise<PpcaModel> {
  checkOptions(ppcaShape, options);
  const { state, summary } = await inThread('learn', [data], options);
  return PpcaModel.of(revive(state), summary);
}
