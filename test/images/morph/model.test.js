import { readdir } from 'node:fs/promises';
import test from 'ava';
import { learn, loadModel, readImages, writeImages } from 'sparse-frame';
import { decodeNpz } from '../../../dist/files/npz.js';
import { combine, dot, times } from '../../reference/algebra.js';
import { clutter, mirrorImage, scratch, scribbles } from '../../support/images.js';
import { close, seeded, split } from '../../support/numbers.js';
import { onEachBackend } from '../../support/targets.js';

const cpu = { backend: 'cpu' };
const size = { width: 40, height: 32 };
const settings = { ...cpu, size, wavelets: 40 };
const seen = scribbles(1, 10, { jitter: 0.8 });
const model = await learn(seen, settings);

function correlation(a, b) {
  const [x, y] = [a, b].map((values) => {
    const mean = values.reduce((total, value) => total + value, 0) / values.length;
    return Array.from(values, (value) => value - mean);
  });
  return dot(x, y) / Math.sqrt(dot(x, x) * dot(y, y));
}
const likeness = (picture, images) => Math.max(...images.map(({ data }) => correlation(picture, data)));

/** The strokes are red, on a bluish ground. */
const tinted = (image) => ({
  ...image,
  chroma: Float32Array.of(
    ...image.data.map((level) => 30 - level / 4),
    ...image.data.map((level) => level / 2 - 40),
  ),
});

onEachBackend('new samples in the frame match the observed moments', async (t, options) => {
  const small = { width: 16, height: 12 };
  const learned = await learn(seen.slice(0, 6), { ...options, size: small, wavelets: 8 });
  t.like(learned.describe(), { converged: true, published: false, components: 2, shift: 0, dog: [] });
  const stored = await loadModel(await learned.toBytes());
  t.deepEqual(await stored.toBytes(), await learned.toBytes());
  const basis = split((await stored.arrays()).basis.data, 192);
  const samples = await stored.sample({ ...options, count: 300, seed: 9, pictures: false, warp: false });
  const sizes = samples.map(({ data }) => times(basis, data).map(Math.abs));
  close(t, combine(sizes, Array(300).fill(1 / 300)), stored.observed, 0.05);
});

test('pictures resemble the images and have their brightness, but are not copies', async (t) => {
  for (const { picture } of await model.sample({ ...cpu, count: 20 })) {
    t.true(likeness(picture, seen) > 0.85 && likeness(picture, seen) < 0.995);
    t.true(Math.abs(picture[0] - 60) < 20);
  }
});

test('images that face both ways give samples that do, unless flips are forbidden', async (t) => {
  const mixed = seen.map((image, i) => (i % 3 === 0 ? mirrorImage(image) : image));
  const samples = await (await learn(mixed, settings)).sample({ ...cpu, count: 10 });
  t.is(samples.filter(({ picture }) => likeness(picture, seen) > 0.85).length, 6);
  t.is(samples.filter(({ picture }) => likeness(picture, seen.map(mirrorImage)) > 0.85).length, 4);
  t.false((await learn(mixed, { ...settings, flip: false })).morph.flips.includes(1));
});

test('one image, identical images, unrelated images and a texture each give a sensible model', async (t) => {
  const noise = (i) => ({
    name: 'noise',
    ...size,
    data: seeded(i)
      .floats(1280, 20)
      .map((value) => 128 + value),
  });
  for (const [images, components, least] of [
    [[seen[0]], 0, 0.9],
    [Array(6).fill(seen[0]), 0, 0.9],
    [[1, 2, 3, 4, 5, 6].map((i) => clutter(i, 40, 32)), 2, 0.3],
    [[1, 2, 3, 4, 5, 6].map(noise), 2, 0],
  ]) {
    const own = await loadModel(await (await learn(images, settings)).toBytes());
    t.like(own.describe(), { converged: true, components });
    const samples = await own.sample({ ...cpu, count: 4 });
    t.true(samples.every(({ picture }) => likeness(picture, images) > least));
    t.notDeepEqual(samples[0].picture, samples[1].picture);
  }
});

test('a file holds fewer components than half its images, and a bounded number of examples', async (t) => {
  const { appearance, shape } = await decodeNpz(await model.toBytes());
  t.deepEqual([appearance.shape, shape.shape[0]], [[5, 1, 32, 40], 5]);
  const many = await learn(scribbles(1, 300, { width: 12, height: 12 }), {
    ...cpu,
    size: { width: 12, height: 12 },
  });
  t.deepEqual((await decodeNpz(await many.toBytes())).appearanceScores.shape, [256, 32]);
});

test('colour goes from the images to samples, files, encodings and restorations', async (t) => {
  const path = await scratch(t);
  const coloured = await loadModel(await (await learn(seen.map(tinted), settings)).toBytes());
  await writeImages(await coloured.sample({ ...cpu, count: 3 }), `${path('samples')}/`);
  t.deepEqual(await readdir(path('samples')), ['000.png', '001.png', '002.png']);
  for (const picture of await readImages(path('samples')))
    close(t, picture.chroma, tinted(picture).chroma, 0.3);
  t.truthy((await readImages([await coloured.sketch()]))[0].chroma);

  const unseen = tinted(scribbles(1, 1, { seed: 4 })[0]);
  const [{ chroma, residualChroma }] = await coloured.encode([unseen], cpu);
  t.true(dot(residualChroma, residualChroma) < 0.1 * dot(chroma, chroma));
  const mask = {
    name: 'mask',
    ...size,
    data: unseen.data.map((_, i) => Number(Math.abs((i % 40) - 20) < 6)),
  };
  close(t, (await coloured.restore(unseen, mask, { ...cpu, count: 2 })).mean.chroma, unseen.chroma, 0.2);

  const grey = await learn(seen.map(tinted), { ...settings, grey: true });
  t.deepEqual(await grey.toBytes(), await model.toBytes());
});

test('scores compare between models, and a mirror image scores as well', async (t) => {
  const unseen = [1, 2].map((kind) => scribbles(kind, 1, { seed: 6, jitter: 0.8 })[0]);
  const other = await learn(scribbles(2, 10, { jitter: 0.8 }), settings);
  const images = [...unseen, mirrorImage(unseen[0])];
  const [first, second] = await Promise.all([model, other].map((own) => own.score(images, cpu)));
  t.true(Math.min(first[0], first[2], second[1]) > 2 * Math.max(first[1], second[0], second[2]));
  t.deepEqual(await model.score([unseen[1]], cpu), [first[1]]);
});

test('an encoding follows the image, and not a foreign one', async (t) => {
  const [own, foreign] = await model.encode(
    [1, 2].map((kind) => scribbles(kind, 1, { seed: 6, jitter: 0.8 })[0]),
    cpu,
  );
  t.true(own.explained > 0.9 && foreign.explained < 0.75, `${own.explained} and ${foreign.explained}`);
});

test('the thinnest templates learn with the default filters', async (t) => {
  for (const [published, width] of [
    [false, 4],
    [false, 40],
    [true, 40],
  ]) {
    const thin = await learn(seen, { ...cpu, published, size: { width, height: 4 }, onWarning() {} });
    const [sample] = await thin.sample({ ...cpu, count: 1 });
    t.true([...sample.data, ...(await thin.score([seen[0]], cpu))].every(Number.isFinite));
  }
});

test('images far smaller than the template converge quickly, though their moments are mostly noise', async (t) => {
  const { summary } = await learn(scribbles(1, 3, { width: 16, height: 16 }), { ...cpu, wavelets: 100 });
  t.true(summary.converged && summary.iterations < 20, JSON.stringify(summary));
});
