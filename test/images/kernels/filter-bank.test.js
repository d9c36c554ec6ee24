import { spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { Worker } from 'node:worker_threads';
import test from 'ava';
import { FilterBank } from 'sparse-frame/kernels';
import { respond, superpose } from '../../reference/convolve.js';
import { filtersOf } from '../../reference/filters.js';
import { denseModel, leapfrog } from '../../reference/hmc.js';
import { close, seeded } from '../../support/numbers.js';
import { onEachBackend } from '../../support/targets.js';

const shape = { width: 11, height: 7, scales: [0.5] };
const parts = filtersOf(shape).flat();
const image = seeded(1).floats(77);
const expected = respond(image, parts, shape);

onEachBackend('arrays on the host and on the device give the same answers', async (t, options) => {
  const bank = await FilterBank.create({ ...shape, ...options });
  t.like(bank, { backend: options.backend, channels: 32, width: 11, height: 7 });
  const responses = await bank.respond(image);
  close(t, responses, expected, 1e-5);
  const pixels = new Float32Array(77);
  t.is(await bank.superpose(responses, pixels), pixels);
  close(t, pixels, superpose(expected, parts, shape), 1e-5);

  const resident = await bank.respond(await bank.upload(image));
  t.deepEqual(await resident.read(), responses);
  t.deepEqual(await (await bank.superpose(resident)).read(), pixels);

  const [weights, momenta] = [seeded(2).floats(32 * 77, 0.01), seeded(3).floats(77, 0.3)];
  const [x, p, w] = await Promise.all([image, momenta, weights].map((values) => bank.upload(values)));
  await bank.leapfrog(x, p, w);
  const start = { x: Float64Array.from(image), p: Float64Array.from(momenta) };
  const end = leapfrog(denseModel(parts, shape, weights), start, { stepSize: 0.03, steps: 10, mass: 0.1 });
  close(t, await x.read(), end.x, 1e-5);
});

onEachBackend('wrong arrays are refused by name', async (t, options) => {
  const bank = await FilterBank.create({ ...shape, ...options });
  const maps = new Float32Array(32 * 77);
  const calls = [
    [() => bank.respond(new Float32Array(76)), /pixels: expected a multiple of 77 values, but got 76/],
    [() => bank.respond(new Float32Array(0)), /pixels: expected a multiple of 77/],
    [() => bank.respond(new Float64Array(77)), /pixels: expected a Float32Array/],
    [() => bank.respond(image, new Float32Array(5)), /responses: expected 2464 values, but got 5/],
    [() => bank.respond(image, []), /responses: expected a Float32Array/],
    [() => bank.respond(maps.subarray(77, 154), maps), /responses: expected an array that does not overlap/],
    [() => bank.respond(new Float32Array(new ArrayBuffer(308, { maxByteLength: 999 }))), /resizable/],
    [() => bank.superpose(image), /coefficients: expected a multiple of 2464/],
    [() => bank.leapfrog(image, image, maps), /momenta: expected an array that does not overlap/],
    [() => bank.leapfrog(image, new Float32Array(154), maps), /momenta: expected 77 values/],
    [() => bank.leapfrog(image, image.slice(), image.slice()), /weights: expected 2464 values/],
    [() => bank.leapfrog(undefined, image, maps), /positions: expected a Float32Array/],
    [() => bank.leapfrog(image, image.slice(), maps, { mass: 0 }), /mass: expected a number from/],
    [async () => (await bank.allocate(3)).write(image), /expected 77 values, but got 3/],
    [() => FilterBank.create({ height: 3 }), /width: expected a whole number/],
  ];
  for (const [call, message] of calls) await t.throwsAsync(call, { message });
});

test.serial("one back end refuses another's arrays", async (t) => {
  const [cpu, cuda] = await Promise.all(
    ['cpu', 'cuda'].map((backend) => FilterBank.create({ ...shape, backend })),
  );
  await t.throwsAsync(cpu.respond(await cuda.upload(image)), { message: /same back end/ });
  await t.throwsAsync(cuda.respond(await cpu.upload(image)), { message: /same back end/ });
});

onEachBackend('calls in flight survive a disposed handle and a transferred buffer', async (t, options) => {
  const bank = await FilterBank.create({ ...shape, ...options });
  const resident = await bank.upload(image);
  const outputs = Array.from({ length: 20 }, () => new Float32Array(expected.length));
  const calls = outputs.map((output) => bank.respond(resident, output));
  resident.dispose();
  bank.dispose();
  bank.dispose();
  try {
    structuredClone(outputs[19].buffer, { transfer: [outputs[19].buffer] });
  } catch (error) {
    t.is(error.name, 'DataCloneError'); // Node 20 copies the buffer instead
  }
  for (const responses of await Promise.all(calls)) close(t, responses, expected, 1e-5);
  await t.throwsAsync(bank.respond(image), { message: /disposed/ });
  await t.throwsAsync(resident.read(), { message: /disposed/ });
});

test.serial('memory that is moved away and collected during a call gives an error, and no crash', (t) => {
  const code = `
    const { FilterBank } = await import(${JSON.stringify(import.meta.resolve('sparse-frame/kernels'))});
    const bank = await FilterBank.create({ width: 100, height: 100, scales: [0.5], backend: 'cpu' });
    const [pixels, maps] = [40e4, 32 * 40e4].map((length) => new Float32Array(length));
    const ahead = bank.leapfrog(pixels, pixels.slice(), maps.slice(0, 32e4));
    const outcome = bank.respond(pixels, maps).then(() => maps.length, (error) => error.message);
    await (async () => {
      const reader = new ReadableStream({ type: 'bytes' }).getReader({ mode: 'byob' });
      await Promise.allSettled([reader.read(maps), reader.cancel()]);
    })();
    for (let i = 0; i < 3; i++) await new Promise((resolve) => setImmediate(resolve, gc()));
    await ahead;
    console.log(await outcome);`;
  const { status, stdout } = spawnSync(process.execPath, ['--expose-gc', '--input-type=module', '-e', code]);
  t.is(status, 0);
  t.regex(String(stdout), /^(12800000|an array was transferred)/);
});

const busy = ({ backend }) => `
  const { FilterBank } = await import(${JSON.stringify(import.meta.resolve('sparse-frame/kernels'))});
  const bank = await FilterBank.create({ width: 60, height: 60, scales: [0.5], backend: '${backend}' });
  for (let i = 0; i < 20; i++) void bank.respond(new Float32Array(4 * 3600));`;

onEachBackend('a worker can be terminated in the middle of its calls', async (t, options) => {
  for (let i = 0; i < 3; i++) {
    const code = `${busy(options)} (await import('node:worker_threads')).parentPort.postMessage('started');`;
    const worker = new Worker(new URL(`data:text/javascript,${encodeURIComponent(code)}`));
    await once(worker, 'message');
    await worker.terminate();
  }
  close(t, await (await FilterBank.create({ ...shape, ...options })).respond(image), expected, 1e-5);
});

onEachBackend('the process can exit in the middle of calls, and ends by itself after them', (t, options) => {
  const run = (ending) =>
    spawnSync(process.execPath, ['--input-type=module', '-e', `${busy(options)} ${ending}`], {
      timeout: 120_000,
    }).status;
  t.is(run('process.exit(7);'), 7);
  t.is(run(''), 0);
});
