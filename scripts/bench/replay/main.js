// The host's share of a batch on a GPU, for jobs of 12 faces at 100x100 with their reports. It needs no GPU, and
// gives a ceiling on the rate, never the rate of a GPU.
//
//   node scripts/build.js --tests && node scripts/bench/replay/main.js DATA
import { mkdtempSync, readdirSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { IN_FLIGHT, recordBatch } from './measure.js';

const CLASSES = 8;
const IMAGES = 12;
/** @type {[heading: string, name: string, unit: number, target?: number][]} */
const ROWS = [
  ['Host CPU, ms', 'hostMs', 1, 60],
  ['of it on the main thread', 'mainMs', 1, 5],
  ["of it on all the GPU's stream threads", 'streamsMs', 1, 5],
  ['Launches', 'launches', 1, 100],
  ['Waits', 'waits', 1, 10],
  ['Transfers', 'copies', 1],
  ['Allocations', 'allocations', 1],
  ['MB up', 'bytesUp', 1e6],
  ['MB down', 'bytesDown', 1e6, 2],
];

const train = resolve(process.argv[2], 'images/animal-faces/train');
const jobs = readdirSync(train)
  .slice(0, CLASSES)
  .map((name) =>
    readdirSync(join(train, name))
      .slice(0, IMAGES)
      .map((file) => join(train, name, file)),
  );
const scratch = mkdtempSync(join(tmpdir(), 'sparse-frame-'));
process.on('exit', () => rmSync(scratch, { recursive: true }));

/** @type {[string, Record<string, number>][]} */
const columns = [];
for (const [model, options] of Object.entries({ Default: {}, '`--published`': { published: true } })) {
  const replay = await recordBatch(
    jobs,
    { ...options, size: { width: 100, height: 100 } },
    join(scratch, model),
  );
  for (const busy of [true, false])
    columns.push([
      `${model}, ${busy ? 'busy' : 'instant'} device`,
      await replay({ measured: IN_FLIGHT, warm: true, busy }),
    ]);
}

const rows = [
  ['For each job', 'Target', ...columns.map(([heading]) => heading)],
  Array(2 + columns.length).fill('---'),
  ...ROWS.map(([heading, name, unit, target]) => [
    heading,
    target ?? '',
    ...columns.map(([, costs]) => Number((costs[name] / unit).toPrecision(3))),
  ]),
];
for (const row of rows) console.log(`| ${row.join(' | ')} |`);
