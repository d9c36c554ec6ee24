import { logZOf } from '../../../dist/images/frame/anneal.js';
import { annealPixels } from '../../../dist/images/frame/dense.js';
import { Dictionary } from '../../../dist/images/frame/dictionary.js';
import { dot } from '../../reference/algebra.js';
import { respond } from '../../reference/convolve.js';
import * as exact from '../../reference/exact.js';
import { filtersOf } from '../../reference/filters.js';
import { denseModel, energyOf, leapfrog } from '../../reference/hmc.js';
import { acceptanceDraw, normals } from '../../reference/random.js';
import { agrees, close, estimate, joined, seeded, split } from '../../support/numbers.js';
import { once, onEachTarget } from '../../support/targets.js';
import { randomKey } from '../../../dist/addon/random.js';

const key = randomKey(7, 1);

function exampleOf(spec, size, count) {
  const random = seeded(size.width);
  const parts = filtersOf(spec).flat();
  const pixels = size.width * size.height;
  const weights = random.floats(parts.length * pixels, 0.01).map((weight) => weight + 0.005);
  const [x, p] = [random.floats(count * pixels, 2), random.floats(count * pixels, 0.3)];
  const bankOn = (backend) => backend.createBank(new Dictionary(spec), size);
  return { size, parts, pixels, weights, x, p, bankOn, model: denseModel(parts, size, weights) };
}

const small = exampleOf({ scales: [0.3, 0.5], dog: [9] }, { width: 19, height: 10 }, 5);
const others = {
  'small filters': small,
  'several tiles': exampleOf({ scales: [0.3], dog: [5] }, { width: 215, height: 5 }, 1),
  'very wide filters': exampleOf({ scales: [5.2], dog: [] }, { width: 63, height: 37 }, 1),
};
for (const [name, { x, weights, pixels, model, bankOn }] of Object.entries(others)) {
  const expected = once(() => ({
    pulls: joined(split(x, pixels).map(model.pull)),
    potentials: split(x, pixels).map(model.potential),
  }));
  onEachTarget(`the fused pull matches its three steps for ${name}`, async (t, backend) => {
    const pulls = new Float32Array(x.length);
    close(t, await (await bankOn(backend)).pull(x, weights, pulls), expected().potentials, 1e-5);
    close(t, pulls, expected().pulls, 1e-5);
  });
}

onEachTarget('a blank image has no pull', async (t, backend) => {
  const pulls = new Float32Array(small.pixels).fill(1);
  await (await small.bankOn(backend)).pull(new Float32Array(small.pixels), small.weights, pulls);
  t.true(pulls.every((value) => value === 0));
});

const settings = { stepSize: 0.03, steps: 4, mass: 0.1 };
const travelled = once(() =>
  split(small.x, small.pixels).map((x, i) =>
    leapfrog(small.model, { x, p: split(small.p, small.pixels)[i] }, settings),
  ),
);
onEachTarget('leapfrog matches a float64 reference, and is reversible', async (t, backend) => {
  const bank = await small.bankOn(backend);
  const [x, p] = [small.x.slice(), small.p.slice()];
  await bank.leapfrog(x, p, small.weights, settings);
  close(t, x, joined(travelled().map((end) => end.x)), 1e-5);
  close(t, p, joined(travelled().map((end) => end.p)), 1e-5);

  const back = p.map((value) => -value);
  await bank.leapfrog(x, back, small.weights, settings);
  close(t, x, small.x, 1e-5);
  close(
    t,
    back.map((value) => -value),
    small.p,
    1e-5,
  );
});

