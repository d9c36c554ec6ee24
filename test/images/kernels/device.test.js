// The CUDA back end's host code, watched through the host runtime's counters.
import test from 'ava';
import { Backend } from '../../../dist/images/kernels/backend.js';
import { openBackend, openCuda } from '../../../dist/images/kernels/open.js';
import { anneal } from '../../../dist/images/frame/anneal.js';
import { Dictionary } from '../../../dist/images/frame/dictionary.js';
import { pursue } from '../../../dist/images/frame/pursuit.js';
import { doctor, learn } from '../../../dist/index.js';
import { Extractor } from '../../../dist/images/recognition/extractor.js';
import { shapes } from '../../support/images.js';
import { seeded } from '../../support/numbers.js';
import { counting, readPanel, setPanel } from '../../support/panel.js';
import { randomKey } from '../../../dist/addon/random.js';

const dictionary = new Dictionary({ scales: [0.3], dog: [5] });
const size = { width: 13, height: 11 };
const pixels = 13 * 11;
const key = randomKey(0, 0);
const schedule = Float32Array.of(0.5, 0.3, 5, 1, 0.3, 5);
const waveletsOf = (count) =>
  Array.from({ length: count }, (_, i) => ({ filter: i % 17, y: 2 + (i % 7), x: 2 + (i % 9) }));

// Every handle is kept, so that the garbage collector neither makes room nor hides a leak.
const kept = [];
for (const name of ['createArray', 'createBank', 'createSampler']) {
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

/** Starts calls while the device is busy, so that they all wait in its queue. */
async function together(backend, calls) {
  const bank = await backend.createBank(dictionary, size);
  const busy = bank.respond(
    new Float32Array(400 * pixels),
    new Float32Array(400 * pixels * dictionary.channels),
  );
  const started = Promise.all(calls.map((call) => call()));
  await busy;
  return started;
}

test.serial('a GPU that computes wrongly is never used, and is tried again later', async (t) => {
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

test.serial('transfers larger than the pinned slots arrive whole', async (t) => {
  const values = new Float32Array(7_000_003).map((_, i) => i);
  const array = await (await openCuda(0)).upload(values);
  t.true((await array.read()).every((value, i) => value === i));
  array.dispose();
});

test.serial('work that does not fit is split, with the same result', async (t) => {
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
  t.true(pieces.launches > 2 * whole.launches);
});

test.serial('work that cannot fit gives a clear error, and the next call works', async (t) => {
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

test.serial(
  'waiting jobs share their launches and their wait, and get the results that they would alone',
  async (t) => {
    const backend = await openCuda(1);
    const bank = await backend.createBank(dictionary, size);
    const jobs = [3, 20, 9, 1].map((count, i) => ({
      wavelets: waveletsOf(count),
      stack: seeded(i).floats((i + 1) * pixels),
    }));
    const samplers = await Promise.all(
      jobs.map(async (job) =>
        backend.createSampler(await backend.createBasis(dictionary, size, job.wavelets)),
      ),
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

    const idle = await counting(() => together(backend, []));
    for (const [prepare, launches] of [
      [sweeps, 21],
      [anneals, 3],
    ]) {
      const alone = [];
      for (const call of await prepare()) alone.push(await call());
      const calls = await prepare();
      const batch = await counting(() => together(backend, calls));
      t.deepEqual(batch.result, alone);
      t.deepEqual([batch.launches - idle.launches, batch.waits - idle.waits], [launches, 1]);
    }
  },
);

test.serial('a batch that does not fit is split', async (t) => {
  const backend = await openCuda(0);
  const bank = await backend.createBank(dictionary, size);
  const sampler = await backend.createSampler(await backend.createBasis(dictionary, size, waveletsOf(9)));
  const run = () => anneal(sampler, new Float32Array(18).fill(1), schedule, { key, count: 100 });
  const expected = await run();
  const [images, responses] = await Promise.all(
    [1, dictionary.channels].map((maps) => backend.createArray(400 * pixels * maps)),
  );
  const [, ...results] = await withRoom(backend, 100_000, () =>
    Promise.all([bank.respond(images, responses), run(), run(), run()]),
  );
  t.deepEqual(results, [expected, expected, expected]);
});

test.serial('calls on one array keep their order', async (t) => {
  const backend = await openCuda(0);
  const bank = await backend.createBank(dictionary, size);
  const [a, b] = await Promise.all([0, 1].map(() => backend.upload(seeded(1).floats(pixels))));
  const sweep = (images) => () => bank.sweep(images, 0, waveletsOf(4), 0, 4);
  t.deepEqual(await together(backend, [sweep(a), sweep(a)]), [await sweep(b)(), await sweep(b)()]);
});

test.serial('the pursuit waits for the device less than once a step', async (t) => {
  const backend = await openCuda(0);
  const [bank, images] = [
    await backend.createBank(dictionary, size),
    await backend.upload(seeded(1).floats(3 * pixels)),
  ];
  const { waits } = await counting(() => pursue(bank, images, { steps: 40, shift: 0 }));
  t.true(waits < 40, `${waits} waits`);
});

test.serial('a dense fit leaves its maps on the device, and learning leaks nothing', async (t) => {
  const backend = await openCuda(0);
  const images = shapes('ring', 2, size);
  const options = { size, scales: [0.3], backend: 'cuda', chains: 2, leapfrogSteps: 1, onWarning() {} };
  // The features' filters stay on the device for good.
  await Extractor.on(backend);
  await settle(backend);
  const live = readPanel().liveBytes;
  const [short, long] = [
    await counting(() => learn(images, { ...options, dense: true, iterations: 1 })),
    await counting(() => learn(images, { ...options, dense: true, iterations: 3 })),
  ];
  t.true(long.bytesMoved - short.bytesMoved < 0.25 * 4 * short.result.weights.length);

  const sparse = await learn(images, { ...options, wavelets: 2, iterations: 1 });
  for (const model of [sparse, short.result]) {
    await model.sample({ count: 1, backend: 'cuda' });
    await model.score(images, { backend: 'cuda' });
  }
  await settle(backend);
  t.is(readPanel().liveBytes, live + 4);
});
