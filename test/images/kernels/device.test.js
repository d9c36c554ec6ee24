// The CUDA back end's host code, watched through the host runtime's counters.
import { execFileSync } from 'node:child_process';
import { setTimeout } from 'node:timers/promises';
import ava from 'ava';
import { Backend } from '../../../dist/images/kernels/backend.js';
import { openBackend, openCuda } from '../../../dist/images/kernels/open.js';
import { anneal } from '../../../dist/images/frame/anneal.js';
import { Dictionary } from '../../../dist/images/frame/dictionary.js';
import { stretch } from '../../../dist/images/frame/schedule.js';
import { pursue } from '../../../dist/images/frame/pursuit.js';
import { doctor, learn } from '../../../dist/index.js';
import { shapes } from '../../support/images.js';
import { seeded } from '../../support/numbers.js';
import { counting, emulated, readPanel, setPanel } from '../../support/panel.js';
import { randomKey } from '../../../dist/addon/random.js';
import { until } from '../../support/jobs.js';

const test = emulated ? ava.serial : ava.serial.skip;
const dictionary = new Dictionary({ scales: [0.3], dog: [5] });
const size = { width: 13, height: 11 };
const pixels = 13 * 11;
const key = randomKey(0, 0);
const schedule = Float32Array.of(0.5, 0.3, 5, 1, 0.3, 5);
const waveletsOf = (count) =>
  Array.from({ length: count }, (_, i) => ({ filter: i % 17, y: 2 + (i % 7), x: 2 + (i % 9) }));

// Every handle is kept, so that the garbage collector neither makes room nor hides a leak.
const kept = [];
for (const name of ['createArray', 'createBank', 'createBasis', 'createSampler']) {
  const create = Backend.prototype[name];
  Backend.prototype[name] = function (...parameters) {
    kept.push(create.apply(this, parameters));
    return kept.at(-1);
  };
}

/** Frees are queued behind calls, so one more call flushes them. */
const settle = (backend) => backend.upload(new Float32Array(1));

async function withRoom(backend, bytes, work) {
  await settle(backend);
  setPanel('memoryLimit', readPanel().liveBytes + bytes);
  try {
    return await work();
  } finally {
    setPanel('memoryLimit', 0);
  }
}

/** Runs some work while a stream is kept busy with `call`. */
async function behind(call, work) {
  setPanel('hold', 1);
  const held = call();
  await until(() => readPanel().heldWaits === 1);
  try {
    return await work();
  } finally {
    setPanel('hold', 0);
    await held;
  }
}

/** Starts all calls but the first while that one keeps their stream busy, so that they make one round. */
async function together([first, ...rest]) {
  const [started] = await behind(first, () => [Promise.all(rest.map((call) => call()))]);
  return started;
}

test('a driver that is too old for the build is named, with the remedy', async (t) => {
  setPanel('oldDriver', 1);
  await t.throwsAsync(openCuda(0), {
    code: 'ERR_DEVICE',
    message: /older than the toolkit. Update the driver/,
  });
  setPanel('oldDriver', 0);
});

test('a GPU that computes wrongly is never used, and is tried again later', async (t) => {
  setPanel('spoilResults', 1);
  await t.throwsAsync(openBackend({ backend: 'cuda' }), {
    message: /cannot run: its respond kernel gave a wrong result/,
  });
  const warnings = [];
  t.is((await openBackend({ onWarning: (message) => warnings.push(message) })).name, 'cpu');
  t.regex(warnings.join(), /using the CPU, since .* wrong result/);
  t.like((await doctor()).backends, [{ usable: true }, { built: true, usable: false }]);

  setPanel('spoilResults', 0);
  t.is((await openBackend({})).name, 'cuda');
  t.like((await doctor()).backends[1], {
    usable: true,
    reason: null,
    devices: [{ usable: true }, { usable: true }],
  });
  await t.throwsAsync(openBackend({ backend: 'cuda', devices: [2] }), {
    message: /no device 2. Choose from 0 to 1/,
  });
});

