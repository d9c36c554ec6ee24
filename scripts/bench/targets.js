// The headline work at the published settings, in memory: beside the PyTorch baseline, on one thread, and with AVX2.
import { addon } from '../../dist/addon/addon.js';
import { randomKey } from '../../dist/addon/random.js';
import { dot } from '../../dist/core/arrays.js';
import { percent } from '../../dist/core/text.js';
import { Dictionary } from '../../dist/images/frame/dictionary.js';
import { pursue } from '../../dist/images/frame/pursuit.js';
import { stackImages } from '../../dist/images/frame/stack.js';
import { openBackend } from '../../dist/images/kernels/open.js';
import { learn, readImages } from '../../dist/index.js';
import { framePeer, SCALES } from './features.js';
import { writeInput } from './inputs.js';
import { duration, ratio, timed } from './measure.js';
import { freshError } from './quality.js';

export const TIGERS = { count: 12, side: 100, wavelets: 300, classes: ['tiger'] };
/** Small enough for the host runtime, to rehearse the GPU check. */
export const TINY = { count: 2, side: 25, wavelets: 3, classes: ['cow'] };

/** @param {import('./inputs.js').Shape} shape @param {import('./measure.js').Setup} setup */
export async function* targets(shape, setup) {
  const [input, more] = [await writeInput(shape, setup), await writeInput({ ...shape, count: 32 }, setup)];
  const size = { width: shape.side, height: shape.side };
  const [images, dictionary] = [await readImages(input.images), new Dictionary({ scales: SCALES, dog: [] })];
  const stack = await stackImages(await readImages(more.images), { size, normalize: true });
  const training = stack.subarray(0, images.length * shape.side ** 2);
  const settings = {
    size,
    wavelets: shape.wavelets,
    scales: SCALES,
    shift: 3,
    published: true,
    backend: setup.backend,
  };
  const own = process.env.SPARSE_FRAME_ISA ?? addon().instructionSets[0];
  /** @type {{ set: string, threads?: number }[]} */
  const machines = [{ set: own }];
  if (setup.backend === 'cpu') machines.push({ set: own, threads: 1 });
  if (setup.backend === 'cpu' && addon().instructionSets.includes('avx2')) machines.push({ set: 'avx2' });

  /**
   * The machines take turns, and each keeps its least time.
   * @param {string} work @param {(number | undefined)[]} peers @param {() => string | Promise<string>} note
   * @param {(bank: import('../../dist/images/kernels/bank.js').Bank, threads?: number) => Promise<() => unknown>} prepare
   */
  async function row(work, peers, prepare, note = () => '', repeats = 12) {
    const calls = [];
    for (const { set, threads } of machines) {
      process.env.SPARSE_FRAME_ISA = set;
      const backend = await openBackend({ backend: setup.backend, threads });
      calls.push(await prepare(await backend.createBank(dictionary, size), threads));
    }
    const times = machines.map(() => Infinity);
    for (let repeat = 0; repeat < (shape === TINY ? 1 : repeats); repeat++) {
      for (const [i, { set }] of machines.entries()) {
        process.env.SPARSE_FRAME_ISA = set;
        times[i] = Math.min(times[i], (await timed(calls[i])).seconds);
      }
    }
    process.env.SPARSE_FRAME_ISA = own;
    const against = (/** @type {number} */ time) =>
      time
        ? peers
            .map((peer) => ratio(peer, time))
            .filter(Boolean)
            .join('; ')
        : '';
    const theirs = peers.map(duration).filter(Boolean).join('; ');
    return [
      work,
      duration(times[0]),
      theirs,
      against(times[0]),
      ratio(times[1], times[0]),
      against(times[2]),
      await note(),
    ];
  }

  yield ['Work', 'Time', 'Baseline', 'Faster by', 'Against one thread', 'With AVX2, faster by', 'Quality'];
  const [plain, gram] = [[], ['--gram']].map((flags) =>
    framePeer(input, setup, 'learn', '--fresh', 100, ...flags),
  );
  const model = await learn(images, settings);
  yield await row(
    'Learning',
    [plain?.seconds, gram?.seconds],
    async (_, threads) => () => learn(images, { ...settings, threads }),
    async () => `new samples miss the moments by ${percent(await freshError(model, setup.backend))}`,
  );
  if (shape !== TINY) {
    const longer = { ...settings, iterations: 100 };
    yield await row(
      'The same, with 100 iterations',
      [plain?.seconds, gram?.seconds],
      async (_, threads) => () => learn(images, { ...longer, threads }),
      async () => `by ${percent(await freshError(await learn(images, longer), setup.backend))}`,
      3,
    );
  }
  for (const shift of [3, 0]) {
    const peer = framePeer(input, setup, 'pursuit', '--shift', shift);
    let explained = async () => 0;
    yield await row(
      shift > 0 ? 'Pursuit, deformable' : 'Pursuit, rigid',
      [peer?.seconds],
      async (bank) => {
        const residual = await bank.backend.upload(training);
        explained = () => residual.read().then((left) => 1 - dot(left, left) / dot(training, training));
        return () =>
          residual.write(training).then(() => pursue(bank, residual, { steps: shape.wavelets, shift }));
      },
      async () =>
        `explained ${(await explained()).toFixed(3)}${peer ? ` against ${peer.explained.toFixed(3)}` : ''}`,
    );
  }
  yield await row(
    '100 new samples',
    [plain?.sampleSeconds, gram?.sampleSeconds],
    async (_, threads) => () =>
      model.sample({ count: 100, pictures: false, backend: setup.backend, threads }),
  );
  yield await row('Filter bank, 32 images', [framePeer(more, setup, 'bank')?.seconds], async (bank) => {
    const [from, to] = [
      await bank.backend.upload(stack),
      await bank.backend.createArray(stack.length * dictionary.channels),
    ];
    return () => bank.respond(from, to);
  });
  yield await row(
    'Dense trajectory, 36 chains',
    [framePeer(input, setup, 'dense', '--chains', 36)?.seconds],
    async (bank) => {
      const [x, p] = await Promise.all([0, 1].map(() => bank.backend.createArray(36 * bank.pixels)));
      await Promise.all([x, p].map((array, i) => bank.randomize(array, randomKey(0, i), 0)));
      const weights = await bank.backend.upload(
        new Float32Array(dictionary.channels * bank.pixels).map(() => 0.01 * Math.random()),
      );
      return () => bank.leapfrog(x, p, weights, { stepSize: 0.03, steps: 10, mass: 0.1 });
    },
    undefined,
    4,
  );
}
