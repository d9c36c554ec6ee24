import test from 'ava';
import sharp from 'sharp';
import { named, planesOf } from '../../../dist/images/image.js';
import { openImages, readImages } from '../../../dist/index.js';

const filled = (background, side = 4) =>
  sharp({ create: { width: side, height: side, channels: 4, background } })
    .png()
    .toBuffer();

test('chroma is that of JPEG, centred on 0, however the image is opened', async (t) => {
  for (const side of [4, 200]) {
    const bytes = await filled({ r: 200, g: 100, b: 30 }, side);
    const [read] = await readImages(bytes);
    t.true(Math.abs(read.chroma[0] - (-0.168736 * 200 - 0.331264 * 100 + 0.5 * 30)) < 1e-3);
    t.true(Math.abs(read.chroma.at(-1) - (0.5 * 200 - 0.418688 * 100 - 0.081312 * 30)) < 1e-3);
    const [opened] = await openImages(bytes);
    t.deepEqual(await planesOf(named(opened, 0), 0), { data: read.data, chroma: read.chroma });
  }
});

test('grey pixels have no chroma, and transparent ones have alpha', async (t) => {
  const [image] = await readImages(await filled({ r: 90, g: 90, b: 90, alpha: 0.2 }));
  t.is(image.chroma, undefined);
  t.is(image.alpha[5], Math.fround(0.2));
});

test('planes of the wrong length are refused', async (t) => {
  const image = { name: 'a', width: 2, height: 2, data: new Float32Array(4), chroma: new Float32Array(4) };
  await t.throwsAsync(planesOf(image, 0), { code: 'ERR_USAGE', message: /chroma of a.*8 values/ });
});
