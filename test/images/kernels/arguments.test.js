// Every native entry point, given arguments that are wrong in one way or two. Real calls are recorded, spoiled and
// made again, several at a time. Each must throw or settle, and the addon must still be right afterwards.
import test from 'ava';
import fc from 'fast-check';

import { addon } from '../../../dist/addon/addon.js';
import { randomKey } from '../../../dist/addon/random.js';
import { drawsOf, gridOf } from '../../../dist/fields/inference/directions.js';
import { learn } from '../../../dist/fields/selection/learn.js';
import { revive } from '../../../dist/fields/state/state.js';
import { Dictionary } from '../../../dist/images/frame/dictionary.js';
import { orthonormal } from '../../../dist/images/kernels/algebra.js';
import { openCpu } from '../../../dist/images/kernels/open.js';
import { compare, probe } from '../../../dist/images/kernels/probe.js';
import { correspond } from '../../../dist/images/morph/correspond.js';
import { unwarp } from '../../../dist/images/morph/deform.js';
import { describe } from '../../../dist/images/morph/maps.js';
import { seeded } from '../../support/numbers.js';
import { onEachTarget } from '../../support/targets.js';

const native = addon();
const original = { ...native };
const OPERATIONS = Object.keys(original).filter(
  (name) => !/^(instructionSets|cudaStatus|dispose|beforeExit)$/.test(name),
);
const copyOf = (named) =>
  Object.fromEntries(
    Object.entries(named).map(([key, value]) => [key, ArrayBuffer.isView(value) ? value.slice() : value]),
  );

/** The last call of each operation. Their handles are kept alive. */
async function record(work) {
  const calls = new Map();
  for (const name of OPERATIONS)
    native[name] = (named) => (calls.set(name, copyOf(named)), original[name](named));
  native.dispose = () => {};
  await work().finally(() => Object.assign(native, original));
  return calls;
}

async function imageCalls(backend) {
  await probe(backend);
  const [size, filters] = [{ width: 9, height: 7 }, new Dictionary({ scales: [0.3], dog: [5] })];
  const [wavelets, floats] = [
    [
      { filter: 16, y: 3, x: 4 },
      { filter: 2, y: 0, x: 8 },
    ],
    seeded(1).floats,
  ];
  const [bank, weights] = [await backend.createBank(filters, size), floats(33 * 63, 0.01)];
  await bank.pull(floats(63), weights, floats(63));
  await bank.leapfrog(floats(63), floats(63), weights, { stepSize: 0.1, steps: 1, mass: 1 });
  await bank.gains(wavelets);
  const basis = await backend.createBasis(filters, size, wavelets);
  await basis.draw();
  await basis.project(floats(63));
  await basis.combine(await basis.analyze(floats(63)));
  await basis.synthesize(floats(3), floats(63), { key: randomKey(0, 0), firstChain: 0 });
  await backend.warp({ ...size, data: floats(63) }, Float64Array.of(4, 3, 1, 0.2, -0.2, 1), {
    ...size,
    data: floats(63),
  });
  const maps = await describe(backend, floats(160), { rows: 4, columns: 5 }, 2, floats(40));
  await unwarp(backend, floats(126), size, await correspond(backend, maps, { size, views: 2 }));
  await orthonormal(backend, floats(12), 4);
  await native.open({ instructionSet: 'portable', threads: 2, lane: 0 });
}

async function fieldCalls() {
  const axis = (length) => Array.from({ length }, (_, i) => i);
  const data = seeded(2)
    .floats(8 * 120)
    .map((value, i) => (i % 37 < 9 ? NaN : value + Math.sin(i / 40)));
  const field = { name: 'v', grid: { x: axis(12), y: axis(10) }, times: axis(8), data };
  const options = { iterations: 2, onWarning() {} };
  // The public calls run in a worker thread, where nothing could be recorded.
  const state = revive((await learn(field, options)).state);
  await gridOf(state, field, options);
  await drawsOf(state, field, options);
}

