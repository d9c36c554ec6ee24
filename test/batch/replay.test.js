// What a job costs a GPU's host, in counts that do not depend on the machine's speed.
import { mkdir } from 'node:fs/promises';
import ava from 'ava';
import { readImages, writeImages } from 'sparse-frame';
import { IN_FLIGHT, recordBatch } from '../../scripts/bench/replay/measure.js';
import { scratch } from '../support/images.js';

const test = process.platform === 'linux' ? ava.serial : ava.skip;

/** Two jobs of 12 of the bundled images. */
async function jobsIn(path) {
  const images = await readImages('assets/demo.npy');
  await mkdir(path('images'));
  const files = images.map((_, i) => path('images', `${i}.png`));
  for (const [i, image] of images.entries()) await writeImages([image], files[i]);
  return [files.slice(0, 12), files.slice(-12)];
}

for (const published of [false, true]) {
  test(`64 ${published ? 'published' : 'default'} jobs in flight keep to their launches, waits and downloads`, async (t) => {
    const path = await scratch(t);
    const options = { published, size: { width: 100, height: 100 } };
    const replay = await recordBatch(await jobsIn(path), options, path('replay'));
    const costs = await replay({ measured: IN_FLIGHT, warm: false, busy: true, threads: 2 });
    t.log(costs);
    t.true(costs.launches <= 100);
    t.true(costs.waits <= 10);
    t.true(costs.bytesDown <= 2e6);
  });
}
