// The processors that tests run on: every instruction set of this machine, and the CUDA sources.
// Those run in the host runtime, in both thread orders, or with SPARSE_FRAME_TEST_GPU=1, on a GPU.
import test from 'ava';
import { addon } from '../../dist/addon/addon.js';
import { openCpu, openCuda } from '../../dist/images/kernels/open.js';

const emulated = process.env.SPARSE_FRAME_TEST_GPU !== '1';
if (emulated) process.env.SPARSE_FRAME_ADDON ??= 'build/Release/sparse_frame_host.node';

const cpus = addon().instructionSets.map((set) => ({
  name: set,
  open: (threads = 3) => openCpu(threads, set),
}));
const gpus = (emulated ? ['ascending', 'descending'] : ['GPU']).map((order, device) => ({
  name: `cuda, ${order}`,
  emulated,
  open: (threads) => openCuda(device, threads),
}));

/** Declares a test for each processor. `body` gets its back end. */
export function onEachTarget(title, body) {
  for (const target of [...cpus, ...gpus])
    test.serial(`${title} (${target.name})`, async (t) => body(t, await target.open(), target));
}

/** Declares a test for each back end. `body` gets the API's options for it. */
export function onEachBackend(title, body) {
  for (const backend of ['cpu', 'cuda']) test.serial(`${title} (${backend})`, (t) => body(t, { backend }));
}

/** Computes a reference once for all processors. */
export function once(compute) {
  let value;
  return () => (value ??= compute());
}
