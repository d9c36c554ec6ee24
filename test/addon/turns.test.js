import test from 'ava';
import { randomKey } from '../../dist/addon/random.js';
import { Dictionary } from '../../dist/images/frame/dictionary.js';
import { openCpu } from '../../dist/images/kernels/open.js';

const SIZE = { width: 64, height: 64 };
const PIXELS = 64 * 64;

/** Starts one native call of about a second. */
async function longCall(backend) {
  const bank = await backend.createBank(new Dictionary({ scales: [1], dog: [] }), SIZE);
  const [positions, weights] = [
    await backend.createArray(16 * PIXELS),
    await backend.createArray(32 * PIXELS),
  ];
  const settings = {
    beta: 1,
    stepSize: 0.01,
    steps: 150,
    mass: 1,
    key: randomKey(0, 0),
    firstChain: 0,
    step: 1,
  };
  return { positions, running: bank.transition(positions, weights, settings) };
}

for (const threads of [1, 2]) {
  test.serial(`small calls end before a long one that came first (${threads} threads)`, async (t) => {
    const backend = await openCpu(threads);
    const { running } = await longCall(backend);
    const small = async () => {
      for (let i = 0; i < 3; i++) await (await backend.upload(Float32Array.of(i))).read();
      return 'small';
    };
    t.is(await Promise.race([running.then(() => 'long'), small()]), 'small');
    await running;
  });
}

test.serial('a call on the same array still waits', async (t) => {
  const { positions } = await longCall(await openCpu(1));
  t.true((await positions.read()).subarray(-PIXELS).some((value) => value !== 0));
});
