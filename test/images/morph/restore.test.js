import test from 'ava';
import { learn, loadModel } from 'sparse-frame';
import { Membrane } from '../../../dist/images/morph/membrane.js';
import { blank, scribbles } from '../../support/images.js';
import { close, relativeError, seeded } from '../../support/numbers.js';

const cpu = { backend: 'cpu' };
const [unseen, ...seen] = scribbles(1, 9);
const settings = { ...cpu, size: { width: 40, height: 32 }, wavelets: 60 };
const model = await learn(seen, settings);
const maskOf = ({ width, height }, hides) => ({
  name: 'mask',
  width,
  height,
  data: new Float32Array(width * height).map((_, i) => (hides(i % width, Math.floor(i / width)) ? 255 : 0)),
});
const mask = maskOf(unseen, (x, y) => x >= 10 && x < 30 && y >= 8 && y < 24);
const smooth = await (await Membrane.of(unseen, Uint8Array.from(mask.data, Boolean))).fill(unseen.data);
const inside = (values) => values.filter((_, i) => mask.data[i]);
const outside = (values) => values.filter((_, i) => !mask.data[i]);

test('the membrane gives back a harmonic function, in a large hole too', async (t) => {
  const size = { width: 301, height: 203 };
  const saddle = new Float32Array(301 * 203).map((_, i) => ((i % 301) - 100) ** 2 - Math.floor(i / 301) ** 2);
  const hidden = Uint8Array.from(maskOf(size, (x, y) => Math.hypot(x - 150, y - 100) < 95).data);
  const torn = saddle.map((value, i) => (hidden[i] ? NaN : value));
  close(t, await (await Membrane.of(size, hidden.map(Boolean))).fill(torn), saddle, 1e-3);
});

const truth = inside(unseen.data);
const shareOfSmoothError = ({ data }) =>
  relativeError(inside(data), truth) / relativeError(inside(smooth), truth);

test('restore gains nothing once the model is zeroed', async (t) => {
  const zeroed = await loadModel(await model.toBytes());
  for (const values of [zeroed.weights, zeroed.morph.appearance.loadings]) values.fill(0);
  t.true(shareOfSmoothError((await zeroed.restore(unseen, mask, cpu)).mean) > 0.9);
});

test('a published model restores from its thumbnail', async (t) => {
  const published = await learn(seen, { ...settings, published: true });
  t.true(shareOfSmoothError((await published.restore(unseen, mask, cpu)).mean) < 0.8);
});

test('restore beats smooth interpolation, keeps what is visible, and has an honest spread', async (t) => {
  const { mean, spread, samples } = await model.restore(unseen, mask, cpu);
  t.true(shareOfSmoothError(mean) < 0.5);
  for (const image of [mean, ...samples]) t.deepEqual(outside(image.data), outside(unseen.data));
  t.true(
    outside(spread.data).every((value) => value === 0) && inside(spread.data).every((value) => value > 0),
  );
  const covered = inside(mean.data).filter(
    (value, i) => Math.abs(value - truth[i]) < 2 * inside(spread.data)[i],
  );
  t.true(covered.length > 0.85 * truth.length);
});

test('the spread is honest in holes that are finer than the template, and follows the noise there', async (t) => {
  const [large] = scribbles(1, 1, { width: 160, height: 128 });
  const noise = seeded(2).floats(large.data.length, 1);
  const isRight = (i) => i % 160 >= 80;
  const image = {
    ...large,
    data: large.data.map((level, i) => 1000 + level + (isRight(i) ? 60 : 15) * noise[i]),
  };
  for (const hides of [(x, y) => (7 * x + 13 * y) % 17 === 0, (x, y) => (x + 2 * y) % 41 < 6]) {
    const holes = maskOf(image, hides);
    const { mean, spread } = await model.restore(image, holes, cpu);
    for (const side of [false, true]) {
      const places = [...holes.data.keys()].filter((i) => holes.data[i] && isRight(i) === side);
      const norm = (valueAt) => Math.hypot(...places.map(valueAt));
      const width = norm((i) => spread.data[i]) / norm((i) => mean.data[i] - image.data[i]);
      t.true(width > 0.75 && width < 1.6, `${width}`);
    }
  }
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