test('the check at the start launches every kernel', async (t) => {
  const symbols = execFileSync('nm', ['--format=just-symbols', process.env.SPARSE_FRAME_ADDON], {
    maxBuffer: 2 ** 28,
  });
  // The runtime tags each kernel's name. Parts that the compiler splits off have a suffix, and lambdas start otherwise.
  const kernels = new Set(symbols.toString().match(/^_ZN2sf4cuda\w*?KernelB6kernel\w*$/gm));
  await openCuda(1);
  t.true(kernels.size > 30);
  t.is(readPanel().kernelsLaunched, kernels.size);
});

test('transfers larger than the pinned slots arrive whole', async (t) => {
  const values = new Float32Array(7_000_003).map((_, i) => i);
  const array = await (await openCuda(0)).upload(values);
  t.true((await array.read()).every((value, i) => value === i));
  array.dispose();
});

test('work that does not fit is split, with the same result', async (t) => {
  const backend = await openCuda(0);
  const bank = await backend.createBank(dictionary, size);
  const [images, weights] = [
    seeded(1).floats(9 * pixels),
    seeded(2).floats(dictionary.channels * pixels, 0.01),
  ];
  const sampler = await backend.createSampler(await backend.createBasis(dictionary, size, waveletsOf(9)));
  const [resident, residentWeights, moments] = await Promise.all(
    [images, weights, weights].map((x) => backend.upload(x)),
  );
  const work = async () => {
    const [responses, x, p] = [
      new Float32Array(images.length * dictionary.channels),
      images.slice(),
      images.toReversed(),
    ];
    await resident.write(images);
    await bank.respond(images, responses);
    await bank.leapfrog(x, p, weights, { stepSize: 0.1, steps: 2, mass: 1 });
    const peaks = await bank.survey(resident, 0, 0.5);
    const moved = await bank.transition(resident, residentWeights, {
      beta: 1,
      stepSize: 0.1,
      steps: 1,
      mass: 1,
      key,
      firstChain: 0,
      step: 1,
    });
    await bank.measure(resident, 0, 0.1, moments);
    const chains = await anneal(sampler, new Float32Array(18).fill(1), schedule, { key, count: 150 });
    return { responses, x, p, peaks, moved, chains, moments: await moments.read() };
  };
  const whole = await counting(work);
  const pieces = await withRoom(backend, 60_000, () => counting(work));
  t.deepEqual(pieces.result, whole.result);
  t.true(pieces.launches > 1.5 * whole.launches);
});

test('work that cannot fit gives a clear error, and the next call works', async (t) => {
  const backend = await openCuda(0);
  const bank = await backend.createBank(dictionary, size);
  const responses = new Float32Array(pixels * dictionary.channels);
  const respond = () => bank.respond(seeded(1).floats(pixels), responses);
  await withRoom(backend, 1000, () =>
    t.throwsAsync(respond, { message: /GPU is out of memory. Use a smaller/ }),
  );
  await respond();
  t.true(responses.every((value) => value !== 0));
});

test('waiting jobs share their launches and their wait, and get the results that they would alone', async (t) => {
  const backend = await openCuda(1);
  const bank = await backend.createBank(dictionary, size);
  const jobs = [3, 20, 9, 1].map((count, i) => ({
    wavelets: waveletsOf(count),
    stack: seeded(i).floats((i + 1) * pixels),
  }));
  const samplers = await Promise.all(
    jobs.map(async (job) => backend.createSampler(await backend.createBasis(dictionary, size, job.wavelets))),
  );
  const sweeps = async () => {
    const images = await Promise.all(jobs.map(({ stack }) => backend.upload(stack)));
    return jobs.map(
      ({ wavelets }, i) =>
        () =>
          bank.sweep(images[i], i % 2, wavelets, 1, 5),
    );
  };
  const anneals = async () =>
    samplers.map(
      (s, i) => () => anneal(s, new Float32Array(s.size).fill(1), schedule, { key, count: 20 + i }),
    );

  const surveys = async () => {
    const images = await Promise.all(jobs.map(({ stack }) => backend.upload(stack)));
    return images.map((own, i) => () => bank.survey(own, i % 2, 0.5));
  };

  for (const prepare of [sweeps, anneals, surveys]) {
    const alone = [];
    for (const call of await prepare()) alone.push(await call());
    const one = await counting((await prepare())[0]);
    const calls = [(await prepare())[0], ...(await prepare())];
    const round = await counting(() => together(calls));
    t.deepEqual(round.result, alone);
    t.deepEqual([round.launches, round.copies, round.waits], [2 * one.launches, 2 * one.copies, 2]);
  }
});

