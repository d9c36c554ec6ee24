// A linear classifier on the pyramids of parts. A fifth of the images first decides whether mirror
// images are fair examples, which they are not for letters, and how far scores can be trusted.
import { addTo, argmax, dot, mean, range, rows, scale } from '../../../core/arrays.js';
import type { Draws } from '../../../core/draws.js';
import type { RunOptions } from '../../../core/options.js';
import { breathe } from '../../../core/tasks.js';
import { meanRow, rowProducts, times } from '../../kernels/algebra.js';
import type { Backend } from '../../kernels/backend.js';
import { fitMargins, type Margins } from './margin.js';

const ITERATIONS = 60;
/** The prior variance of a score. */
const FREEDOM = 8;
const HELD_OUT = 5;
const GRAM_SIDE = 6000;

export interface Classifier {
  /** The mean example. */
  centre: Float32Array;
  /** Class x feature. On centred examples, with the biases, they give log odds. */
  weights: Float32Array;
  biases: Float32Array;
  mirrored: boolean;
  /** Null if no class has enough images to spare one. */
  validationAccuracy: number | null;
}

export function probabilitiesOf(scores: Float32Array): Float32Array {
  const highest = scores[argmax(scores)];
  const odds = scores.map((score) => Math.exp(score - highest));
  const total = mean(odds) * odds.length;
  return odds.map((value) => value / total);
}

/** The factor that makes the scores the likeliest log probabilities, and the loss there. One mistake is assumed. */
function calibrate(
  scores: readonly Float32Array[],
  labels: readonly number[],
): { gain: number; loss: number } {
  const doubt = 1 / (labels.length + 2);
  const tries = range(13).map((step) => {
    const gain = 2 ** (step / 3);
    const losses = scores.map((own, i) => {
      const logs = probabilitiesOf(own.map((score) => score * gain)).map((p) => Math.log(p + 1e-30));
      return -(1 - doubt) * logs[labels[i]] - doubt * mean(logs);
    });
    return { gain, loss: mean(losses) };
  });
  return tries[argmax(tries.map(({ loss }) => -loss))];
}

/** Rows 2i and 2i + 1 of `examples` are image i and its mirror image. They are centred in place. */
export async function fitClassifier(
  backend: Backend,
  examples: Float32Array,
  labels: readonly number[],
  classes: number,
  draws: Draws,
  { signal, onProgress }: RunOptions,
): Promise<Classifier> {
  const count = 2 * labels.length;
  const features = examples.length / count;
  const centre = await meanRow(backend, examples, features);
  let squares = 0;
  for (const example of rows(examples, features)) {
    await breathe(signal);
    addTo(example, centre, -1);
    squares += dot(example, example);
  }
  const variance = (FREEDOM * count) / (squares || count);
  const weightsOf = (shares: Float32Array): Promise<Float32Array> =>
    times(
      backend,
      shares.map((share) => share * variance),
      examples,
      count,
    );
  // The examples' products with each other save two passes over them at every step.
  const gram =
    count <= Math.min(features, GRAM_SIDE)
      ? await rowProducts(backend, examples, examples, features)
      : undefined;
  const scoresOf = async (shares: Float32Array): Promise<Float32Array> =>
    gram
      ? scale(await times(backend, shares, gram, count), variance)
      : rowProducts(backend, await weightsOf(shares), examples, features);
  const members = range(classes).map((label) =>
    draws.some(range(labels.length).filter((i) => labels[i] === label)),
  );
  const heldOut = members.flatMap((own) => own.slice(0, Math.floor(own.length / HELD_OUT)));

  /** A classifier for each entry of `mirrors`, in the same passes. */
  const fit = (
    mirrors: readonly boolean[],
    skipped: ReadonlySet<number>,
    stage: string,
  ): Promise<Margins> => {
    const targets = new Float32Array(mirrors.length * classes * count).map((_, i) => {
      const example = i % count;
      const output = (i - example) / count;
      const [image, mirror] = [example >> 1, mirrors[Math.floor(output / classes)]];
      const share = skipped.has(image) ? 0 : mirror ? 1 : 2 - 2 * (example % 2);
      // A rare class's few examples count for more.
      return labels[image] === output % classes
        ? share * Math.sqrt(labels.length / members[labels[image]].length)
        : -share;
    });
    return fitMargins({ targets, examples: count, scoresOf, iterations: ITERATIONS }, (done) => {
      signal?.throwIfAborted();
      onProgress?.({ stage, done, total: ITERATIONS });
    });
  };

  let choice = { mirrored: true, gain: 4, loss: 0, validationAccuracy: null as number | null };
  if (heldOut.length > 0) {
    const scores = rows((await fit([true, false], new Set(heldOut), 'validate')).scores, count);
    const [mirror, plain] = [true, false].map((mirrored) => {
      const unseen = heldOut.map((i) =>
        Float32Array.from(range(classes), (k) =>
          mirrored ? (scores[k][2 * i] + scores[k][2 * i + 1]) / 2 : scores[classes + k][2 * i],
        ),
      );
      const truth = heldOut.map((i) => labels[i]);
      const validationAccuracy = mean(unseen.map((own, i) => Number(argmax(own) === truth[i])));
      return { mirrored, validationAccuracy, ...calibrate(unseen, truth) };
    });
    choice = plain.loss < mirror.loss ? plain : mirror;
  }
  const { shares, biases } = await fit([choice.mirrored], new Set(), 'classifier');
  return {
    weights: await weightsOf(scale(shares, choice.gain)),
    biases: biases.map((bias) => bias * choice.gain),
    centre,
    mirrored: choice.mirrored,
    validationAccuracy: choice.validationAccuracy,
  };
}
