// Variational EM. The objective is the log likelihood, plus W's log prior, less the Occam factor of
// prior.ts. A component that the data do not support fades, and is dropped.
import { addTo, dot, mean, tabulate } from '../../core/arrays.js';
import { loadMatrices } from '../../core/libraries.js';
import { fitTimescales } from '../covariance/timescales.js';
import { atEveryStep, between, type Observations } from '../data/observations.js';
import type { Residual } from '../data/space.js';
import type { Engine, Latents, Loadings, Observed } from '../inference/engine.js';
import { rowSquares, secondMoments, sumBlocks } from '../algebra/blocks.js';
import { congruent, diagonalOf, pad, unpad, type Matrix } from '../../core/matrices.js';
import { Misses } from '../selection/misses.js';
import { bestBasis, changeOf, keepColumns } from './basis.js';
import { Spectrum, type ColumnPrior, type Curvature } from './prior.js';

export interface Parameters extends Loadings {
  residual: Residual;
  /** Of the mean, then of each component. They are all zero for maximum likelihood. */
  priors: ColumnPrior[];
}

export interface EmSettings {
  /** What the M-step learns of Σ_u: a scale that the noise shares, or the variance of each variable or cell. */
  learn: 'nothing' | 'scale' | 'variables' | 'cells';
  observedSites: number;
  /** False leaves W's prior out. */
  prior: boolean;
  /** Values that were hidden, at the same steps. EM also stops when their error no longer falls. */
  hidden?: Observations;
  prune: boolean;
  timescales: boolean;
  iterations: number;
  /** It stops when the objective gains less than this for each observation. */
  tolerance: number;
  onIteration?: () => void;
}

export interface Expectation {
  objective: number;
  /** The cost of the errors in the hidden values. */
  cost: number;
  latents: Latents;
  /** E[z z'] at each step. */
  seconds: Float64Array;
  /** The sums over steps of E[residual z'], and of each node's E[residual²]. */
  cross: Float64Array;
  squares: Float64Array;
  /** P W, and the sum over columns of w' (prior precision) w. */
  curved?: Float64Array;
  energy: number;
}

/** The observations and the prior's matrices, under one residual. */
export interface Stage {
  observed: Observed;
  curvature?: Curvature;
}

/** A component is dropped when the data fix less than about one number of it. */
const FADED = 1;
const LEAST_SCALE = 1e-12;
const LEAST_LOCAL = 1e-6;

const spectrumOf = (
  { engine }: Observed,
  residual: Residual,
  { observedSites, prior }: EmSettings,
): Spectrum | undefined => (prior ? new Spectrum(engine.space, residual, observedSites) : undefined);

/** With `given` moments, z is taken as known. */
export async function expect(
  { observed, curvature }: Stage,
  parameters: Parameters,
  settings: EmSettings,
  given?: Float64Array,
): Promise<Expectation> {
  const { engine } = observed;
  const { algebra, space } = engine;
  const { hidden } = settings;
  const misses = hidden && new Misses(engine, observed.observations, hidden);
  const { width, scale, priors, loadings, residual } = parameters;
  const cross = new Float64Array(space.nodes * width);
  const squares = new Float64Array(space.nodes);
  const zeros =
    settings.learn === 'variables' || settings.learn === 'cells' ? new Float64Array(cross.length) : undefined;
  const spectrum = spectrumOf(observed, residual, settings);
  const penalty = new Float64Array(width);
  const seconds = new Float64Array(observed.steps * width * width);
  let occam = 0;
  priors.forEach((prior, k) => {
    // The factor is concave in the support, so its tangent bounds it and leaves z Gaussian.
    penalty[k] = spectrum?.penalty(prior) ?? 0;
    occam += (spectrum?.occam(prior) ?? 0) - settings.observedSites * penalty[k] * prior.support;
  });
  const latents = await observed.sweep(
    { ...parameters, penalty },
    {
      moments: given,
      targetsOf: zeros && (({ count }) => atEveryStep(space.nodes, count)),
      async visit({ run, moments, targets }) {
        const own = seconds.subarray(run.first * width * width).subarray(0, moments.length);
        await algebra.accumulate(run, secondMoments(moments, width, own), cross);
        if (hidden) {
          const wanted = between(hidden, run.first, run.first + run.count);
          misses?.add(
            (await observed.system.predict(run, loadings, moments, wanted)).means,
            run.first,
            run.count,
          );
        }
        if (!zeros || !targets) return;
        const { means, variances } = await observed.system.predict(run, zeros, moments, targets);
        const { probes, spreads } = targets;
        for (let i = 0; i < probes.length; i++)
          squares[probes[i]] += means[i] ** 2 + variances[i] + scale * spreads[i];
      },
    },
  );
  const curved = await curvature?.system.measure(loadings, width);
  const energy = priors.reduce(
    (sum, { strength, smoothing }, k) =>
      sum + strength * latents.gram[k * width + k] + smoothing * (curved?.gram[k * width + k] ?? 0),
    0,
  );
  const objective = (await observed.logLikelihood(latents, scale)) - (energy / scale + occam) / 2;
  return {
    objective,
    cost: misses?.cost ?? 0,
    latents,
    seconds,
    cross,
    squares,
    energy,
    curved: curved?.pulled,
  };
}

