import test from 'ava';
import { fitMargins } from '../../../dist/images/recognition/groups/margin.js';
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
