// How exactly a template finds poses that are known, and how well it fills pixels that are hidden.
import { join } from 'node:path';
import { columnMeans, dot, joined, mean, median, range, spreadOf } from '../../dist/core/arrays.js';
import { Draws } from '../../dist/core/draws.js';
import { percent } from '../../dist/core/text.js';
import { stackImages } from '../../dist/images/frame/stack.js';
import { learn, readImages } from '../../dist/index.js';
import { Membrane } from '../../dist/images/morph/membrane.js';
import { isNear, pasted } from '../../test/support/scenes.js';
import { duration } from './measure.js';

/** @typedef {import('../../dist/index.js').Image} Image @typedef {'cpu' | 'cuda'} Backend */

/** A mosaic of the car set's 100x40 negatives. @param {Image[]} tiles @param {Draws} draws @returns {Image} */
function clutter(tiles, draws) {
  const chosen = draws.some(tiles, 21);
  const data = new Float32Array(300 * 280).map((_, i) => {
    const [y, x] = [Math.floor(i / 300), i % 300];
    return chosen[3 * Math.floor(y / 40) + Math.floor(x / 100)].data[(y % 40) * 100 + (x % 100)];
  });
  return { name: 'clutter', width: 300, height: 280, data };
}

/** @param {string} data @param {Backend} backend @returns {AsyncGenerator<string[]>} */
export async function* poses(data, backend) {
  const tiles = await readImages(join(data, 'images/cars/neg'));
  yield [
    'Learned from',
    'Found',
    'Within the bounds',
    'Median error',
    'False in 20 empty mosaics',
    'Time a scene',
  ];
  for (const name of [
    'aligned-faces/cat',
    'aligned-faces/tiger',
    'aligned-faces/fox',
    'clocks',
    'cars/pos',
  ]) {
    const draws = new Draws(11);
    const images = draws.some(await readImages(join(data, 'images', name)), 16);
    const model = await learn(images, { backend });
    const truths = images.map(() => ({
      x: 130 + 40 * draws.uniform(),
      y: 120 + 40 * draws.uniform(),
      width: model.settings.sourceSize.width * 1.25 ** (2 * draws.uniform() - 1),
      angle: 44 * draws.uniform() - 22,
      flipped: draws.uniform() < 0.5,
    }));
    const scenes = images.map((image, i) => pasted(clutter(tiles, draws), image, truths[i]));
    const start = performance.now();
    const found = (await model.detect(scenes, { backend })).map(({ detections }) => detections.at(0));
    const seconds = (performance.now() - start) / 1000 / scenes.length;
    const errors = found.map((box, i) =>
      box ? Math.hypot(box.x - truths[i].x, box.y - truths[i].y) : Infinity,
    );
    const empty = await model.detect(
      range(20).map(() => clutter(tiles, draws)),
      { backend },
    );
    yield [
      `16 of ${name}`,
      `${errors.filter((error) => error < 20).length}`,
      `${found.filter((box, i) => isNear(box, truths[i])).length}`,
      `${median(errors).toFixed(1)} px`,
      `${empty.flatMap(({ detections }) => detections).length}`,
      duration(seconds),
    ];
  }
}

/** Top, bottom, left and right of each quarter that is hidden. */
const HOLES = [
  [0.25, 0.75, 0.25, 0.75],
  [0, 0.5, 0.5, 1],
  [0.5, 1, 0, 0.5],
  [0.3, 0.55, 0, 1],
];

/** @param {string} data @param {Backend} backend @returns {AsyncGenerator<string[]>} */
export async function* restoring(data, backend) {
  yield ['Images', '`restore`', 'Smooth interpolation', 'Mean image', 'Within 1.96 spreads', 'Time'];
  for (const name of [
    'aligned-faces/cat',
    'aligned-faces/dog',
    'aligned-faces/fox',
    'aligned-faces/tiger',
    'animal-faces/train/human',
  ]) {
    const all = new Draws(11).some(await readImages(join(data, 'images', name)), 30);
    const [seen, unseen] = [all.filter((_, i) => i % 3 > 0), all.filter((_, i) => i % 3 === 0)];
    const model = await learn(seen, { backend });
    const { width, height } = all[0];
    const average = columnMeans(
      await stackImages(seen, { size: { width, height }, normalize: true }),
      width * height,
    );
    const results = [];
    for (const image of unseen) {
      for (const [top, bottom, left, right] of HOLES) {
        const mask = new Uint8Array(width * height).map((_, i) => {
          const [y, x] = [Math.floor(i / width) / height, (i % width) / width];
          return Number(y >= top && y < bottom && x >= left && x < right);
        });
        const start = performance.now();
        const restored = await model.restore(image, { ...image, data: Float32Array.from(mask) }, { backend });
        const seconds = (performance.now() - start) / 1000;
        const [centre, deviation] = spreadOf(image.data.filter((_, i) => !mask[i]));
        const guesses = [
          restored.mean.data,
          await (await Membrane.of(image, mask)).fill(image.data),
          average.map((value) => centre + (value * deviation) / Math.sqrt(10)),
        ];
        const misses = guesses.map((guess) =>
          guess.map((value, i) => value - image.data[i]).filter((_, i) => mask[i]),
        );
        const spreads = restored.spread.data.filter((_, i) => mask[i]);
        const covered = mean(misses[0].map((miss, i) => Number(Math.abs(miss) <= 1.96 * spreads[i])));
        results.push(
          Float32Array.of(
            ...misses.map((miss) => Math.sqrt(dot(miss, miss) / miss.length)),
            covered,
            seconds,
          ),
        );
      }
    }
    const [own, smooth, plain, covered, seconds] = columnMeans(joined(results), 5);
    yield [
      name,
      ...[own, smooth, plain].map((error) => error.toFixed(1)),
      percent(covered),
      duration(seconds),
    ];
  }
}
