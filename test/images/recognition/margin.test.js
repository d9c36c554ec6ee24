import test from 'ava';
import { rows } from '../../../dist/core/arrays.js';
import { times as product } from '../../../dist/images/kernels/algebra.js';
import { openCpu } from '../../../dist/images/kernels/open.js';
import { inverseOf, leaveEachOut, targetsOf } from '../../../dist/images/recognition/classes/ridge.js';
import { fitMargins } from '../../../dist/images/recognition/margin.js';
import { combine, dot, times } from '../../reference/algebra.js';
import { close, seeded, split } from '../../support/numbers.js';

test('each output reaches the point where its objective has no slope', async (t) => {
  const [count, features, random] = [40, 6, seeded(1)];
  const examples = random.floats(count * features);
  const vectors = split(examples, features);
  const targets = random
    .floats(2 * count)
    .map((value, i) => (i % 7 === 0 ? 0 : value + vectors[i % count][0]));
  const variances = [0.1, 0.5, 1, 2, 3, 4];
  const weightsOf = (shares) =>
    split(shares, count).map((own) => combine(vectors, own).map((sum, j) => sum * variances[j]));
  const scoresOf = async (shares) =>
    Float32Array.from(weightsOf(shares).flatMap((weights) => [...times(vectors, weights)]));
  const fit = await fitMargins({ targets, examples: count, scoresOf, iterations: 40 }, () => {});

  for (const [k, weights] of weightsOf(fit.shares).entries()) {
    // At the least of the sum of |target| * hinge² and weight² / variance, the two slopes cancel.
    const pull = new Float64Array(features + 1);
    for (const [i, example] of vectors.entries()) {
      const [target, score] = [targets[k * count + i], dot(example, weights) + fit.biases[k]];
      t.true(Math.abs(score - fit.scores[k * count + i]) < 1e-3);
      [...example, 1].forEach(
        (value, j) => (pull[j] += target * Math.max(0, 1 - Math.sign(target) * score) * value),
      );
    }
    close(t, [...weights.map((weight, j) => weight / variances[j]), fit.biases[k]], pull, 1e-2);
  }
});

test('leaving each example out in closed form is refitting without it, by a solve or by conjugate gradients', async (t) => {
  const backend = await openCpu();
  const [count, width, ridge] = [9, 5, 0.03];
  const examples = rows(seeded(3).floats(count * width), width);
  const labels = examples.map((_, i) => i % 3);
  const gramOf = (some) => Float32Array.from(some.flatMap((a) => some.map((b) => dot(a, b))));
  const { unseen } = await leaveEachOut(
    backend,
    await inverseOf(backend, gramOf(examples), count),
    labels,
    3,
  );
  for (const out of [0, 4]) {
    const kept = examples.filter((_, i) => i !== out);
    const { shares, biases } = await fitMargins(
      {
        targets: targetsOf(labels.toSpliced(out, 1), 3).map((target) => target / ridge),
        examples: count - 1,
        hinge: false,
        scoresOf: (own) => product(backend, own, gramOf(kept), count - 1),
        iterations: 30,
      },
      () => {},
    );
    const products = kept.map((example) => dot(example, examples[out]));
    close(
      t,
      unseen[out],
      rows(shares, count - 1).map((own, k) => dot(own, products) + biases[k]),
      2e-3,
    );
  }
});
