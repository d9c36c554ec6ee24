import { writeFile } from 'node:fs/promises';
import test from 'ava';
import { jobsFolder } from '../support/jobs.js';
import { SMALL } from '../support/workspace.js';

/** Runs a batch on an addon that is out of memory while its pool has more than `room` threads. */
async function cramped(t, count, room) {
  const folder = await jobsFolder(t, count);
  const addon = `
    const native = require(${JSON.stringify(`${process.cwd()}/build/Release/sparse_frame.node`)});
    const crowded = require('node:worker_threads').workerData?.machines.length > ${room};
    const full = Object.assign(new Error('out of memory'), { code: 'ERR_MEMORY' });
    module.exports = crowded ? { ...native, createArray: () => Promise.reject(full) } : native;`;
  await writeFile(folder.path('addon.cjs'), addon);
  const env = { SPARSE_FRAME_ADDON: folder.path('addon.cjs') };
  const { stdout } = await folder.start(`batch jobs -o out ${SMALL} --backend cpu --threads 3 --json`, {
    env,
  }).ended;
  return { ...folder, summary: JSON.parse(stdout) };
}

test('jobs that lack memory beside each other wait for room', async (t) => {
  const { summary, checkWhole } = await cramped(t, 4, 1);
  t.like(summary, { done: 4, failed: [] });
  await checkWhole();
});

test('a job that lacks memory even alone fails, with its code', async (t) => {
  const { summary } = await cramped(t, 2, 0);
  t.like(summary.failed, [{ code: 'ERR_MEMORY' }, { code: 'ERR_MEMORY' }]);
});
