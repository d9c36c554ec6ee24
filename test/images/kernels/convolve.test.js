import { Dictionary } from '../../../dist/images/frame/dictionary.js';
import { dot } from '../../reference/algebra.js';
import { respond, superpose } from '../../reference/convolve.js';
import { filtersOf } from '../../reference/filters.js';
import { close, seeded } from '../../support/numbers.js';
import { once, onEachTarget } from '../../support/targets.js';

function exampleOf(spec, size, count) {
  const random = seeded(size.width);
  const parts = filtersOf(spec).flat();
  const images = random.floats(count * size.width * size.height);
  const coefficients = random.floats(images.length * parts.length);
  return {
    spec,
    size,
    images,
    coefficients,
    up: respond(images, parts, size),
    down: superpose(coefficients, parts, size),
  };
}

async function check(t, backend, { spec, size, images, coefficients, up, down }) {
  const bank = await backend.createBank(new Dictionary({ dog: [], ...spec }), size);
  const [responses, pixels] = [up, down].map(({ length }) => new Float32Array(length).fill(NaN));
  await bank.respond(images, responses);
  await bank.superpose(coefficients, pixels);
  bank.dispose();
  close(t, responses, up, 1e-5, `bottom-up at ${size.width}x${size.height}:`);
  close(t, pixels, down, 1e-5, `top-down at ${size.width}x${size.height}:`);
  return { responses, pixels };
}

const widths = once(() =>
  Array.from({ length: 70 }, (_, i) =>
    exampleOf({ scales: [0.4], dog: [7] }, { width: i + 1, height: 1 + ((i * 7) % 11) }, 1),
  ),
);
onEachTarget('convolution matches plain sums at every width from 1 to 70', async (t, backend) => {
  for (const example of widths()) await check(t, backend, example);
});

const cases = {
  'several scales and images': [{ scales: [0.7, 1, 1.4], dog: [9, 39] }, { width: 37, height: 29 }, 2],
  'a filter wider than the image': [{ scales: [3], dog: [101] }, { width: 13, height: 9 }, 1],
  'a wide filter beside a narrow one': [{ scales: [0.3, 5.2] }, { width: 65, height: 36 }, 1],
  'a wide image of several tiles': [{ scales: [0.5], dog: [15] }, { width: 431, height: 7 }, 1],
  'a wide filter on several tiles': [{ scales: [2.1] }, { width: 3, height: 300 }, 2],
  'an image of tiles both ways': [{ scales: [0.25], dog: [5] }, { width: 259, height: 257 }, 1],
  'an image whose transform has two middle passes': [
    { scales: [], dog: [121] },
    { width: 3, height: 330 },
    1,
  ],
};
for (const [name, parameters] of Object.entries(cases)) {
  const example = once(() => exampleOf(...parameters));
  onEachTarget(`convolution matches plain sums for ${name}`, (t, backend) => check(t, backend, example()));
}

const lengths = once(() =>
  [76, 92, 108, 124, 140, 156, 188].map((height) => exampleOf({ scales: [0.3] }, { width: 2, height }, 1)),
);
onEachTarget('convolution matches plain sums for every radix of the transform', async (t, backend) => {
  for (const example of lengths()) await check(t, backend, example);
});

onEachTarget('top-down is the adjoint of bottom-up for the sine filters', async (t, backend) => {
  const example = exampleOf({ scales: [0.7] }, { width: 21, height: 18 }, 1);
  const sines = example.coefficients.map((value, i) => value * (Math.floor(i / (21 * 18)) % 2));
  const down = superpose(sines, filtersOf(example.spec).flat(), example.size);
  const { responses, pixels } = await check(t, backend, { ...example, coefficients: sines, down });
  close(t, [dot(responses, sines)], [dot(example.images, pixels)], 1e-5);
});
