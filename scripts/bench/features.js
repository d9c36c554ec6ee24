// Every command, the API calls that it makes, and its peer. A call reads and writes the same files as its command.
import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { normals } from '../../dist/images/kernels/algebra.js';
import { Draws } from '../../dist/core/draws.js';
import { stackImages } from '../../dist/images/frame/stack.js';
import * as api from '../../dist/index.js';
import { FilterBank } from '../../dist/images/filter-bank.js';
import { within, writeDefectSet } from './inputs.js';
import { runPeer } from './measure.js';

/**
 * @typedef {object} Feature
 * @property {string[]} [command]
 * @property {() => Promise<unknown>} [call]
 * @property {() => Promise<() => Promise<unknown>>} [prepare] Gives the call, after work that is not timed.
 * @property {() => void} [reset] Comes before each run.
 * @property {() => number | undefined} [peer]
 */

export const SCALES = [0.7, 1, 1.4];

/** @param {import('./inputs.js').Input} input @param {import('./measure.js').Setup} setup @param {string} command @param {(string | number)[]} args */
export const framePeer = ({ images, side, count, wavelets }, setup, command, ...args) =>
  runPeer(
    setup,
    'frame',
    command,
    images,
    '--size',
    side,
    '--images',
    count,
    '--wavelets',
    wavelets,
    ...args,
  );

/**
 * In an order in which each finds the files that it needs.
 * @param {import('./inputs.js').Input} input @param {import('./measure.js').Setup} setup
 * @param {{ threads?: number, queue?: string }} [extra] @returns {Record<string, Feature>}
 */
