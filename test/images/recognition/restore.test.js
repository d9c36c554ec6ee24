import test from 'ava';
import { learn } from 'sparse-frame';
import { openCpu } from '../../../dist/images/kernels/open.js';
import { Draws } from '../../../dist/core/draws.js';
import { Membrane } from '../../../dist/images/recognition/membrane.js';
import { conditionalSigns } from '../../../dist/images/recognition/restore.js';
import { blank, scribbles } from '../../support/images.js';
import { agrees, close, estimate, relativeError } from '../../support/numbers.js';

const cpu = { backend: 'cpu' };
const [unseen, ...seen] = scribbles(1, 9);
const model = await learn(seen, { ...cpu, size: { width: 40, height: 32 }, wavelets: 60 });
const maskOf = ({ width, height }, hides) => ({
  name: 'mask',
  width,
  height,
  data: new Float32Array(width * height).map((_, i) => (hides(i % width, Math.floor(i / width)) ? 255 : 0)),
});
const mask = maskOf(unseen, (x, y) => x >= 10 && x < 30 && y >= 8 && y < 24);
const inside = (values) => values.filter((_, i) => mask.data[i]);
const outside = (values) => values.filter((_, i) => !mask.data[i]);

test('the membrane gives back a harmonic function, in a large hole too', async (t) => {
  const size = { width: 301, height: 203 };
  const saddle = new Float32Array(301 * 203).map((_, i) => ((i % 301) - 100) ** 2 - Math.floor(i / 301) ** 2);
  const hidden = Uint8Array.from(maskOf(size, (x, y) => Math.hypot(x - 150, y - 100) < 95).data);
  const torn = saddle.map((value, i) => (hidden[i] ? NaN : value));
  close(t, await (await Membrane.of(size, hidden.map(Boolean))).fill(torn), saddle, 1e-3);
});

test('conditional signs follow the exact odds', async (t) => {
  // One wavelet, whose visible pixel gives it a response of 0.3, and whose hidden one a variance of 0.64.
  const [weight, known, deviation] = [1.2, 0.3, 0.8];
  const prior = { basis: Float32Array.of(0.6, deviation), weights: Float32Array.of(weight) };
  const run = { count: 4000, betas: Array(40).fill(1), draws: new Draws(1) };
  const signed = await conditionalSigns(await openCpu(), prior, Float32Array.of(0.5, 0), [1], run);
  let [positive, total] = [0, 0];
  for (let x = -9; x < 9; x += 0.001) {
    const density = (sign) => Math.exp(sign * weight * (known + deviation * x) - (x * x) / 2);
    total += density(1) + density(-1);
    positive += density(1);
  }
  agrees(t, estimate([...signed].map((value) => Number(value > 0))), positive / total);
});

test('restore beats smooth interpolation, keeps what is visible, and has an honest spread', async (t) => {
  const { mean, spread, samples } = await model.restore(unseen, mask, cpu);
  const smooth = await (await Membrane.of(unseen, Uint8Array.from(mask.data, Boolean))).fill(unseen.data);
  const truth = inside(unseen.data);
  t.true(relativeError(inside(mean.data), truth) < 0.8 * relativeError(inside(smooth), truth));
  for (const image of [mean, ...samples]) t.deepEqual(outside(image.data), outside(unseen.data));
  t.true(
    outside(spread.data).every((value) => value === 0) && inside(spread.data).every((value) => value > 0),
  );
  const covered = inside(mean.data).filter(
    (value, i) => Math.abs(value - truth[i]) < 2 * inside(spread.data)[i],
  );
  t.true(covered.length > 0.85 * truth.length);
});

test('hidden pixels have no say, and a mask may be of 0 and 1', async (t) => {
  const torn = { ...unseen, data: unseen.data.map((level, i) => (mask.data[i] ? 1e4 : level)) };
  const options = { ...cpu, count: 2 };
  t.deepEqual(
    await model.restore(torn, { ...mask, data: mask.data.map(Boolean) }, options),
    await model.restore(unseen, mask, options),
  );
});

test('other sizes, one hidden pixel and a flat image are restored', async (t) => {
  const [large] = scribbles(1, 1, { width: 201, height: 99 });
  for (const [image, hides] of [
    [large, (x, y) => x === 7 && y === 0],
    [large, (x) => x > 0],
    [blank(3, 2), (x) => x === 1],
  ]) {
    const { mean, spread } = await model.restore(image, maskOf(image, hides), { ...cpu, count: 2 });
    t.true([...mean.data, ...spread.data].every(Number.isFinite));
    if (image !== large) close(t, mean.data, image.data, 1e-5);
  }
});

test('a mask that cannot be meant is refused', async (t) => {
  await t.throwsAsync(model.restore(unseen, blank(4, 4)), { message: /40x32, but its mask blank is 4x4/ });
  await t.throwsAsync(
    model.restore(
      unseen,
      maskOf(unseen, () => true),
    ),
    { message: /^mask hides every pixel/ },
  );
  await t.throwsAsync(
    model.restore(
      unseen,
      maskOf(unseen, () => false),
    ),
    { message: /^mask hides no pixel/ },
  );
});
