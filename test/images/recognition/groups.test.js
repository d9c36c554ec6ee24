import test from 'ava';
import { cluster, clusterLabels, codebook, loadModel, scoreWith, train } from 'sparse-frame';
import { openCpu } from '../../../dist/images/kernels/open.js';
import { Draws } from '../../../dist/core/draws.js';
import { describe, learnProjection, RECIPE } from '../../../dist/images/recognition/groups/descriptors.js';
import { Extractor } from '../../../dist/images/recognition/extractor.js';
import { improve } from '../../../dist/images/recognition/groups/mixture.js';
import { featuresOf } from '../../../dist/images/recognition/scenes.js';
import { blank, clutter, mirrorImage, quick, scribbles } from '../../support/images.js';
import { close, seeded } from '../../support/numbers.js';
import { pasted } from '../../support/scenes.js';
import '../../support/targets.js';

const cpu = { backend: 'cpu' };
const square = { width: 32, height: 32, jitter: 1 };
const kindOf = ({ file }) => file.split(' ')[1];
/** Numbers the groups in order of first appearance. */
const partition = (labels) => labels.map((label) => [...new Set(labels)].indexOf(label));
const reopened = async (model) => loadModel(await model.toBytes());

const classesOf = (count, seed) => ({
  hook: scribbles(1, count, { ...square, seed }),
  'a, "b"': scribbles(2, count, { ...square, seed }),
  ['__proto__']: scribbles(3, count, { ...square, seed }),
});
const classifier = await train(classesOf(6, 1), { ...cpu, templates: 24 });

test('cluster finds groups of unequal size, mirrored or not, and places new images', async (t) => {
  const images = [9, 4, 5]
    .flatMap((count, kind) => scribbles(kind, count, square))
    .map((image, i) => (i % 3 === 1 ? mirrorImage(image) : image));
  const model = await cluster(images, { ...quick, k: 3 });
  const { assignments } = model;
  t.deepEqual(partition(assignments.map((own) => own.cluster)), partition(assignments.map(kindOf)));
  t.deepEqual(await clusterLabels(images, { ...cpu, k: 3 }), assignments);
  t.deepEqual(model.describe().members.toSorted(), [4, 5, 9]);
  t.deepEqual(await (await cluster(images, { ...quick, k: 3, threads: 1 })).toBytes(), await model.toBytes());

  const saved = await reopened(model);
  const fresh = [0, 1, 2].flatMap((kind) => scribbles(kind, 1, { ...square, seed: 50 }));
  const clusters = [0, 9, 13].map((i) => assignments[i].cluster);
  t.deepEqual(
    (await saved.classify(fresh, cpu)).map(({ label }) => Number(label)),
    clusters,
  );
  const ranked = await saved.classify([fresh[0], blank(32, 32)], { ...cpu, top: 2 });
  t.deepEqual(
    ranked.map(({ known, top }) => [known, top.length]),
    [
      [true, 2],
      [false, 2],
    ],
  );
  const [{ detections }] = await saved.detect(
    [pasted(blank(60, 50), fresh[0], { x: 30, y: 25, width: 32 })],
    cpu,
  );
  t.deepEqual(
    detections.map(({ template }) => template),
    [clusters[0]],
  );
  t.is(
    (await saved.sample({ ...cpu, count: 18 })).filter(({ name }) => name.endsWith(` ${clusters[0]}`)).length,
    9,
  );
});

test('EM moves images out of the template that they helped to learn, and refills an empty cluster', async (t) => {
  const backend = await openCpu();
  const images = [0, 1].flatMap((kind) => scribbles(kind, 6, square));
  const maps = await featuresOf(await Extractor.on(backend), images, { width: 64, height: 64 });
  const views = await describe(
    backend,
    RECIPE,
    maps,
    await learnProjection(backend, RECIPE, maps, new Draws()),
  );
  const after = async (start, k) =>
    (await improve(backend, views, start, k)).members.map((member) => member.cluster);
  t.deepEqual(await after([1, 0, 0, 0, 0, 0, 0, 1, 1, 1, 1, 1], 2), [0, 0, 0, 0, 0, 0, 1, 1, 1, 1, 1, 1]);
  t.is(new Set(await after([0, 0, 0, 0, 0, 0, 1, 1, 1, 1, 1, 1], 3)).size, 3);
});

