// What a job costs a GPU's host, in counts that do not depend on the machine's speed.
import { readdirSync } from 'node:fs';
import { join, resolve } from 'node:path';
import ava from 'ava';
import { IN_FLIGHT, recordBatch } from '../../scripts/bench/replay/measure.js';
import { scratch } from '../support/images.js';

const test = process.platform === 'linux' ? ava.serial : ava.skip;
const data = process.env.SPARSE_FRAME_DATA;

/** The targets are for photographs. The bundled drawings take more surveys and iterations. */
const { folders, most } = data
  ? {
      folders: ['bear', 'cat'].map((name) => resolve(data, 'images/animal-faces/train', name)),
      most: { launches: 100, waits: 10, bytesDown: 2e6 },
    }
  : { folders: [resolve('assets/demo-faces')], most: { launches: 100, waits: 16, bytesDown: 3.5e6 } };
const jobs = folders.map((folder) =>
  readdirSync(folder)
    .slice(0, 12)
    .map((file) => join(folder, file)),
);

for (const published of [false, true]) {
  test(`${published ? 'published' : 'default'} jobs keep to their launches, waits and downloads`, async (t) => {
    const path = await scratch(t);
    const replay = await recordBatch(jobs, { published, size: { width: 100, height: 100 } }, path());
    const costs = await replay({ measured: IN_FLIGHT, warm: false, busy: true, threads: 1 });
    t.log(JSON.stringify(costs));
    for (const [name, limit] of Object.entries(most)) t.true(costs[name] <= limit, name);
  });
}
