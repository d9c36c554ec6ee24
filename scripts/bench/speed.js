// Every kernel, and learning and sampling, beside the PyTorch baseline at its own settings.
import { mkdirSync, readdirSync } from 'node:fs';
import { basename, join } from 'node:path';
import { openBackend } from '../../dist/backend/open.js';
import { randomKey } from '../../dist/backend/types.js';
import { columnMeans, dot, rows } from '../../dist/core/arrays.js';
import { resize } from '../../dist/core/resize.js';
import { anneal } from '../../dist/frame/anneal.js';
import { Dictionary } from '../../dist/frame/dictionary.js';
import { relativeError } from '../../dist/frame/moments.js';
import { pursue } from '../../dist/frame/pursuit.js';
import { ScheduleTuner } from '../../dist/frame/schedule.js';
import { stackImages } from '../../dist/frame/stack.js';
import { learn, loadModel, readImages, writeImages } from '../../dist/index.js';
import { best, percent, runCommand, runPeer } from './measure.js';

/**
 * @typedef {{ work: string, seconds: number, peer?: number, note?: string }} Row
 * @typedef {{ folder: string, side: number, images: number, wavelets: number, pixelHmc: boolean }} Input
 * @typedef {{ backend: 'cpu' | 'cuda', peer: Parameters<typeof runPeer>[0], scratch: string }} Setup
 */

const scales = [0.7, 1, 1.4];
const dictionary = new Dictionary({ scales, dog: [] });

/** @param {Input} input @param {number} count */
const filesOf = ({ folder }, count) =>
  readdirSync(folder)
    .sort()
    .slice(0, count)
    .map((name) => join(folder, name));

/** @param {Input} input @param {Setup} setup @param {string} command @param {(string | number)[]} args */
const peerOf = ({ folder, side, images, wavelets }, { peer }, command, ...args) =>
  runPeer(peer, [command, folder, '--size', side, '--images', images, '--wavelets', wavelets, ...args]);

/**
 * Writes the images at their working size, since each side resizes in its own way.
 * @param {Input} input @param {string} folder @returns {Promise<Input>}
 */
export async function resized(input, folder) {
  const size = { width: input.side, height: input.side };
  mkdirSync(folder, { recursive: true });
  for (const image of await readImages(filesOf(input, Math.max(32, input.images)))) {
    const data = await resize(image.data, image, size);
    await writeImages([{ ...image, ...size, data }], join(folder, `${basename(image.name)}.png`));
  }
  return { ...input, folder };
}

/**
 * The moment error of samples from a saved model, from the images themselves.
 * @param {string} path @param {Setup} setup
 */
async function freshError(path, { backend }) {
  const model = /** @type {import("../../dist/index.js").SparseModel} */ (await loadModel(path));
  const samples = await model.sample({ count: 1024, seed: 77, pictures: false, backend });
  const basis = rows(/** @type {Float32Array} */ ((await model.arrays()).basis.data), samples[0].data.length);
  const responses = basis.map((wavelet) => {
    const [first, end] = [wavelet.findIndex(Boolean), wavelet.findLastIndex(Boolean) + 1];
    return samples.map(({ data }) => Math.abs(dot(wavelet.subarray(first, end), data.subarray(first, end))));
  });
  return relativeError(
    Float32Array.from(responses, (all) => columnMeans(Float32Array.from(all), 1)[0]),
    model.observed,
  );
}

/** @param {Input} input @param {Setup} setup @returns {AsyncGenerator<Row>} */
export async function* learning(input, setup) {
  const { side, wavelets } = input;
  const { backend } = setup;
  const files = filesOf(input, input.images);
  const images = await readImages(files);
  const options = { size: { width: side, height: side }, wavelets, scales, shift: 3, backend };
  const path = join(setup.scratch, 'model.npz');
  const flags = [
    '--size',
    `${side}x${side}`,
    '--wavelets',
    `${wavelets}`,
    '--scales',
    scales.join(),
    '--shift',
    '3',
  ];

  const command = runCommand(['learn', ...files, '-o', path, ...flags, '--backend', backend]);
  const seconds = await best(() => learn(images, options), 3);
  const gram = peerOf(input, setup, 'learn', '--gram', '--fresh', 100);
  const plain = input.pixelHmc ? peerOf(input, setup, 'learn', '--fresh', 100) : undefined;
  const explained = `explained ${command.json.explained.toFixed(3)} (baseline ${gram.explained.toFixed(3)})`;
  yield { work: 'learn', seconds, peer: plain?.seconds, note: explained };
  const error = `1,024 new samples miss the moments by ${percent(await freshError(path, setup))}`;
  yield { work: 'learn, against `--gram`', seconds, peer: gram.seconds, note: error };
  yield {
    work: 'learn, whole command',
    seconds: command.seconds,
    peer: plain?.seconds,
    note: `peak ${command.megabytes.toFixed(0)} MB`,
  };

  const model = /** @type {import("../../dist/index.js").SparseModel} */ (await loadModel(path));
  const sampling = await best(() => model.sample({ count: 100, pictures: false, backend }));
  if (plain) yield { work: '100 samples', seconds: sampling, peer: plain.sampleSeconds };
  yield { work: '100 samples, against `--gram`', seconds: sampling, peer: gram.sampleSeconds };
  const drawn = runCommand([
    'sample',
    path,
    '-n',
    '100',
    '-o',
    join(setup.scratch, 'samples.npy'),
    '--backend',
    backend,
  ]);
  yield { work: '100 samples, whole command', seconds: drawn.seconds, peer: plain?.sampleSeconds };
}