const NUMBERS = [0, -1, 0.5, 7, 300, NaN, Infinity, -(2 ** 31), 2 ** 53, 1e300];
const ELEMENTS = [0, -1, 1, 300, NaN, Infinity, -Infinity, 3e38, 1e-42, 2 ** 31 - 1, -(2 ** 31)];

/** `handles` are of every kind, and one of them is disposed. */
function spoiled(value, [way, choice], handles) {
  const pick = (list) => list[choice % list.length];
  if (way === 0) return pick([undefined, null, 'text', {}, [], 1n, new Uint8Array(4), ...handles]);
  if (typeof value === 'number') return way < 3 ? pick([value + 1, value - 1, 2 * value]) : pick(NUMBERS);
  if (!ArrayBuffer.isView(value)) return pick(handles);
  if (way === 1) return pick([value.subarray(1), value.subarray(0, 0), value.subarray(value.length >> 1)]);
  if (way === 2) return value.constructor.from([...value, ...value]);
  if (way === 3) return value.fill(pick(ELEMENTS));
  return value.fill(pick(ELEMENTS), (choice >> 4) % value.length, ((choice >> 4) % value.length) + 1);
}

async function spoilEach(t, calls, runs) {
  const handles = [...new Set([...calls.values()].flatMap(Object.values))].filter(
    (value) => typeof value === 'object' && !ArrayBuffer.isView(value),
  );
  const dead = await original.createAlgebra({ threads: 1, instructionSet: 'portable' });
  original.dispose(dead);
  const fault = fc.tuple(fc.nat(), fc.tuple(fc.nat(5), fc.noBias(fc.nat())));
  const several = fc.array(fc.array(fc.noBias(fault), { minLength: 1, maxLength: 2 }), {
    minLength: 4,
    maxLength: 4,
  });
  for (const [name, named] of calls) {
    const outcomes = [];
    for (const overlapping of fc.sample(several, { seed: 1, numRuns: runs })) {
      const made = overlapping.map(async (faults) => {
        const [own, keys] = [copyOf(named), Object.keys(named)];
        for (const [key, how] of faults)
          own[keys[key % keys.length]] = spoiled(own[keys[key % keys.length]], how, [dead, ...handles]);
        original.dispose(await original[name](own));
      });
      outcomes.push(...(await Promise.allSettled(made)));
    }
    const errors = outcomes.flatMap(({ reason }) => reason ?? []);
    t.true(
      errors.length > 0 && errors.every((error) => error instanceof Error && error.message !== ''),
      name,
    );
    for (const value of [undefined, 3, {}]) t.throws(() => original[name](value), undefined, name);
  }

  // Disposing every handle does not disturb the calls that were made first.
  const last = [...calls].map(([name, named]) => original[name](copyOf(named)));
  for (const handle of handles)
    if (![...calls.values()].some(({ backend }) => backend === handle)) original.dispose(handle);
  await t.notThrowsAsync(Promise.all(last));
}

const covered = new Set();

onEachTarget('image kernels refuse or survive spoiled arguments', async (t, backend, { emulated }) => {
  const calls = await record(() => imageCalls(backend));
  await spoilEach(t, calls, emulated ? 8 : 50);
  t.true(compare(await probe(backend), await probe(await openCpu(1, 'portable'))) < 1e-3);
  for (const name of calls.keys()) covered.add(name);
});

for (const set of native.instructionSets) {
  test.serial(`field kernels refuse or survive spoiled arguments (${set})`, async (t) => {
    process.env.SPARSE_FRAME_ISA = set;
    const calls = await record(fieldCalls);
    await spoilEach(t, calls, 50);
    await t.notThrowsAsync(fieldCalls());
    for (const name of calls.keys()) covered.add(name);
  });
}

test.serial('no entry point was left out', (t) => {
  t.deepEqual([...covered].sort(), OPERATIONS.toSorted());
});
