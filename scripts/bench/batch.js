// Many jobs: the rate on every core against one, and against a loop; and memory as the jobs multiply.
import { readdirSync, rmSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { range } from '../../dist/core/arrays.js';
import { learn, learnMany, readImages } from '../../dist/index.js';
import { best, duration, memory, runCommand } from './measure.js';

/** The baseline's settings, on 12 images. */
const USUAL = { published: true, wavelets: 300, shift: 3 };
const SMALL = { wavelets: 10, size: { width: 24, height: 24 } };

/** @param {string} train @param {string} scratch @param {'cpu' | 'cuda'} backend @returns {AsyncGenerator<string[]>} */
export async function* batches(train, scratch, backend) {
  const classes = readdirSync(train).map((name) =>
    readdirSync(join(train, name)).map((file) => resolve(train, name, file)),
  );
  const [list, output] = [join(scratch, 'jobs.jsonl'), join(scratch, 'models')];
  /** @param {number} count @param {number} images */
  const filesOf = (count, images) =>
    range(count).map((job) =>
      range(images).map(
        (i) => classes[job % classes.length][(3 * Math.floor(job / classes.length) + i) % 46],
      ),
    );
  /** @param {string} work @param {number} count @param {{ seconds: number, megabytes?: number }} cost */
  const row = (work, count, { seconds, megabytes }) => [
    work,
    duration(seconds),
    (count / seconds).toPrecision(3),
    megabytes ? memory(megabytes) : '',
  ];
  /** @param {string[][]} jobs @param {object} options @param {string[]} flags */
  const command = (jobs, options, ...flags) => {
    writeFileSync(list, jobs.map((images, name) => JSON.stringify({ name, images, ...options })).join('\n'));
    rmSync(output, { recursive: true, force: true });
    return runCommand(['batch', list, '-o', output, '--backend', backend, ...flags]);
  };

  yield ['Work', 'Time', 'Jobs a second', 'Peak memory'];
  const jobs = filesOf(200, 12);
  yield row('`batch`, 200 jobs', 200, command(jobs, USUAL));
  yield row(
    'the same again, all skipped',
    200,
    runCommand(['batch', list, '-o', output, '--backend', backend]),
  );
  yield row('`batch --threads 1`', 200, command(jobs, USUAL, '--threads', '1'));
  yield row('`batch --no-report`', 200, command(jobs, USUAL, '--no-report'));
  const many = async () => {
    async function* read() {
      for (const files of jobs) yield { images: await readImages(files) };
    }
    for await (const { name, model } of learnMany(read(), { ...USUAL, backend }))
      await model?.save(join(output, `${name}.npz`));
  };
  yield row('`learnMany`, reading and saving', 200, { seconds: await best(many, 1) });
  const loop = async () => {
    for (const [name, files] of jobs.entries())
      await (await learn(await readImages(files), { ...USUAL, backend })).save(join(output, `${name}.npz`));
  };
  yield row('`learn` in a loop, reading and saving', 200, { seconds: await best(loop, 1) });
  for (const count of [200, 2000])
    yield row(`\`batch\`, ${count} small jobs`, count, command(filesOf(count, 3), SMALL));
}
