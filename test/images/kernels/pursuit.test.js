import test from 'ava';
import { openCpu } from '../../../dist/images/kernels/open.js';
import { Dictionary } from '../../../dist/images/frame/dictionary.js';
import { pursue } from '../../../dist/images/frame/pursuit.js';
import { filtersOf } from '../../reference/filters.js';
import * as reference from '../../reference/pursuit.js';
import { close, joined, seeded, split } from '../../support/numbers.js';
import { once, onEachTarget } from '../../support/targets.js';

const spec = { scales: [0.3, 0.5], dog: [9] };
const size = { width: 19, height: 17 };
const pixels = size.width * size.height;
const filters = filtersOf(spec);
const wavelets = [0, 5, 15, 16, 27, 31, 32].flatMap((filter) => [
  { filter, y: 8, x: 9 },
  { filter, y: filter % 2, x: 18 },
  { filter, y: 16, x: filter % 7 },
]);
const place = ({ filter, y, x }) => `${filter} ${y} ${x}`;

async function prepare(backend, stack) {
  return [await backend.createBank(new Dictionary(spec), size), await backend.upload(stack)];
}

/** For each filter and cell, the best wavelet that no neighbour beats. */
function peaksOf(scored) {
  const scores = new Map(scored.map((wavelet) => [place(wavelet), wavelet.score]));
  const around = [-1, 0, 1].flatMap((dy) => [-1, 0, 1].map((dx) => [dy, dx]));
  const best = new Map();
  for (const wavelet of scored.toSorted((a, b) => a.score - b.score)) {
    const { filter, y, x, score } = wavelet;
    if (around.some(([dy, dx]) => scores.get(place({ filter, y: y + dy, x: x + dx })) > score)) continue;
    best.set(place({ filter, y: y >> 3, x: x >> 3 }), wavelet);
  }
  return [...best.values()].sort((a, b) => b.score - a.score);
}

for (const [shift, count] of [
  [0, 1],
  [1, 7],
  [0, 35],
  [3, 5],
]) {
  const setting = { filters, size, shift };
  const stack = seeded(shift).floats(count * pixels);
  const label = `of ${count} image(s) at shift ${shift}`;

  const scored = once(() => reference.allScores(setting, split(stack, pixels)));
  onEachTarget(`the survey finds the peaks ${label}`, async (t, backend) => {
    const [bank, images] = await prepare(backend, stack);
    const found = await bank.survey(images, shift, 0);
    const scores = new Map(scored().map((wavelet) => [place(wavelet), wavelet.score]));
    close(
      t,
      found.map(({ score }) => score),
      peaksOf(scored()).map(({ score }) => score),
      1e-5,
    );
    close(
      t,
      found.map(({ score }) => score),
      found.map((wavelet) => scores.get(place(wavelet))),
      1e-5,
    );
  });

  onEachTarget(`pooling gives the largest responses ${label}`, async (t, backend) => {
    const [bank, images] = await prepare(backend, stack);
    const expected = split(stack, pixels).flatMap((image) =>
      wavelets.flatMap((w) => reference.match(setting, image, w).pooled),
    );
    close(t, await bank.pool(images, shift, wavelets), expected, 1e-5);
  });

  onEachTarget(
    `a sweep subtracts what reaches the threshold, up to its limit, ${label}`,
    async (t, backend) => {
      const residual = split(stack, pixels);
      const threshold = reference.scoreOf(setting, residual, wavelets[0]) * 0.6;
      let left = 4;
      const expected = wavelets.map((wavelet) => {
        const score = left > 0 ? reference.scoreOf(setting, residual, wavelet) : -1;
        if (score >= threshold && left-- > 0) reference.subtract(setting, residual, wavelet);
        return score;
      });
      t.true(expected.some((score) => score > 0 && score < threshold) && expected.includes(-1));
      const [bank, images] = await prepare(backend, stack);
      close(t, await bank.sweep(images, shift, wavelets, threshold, 4), expected, 1e-5);
      close(t, await images.read(), joined(residual), 1e-5);
    },
  );
}

const stack = seeded(9).floats(4 * pixels);
const exhaustive = once(() => {
  const residual = split(stack, pixels);
  return { taken: reference.pursue({ filters, size, shift: 1 }, residual, 5), residual };
});
onEachTarget('at full greed the pursuit is the exhaustive one', async (t, backend) => {
  const [bank, images] = await prepare(backend, stack);
  const taken = await pursue(bank, images, { steps: 5, shift: 1, greed: { survey: 1, sweep: 1 } });
  t.deepEqual(taken.map(place), exhaustive().taken.map(place));
  close(t, await images.read(), joined(exhaustive().residual), 1e-5);
});

onEachTarget(
  'the residual never rises, and ends within 3% of what full greed removes',
  async (t, backend) => {
    const removed = async (greed) => {
      const [bank, images] = await prepare(backend, stack);
      const energies = [Math.hypot(...stack) ** 2];
      const sweep = bank.sweep.bind(bank);
      bank.sweep = async (...parameters) => {
        const scores = await sweep(...parameters);
        energies.push(Math.hypot(...(await images.read())) ** 2);
        return scores;
      };
      t.is((await pursue(bank, images, { steps: 24, shift: 0, greed })).length, 24);
      t.deepEqual(
        energies,
        energies.toSorted((a, b) => b - a),
      );
      return energies[0] - energies.at(-1);
    };
    t.true((await removed()) > 0.97 * (await removed({ survey: 1, sweep: 1 })));
  },
);

onEachTarget('the pursuit of blank images ends with nothing taken', async (t, backend) => {
  const [bank, images] = await prepare(backend, new Float32Array(pixels));
  t.deepEqual(await pursue(bank, images, { steps: 5, shift: 1 }), []);
});

onEachTarget('a survey of every third image scales up the scores of those alone', async (t, backend) => {
  const bank = await backend.createBank(new Dictionary(spec), { width: 13, height: 9 });
  const stack = seeded(1).floats(6 * 117);
  const some = Float32Array.of(...stack.subarray(117, 2 * 117), ...stack.subarray(4 * 117, 5 * 117));
  const alone = await bank.survey(await backend.upload(some), 1, 0.5);
  t.deepEqual(
    await bank.survey(await backend.upload(stack), 1, 0.5, { step: 3, first: 1 }),
    alone.map((candidate) => ({ ...candidate, score: 3 * candidate.score })),
  );
});

test('with many images, the pursuit finds what lies in only one that a survey skips', async (t) => {
  const backend = await openCpu();
  const bank = await backend.createBank(new Dictionary(spec), { width: 13, height: 9 });
  const stack = new Float32Array(700 * 117);
  stack.set(seeded(1).floats(117), 3 * 117);
  t.is((await pursue(bank, await backend.upload(stack), { steps: 20, shift: 0 })).length, 20);
});