/** @param {Input} input @param {Setup} setup @returns {AsyncGenerator<Row>} */
export async function* kernels(input, setup) {
  const size = { width: input.side, height: input.side };
  const backend = await openBackend({ backend: setup.backend });
  const bank = await backend.createBank(dictionary, size);
  const stack = await stackImages(await readImages(filesOf(input, Math.max(32, input.images))), {
    size,
    normalize: true,
  });
  const training = stack.subarray(0, input.images * bank.pixels);
  const residual = await backend.upload(training);

  for (const shift of [3, 0]) {
    const seconds = await best(async () => {
      await residual.write(training);
      await pursue(bank, residual, { steps: input.wavelets, shift });
    }, 3);
    const left = await residual.read();
    const peer = peerOf(input, setup, 'pursuit', '--shift', shift);
    const note = `explained ${(1 - dot(left, left) / dot(training, training)).toFixed(3)} (baseline ${peer.explained.toFixed(3)})`;
    yield { work: `pursuit, shift ${shift}`, seconds, peer: peer.seconds, note };
  }

  const pixels = stack.slice(0, 32 * bank.pixels);
  const responses = new Float32Array(pixels.length * dictionary.channels);
  const [images, maps] = [await backend.upload(pixels), await backend.upload(responses)];
  const filtering = peerOf(input, setup, 'bank', '--images', 32).seconds;
  yield {
    work: 'filter bank, 32 images',
    seconds: await best(() => bank.respond(images, maps)),
    peer: filtering,
  };
  if (backend.name === 'cuda')
    yield { work: 'the same, host to host', seconds: await best(() => bank.respond(pixels, responses)) };
  yield { work: 'top-down, 32 images', seconds: await best(() => bank.superpose(maps, images)) };
  maps.dispose();

  const key = randomKey(0, 0);
  const [x, p] = [await backend.createArray(36 * bank.pixels), await backend.createArray(36 * bank.pixels)];
  const weights = new Float32Array(dictionary.channels * bank.pixels).map(() => 0.01 * Math.random());
  const resident = await backend.upload(weights);
  await Promise.all([bank.randomize(x, key, 0), bank.randomize(p, key, 36)]);
  const settings = { stepSize: 0.03, steps: 10, mass: 0.1 };
  const trajectory = peerOf(input, setup, 'dense', '--chains', 36).seconds;
  yield {
    work: 'dense trajectory, 36 chains',
    seconds: await best(() => bank.leapfrog(x, p, resident, settings), 2),
    peer: trajectory,
  };
  if (backend.name === 'cuda') {
    const [hostX, hostP] = [await x.read(), await p.read()];
    yield {
      work: 'the same, host to host',
      seconds: await best(() => bank.leapfrog(hostX, hostP, weights, settings), 2),
    };
  }

  const model = await learn(await readImages(filesOf(input, input.images)), {
    size,
    scales,
    wavelets: input.wavelets,
    backend: setup.backend,
  });
  await residual.write(training);
  yield { work: 'one survey', seconds: await best(() => bank.survey(residual, 3, 1)) };
  yield {
    work: 'one sweep of every wavelet',
    seconds: await best(() => bank.sweep(residual, 3, model.wavelets, 1e30, 1)),
  };
  yield { work: 'pooling every wavelet', seconds: await best(() => bank.pool(residual, 3, model.wavelets)) };
  const sampler = await backend.createSampler(await backend.createBasis(dictionary, size, model.wavelets));
  const schedule = new ScheduleTuner(20, { stepSize: 0.03 }, 0).schedule(10);
  yield {
    work: 'annealing 1,024 chains',
    seconds: await best(() => anneal(sampler, model.weights, schedule, { key, count: 1024 })),
  };
}
