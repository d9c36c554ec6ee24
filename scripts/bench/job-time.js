// The processor time of a batch's job on the CPU back end: 12 faces at 100x100, with its report.
//
//   node scripts/bench/job-time.js DATA [RELEASE]
//
// RELEASE is a built checkout of version 0.1.0, which is then timed too.
import { mkdtempSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { pathToFileURL } from 'node:url';

const IMAGES = 12;
/** The first jobs warm the compiler, and are not counted. */
const JOBS = { warm: 4, counted: 16 };
const CASES = [
  { name: 'Default', now: {}, then: {}, target: 2 },
  { name: '`--published`', now: { published: true }, then: { scales: [0.7, 1, 1.4] }, target: 1.5 },
];

const [data, release] = process.argv.slice(2);
const train = resolve(data, 'images/animal-faces/train');
const scratch = mkdtempSync(join(tmpdir(), 'sparse-frame-'));
process.on('exit', () => rmSync(scratch, { recursive: true }));
const list = join(scratch, 'jobs.jsonl');
const lines = readdirSync(train)
  .slice(0, JOBS.warm + JOBS.counted)
  .map((name) =>
    JSON.stringify({
      name,
      images: readdirSync(join(train, name))
        .slice(0, IMAGES)
        .map((file) => join(train, name, file)),
    }),
  );
writeFileSync(list, lines.join('\n'));

/** @param {string} root @param {object} options */
async function secondsEach(root, options) {
  const { batch } = await import(pathToFileURL(resolve(root, 'dist/index.js')).href);
  let start = process.cpuUsage();
  await batch(list, mkdtempSync(join(scratch, 'out')), {
    ...options,
    size: { width: 100, height: 100 },
    backend: 'cpu',
    threads: 1,
    onWarning() {},
    onProgress(/** @type {{ done: number }} */ { done }) {
      if (done === JOBS.warm) start = process.cpuUsage();
    },
  });
  const { user, system } = process.cpuUsage(start);
  return (user + system) / 1e6 / JOBS.counted;
}

console.log('| Model | CPU time of a job | Release | Ratio | Target |\n| --- | --- | --- | --- | --- |');
for (const { name, now, then, target } of CASES) {
  const own = await secondsEach(join(import.meta.dirname, '../..'), now);
  const old = release ? await secondsEach(release, then) : NaN;
  const beside = release ? `${old.toFixed(2)} s | ${(old / own).toFixed(2)}` : '|';
  console.log(`| ${name} | ${own.toFixed(2)} s | ${beside} | ${target} |`);
}
