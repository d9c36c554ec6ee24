// Accuracy on real images, which are not in this repository. These run when SPARSE_FRAME_DATA names the
// folder that docs/performance.md describes.
import { readdir } from 'node:fs/promises';
import { join } from 'node:path';
import test from 'ava';
import sharp from 'sharp';
import { clusterLabels, learn, openClasses, openImages, readImages, train } from 'sparse-frame';
import { mean, spreadOf } from '../../../dist/core/arrays.js';
import { carRecall, CLUSTER_TASKS, defectFigures, purityOf } from '../../support/figures.js';
import { quick } from '../../support/images.js';

const root = process.env.SPARSE_FRAME_DATA;
const withData = root ? test.serial : test.skip;
const path = (...names) => join(root, 'images', ...names);
const open = (...names) => openImages(path(...names));
const quiet = { onWarning() {} };
const counts = async (model, scenes, options) =>
  (await model.detect(scenes, { ...quiet, ...options })).map(({ detections }) => detections.length);

withData('one example counts the LEDs, and the circlips that overlap', async (t) => {
  t.deepEqual(
    await counts(await learn(await open('parts/led.png'), quick), await open('parts/leds-36.jpg')),
    [36],
  );
  const heaps = await openImages([3, 4].map((count) => path(`parts/clips-${count}.png`)));
  t.deepEqual(
    await counts(await learn(await open('parts/clip.png'), quick), heaps, { angles: [-180, 180] }),
    [3, 4],
  );
});

withData('one stop sign finds the others, and none among cars', async (t) => {
  const model = await learn(await open('stop-signs/example.jpg'), quick);
  const options = { objectSize: [60, 320] };
  t.true((await counts(model, await open('stop-signs/scenes'), options)).filter(Boolean).length >= 60);
  t.true(60 * mean(await counts(model, (await open('cars/test')).slice(0, 60), options)) <= 1);
});

withData('the position of a part repeats within a twentieth of a pixel', async (t) => {
  const model = await learn(await open('parts/led.png'), quick);
  const enlarged = await sharp(path('parts/leds-36.jpg'))
    .extract({ left: 240, top: 620, width: 230, height: 180 })
    .resize(920)
    .png()
    .toBuffer();
  const places = [];
  for (const [left, top] of [
    [0, 0],
    [1, 2],
    [7, 3],
    [10, 13],
    [19, 21],
    [24, 6],
  ]) {
    const scene = await readImages(
      await sharp(enlarged).extract({ left, top, width: 880, height: 680 }).resize(220).png().toBuffer(),
    );
    const [{ x, y }] = (await model.detect(scene, quiet))[0].detections;
    places.push([x + left / 4, y + top / 4]);
  }
  for (const axis of [0, 1]) {
    const [centre] = spreadOf(places.map((place) => place[axis]));
    t.true(
      places.every((place) => Math.abs(place[axis] - centre) < 0.05),
      places.join(' '),
    );
  }
});

withData('the cars are found', async (t) => {
  const model = await learn(await open('cars/pos'), {
    ...quick,
    align: true,
    negatives: await open('cars/neg'),
  });
  t.true((await carRecall(path('cars'), await model.detect(await open('cars/test'), quiet))) >= 0.995);
});

for (const [name, least] of Object.entries({
  bottles: { image: 0.99, pixel: 0.975, passed: 0.85 },
  tiles: { image: 0.81, pixel: 0.805, passed: 0.85 },
})) {
  withData(`defects are found on ${name}`, async (t) => {
    const model = await learn(await open('defects', name, 'good'), { ...quick, checks: true });
    const results = await model.check(await open('defects', name, 'test'), { maps: true });
    const figures = await defectFigures(
      path('defects', name),
      results,
      results.map(({ map }) => map.data),
    );
    for (const key of Object.keys(least)) t.true(figures[key] >= least[key], `${key}: ${figures[key]}`);
    if (name !== 'bottles') return;

    const good = results.filter(({ file, passed }) => passed && file.includes('good_')).slice(0, 8);
    const background = 'white';
    const moved = good.map(async ({ file }, i) => {
      const turned = await sharp(file)
        .extend({ top: 32, bottom: 32, left: 32, right: 32, background })
        .png()
        .toBuffer();
      const { data, info } = await sharp(turned)
        .rotate(47 * (i + 1), { background })
        .png()
        .toBuffer({ resolveWithObject: true });
      const corner = (info.width - 256) >> 1;
      return sharp(data)
        .extract({ left: corner + 8, top: corner - 5, width: 256, height: 256 })
        .png()
        .toBuffer();
    });
    const again = await model.check(await readImages(await Promise.all(moved)));
    t.true(again.filter(({ passed }) => passed).length >= 7, again.map(({ anomaly }) => anomaly).join());
  });
}

withData('animal faces are classified, and other things are not known', async (t) => {
  const model = await train(await openClasses(path('animal-faces/train')));
  const unseen = Object.entries(await openClasses(path('animal-faces/test')));
  const labels = unseen.flatMap(([label, images]) => images.map(() => label));
  const results = await model.classify(
    unseen.flatMap(([, images]) => images),
    { explain: 0 },
  );
  t.true(mean(results.map(({ label }, i) => Number(label === labels[i]))) >= 0.905);
  t.true(mean(results.map(({ known }) => Number(known))) >= 0.93);
  const foreign = await Promise.all(
    ['cars/pos', 'clocks', 'defects/tiles/good'].map(async (name) => (await open(name)).slice(-20)),
  );
  t.true(mean((await model.classify(foreign.flat())).map(({ known }) => Number(known))) <= 0.2);
});

withData('animal faces are clustered', async (t) => {
  const purities = [];
  for (const names of CLUSTER_TASKS) {
    const folders = names.map((name) => path('animal-faces/train', name));
    const files = await Promise.all(
      folders.map(async (folder) =>
        (await readdir(folder))
          .sort()
          .slice(0, 30)
          .map((name) => join(folder, name)),
      ),
    );
    purities.push(purityOf(await clusterLabels(await openImages(files.flat()), { k: names.length })));
  }
  t.true(mean(purities) >= 0.89, purities.join());
});
