// Ridge regression of the labels on the parts' scores. With the examples' Gram matrix G and H = inverse(G + ridge),
// an example that was left out would score y - (H y) / diag(H). Those scores decide whether mirror images are fair
// examples, which they are not for letters, how far scores can be trusted, and what no class fits.
import { argmax, mean, range, rows, scale, sum } from '../../../core/arrays.js';
import type { Draws } from '../../../core/draws.js';
import { mapFew } from '../../../core/map-few.js';
import type { RunOptions } from '../../../core/options.js';
import { invert, rowProducts, times } from '../../kernels/algebra.js';
import type { Backend } from '../../kernels/backend.js';
import { fitMargins } from '../margin.js';
import { averageViews, examplesOf, type Examples, type Scored } from './examples.js';
import type { Linear } from './linear.js';
import { learnNovelty, NOVELTY_IMAGES, thinned, type Novelty } from './novelty.js';

/** Against examples of unit length. From 0.01 to 0.1, the animal faces' training half scores alike. */
const RIDGE = 0.03;
/** The cost of a solve is the cube of the examples. Past so many, conjugate gradients give the weights. */
const MOST_SOLVED = 3000;
const ITERATIONS = 60;
/** From scores to log odds, where no image can be spared to find it. */
const USUAL_GAIN = 4;
/** Otherwise it is one of these, from 1 to 16. */
const GAINS = range(13).map((step) => 2 ** (step / 3));

export interface Classifier {
  /** It gives log odds. */
  linear: Linear;
  novelty: Novelty;
  mirrored: boolean;
  /** Null if no class has an image to spare. */
  validationAccuracy: number | null;
}

export function probabilitiesOf(scores: Float32Array): Float32Array {
  const highest = scores[argmax(scores)];
  const odds = scores.map((score) => Math.exp(score - highest));
  const total = sum(odds);
  return odds.map((value) => value / total);
}

/** The factor that makes the scores the likeliest log probabilities, and the loss there. One mistake is assumed. */
function calibrate(
  scores: readonly Float32Array[],
  labels: readonly number[],
): { gain: number; loss: number } {
  const doubt = 1 / (labels.length + 2);
  const tries = GAINS.map((gain) => {
    const losses = scores.map((own, i) => {
      const logs = probabilitiesOf(own.map((score) => score * gain)).map((p) => Math.log(p + 1e-30));
      return -(1 - doubt) * logs[labels[i]] - doubt * mean(logs);
    });
    return { gain, loss: mean(losses) };
  });
  return tries[argmax(tries.map(({ loss }) => -loss))];
}

/** Class x example: 1 for its own class, and otherwise -1. */
export function targetsOf(labels: readonly number[], classes: number): Float32Array {
  const targets = new Float32Array(classes * labels.length).fill(-1);
  labels.forEach((label, i) => (targets[label * labels.length + i] = 1));
  return targets;
}

/** H, from a Gram matrix. The 1 that is added throughout is the biases' prior variance. */
export function inverseOf(
  backend: Backend,
  gram: Float32Array,
  count: number,
  ridge = RIDGE,
): Promise<Float32Array> {
  const system = gram.map((product) => product + 1);
  for (let i = 0; i < gram.length; i += count + 1) system[i] += ridge;
  return invert(backend, system, count);
}

/** Each class's shares of the examples, which make its weights, and each example's scores were it left out. */
export async function leaveEachOut(
  backend: Backend,
  inverse: Float32Array,
  labels: readonly number[],
  classes: number,
): Promise<{ shares: Float32Array; unseen: Float32Array[] }> {
  const count = labels.length;
  const targets = targetsOf(labels, classes);
  const shares = await times(backend, targets, inverse, count);
  const unseen = labels.map((_, i) =>
    new Float32Array(classes).map(
      (__, k) => targets[k * count + i] - shares[k * count + i] / inverse[i * (count + 1)],
    ),
  );
  return { shares, unseen };
}

async function linearOf(
  backend: Backend,
  { directions, centre }: Examples,
  shares: Float32Array,
): Promise<Linear> {
  const count = directions.length / centre.length;
  return {
    centre,
    weights: await times(backend, shares, directions, count),
    biases: Float32Array.from(rows(shares, count), sum),
  };
}

interface Validated {
  examples: Examples;
  /** The first examples as they were given, thinned. */
  thin: Float32Array[];
  shares: Float32Array;
  /** Each image's scores were it left out, unless it is the only one of its class. */
  unseen: (Float32Array | undefined)[];
  gain: number;
  loss: number;
  accuracy: number | null;
}

/** A fit to the first examples, and how well it labels those that it is not shown. It takes over the scores. */
async function validate(
  backend: Backend,
  scores: Float32Array,
  allLabels: readonly number[],
  classes: number,
): Promise<Validated> {
  const labels = allLabels.slice(0, MOST_SOLVED);
  const width = scores.length / allLabels.length;
  const thin = await mapFew(rows(scores, width).slice(0, NOVELTY_IMAGES), thinned);
  const examples = await examplesOf(backend, scores, width);
  const first = examples.directions.subarray(0, labels.length * width);
  const inverse = await inverseOf(backend, await rowProducts(backend, first, first, width), labels.length);
  const { shares, unseen: all } = await leaveEachOut(backend, inverse, labels, classes);
  const sizes = range(classes).map((k) => labels.filter((label) => label === k).length);
  const fit = {
    examples,
    thin,
    shares,
    unseen: all.map((own, i) => (sizes[labels[i]] > 1 ? own : undefined)),
  };
  const spared = range(labels.length).filter((i) => fit.unseen[i]);
  if (spared.length === 0) return { ...fit, gain: USUAL_GAIN, loss: 0, accuracy: null };
  const accuracy = mean(spared.map((i) => Number(argmax(all[i]) === labels[i])));
  return {
    ...fit,
    accuracy,
    ...calibrate(
      spared.map((i) => all[i]),
      spared.map((i) => labels[i]),
    ),
  };
}

/** The images are in a random order. It takes over their scores. */
export async function fitClassifier(
  backend: Backend,
  scored: Scored,
  labels: readonly number[],
  classes: number,
  draws: Draws,
  { signal, onProgress }: RunOptions,
): Promise<Classifier> {
  const width = scored.plain.length / labels.length;
  const views = [await averageViews(scored), scored.plain];
  const [both, plain] = await Promise.all(views.map((view) => validate(backend, view, labels, classes)));
  signal?.throwIfAborted();
  const chosen = plain.loss < both.loss ? plain : both;
  const { examples, gain } = chosen;
  let { shares } = chosen;
  if (labels.length > MOST_SOLVED) {
    const problem = {
      targets: scale(targetsOf(labels, classes), 1 / RIDGE),
      examples: labels.length,
      hinge: false,
      scoresOf: async (own: Float32Array) =>
        rowProducts(backend, (await linearOf(backend, examples, own)).weights, examples.directions, width),
      iterations: ITERATIONS,
    };
    ({ shares } = await fitMargins(problem, (done) => {
      signal?.throwIfAborted();
      onProgress?.({ stage: 'classifier', done, total: ITERATIONS });
    }));
  }
  const signs = {
    examples: chosen.thin,
    scores: chosen.unseen.slice(0, NOVELTY_IMAGES).map((own) => own && scale(own, gain)),
    contrasts: scored.contrasts,
  };
  return {
    linear: await linearOf(backend, examples, scale(shares, gain)),
    novelty: await learnNovelty(backend, signs, draws),
    mirrored: chosen === both,
    validationAccuracy: chosen.accuracy,
  };
}