export function featuresOf(input, setup, { threads, queue = '' } = {}) {
  const { images, side, count, wavelets } = input;
  const at = (/** @type {string} */ name) => join(input.folder, name);
  const [size, run] = [
    { width: side, height: side },
    { backend: setup.backend, threads, onWarning() {} },
  ];
  const sized = ['--size', `${side}x${side}`];
  const published = { size, wavelets, scales: SCALES, shift: 3, published: true, ...run };
  const flags = [
    ...sized,
    '--wavelets',
    `${wavelets}`,
    '--scales',
    SCALES.join(),
    '--shift',
    '3',
    '--published',
  ];
  const [model, classes, out] = [at('model.npz'), at('classes'), at('out.npz')];
  const [open, load] = [() => api.openImages(images), () => api.loadModel(model)];
  const gram = () => framePeer(input, setup, 'learn', '--gram', '--fresh', 100);

  /** @param {string[]} words @param {string} path @param {() => Promise<api.AnyModel>} learn */
  const learner = (words, path, learn) => ({
    command: [...words, '-o', path],
    call: async () => (await learn()).save(path),
  });
  /** @param {(bank: FilterBank, pixels: Float32Array) => Promise<() => Promise<unknown>>} use */
  const kernel = (use) => async () =>
    use(
      await FilterBank.create({ ...size, scales: SCALES, backend: setup.backend, threads }),
      await stackImages(await open(), { size, normalize: true }),
    );
  /** On a GPU, arrays stay on the device, as the peer's do. @param {FilterBank} bank @param {Float32Array} values */
  const placed = async (bank, values) => (setup.backend === 'cuda' ? bank.upload(values) : values);
  /** @param {string[]} words @param {object} options */
  const batch = (words, options) => ({
    reset: () => rmSync(at('models'), { recursive: true, force: true }),
    command: ['batch', classes, '-o', at('models'), ...flags, ...words],
    call: () => api.batch(classes, at('models'), { ...published, ...options }),
  });

  return {
    learn: {
      ...learner(['learn', images], model, async () => api.learn(await open(), run)),
      peer: () =>
        runPeer(
          setup,
          'morph',
          images,
          at('peer'),
          '--images',
          count,
          '--rank',
          Math.min(8, count - 1),
          '--samples',
          1,
        )?.seconds,
    },
    'learn --published': {
      ...learner(['learn', images, ...flags], out, async () => api.learn(await open(), published)),
      peer: () => gram()?.seconds,
    },
    'learn --align': learner(['learn', images, '--align'], out, async () =>
      api.learn(await open(), { ...run, align: true }),
    ),
    'learn --dense, at 63²': learner(['learn', images, '--dense', '--size', '63x63'], out, async () =>
      api.learn(await open(), { size: { width: 63, height: 63 }, dense: true, ...run }),
    ),
    'sample -n 100': {
      command: ['sample', model, '-n', '100', '-o', at('out.npy')],
      call: async () =>
        api.writeImages(await (await load()).sample({ count: 100, pictures: false, ...run }), at('out.npy')),
    },
    'inspect --sketch': {
      command: ['inspect', model, '--sketch', at('out.png')],
      call: async () => (await load()).saveSketch(at('out.png')),
    },
    filter: {
      command: ['filter', images, '--scales', SCALES.join(), '-o', at('out.npy')],
      call: async () =>
        api.writeArray(await api.filterImages(await open(), { scales: SCALES, ...run }), at('out.npy')),
      peer: () => framePeer(input, setup, 'bank')?.seconds,
    },
    'FilterBank.respond': {
      prepare: kernel(async (bank, pixels) => {
        const [from, to] = [await placed(bank, pixels), await placed(bank, await bank.respond(pixels))];
        return () => bank.respond(from, to);
      }),
      peer: () => framePeer(input, setup, 'bank')?.seconds,
    },
    'FilterBank.superpose': {
      prepare: kernel(async (bank, pixels) => {
        const [from, to] = [await placed(bank, await bank.respond(pixels)), await placed(bank, pixels)];
        return () => bank.superpose(from, to);
      }),
    },
    'FilterBank.leapfrog': {
      prepare: kernel(async (bank, pixels) => {
        const draws = new Draws();
        const weights = await placed(
          bank,
          new Float32Array(bank.channels * side * side).map(() => 0.01 * draws.uniform()),
        );
        const [positions, momenta] = [
          await placed(bank, pixels),
          await placed(bank, await normals(draws, pixels.length)),
        ];
        return () => bank.leapfrog(positions, momenta, weights);
      }),
      peer: () => framePeer(input, setup, 'dense', '--chains', count)?.seconds,
    },
    encode: {
      command: ['encode', model, images, '-o', at('out.npy')],
      call: async () => api.writeEncodings(await (await load()).encode(await open(), run), at('out.npy')),
    },
    score: { command: ['score', model, images], call: async () => (await load()).score(await open(), run) },
    detect: {
      command: ['detect', model, images],
      call: async () => (await load()).detect(await open(), run),
    },
    'learn --checks': learner(['learn', images, '--checks'], at('checks.npz'), async () =>
      api.learn(await open(), { ...run, checks: true }),
    ),
    check: {
      command: ['check', at('checks.npz'), images],
      call: async () => (await api.loadModel(at('checks.npz'))).check(await open(), run),
      peer: () => setup.peers && runPeer(setup, 'network', 'defects', writeDefectSet(input))?.seconds,
    },
    restore: {
      command: ['restore', model, join(images, '00000.png'), '--mask', at('mask.png'), '-o', at('out.png')],
      async call() {
        const [image, mask] = await api.openImages([join(images, '00000.png'), at('mask.png')]);
        await api.writeRestoration(await (await load()).restore(image, mask, run), at('out.png'));
      },
    },
    'cluster -k 3 -o': learner(['cluster', images, '-k', '3'], out, async () =>
      api.cluster(await open(), { k: 3, ...run }),
    ),
    'cluster -k 3': {
      command: ['cluster', images, '-k', '3'],
      call: async () => api.clusterLabels(await open(), { k: 3, ...run }),
      peer: () => runPeer(setup, 'vision', 'cluster', ...within(classes), '--images', count)?.seconds,
    },
    'codebook -k 10': learner(['codebook', images, '-k', '10'], out, async () =>
      api.codebook(await open(), { k: 10, ...run }),
    ),
    train: {
      ...learner(['train', classes], at('classifier.npz'), async () =>
        api.train(await api.openClasses(classes), run),
      ),
      peer: () => runPeer(setup, 'vision', 'classify', classes, classes)?.seconds,
    },
    classify: {
      command: ['classify', at('classifier.npz'), images],
      call: async () => (await api.loadModel(at('classifier.npz'))).classify(await open(), run),
      peer: () => runPeer(setup, 'network', 'classify', classes, classes)?.seconds,
    },
    fill: {
      command: ['fill', at('field.nc'), '-o', at('out.nc')],
      call: () => api.fill(at('field.nc'), { output: at('out.nc'), threads }),
    },
    'batch, 3 jobs': batch([], {}),
    'the same through a worker': batch(['--queue', queue], { queue }),
    demo: { command: ['demo', '-o', at('demo')], call: () => api.demo(at('demo'), run) },
    doctor: { command: ['doctor'], call: () => api.doctor() },
  };
}
