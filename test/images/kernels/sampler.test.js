import test from 'ava';
import { anneal, logZOf } from '../../../dist/images/frame/anneal.js';
import { Dictionary } from '../../../dist/images/frame/dictionary.js';
import { cholesky, dot, gramOf, times } from '../../reference/algebra.js';
import { basisOf } from '../../reference/convolve.js';
import * as exact from '../../reference/exact.js';
import { filtersOf } from '../../reference/filters.js';
import { energyOf, leapfrog, sparseModel, splitLeapfrog } from '../../reference/hmc.js';
import { acceptanceDraw, normals, threefry } from '../../reference/random.js';
import { agrees, close, estimate, seeded, split } from '../../support/numbers.js';
import { once, onEachTarget } from '../../support/targets.js';
import { randomKey } from '../../../dist/addon/random.js';

const spec = { scales: [0.3], dog: [7] };
const filters = filtersOf(spec);
const key = randomKey(2 ** 40 + 5, 3);
const scheduleOf = (stages, steps) =>
  new Float32Array(
    Array.from({ length: stages }, (_, t) => [
      Math.min(1, (t + 1) / (0.7 * stages)),
      1.5 / steps,
      steps,
    ]).flat(),
  );

async function run(backend, { size, wavelets, weights }, schedule, count, firstChain = 0) {
  const basis = await backend.createBasis(new Dictionary(spec), size, wavelets);
  const chains = await anneal(await backend.createSampler(basis), Float32Array.from(weights), schedule, {
    key,
    count,
    firstChain,
  });
  return { ...chains, basis, rows: split(chains.responses, basis.size) };
}

const meanAbs = (rows, i) => estimate(rows.map((responses) => Math.abs(responses[i])));

function logZEstimate(logWeights) {
  const { logZ } = logZOf(logWeights);
  return { mean: logZ, error: estimate([...logWeights].map((value) => Math.exp(value - logZ))).error };
}

test("the reference generator gives Random123's known answers", (t) => {
  t.deepEqual(threefry([0, 0, 0, 0], [0, 0, 0, 0]), [0x9c6ca96a, 0xe17eae66, 0xfc10ecd4, 0x5256a7d8]);
  t.deepEqual(
    threefry(
      [0x243f6a88, 0x85a308d3, 0x13198a2e, 0x03707344],
      [0xa4093822, 0x299f31d0, 0x082efa98, 0xec4e6c89],
    ),
    [0x59cd1dbb, 0xb8879579, 0x86b5d00c, 0xac8b6d84],
  );
});

// 75 weights in a tall image: more than two panels, with zeros in G and L.
const crowded = {
  size: { width: 9, height: 44 },
  wavelets: Array.from({ length: 39 }, (_, i) => ({
    filter: i % 13 === 5 ? 16 : (i * 7) % 16,
    y: i + 2,
    x: (i * 4) % 9,
  })),
  weights: seeded(1)
    .floats(75, 0.8)
    .map((weight) => weight + 0.7),
};
const followed = once(() => {
  const gram = gramOf(basisOf(filters, crowded.wavelets, crowded.size));
  const lower = cholesky(gram.map((row, i) => row.map((value, j) => value + (i === j ? 1e-7 : 0))));
  const model = sparseModel(lower, crowded.weights);
  return Array.from({ length: 11 }, (_, i) => {
    const chain = { x: normals(key, 100 + i, 0, 75), acceptance: [], logWeight: 0, accepted: [] };
    split(scheduleOf(3, 5), 3).forEach(([beta, angle, steps], t, stages) => {
      chain.logWeight += (beta - (t > 0 ? stages[t - 1][0] : 0)) * model.potential(chain.x);
      const start = { x: chain.x, p: normals(key, 100 + i, t + 1, 75) };
      const end = splitLeapfrog(model, start, { beta, angle, steps });
      chain.acceptance.push(
        Math.min(1, Math.exp(energyOf(model, start, { beta }) - energyOf(model, end, { beta }))),
      );
      chain.accepted.push(acceptanceDraw(key, 100 + i, t + 1) < chain.acceptance[t]);
      if (chain.accepted[t]) chain.x = end.x;
    });
    return { ...chain, responses: times(lower, chain.x) };
  });
});