const rough = { stepSize: 0.23, steps: 2, mass: 0.5, beta: 0.8 };
const transitioned = once(() =>
  Array.from({ length: 8 }, (_, i) => {
    const x = normals(key, 20 + i, 0, small.pixels);
    const start = { x, p: normals(key, 20 + i, 6, small.pixels).map((z) => z * Math.sqrt(rough.mass)) };
    const end = leapfrog(small.model, start, rough);
    const acceptance = Math.min(
      1,
      Math.exp(energyOf(small.model, start, rough) - energyOf(small.model, end, rough)),
    );
    const accepted = acceptanceDraw(key, 20 + i, 6) < acceptance;
    return { acceptance, accepted, potential: small.model.potential(x), x: accepted ? end.x : x };
  }),
);
onEachTarget('a transition from white noise matches a float64 reference', async (t, backend) => {
  const expected = transitioned();
  t.deepEqual(new Set(expected.map(({ accepted }) => accepted)), new Set([true, false]));
  const [bank, positions] = [await small.bankOn(backend), await backend.createArray(8 * small.pixels)];
  await bank.randomize(positions, key, 20);
  const moved = await bank.transition(positions, await backend.upload(small.weights), {
    ...rough,
    key,
    firstChain: 20,
    step: 6,
  });
  close(t, await positions.read(), joined(expected.map(({ x }) => x)), 1e-5);
  close(
    t,
    moved.acceptance,
    expected.map(({ acceptance }) => acceptance),
    1e-3,
  );
  close(
    t,
    moved.potentials,
    expected.map(({ potential }) => potential),
    1e-5,
  );
});

onEachTarget('moments and the weight update match plain sums', async (t, backend) => {
  const bank = await small.bankOn(backend);
  const start = small.weights.map(Math.abs);
  const responses = split(respond(small.x, small.parts, small.size), start.length);
  const means = start.map(
    (value, i) => 2 * value + responses.reduce((total, r) => total + 0.2 * Math.abs(r[i]), 0),
  );
  const moments = await backend.upload(start);
  await bank.measure(await backend.upload(small.x), 2, 0.2, moments);
  close(t, await moments.read(), means, 1e-5);

  const observed = means.toReversed();
  const weights = await backend.upload(small.weights);
  const floors = Float32Array.from(small.parts, (_, channel) => channel / 1000);
  const gaps = Float64Array.from(observed, (value, i) => value - means[i]);
  const moved = small.weights.map((w, i) => {
    const scale = Math.max(w, 0) + floors[Math.floor(i / small.pixels)];
    return w + (0.3 * scale * gaps[i]) / Math.max(observed[i], means[i]);
  });
  close(
    t,
    [await bank.ascend(weights, await backend.upload(observed), moments, floors, 0.3)],
    [dot(gaps, gaps)],
    1e-5,
  );
  close(t, await weights.read(), moved, 1e-5);
});

onEachTarget(
  'HMC on pixels gives the closed forms for two wavelets that do not meet',
  async (t, backend, { emulated }) => {
    const [size, spec, centres, strengths] = [
      { width: 7, height: 3 },
      { scales: [], dog: [3] },
      [8, 12],
      [2, 0.5],
    ];
    const [bank, count] = [await backend.createBank(new Dictionary(spec), size), emulated ? 150 : 2000];
    const weights = new Float32Array(21);
    centres.forEach((pixel, i) => (weights[pixel] = strengths[i]));
    const schedule = new Float32Array(
      Array.from({ length: 14 }, (_, stage) => [Math.min(1, (stage + 1) / 10), 0.3, 5]).flat(),
    );
    const positions = await backend.createArray(count * 21);
    const { logWeights } = await annealPixels(bank, positions, await backend.upload(weights), schedule, {
      key,
    });

    const responses = split(respond(await positions.read(), filtersOf(spec).flat(), size), 21);
    centres.forEach((pixel, i) =>
      agrees(t, estimate(responses.map((r) => Math.abs(r[pixel]))), exact.meanAbsOf(strengths[i])),
    );
    agrees(t, estimate([...logWeights].map(Math.exp)), Math.exp(exact.logZOf(strengths)));
    t.true(logZOf(logWeights).logZEffectiveSamples > count / 3);
  },
);
