import { emulated } from '../support/panel.js';
import { setTimeout } from 'node:timers/promises';
import test from 'ava';
import { learn, learnMany } from 'sparse-frame';
import { blank, shapes, small } from '../support/images.js';
import { until } from '../support/jobs.js';

const cpu = { ...small, backend: 'cpu' };
const jobOf = (seed) => ({ images: shapes('ring', 2, { seed }) });
const same = async (a, b) => Buffer.compare(await a.toBytes(), await b.toBytes()) === 0;

async function collect(results) {
  const all = [];
  for await (const result of results) all.push(result);
  return all;
}

test.serial('results come in order, each as learn gives it, or with its error', async (t) => {
  const lazy = jobOf(2).images.map(({ data, ...image }) => ({ ...image, load: async () => data }));
  const jobs = [
    { ...jobOf(1), name: 'slow', iterations: 40 },
    { images: lazy },
    { images: [blank(9, 9)] },
    { ...jobOf(3), shift: -1 },
    null,
  ];
  const [slow, plain, ...bad] = await collect(learnMany(jobs, cpu));
  t.deepEqual([slow.name, plain.name, plain.run.backend], ['slow', '1', 'cpu']);
  t.true(await same(slow.model, await learn(jobs[0].images, { ...cpu, iterations: 40 })));
  t.true(await same(plain.model, await learn(lazy, cpu)));
  t.regex(
    bad.map(({ error }) => `${error.name}: ${error.message}`).join('\n'),
    /^InputError: blank is constant.*\nOptionError: shift.*\nUsageError: images/,
  );
  await t.throwsAsync(collect(learnMany(7)), { message: /^jobs: / });
});

test.serial('colour reaches the threads', async (t) => {
  const images = jobOf(1).images.map((image) => ({
    ...image,
    chroma: Float32Array.of(...image.data, ...image.data),
  }));
  const [{ model }] = await collect(learnMany([{ images }], cpu));
  t.true(model.settings.colour);
  t.true(await same(model, await learn(images, cpu)));
});

test.serial('negatives that all jobs share are read once', async (t) => {
  let reads = 0;
  const negatives = shapes('cross', 2).map(({ data, ...image }) => ({
    ...image,
    load: async () => (reads++, data),
  }));
  const results = await collect(learnMany([jobOf(1), jobOf(2)], { ...cpu, negatives }));
  t.is(reads, negatives.length);
  t.true(await same(results[1].model, await learn(jobOf(2).images, { ...cpu, negatives })));
});

test.serial('jobs are taken only as results are, and leaving early closes the source', async (t) => {
  let taken = 0;
  let closed = false;
  async function* endless() {
    try {
      for (;;) yield jobOf(taken++);
    } finally {
      closed = true;
    }
  }
  for await (const { model } of learnMany(endless(), { ...cpu, concurrency: 2 })) {
    t.truthy(model);
    await setTimeout(1500);
    break;
  }
  await until(() => closed);
  t.true(taken <= 9, `${taken} were taken`);
});

test.serial('an aborted run rejects', async (t) => {
  const stop = new AbortController();
  const results = learnMany([jobOf(1), { ...jobOf(2), iterations: 10_000 }], { ...cpu, signal: stop.signal });
  await results.next();
  stop.abort(new Error('enough'));
  await t.throwsAsync(results.next(), { message: 'enough' });
});

const tiny = {
  size: { width: 8, height: 8 },
  scales: [0.3],
  wavelets: 2,
  iterations: 2,
  leapfrogSteps: 1,
  backend: 'cuda',
  onWarning() {},
};
const tinyJobs = [1, 2, 3].map((seed) => ({
  images: shapes('ring', 1, { seed, width: 10, height: 10 }),
}));
const inHostRuntime = emulated ? test.serial : test.serial.skip;

test.serial('on a GPU, a model is the same alone and among others', async (t) => {
  const results = await collect(learnMany([...tinyJobs, ...tinyJobs], { ...tiny, devices: [0], threads: 1 }));
  for (const [i, { images }] of tinyJobs.entries()) {
    const alone = await learn(images, tiny);
    t.true((await same(alone, results[i].model)) && (await same(alone, results[i + tinyJobs.length].model)));
  }
});

inHostRuntime('every GPU is used, or those that are named, and the models are the same', async (t) => {
  const both = await collect(learnMany(tinyJobs, tiny));
  t.deepEqual([...new Set(both.map(({ run }) => run.device))].sort(), [0, 1]);
  const named = await collect(learnMany(tinyJobs.slice(0, 2), { ...tiny, devices: [1] }));
  t.deepEqual(
    named.map(({ run }) => run.device),
    [1, 1],
  );
  for (const i of [0, 1]) t.true(await same(both[i].model, named[i].model));
  t.true(await same(both[0].model, await learn(tinyJobs[0].images, tiny)));
  await t.throwsAsync(collect(learnMany(tinyJobs, { ...tiny, devices: [0, 5] })), { message: /no device 5/ });
});