onEachTarget('chains follow a float64 reference step for step', async (t, backend) => {
  const expected = followed();
  t.deepEqual(new Set(expected.flatMap(({ accepted }) => accepted)), new Set([true, false]));
  const chains = await run(backend, crowded, scheduleOf(3, 5), 11, 100);
  close(
    t,
    chains.responses,
    expected.flatMap(({ responses }) => [...responses]),
    1e-5,
  );
  close(
    t,
    chains.acceptance,
    expected.flatMap(({ acceptance }) => acceptance),
    1e-4,
  );
  close(
    t,
    chains.logWeights,
    expected.map(({ logWeight }) => logWeight),
    1e-5,
  );
});

onEachTarget('a chain depends on neither the threads nor the other chains', async (t, backend, { open }) => {
  const all = await run(backend, crowded, scheduleOf(4, 5), 19);
  const some = await run(await open(1), crowded, scheduleOf(4, 5), 3, 13);
  t.deepEqual(some.rows, all.rows.slice(13, 16));
  t.is(new Set(all.rows.map(([first]) => first)).size, 19);
});

onEachTarget('a NaN proposal is rejected', async (t, backend) => {
  const { responses, acceptance } = await run(
    backend,
    { ...crowded, weights: crowded.weights.map(() => 3e38) },
    scheduleOf(2, 4),
    3,
  );
  t.true(responses.every(Number.isFinite));
  t.deepEqual([...acceptance], [0, 0, 0, 0, 0, 0]);
});

onEachTarget(
  'orthonormal wavelets give the closed-form moments and log Z',
  async (t, backend, { emulated }) => {
    const weights = [-1.5, 0, 0.5, 1, 2, 3];
    const model = {
      size: { width: 30, height: 9 },
      wavelets: [4, 14, 24].map((x) => ({ filter: 0, y: 4, x })),
      weights,
    };
    const { rows, logWeights } = await run(backend, model, scheduleOf(40, 6), emulated ? 400 : 20_000);
    weights.forEach((weight, i) =>
      agrees(t, meanAbs(rows, i), exact.meanAbsOf(weight), `at weight ${weight}:`),
    );
    agrees(t, estimate(rows.map((responses) => responses[5])), 0, 'either sign:');
    agrees(t, logZEstimate(logWeights), exact.logZOf(weights), 'log Z:');
  },
);

const pair = {
  size: { width: 9, height: 7 },
  wavelets: [3, 4].map((x) => ({ filter: 16, y: 3, x })),
  weights: [1.5, -0.6],
};
const integrated = once(() =>
  exact.coupledPair(dot(...basisOf(filters, pair.wavelets, pair.size)), pair.weights),
);
onEachTarget('a coupled pair gives the moments and log Z of quadrature', async (t, backend, { emulated }) => {
  const { rows, logWeights } = await run(backend, pair, scheduleOf(30, 6), emulated ? 400 : 20_000);
  integrated().means.forEach((mean, i) => agrees(t, meanAbs(rows, i), mean));
  agrees(t, logZEstimate(logWeights), integrated().logZ);
});

const tangled = {
  size: { width: 7, height: 6 },
  wavelets: [0, 1, 3, 16].map((filter, i) => ({ filter, y: 2 + (i % 2), x: 3 })),
  weights: [0.7, 0.4, -0.3, 0.6, 0.5, 0.2, 0.8],
};
const onPixels = once(() => {
  const basis = basisOf(filters, tangled.wavelets, tangled.size);
  const model = sparseModel(basis, tangled.weights);
  const random = seeded(4);
  const noise = () => Float64Array.from(random.floats(42));
  return Array.from({ length: 1500 }, () => {
    let x = noise();
    for (let transition = 0; transition < 12; transition++) {
      const start = { x, p: noise() };
      const end = leapfrog(model, start, { stepSize: 0.25, steps: 6 });
      if (Math.log(random.uniform()) < energyOf(model, start, {}) - energyOf(model, end, {})) x = end.x;
    }
    return times(basis, x);
  });
});

onEachTarget('the sampler on responses agrees with HMC on pixels', async (t, backend, { emulated }) => {
  const { rows, responses, basis } = await run(backend, tangled, scheduleOf(20, 6), emulated ? 500 : 10_000);
  tangled.weights.forEach((_, i) => agrees(t, meanAbs(rows, i), meanAbs(onPixels(), i)));
  const product = (all) => estimate(all.map((r) => r[0] * r[2]));
  agrees(t, product(rows), product(onPixels()));

  // For any model, |I|² - sum of weight * |response| averages the number of pixels.
  const images = new Float32Array(rows.length * 42);
  await basis.synthesize(responses, images, { key, firstChain: 0 });
  agrees(
    t,
    estimate(split(images, 42).map((x, i) => dot(x, x) - dot(rows[i].map(Math.abs), tangled.weights))),
    42,
  );
});
