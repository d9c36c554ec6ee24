// One batch on the taped addon, in a process of its own. It prints what the jobs after the first `skip` cost.
import { readdirSync, readFileSync } from 'node:fs';
import { readPanel, setPanel } from '../../../test/support/panel.js';

const { list, output, options, skip, measured, busy } = JSON.parse(process.argv[2]);
setPanel('countOnly', 1);
setPanel('busyDevice', Number(busy));
const { batch } = await import('../../../dist/index.js');

/** Nanoseconds on a processor. @param {(id: string, name: string) => boolean} isWanted */
function threadTime(isWanted) {
  const read = (/** @type {string} */ id, /** @type {string} */ file) =>
    readFileSync(`/proc/self/task/${id}/${file}`, 'utf8');
  return readdirSync('/proc/self/task')
    .filter((id) => isWanted(id, read(id, 'comm').trim()))
    .reduce((total, id) => total + parseInt(read(id, 'schedstat')), 0);
}

/** @returns {Record<string, number>} */
function totals() {
  const { launches, waits, copies, allocations, bytesUp, bytesDown, watchingNs } = readPanel();
  const { user, system } = process.cpuUsage();
  return {
    hostMs: (user + system) / 1e3 - watchingNs / 1e6,
    mainMs: threadTime((id) => id === String(process.pid)) / 1e6,
    streamsMs: (threadTime((_, name) => name === 'gpu stream') - watchingNs) / 1e6,
    ...{ launches, waits, copies, allocations, bytesUp, bytesDown },
  };
}

/** @type {Record<string, number>[]} */
const marks = [];
const { failed } = await batch(list, output, {
  ...options,
  backend: 'cuda',
  devices: [0],
  onWarning() {},
  onProgress({ done }) {
    if (done === skip || done === skip + measured) marks.push(totals());
  },
});
if (failed.length > 0) throw new Error(failed[0].error);
const [start, end] = skip > 0 ? marks : [undefined, marks[0]];
const each = Object.entries(end).map(([name, value]) => [name, (value - (start?.[name] ?? 0)) / measured]);
console.log(JSON.stringify(Object.fromEntries(each)));