test('one cluster, one for each image, and copies of one image all give a mixture', async (t) => {
  const images = scribbles(1, 4, { width: 12, height: 12 });
  for (const [some, k] of [
    [images, 1],
    [images, 4],
    [images.slice(0, 1), 1],
    [Array(5).fill(images[0]), 3],
  ]) {
    const model = await cluster(some, { ...quick, k });
    t.is(new Set(model.assignments.map((own) => own.cluster)).size, k);
    t.true(model.assignments.every(({ score }) => Number.isFinite(score)));
    t.is((await reopened(model)).templates.length, k);
  }
  await t.throwsAsync(cluster(images, { k: 5 }), { message: /^k: .*number of images, 4, but got 5/ });
  await t.throwsAsync(cluster(images, {}), { message: /^k: / });
  await t.throwsAsync(cluster([...images, blank(12, 12)], { ...quick, k: 2 }), {
    message: /^blank is constant/,
  });
});

test('a codebook learns the motifs that recur anywhere', async (t) => {
  const { uniform, floats } = seeded(2);
  const motifs = [Math.PI / 4, -Math.PI / 4].map((angle) => ({
    width: 20,
    height: 20,
    data: new Float32Array(400).map((_, i) => {
      const [x, y] = [(i % 20) - 9.5, Math.floor(i / 20) - 9.5];
      return (
        40 * Math.cos(1.3 * (y * Math.cos(angle) + x * Math.sin(angle))) * Math.exp(-(x * x + y * y) / 50)
      );
    }),
  }));
  const images = Array.from({ length: 12 }, (_, i) =>
    pasted({ ...blank(48, 48), data: floats(48 * 48) }, motifs[i % 2], {
      x: 14 + 20 * uniform(),
      y: 14 + 20 * uniform(),
      width: 20,
    }),
  );
  const options = {
    ...quick,
    size: { width: 48, height: 48 },
    scales: [0.75],
    dog: [],
    wavelets: 1,
    shift: 0,
  };
  const model = await reopened(await codebook(images, { ...options, k: 6 }));
  t.like(model.describe(), { kind: 'codebook', templates: 6, images: 12 });
  const orientations = model.templates.map(({ wavelets }) => wavelets[0].filter);
  t.true(orientations.includes(4) && orientations.includes(12), orientations.join());
  t.deepEqual((await model.arrays())['5/basis'].shape, [2, 36, 36]);
  await t.throwsAsync(codebook([blank(48, 48)], { ...options, k: 2 }), { message: /blank/ });
});

test('a classifier labels unseen images, from its file too', async (t) => {
  const saved = await reopened(classifier);
  for (const [label, images] of Object.entries(classesOf(3, 90))) {
    const results = await classifier.classify(images, cpu);
    t.true(results.every((result) => result.label === label && result.score > 0.5 && result.score <= 1));
    t.deepEqual(await saved.classify(images, { ...cpu, threads: 1 }), results);
  }
  t.like(saved.describe(), { images: 18, templates: 24, validationAccuracy: 1 });
});

test('the likeliest labels are listed, and blank and foreign images are not known', async (t) => {
  const model = await reopened(await train(classesOf(10, 1), { ...cpu, templates: 120 }));
  const own = await model.classify(Object.values(classesOf(4, 90)).flat(), { ...cpu, top: 5 });
  t.true(own.filter(({ known }) => known).length >= 11);
  for (const { label, score, runnerUp, top } of own) {
    t.like(top, [{ label, score }, { label: runnerUp }]);
    close(t, [top.length, top.reduce((total, each) => total + each.score, 0)], [3, 1], 1e-5);
  }
  const noise = { ...blank(32, 32), data: seeded(1).floats(32 * 32) };
  const foreign = [blank(32, 32), noise, clutter(1, 32, 32), ...scribbles(9, 1, square)];
  const results = await model.classify(foreign, cpu);
  t.deepEqual(
    results.map(({ known, top }) => [known, top.length]),
    Array(4).fill([false, 1]),
  );
  await t.throwsAsync(model.classify(foreign, { top: 0 }), { message: /^top: / });

  const released = await loadModel('test/fixtures/classifier-v1.npz');
  t.like(await released.classify([blank(12, 12), noise], cpu), [{ known: false }, { known: true }]);
});

