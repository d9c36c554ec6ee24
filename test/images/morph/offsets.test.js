import test from 'ava';
import { randomKey } from '../../../dist/addon/random.js';
import { anneal } from '../../../dist/images/frame/anneal.js';
import { Dictionary } from '../../../dist/images/frame/dictionary.js';
import { withUnitNoise } from '../../../dist/images/frame/reference.js';
import { combine, times } from '../../reference/algebra.js';
import { basisOf } from '../../reference/convolve.js';
import * as exact from '../../reference/exact.js';
import { filtersOf } from '../../reference/filters.js';
import { agrees, close, estimate, seeded, split } from '../../support/numbers.js';
import { onEachTarget } from '../../support/targets.js';

const spec = { scales: [0.3], dog: [] };
const size = { width: 20, height: 9 };
/** Apart, so that their four parts are orthonormal. */
const wavelets = [
  { filter: 0, y: 4, x: 4 },
  { filter: 5, y: 4, x: 15 },
];

onEachTarget(
  'chains about an offset have the exact moments, signs and log Z',
  async (t, backend, { emulated }) => {
    const count = emulated ? 150 : 4000;
    const weights = Float32Array.of(1, 0.5, -0.6, 0.8);
    const kinds = [
      [0.4, -3, 1, 0],
      [-0.4, 0.2, -2, 6],
    ];
    const offsets = Float32Array.from({ length: 4 * count }, (_, i) => kinds[(i >> 2) % 2][i % 4]);
    const schedule = Float32Array.from(
      Array.from({ length: 16 }, (_, stage) => [Math.min(1, (stage + 1) / 10), 0.3, 5]).flat(),
    );
    const sampler = await backend.createSampler(
      await backend.createBasis(new Dictionary(spec), size, wavelets),
    );
    const { responses, logWeights } = await anneal(sampler, weights, schedule, {
      key: randomKey(1, 0),
      count,
      offsets,
    });
    kinds.forEach((own, kind) => {
      const isOwn = (_, chain) => chain % 2 === kind;
      const chains = split(responses, 4).filter(isOwn);
      const laws = own.map((offset, i) => exact.aboutOffset(weights[i], offset));
      laws.forEach(({ meanAbs, mean }, i) => {
        agrees(t, estimate(chains.map((r) => Math.abs(r[i]))), meanAbs);
        agrees(t, estimate(chains.map((r) => r[i])), mean);
      });
      const logZ = laws.reduce((total, law) => total + law.logZ, 0);
      agrees(t, estimate([...logWeights].filter(isOwn).map((value) => Math.exp(value - logZ))), 1);
    });
  },
);

onEachTarget('a basis gives responses and sums of wavelets', async (t, backend) => {
  const basis = await backend.createBasis(new Dictionary(spec), size, wavelets);
  const expected = basisOf(filtersOf(spec), wavelets, size);
  const image = seeded(1).floats(180);
  close(t, await basis.analyze(image), times(expected, image), 1e-5);
  close(t, await basis.combine(image.slice(0, 4)), combine(expected, image.slice(0, 4)), 1e-5);
});

test('the size of a response with unit noise is that of a folded normal', (t) => {
  for (let r = 0; r < 5; r += 0.1)
    t.true(Math.abs(withUnitNoise(r) - exact.aboutOffset(0, r).meanAbs) < 0.003, `${r}`);
});
