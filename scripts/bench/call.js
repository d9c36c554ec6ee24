// Times one API call of features.js in this process, and prints its time, its longest stall and its floor.
import { monitorEventLoopDelay } from 'node:perf_hooks';
import { setTimeout } from 'node:timers/promises';
import { featuresOf } from './features.js';
import { fastest, timed } from './measure.js';
import { counted, floorOf } from './work.js';

/**
 * @typedef {object} Request
 * @property {string} name
 * @property {import('./inputs.js').Input} input
 * @property {import('./measure.js').Setup} setup
 * @property {Parameters<typeof featuresOf>[2]} [extra]
 * @property {import('./work.js').Rates} [rates]
 */

const { name, input, setup, extra, rates } = /** @type {Request} */ (JSON.parse(process.argv[2]));
const { call, prepare, reset } = featuresOf(input, setup, extra)[name];
const work = call ?? (await prepare?.());
if (!work) throw new Error(`${name} has no API call`);

let stall = 0;
const { seconds, calls } = await fastest(async () => {
  reset?.();
  const { result, calls } = await counted(async () => {
    const delays = monitorEventLoopDelay({ resolution: 1 });
    delays.enable();
    // The monitor sees only what lies between two of its ticks.
    await setTimeout(3);
    const cost = await timed(work);
    await setTimeout(3);
    delays.disable();
    stall = Math.max(stall, delays.max / 1e9);
    return cost;
  });
  return { ...result, calls };
});
console.log(JSON.stringify({ seconds, stall, floor: rates && floorOf(calls, rates) }));
