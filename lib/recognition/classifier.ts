// A linear classifier on the pyramids of parts. A fifth of the images first decides whether mirror
// images are fair examples, which they are not for letters, and how far scores can be trusted.
import type { Backend } from '../backend/backend.js';
import { addTo, argmax, columnMeans, dot, mean, range, rows } from '../core/arrays.js';
import type { Draws } from '../core/draws.js';
import type { RunOptions } from '../core/options.js';
import { fitMargins, type Linear } from './margin.js';

const ITERATIONS = 60;
/** The prior variance of a score. */
const FREEDOM = 8;
const HELD_OUT = 5;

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
  const features = examples.length / labels.length / 2;
  const centre = columnMeans(examples, features);
  for (const example of rows(examples, features)) addTo(example, centre, -1);
  const variance = FREEDOM / (mean(rows(examples, features).map((example) => dot(example, example))) || 1);
  const members = range(classes).map((label) =>
    draws.some(range(labels.length).filter((i) => labels[i] === label)),
  );
  const heldOut = members.flatMap((own) => own.slice(0, Math.floor(own.length / HELD_OUT)));

  /** A classifier for each entry of `mirrors`, in the same passes. */
  const fit = (mirrors: readonly boolean[], skipped: ReadonlySet<number>, stage: string): Promise<Linear> => {
    const width = mirrors.length * classes;
    const targets = new Float32Array(2 * labels.length * width).map((_, i) => {
      const [example, output] = [Math.floor(i / width), i % width];
      const [image, mirror] = [example >> 1, mirrors[Math.floor(output / classes)]];
      const share = skipped.has(image) ? 0 : mirror ? 1 : 2 - 2 * (example % 2);
      // A rare class's few examples count for more.
      return labels[image] === output % classes
        ? share * Math.sqrt(labels.length / members[labels[image]].length)
        : -share;
    });
    const prior = (weights: Float32Array): Float32Array => weights.map((weight) => weight * variance);
    return fitMargins(backend, { examples, features, targets, prior, iterations: ITERATIONS }, (done) => {
      signal?.throwIfAborted();
      onProgress?.({ stage, done, total: ITERATIONS });
    });
  };

  let choice = { mirrored: true, gain: 4, loss: 0, validationAccuracy: null as number | null };
  if (heldOut.length > 0) {
    const scores = rows((await fit([true, false], new Set(heldOut), 'validate')).scores, classes);
    const [mirror, plain] = [true, false].map((mirrored) => {
      const unseen = heldOut.map((i) =>
        mirrored ? scores[4 * i].map((score, k) => (score + scores[4 * i + 2][k]) / 2) : scores[4 * i + 1],
      );
      const truth = heldOut.map((i) => labels[i]);
      const validationAccuracy = mean(unseen.map((own, i) => Number(argmax(own) === truth[i])));
      return { mirrored, validationAccuracy, ...calibrate(unseen, truth) };
    });
    choice = plain.loss < mirror.loss ? plain : mirror;
  }
  const { weights, biases } = await fit([choice.mirrored], new Set(), 'classifier');
  return {
    weights: weights.map((weight) => weight * choice.gain),
    biases: biases.map((bias) => bias * choice.gain),
    centre,
    mirrored: choice.mirrored,
    validationAccuracy: choice.validationAccuracy,
  };
}