test('classes may differ in colour alone', async (t) => {
  const tinted = (sign, seed) =>
    scribbles(1, 4, { ...square, seed }).map((image) => ({
      ...image,
      chroma: new Float32Array(2 * 32 * 32).fill(20 * sign, 32 * 32),
    }));
  const model = await reopened(
    await train({ red: tinted(1, 1), green: tinted(-1, 2) }, { ...cpu, templates: 30 }),
  );
  t.deepEqual(
    (await model.classify([...tinted(1, 3), ...tinted(-1, 3)], cpu)).map(({ label }) => label),
    [...Array(4).fill('red'), ...Array(4).fill('green')],
  );
});

test('mirror images can be classes of their own', async (t) => {
  const [left, right] = [scribbles(1, 12, square), scribbles(1, 12, { ...square, seed: 3 }).map(mirrorImage)];
  const model = await train({ left: left.slice(2), right: right.slice(2) }, { ...cpu, templates: 24 });
  t.false(model.summary.mirrored);
  t.deepEqual(
    (await model.classify([left[0], left[1], right[0], right[1]], cpu)).map(({ label }) => label),
    ['left', 'left', 'right', 'right'],
  );
});

test('the evidence lies where the classes differ', async (t) => {
  const [mark] = scribbles(8, 1, { width: 16, height: 16, strokes: 3 });
  const plain = (seed) => scribbles(1, 8, { width: 48, height: 48, strokes: 2, seed });
  const marked = (seed) => plain(seed).map((image) => pasted(image, mark, { x: 38, y: 10, width: 16 }));
  const model = await train({ plain: plain(1), marked: marked(2) }, cpu);
  const [result] = await model.classify(marked(3), { ...cpu, explain: 2 });
  t.like(result, { label: 'marked', runnerUp: 'plain' });
  t.is(result.evidence.length, 2);
  t.true(
    result.evidence.every(({ x, y, weight }) => Math.hypot(x - 38, y - 10) < 12 && weight > 0),
    JSON.stringify(result),
  );
});

test('two images are enough to train on, but one class is not', async (t) => {
  const { hook, ['__proto__']: other } = classesOf(1, 1);
  const model = await train({ hook, other }, cpu);
  t.is(model.summary.validationAccuracy, null);
  t.deepEqual(
    (await model.classify([...hook, ...other], cpu)).map(({ label }) => label),
    ['hook', 'other'],
  );
  t.true(Number.isFinite((await model.classify([blank(5, 90)], cpu))[0].score));
  await t.throwsAsync(train({ hook }), { message: /only 'hook'. To model one class, use learn/ });
  await t.throwsAsync(train({ hook, none: [] }), { message: /class 'none'/ });
  await t.throwsAsync(train([hook, other]), { message: /^classes: / });
});

test('the GPU clusters and classifies as the CPU does', async (t) => {
  const images = [1, 2].flatMap((kind) => scribbles(kind, 2, { width: 10, height: 10, strokes: 3 }));
  const mixture = await cluster(images, { ...quick, k: 2 });
  for (const [model, some] of [
    [mixture, images],
    [classifier, classesOf(1, 9).hook],
  ]) {
    const [expected, actual] = await Promise.all(
      ['cpu', 'cuda'].map((backend) => model.classify(some, { backend })),
    );
    t.deepEqual(
      actual.map(({ label }) => label),
      expected.map(({ label }) => label),
    );
    close(
      t,
      actual.map(({ score }) => score),
      expected.map(({ score }) => score),
      1e-3,
    );
  }
});

test('a model of the wrong kind says what is needed', async (t) => {
  const [image] = scribbles(1, 1);
  const [sparse, dense] = await Promise.all(
    ['sparse', 'dense'].map((kind) => loadModel(`test/fixtures/${kind}-v1.npz`)),
  );
  for (const [call, message] of [
    [() => classifier.detect([image]), /^detect needs a model from learn, .* a classifier model/],
    [() => classifier.sample(), /^sample needs/],
    [() => scoreWith([sparse, classifier], [image]), /^score needs/],
    [() => sparse.classify([image]), /^classify needs a model from train or cluster, .* a sparse model/],
    [() => dense.restore(image, image), /^restore needs .* a dense model/],
  ]) {
    await t.throwsAsync(call, { name: 'UsageError', message });
  }
});
