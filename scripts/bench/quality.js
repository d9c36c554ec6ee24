// The morphable template with default options: how real its samples look, how its scores rank, and its speed.
import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { argmax, dot, mean, rows } from '../../dist/core/arrays.js';
import { percent } from '../../dist/core/text.js';
import { relativeError } from '../../dist/images/frame/moments.js';
import { stackImages } from '../../dist/images/frame/stack.js';
import { openBackend } from '../../dist/images/kernels/open.js';
import { unwarp } from '../../dist/images/morph/deform.js';
import { findWarps } from '../../dist/images/morph/morph.js';
import { evaluateWith, learn, readImages, writeImages } from '../../dist/index.js';
import { writeInput } from './inputs.js';
import { best, duration, memory, ratio, runCommand, runPeer } from './measure.js';

/** @typedef {import('./measure.js').Setup} Setup */

const LEARNED = 30;
const SAMPLES = 32;
const UNSEEN = 12;

/** The first images of each class. @param {string} data @param {string} half @param {number} count */
async function firstOfEach(data, half, count) {
  const root = join(data, 'images/animal-faces', half);
  const classes = [];
  for (const name of readdirSync(root).sort()) {
    const files = readdirSync(join(root, name)).sort().slice(0, count);
    classes.push({ name, images: await readImages(files.map((file) => join(root, name, file))) });
  }
  return classes;
}

/** The moment error of 1,024 new samples from another seed, from their pixels. @param {import('../../dist/index.js').SparseModel} model @param {'cpu' | 'cuda'} backend */
export async function freshError(model, backend) {
  const samples = await model.sample({ count: 1024, seed: 77, pictures: false, warp: false, backend });
  const basis = rows(/** @type {Float32Array} */ ((await model.arrays()).basis.data), samples[0].data.length);
  const moments = Float32Array.from(basis, (wavelet) => {
    const first = wavelet.findIndex(Boolean);
    const end = wavelet.findLastIndex(Boolean) + 1;
    return mean(
      samples.map(({ data }) => Math.abs(dot(wavelet.subarray(first, end), data.subarray(first, end)))),
    );
  });
  return relativeError(moments, model.observed);
}

/** @param {number[][]} scores model x image, each class's images in turn */
function ranking(scores) {
  const classOf = (/** @type {number} */ image) => Math.floor(image / UNSEEN);
  const areas = scores.map((own, model) => {
    const others = own.filter((_, i) => classOf(i) !== model);
    return mean(own.filter((_, i) => classOf(i) === model).flatMap((a) => others.map((b) => Number(a > b))));
  });
  const right = scores[0].map((_, i) => Number(argmax(scores.map((own) => own[i])) === classOf(i)));
  return [mean(areas).toFixed(3), Math.min(...areas).toFixed(3), percent(mean(right))];
}

/** @param {string} data @param {Setup} setup */
export async function* quality(data, setup) {
  const { backend, scratch } = setup;
  yield [
    'Model',
    'Recognised',
    'Distance',
    'Novelty',
    'Variety',
    'Area under the curve',
    'At worst',
    'Best of 20 right',
    'Moment error',
  ];
  const classes = await firstOfEach(data, 'train', LEARNED);
  const unseen = (await firstOfEach(data, 'test', UNSEEN)).flatMap(({ images }) => images);
  for (const published of [false, true]) {
    const models = [];
    for (const { images } of classes) models.push(await learn(images, { backend, published }));
    /** @param {string} label @param {import('../../dist/index.js').SparseModel[]} all */
    const judged = async (label, all) => {
      const folder = join(scratch, label);
      for (const [i, model] of all.entries())
        await writeImages(
          await model.sample({ backend, count: SAMPLES }),
          `${join(folder, classes[i].name)}/`,
        );
      const { recognised, distance, novelty, variety } = runPeer(setup, 'network', 'samples', folder) ?? {};
      return [label, percent(recognised), ...[distance, novelty, variety].map((value) => value?.toFixed(3))];
    };
    const scores = (await evaluateWith(models, unseen, { backend })).map((own) =>
      own.map(({ score }) => score),
    );
    const errors = [];
    for (const model of models.filter((_, i) => i % 5 === 0)) errors.push(await freshError(model, backend));
    yield [
      ...(await judged(published ? 'Published' : 'Default', models)),
      ...ranking(scores),
      percent(Math.max(...errors)),
    ];
    if (published) continue;
    for (const model of models) model.weights.fill(0);
    yield [...(await judged('Default, weights zeroed', models)), '', '', '', ''];
  }
}

/** @param {string} data @param {Setup} setup */
export async function* morphable(data, setup) {
  yield ['Work', 'Time', 'Baseline', 'Faster by', 'Size'];
  const { backend, scratch } = setup;
  const tigers = join(data, 'images/animal-faces/train/tiger');
  const all = await readImages(tigers);
  const size = { width: 100, height: 100 };
  const stack = await stackImages(all.slice(0, 12), { size, normalize: true });
  const processor = await openBackend({ backend });
  const seconds = await best(
    async () => unwarp(processor, stack, size, await findWarps(processor, stack, size, {})),
    20,
  );
  const peer = runPeer(setup, 'morph', tigers, join(scratch, 'peer'), '--images', 12)?.seconds;
  yield ['Correspondence, 12 images', duration(seconds), duration(peer), ratio(peer, seconds), ''];
  yield ['`learn`, 12 images', duration(await best(() => learn(all.slice(0, 12), { backend }))), '', '', ''];
  const model = await learn(all.slice(0, LEARNED), { backend });
  const bytes = `a file of ${Math.round((await model.toBytes()).length / 1000)} kB`;
  yield [
    '`learn`, 30 images',
    duration(await best(() => learn(all.slice(0, LEARNED), { backend }))),
    '',
    '',
    bytes,
  ];
  yield [
    '100 samples, with their pictures',
    duration(await best(() => model.sample({ backend, count: 100 }))),
    '',
    '',
    '',
  ];
  const { images } = await writeInput(
    { count: 1000, side: 100, wavelets: 400, classes: ['cat', 'dog'] },
    setup,
  );
  const many = runCommand(['learn', images, '-o', join(scratch, 'many.npz'), '--backend', backend]);
  yield ['`learn`, 1,000 images, the whole command', duration(many.seconds), '', '', memory(many.megabytes)];
}
