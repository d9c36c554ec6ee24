import { anneal, tallyChains } from '../../../dist/images/frame/anneal.js';
import { Dictionary } from '../../../dist/images/frame/dictionary.js';
import { openCpu } from '../../../dist/images/kernels/open.js';
import { combine, dot, gramOf, solve, times } from '../../reference/algebra.js';
import { basisOf } from '../../reference/convolve.js';
import { filtersOf } from '../../reference/filters.js';
import { agrees, close, estimate, joined, seeded, split } from '../../support/numbers.js';
import { onEachTarget } from '../../support/targets.js';
import { randomKey } from '../../../dist/addon/random.js';

const spec = { scales: [0.4, 1], dog: [11] };
const size = { width: 21, height: 34 };
const pixels = size.width * size.height;
const wavelets = Array.from({ length: 24 }, (_, i) => ({
  filter: (i * 13) % 33,
  y: Math.floor(i * 1.4),
  x: (i * 8) % 21,
}));
const rows = basisOf(filtersOf(spec), wavelets, size);
const gram = gramOf(rows);
const key = randomKey(1, 0);
const create = (backend, chosen = wavelets, grid = size) =>
  backend.createBasis(new Dictionary(spec), grid, chosen);

onEachTarget('the basis is the wavelets, cut to the image, at unit norm', async (t, backend) => {
  close(t, await (await create(backend)).draw(), joined(rows), 1e-6);
});

onEachTarget('projection is least squares', async (t, backend) => {
  const images = seeded(1).floats(11 * pixels);
  const { coefficients, rebuilt } = await (await create(backend)).project(images);
  const expected = split(images, pixels).map((image) => solve(gram, times(rows, image)));
  close(t, coefficients, joined(expected), 1e-5);
  close(t, rebuilt, joined(expected.map((amounts) => combine(rows, amounts))), 1e-5);
});

onEachTarget('a synthesised image has the given responses, and white noise elsewhere', async (t, backend) => {
  const basis = await create(backend);
  const responses = seeded(2).floats(41 * basis.size, 10);
  const [noisy, plain] = [0, 1].map(() => new Float32Array(41 * pixels));
  await basis.synthesize(responses, noisy, { key, firstChain: 0 });
  await basis.synthesize(responses, plain);
  close(t, joined(split(noisy, pixels).map((image) => times(rows, image))), responses, 1e-4);
  close(t, plain, joined(split(responses, basis.size).map((r) => combine(rows, solve(gram, r)))), 1e-5);
  const noise = split(
    noisy.map((value, i) => value - plain[i]),
    pixels,
  );
  agrees(t, estimate(noise.map((image) => dot(image, image))), pixels - basis.size);
});

onEachTarget('more wavelets than pixels still give images with the sampled responses', async (t, backend) => {
  const tiny = { width: 5, height: 5 };
  const many = Array.from({ length: 32 }, (_, i) => ({ filter: i, y: 2, x: 1 + (i % 3) }));
  const basis = await create(backend, many, tiny);
  const weights = new Float32Array(basis.size).fill(0.5);
  const schedule = Float32Array.of(0.5, 0.05, 30, 1, 0.05, 30);
  const { responses } = await anneal(await backend.createSampler(basis), weights, schedule, {
    key,
    count: 6,
  });
  const images = new Float32Array(6 * 25);
  await basis.synthesize(responses, images, { key, firstChain: 0 });
  const dependent = basisOf(filtersOf(spec), many, tiny);
  close(t, joined(split(images, 25).map((image) => times(dependent, image))), responses, 1e-3);
});

onEachTarget('the preconditioner solves its system', async (t, backend) => {
  const random = seeded(3);
  const basis = await create(backend);
  const responses = random.floats(37 * basis.size).map((value) => value + 0.8);
  const [damping, gradient] = [random.floats(basis.size, 0.3).map(Math.abs), random.floats(basis.size)];
  const signs = split(responses, basis.size).map((chain) => chain.map(Math.sign));
  const agreement = (i, j) => signs.reduce((total, s) => total + s[i] * s[j], 0) / signs.length;
  const matrix = gram.map((row, i) =>
    row.map((value, j) => value * agreement(i, j) + (i === j ? damping[i] : 0)),
  );
  const words = new Uint32Array(2 * basis.size);
  signs.forEach((chain, c) =>
    chain.forEach((sign, i) => (words[(c >> 5) * basis.size + i] |= (sign < 0) << (c % 32))),
  );
  const step = await (
    await backend.createSampler(basis)
  ).precondition(words, signs.length, damping, gradient);
  close(t, times(matrix, step), gradient, 0.015);
});

onEachTarget("a tally is the chains' own sums and signs", async (t, backend) => {
  const sampler = await backend.createSampler(await create(backend));
  const { size: weights } = sampler;
  const count = 37;
  const options = { key, count, offsets: seeded(4).floats(count * weights) };
  const job = [sampler, seeded(5).floats(weights, 0.3), Float32Array.of(1, 0.3, 3), options];
  const chains = split((await anneal(...job)).responses, weights);
  const { sums, squares, signs } = await tallyChains(...job);
  const excesses = Array.from(sums, (_, i) =>
    chains.map((chain, c) => Math.abs(chain[i]) - Math.abs(options.offsets[c * weights + i])),
  );
  close(
    t,
    sums,
    excesses.map((own) => own.reduce((a, b) => a + b)),
    1e-6,
  );
  close(
    t,
    squares,
    excesses.map((own) => dot(own, own)),
    1e-6,
  );
  t.true(
    chains.every((chain, c) =>
      chain.every((r, i) => ((signs[(c >> 5) * weights + i] >>> (c % 32)) & 1) === Number(r < 0)),
    ),
  );
});

// Past 1,024 weights, a GPU factors G in many launches. Each wavelet meets only its neighbours in the list.
onEachTarget('the factor of a long band gives chains that start as on the CPU', async (t, backend) => {
  const grid = { width: 5, height: 1600 };
  const chosen = Array.from({ length: 530 }, (_, i) => ({ filter: (7 * i) % 16, y: 3 * i + 2, x: i % 5 }));
  const starts = async (own) => {
    const sampler = await own.createSampler(await create(own, chosen, grid));
    const still = Float32Array.of(1, 1e-9, 1);
    return (await anneal(sampler, new Float32Array(sampler.size), still, { key, count: 2 })).responses;
  };
  close(t, await starts(backend), await starts(await openCpu(1, 'portable')), 1e-5);
});