/** The M-step of independent residuals. */
function fitLocal(
  engine: Engine,
  { covariances, local }: Residual,
  each: boolean,
  variances: Float64Array,
): Residual {
  const { owners, firsts } = engine.space;
  const shares = variances.map((variance, node) => variance / covariances[owners[node]].variance);
  if (!each)
    covariances.forEach((_, v) =>
      shares.fill(mean(shares.subarray(firsts[v], firsts[v + 1])), firsts[v], firsts[v + 1]),
    );
  return {
    covariances,
    local: shares.map((share, node) => Math.max(share, Math.min(LEAST_LOCAL, local[node]))),
  };
}

export interface Step {
  parameters: Parameters;
  /** How the loadings moved. */
  motion: Float64Array;
}

/**
 * Moves each column of W on its own, as if z had the diagonal second moments `bounds`, which exceed the
 * true ones. With `gains`, it also gives what that takes off each node's squares, for a diagonal Q.
 */
async function moveLoadings(
  { observed: { engine, system }, curvature }: Stage,
  { loadings, width, priors }: Parameters,
  { cross, curved }: Expectation,
  bounds: number[],
): Promise<{ motion: Float64Array; gains: () => Float64Array }> {
  const strengths = priors.map(({ strength }) => strength);
  const stiffnesses = strengths.map((strength, k) => strength + bounds[k]);
  const ones = strengths.map(() => 1);
  const over = (amounts: number[], sign = 1): number[] =>
    amounts.map((amount, k) => (sign * amount) / stiffnesses[k]);
  const scaling = (amounts: number[], sign = 1): Float64Array => pad(diagonalOf(over(amounts, sign)), width);
  const plain = await engine.multiply(cross, scaling(ones), curvature && engine.scratch(width));
  await engine.multiply(loadings, scaling(strengths, -1), plain);
  const gains = (): Float64Array =>
    addTo(rowSquares(plain, width, stiffnesses), rowSquares(loadings, width, strengths), -1);
  if (!curvature || !curved) return { motion: plain, gains };
  const { pulled } = await system.pull(plain, width);
  const smoothings = priors.map(({ smoothing }) => smoothing);
  await engine.multiply(curved, scaling(smoothings, -1), pulled);
  return { motion: await curvature.divide(pulled, over(smoothings)), gains };
}

export interface Acceleration {
  /** W keeps this share of its last motion. */
  momentum?: { share: number; motion: Float64Array };
  /** Whether z may be turned to its best basis, and faded components dropped. */
  rotate?: boolean;
  prune?: boolean;
}