test('a round that does not fit is split', async (t) => {
  const backend = await openCuda(0);
  const sampler = await backend.createSampler(await backend.createBasis(dictionary, size, waveletsOf(9)));
  const run = () => anneal(sampler, new Float32Array(18).fill(1), schedule, { key, count: 100 });
  const expected = await run();
  const results = await withRoom(backend, 100_000, () => together([run, run, run, run]));
  t.deepEqual(results, [expected, expected, expected]);
});

test('a long chain holds up neither a short one nor a quick call', async (t) => {
  const backend = await openCuda(0);
  const basis = await backend.createBasis(dictionary, size, waveletsOf(2));
  // Each is another job's, since calls on one sampler keep their order.
  const samplers = [await backend.createSampler(basis), await backend.createSampler(basis)];
  const run = (own) => anneal(samplers.pop(), new Float32Array(4), own, { key, count: 1 });
  const order = [];
  await behind(
    () => run(stretch(schedule, 64)).then(() => order.push('long')),
    async () => {
      await Promise.all([run(schedule), settle(backend)]);
      order.push('short');
    },
  );
  t.deepEqual(order, ['short', 'long']);
});

test('calls on one array keep their order', async (t) => {
  const backend = await openCuda(0);
  const bank = await backend.createBank(dictionary, size);
  const [a, b] = await Promise.all([0, 1].map(() => backend.upload(seeded(1).floats(pixels))));
  const sweep = (images) => () => bank.sweep(images, 0, waveletsOf(4), 0, 4);
  t.deepEqual(await together([() => settle(backend), sweep(a), sweep(a)]), [
    await sweep(b)(),
    await sweep(b)(),
  ]);
});

test('the pursuit waits for the device less than once a step', async (t) => {
  const backend = await openCuda(0);
  const [bank, images] = [
    await backend.createBank(dictionary, size),
    await backend.upload(seeded(1).floats(3 * pixels)),
  ];
  const { waits } = await counting(() => pursue(bank, images, { steps: 40, shift: 0 }));
  t.true(waits < 40, `${waits} waits`);
});

test('a dense fit leaves its maps on the device, and learning leaks nothing', async (t) => {
  const backend = await openCuda(0);
  const images = shapes('ring', 2, size);
  const options = { size, scales: [0.3], backend: 'cuda', chains: 2, leapfrogSteps: 1, onWarning() {} };
  // The features' filters, and the latest bank, stay on the device.
  await learn(images, { ...options, wavelets: 2, iterations: 1 });
  await settle(backend);
  const live = readPanel().liveBytes;
  const [short, long] = [
    await counting(() => learn(images, { ...options, dense: true, iterations: 1 })),
    await counting(() => learn(images, { ...options, dense: true, iterations: 3 })),
  ];
  const moved = ({ bytesUp, bytesDown }) => bytesUp + bytesDown;
  t.true(moved(long) - moved(short) < 4 * short.result.weights.length);

  const sparse = await learn(images, { ...options, wavelets: 2, iterations: 1 });
  for (const model of [sparse, short.result]) {
    await model.sample({ count: 1, backend: 'cuda' });
    await model.score(images, { backend: 'cuda' });
  }
  await settle(backend);
  t.is(readPanel().liveBytes, live + 4);
});

test('spare memory goes back to the driver only once the device is idle', async (t) => {
  const backend = await openCuda(0);
  await settle(backend);
  // The other device falls idle first.
  await setTimeout(2500);
  const busy = await counting(() =>
    behind(
      () => settle(backend),
      () => setTimeout(2500),
    ),
  );
  t.is(busy.trims, 0);
  const { trims } = readPanel();
  await until(() => readPanel().trims > trims);
});
