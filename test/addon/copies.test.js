// Where Node lacks the V8 method that shares a buffer's memory, kernels work on copies of the caller's arrays.
import test from 'ava';
import { addon } from '../../dist/addon/addon.js';
import { openCpu } from '../../dist/images/kernels/open.js';
import { compare, directResults, probe } from '../../dist/images/kernels/probe.js';
import { setPanel } from '../support/panel.js';

setPanel('hideSymbols', 1);

/** The native calls, without the layer that marks their arrays. */
async function arrayOf(length) {
  const backend = await addon().open({ instructionSet: 'portable', threads: 1, lane: 0 });
  const array = await addon().createArray({ backend, length });
  return {
    write: (from) => addon().copy({ backend, from, to: array }),
    read: (to) => addon().copy({ backend, from: array, to }),
  };
}

// Later releases never move a marked buffer, so nothing is copied on them.
const copying = parseInt(process.versions.node) <= 24 ? test : test.skip;

test('results come back from the copies', async (t) => {
  t.true(compare(await probe(await openCpu(1)), directResults()) < 1e-5);
});

copying('an input is read as it was at the call, and is not written back', async (t) => {
  const { write, read } = await arrayOf(2 ** 20);
  const values = new Float32Array(2 ** 20).fill(1);
  const written = write(values);
  values.fill(2);
  await written;
  t.true(values.every((value) => value === 2));
  await read(values);
  t.true(values.every((value) => value === 1));
});

copying('memory that is moved away during a call is not written', async (t) => {
  const { write, read } = await arrayOf(2 ** 20);
  await write(new Float32Array(2 ** 20).fill(1));
  const values = new Float32Array(2 ** 20);
  const reading = read(values);
  const moved = structuredClone(values, { transfer: [values.buffer] });
  await reading;
  t.is(values.length, 0);
  t.true(moved.every((value) => value === 0));
});