/** The M-step. Without acceleration, it cannot lower the objective. */
export async function maximize(
  stage: Stage,
  from: Parameters,
  expectation: Expectation,
  settings: EmSettings,
  { momentum, rotate, prune }: Acceleration = {},
): Promise<Step> {
  const { observed, curvature } = stage;
  const { engine, counts, observations, steps } = observed;
  const { rank, width } = from;
  const { observedSites, learn } = settings;
  const { latents, seconds } = expectation;
  const size = rank + 1;
  const square = width * width;
  const total = sumBlocks(seconds, square);
  const seen = sumBlocks(seconds, square, counts);
  const products = unpad(total, width, size);
  const fitted = (dot(latents.evidence, seconds) + expectation.energy) / observations.probes.length;
  const scale = learn === 'scale' ? Math.max(fitted, Math.min(LEAST_SCALE, from.scale)) : from.scale;

  const roots = products.diag().map(Math.sqrt);
  const bounds = roots.map((root, a) =>
    roots.reduce((sum, other, b) => sum + (Math.abs(products.get(a, b)) * root) / other, 0),
  );
  const { motion, gains } = await moveLoadings(stage, from, expectation, bounds);
  let { residual, timescales } = from;
  if (learn === 'variables' || learn === 'cells') {
    const variances = gains().map((gain, node) => (expectation.squares[node] - gain) / steps);
    residual = fitLocal(engine, residual, learn === 'cells', variances);
  }
  if (momentum) addTo(motion, momentum.motion, momentum.share);
  const loadings = addTo(from.loadings.slice(), motion);
  if (settings.timescales) timescales = fitTimescales(observations.times, timescales, width, latents);

  let gram = unpad(await gramOf(observed, from.residual, residual, loadings, width), width, size).div(scale);
  const bending =
    curvature && unpad((await curvature.system.measure(loadings, width)).gram, width, size).div(scale);
  let support = unpad(seen, width, size).div(observedSites);
  let basis: Matrix | undefined;
  let { priors } = from;
  if (rotate && rank > 0 && !curvature && timescales.every((timescale) => timescale === 0)) {
    basis = bestBasis(products, gram, priors[0].strength);
    gram = congruent(gram, basis);
    support = congruent(support, loadMatrices().inverse(basis).transpose());
  }
  const spectrum = spectrumOf(observed, residual, settings);
  if (spectrum)
    priors = priors.map((prior, k) =>
      spectrum.fit({ ...prior, support: support.get(k, k) }, gram.get(k, k), bending?.get(k, k) ?? 0),
    );
  const penalties = priors.map((prior) => spectrum?.penalty(prior) ?? 0);
  const kept = priors.flatMap((prior, k) =>
    prune && k > 0 && (spectrum?.occam(prior) ?? FADED) < FADED ? [] : [k],
  );
  const penalty = Float64Array.from({ length: width }, (_, k) => penalties[k] ?? 0);
  const parameters = { rank, width, loadings, scale, residual, timescales, priors, penalty };
  if (!basis && kept.length === size) return { parameters, motion };
  const change = changeOf(parameters, kept, basis);
  return {
    parameters: await keepColumns(engine, parameters, kept, change),
    motion: await engine.multiply(motion, change),
  };
}

/** W'Q W under a residual that may have changed, in which case Q is diagonal. */
async function gramOf(
  observed: Observed,
  before: Residual,
  after: Residual,
  loadings: Float64Array,
  width: number,
): Promise<Float64Array> {
  const gains =
    after === before ? undefined : before.local.map((share, node) => Math.sqrt(share / after.local[node]));
  const columns = gains
    ? tabulate(loadings.length, (i) => loadings[i] * gains[Math.floor(i / width)])
    : loadings;
  return (await observed.system.measure(columns, width)).gram;
}

/** Fits W's priors again, after the residual that they are measured by has changed. */
export async function refitPriors(
  { observed, curvature }: Stage,
  from: Parameters,
  settings: EmSettings,
): Promise<Parameters> {
  const { loadings, width, scale } = from;
  const spectrum = spectrumOf(observed, from.residual, settings);
  if (!spectrum) return from;
  const energies = await observed.system.measure(loadings, width);
  const bends = await curvature?.system.measure(loadings, width);
  const priors = from.priors.map((prior, k) => {
    const energy = energies.gram[k * width + k] / scale;
    const bending = (bends?.gram[k * width + k] ?? 0) / scale;
    for (let i = 0; i < 3; i++) prior = spectrum.fit(prior, energy, bending);
    return prior;
  });
  return {
    ...from,
    priors,
    penalty: from.penalty.map((_, k) => (k < priors.length ? spectrum.penalty(priors[k]) : 0)),
  };
}
