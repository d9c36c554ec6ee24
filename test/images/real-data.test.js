// Tests on real files, which are not in this repository. They run when SPARSE_FRAME_DATA names the
// folder that docs/performance.md describes.
import { readdir, readFile } from 'node:fs/promises';
import { join } from 'node:path';
import test from 'ava';
import { learn, readImages } from 'sparse-frame';
import { mean } from '../../dist/core/arrays.js';
import { close, estimate } from '../support/numbers.js';

const root = process.env.SPARSE_FRAME_DATA;
const withData = root ? test : test.skip;
const read = (...names) => readImages(join(root, ...names));

/** Each file's width, height, and mean grey overall and in its top left quarter, as Pillow decodes it. */
const decoded = JSON.parse(await readFile(new URL('../fixtures/formats.json', import.meta.url)));

function standardized({ data }) {
  const { mean, error } = estimate([...data]);
  return data.map((value) => (value - mean) / error);
}

withData('every ordinary file is read, and copies of one picture agree', async (t) => {
  const [[reference], [upright]] = await Promise.all(
    ['made-reference.png', 'Landscape_1.jpg'].map((name) => read('formats', name)),
  );
  for (const name of await readdir(join(root, 'formats'))) {
    const [image] = await read('formats', name);
    const [width, height, ...means] = decoded[name];
    t.like(image, { width, height }, name);
    const corner = image.data.filter((_, i) => i % width < width / 2 && Math.floor(i / width) < height / 2);
    // Pillow turns CMYK into RGB without a profile.
    for (const [i, part] of [image.data, corner].entries())
      t.true(Math.abs(mean(part) - means[i]) < (name.includes('CMYK') ? 30 : 0.6), `${name}: ${mean(part)}`);
    if (name.startsWith('made-'))
      close(t, standardized(image), standardized(reference), name.endsWith('.jpg') ? 0.12 : 0.02, name);
    if (name.startsWith('Landscape')) close(t, image.data, upright.data, 0.25, name);
  }
});

withData("the baseline's tigers are explained at least as well, and the fit converges", async (t) => {
  const tigers = (await read('images/animal-faces/train/tiger')).slice(0, 12);
  const { summary } = await learn(tigers, { wavelets: 300, scales: [0.7, 1, 1.4], shift: 3 });
  t.true(summary.explained >= 0.306 && summary.converged);
});

withData('unseen cats, tigers, clocks and cars outscore the other three classes', async (t) => {
  const classes = await Promise.all(
    ['aligned-faces/cat', 'aligned-faces/tiger', 'clocks', 'cars/pos'].map((name) => read('images', name)),
  );
  const cut = (images) => Math.min(40, Math.round(0.65 * images.length));
  for (const own of classes) {
    const model = await learn(own.slice(0, cut(own)));
    t.true(model.summary.converged);
    const means = await Promise.all(
      classes.map(async (images) => estimate(await model.score(images.slice(cut(images), 80))).mean),
    );
    t.is(means.indexOf(Math.max(...means)), classes.indexOf(own), means.join());
  }
});
