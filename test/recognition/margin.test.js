import test from 'ava';
import { openCpu } from '../../dist/backend/open.js';
import { fitMargins } from '../../dist/recognition/margin.js';
import { dot } from '../reference/algebra.js';
import { close, seeded, split } from '../support/numbers.js';

test('each output reaches the point where its objective has no slope', async (t) => {
  const [count, features, random] = [40, 6, seeded(1)];
  const examples = random.floats(count * features);
  const targets = random
    .floats(count * 2)
    .map((value, i) => (i % 7 === 0 ? 0 : value + examples[3 * (i - (i % 2))]));
  const variances = [0.1, 0.5, 1, 2, 3, 4];
  const prior = (weights) => weights.map((weight, j) => weight * variances[j]);
  const fit = await fitMargins(
    await openCpu(),
    { examples, features, targets, prior, iterations: 40 },
    () => {},
  );

  for (const [k, weights] of split(fit.weights, features).entries()) {
    // At the least of the sum of |target| * hinge² and weight² / variance, the two slopes cancel.
    const pull = new Float64Array(features + 1);
    for (const [i, example] of split(examples, features).entries()) {
      const [target, score] = [targets[2 * i + k], dot(example, weights) + fit.biases[k]];
      t.true(Math.abs(score - fit.scores[2 * i + k]) < 1e-4);
      [...example, 1].forEach(
        (value, j) => (pull[j] += target * Math.max(0, 1 - Math.sign(target) * score) * value),
      );
    }
    close(t, [...weights.map((weight, j) => weight / variances[j]), fit.biases[k]], pull, 1e-2);
  }
});
