// How long a small `detect` takes alone, and while a large call runs in the same process. The target is 250 ms.
//
//   node scripts/bench/turns.js DATA
import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { learn, readImages } from '../../dist/index.js';

const TRIES = 20;
const folder = join(process.argv[2], 'images/animal-faces/train/cat');
const images = await readImages(
  readdirSync(folder)
    .slice(0, 12)
    .map((file) => join(folder, file)),
);
const options = { backend: /** @type {const} */ ('cpu'), onWarning() {} };
const model = await learn(images, options);

async function detectTimes() {
  const times = [];
  for (let i = 0; i < TRIES; i++) {
    const start = performance.now();
    await model.detect(images.slice(0, 1), options);
    times.push(performance.now() - start);
    await setTimeout(200);
  }
  return times.sort((a, b) => a - b);
}

await model.detect(images.slice(0, 1), options);
console.log('| `detect` of one face | Median | Longest |\n| --- | --- | --- |');
for (const [name, large] of Object.entries({
  Alone: undefined,
  'Beside a `learn` of 2,000 wavelets': { published: true, wavelets: 2000, iterations: 10_000 },
  'Beside a dense `learn`': { dense: true, iterations: 10_000 },
})) {
  const stop = new AbortController();
  const running =
    large && learn(images, { ...options, ...large, signal: stop.signal }).catch(() => undefined);
  const times = await detectTimes();
  stop.abort();
  await running;
  console.log(`| ${name} | ${times[TRIES / 2].toFixed(0)} ms | ${times[TRIES - 1].toFixed(0)} ms |`);
}
