import test from 'ava';
import { filterImages, learn, loadModel, scoreWith } from 'sparse-frame';
import { combine, dot, times } from '../../reference/algebra.js';
import { basisOf, respond } from '../../reference/convolve.js';
import * as exact from '../../reference/exact.js';
import { filtersOf } from '../../reference/filters.js';
import { shapes, small } from '../../support/images.js';
import { close, joined, relativeError, seeded, split } from '../../support/numbers.js';
import { onEachBackend } from '../../support/targets.js';

const cpu = { backend: 'cpu' };
const published = { ...small, published: true };
const logRatios = async (model, images, options) =>
  (await model.evaluate(images, options)).map(({ logRatio }) => logRatio);
const rings = shapes('ring', 8);
const tinyDense = { dense: true, size: { width: 16, height: 12 }, scales: [0.5], dog: [9, 17] };
const place = ({ filter, y, x }) => `${filter} ${y} ${x}`;
const meanOf = (rows) =>
  combine(
    rows,
    rows.map(() => 1 / rows.length),
  );

onEachBackend('planted wavelets and their weights are recovered', async (t, options) => {
  const [size, scales] = [{ width: 30, height: 12 }, [0.3]];
  const planted = [
    { filter: 0, y: 5, x: 5 },
    { filter: 5, y: 6, x: 15 },
    { filter: 8, y: 4, x: 24 },
  ];
  const weights = [6, 4, 3, 5, 4.5, 3.5];
  const basis = basisOf(filtersOf({ scales }), planted, size);
  const random = seeded(1);
  const images = Array.from({ length: 150 }, (_, i) => {
    const noise = random.floats(360);
    const signal = combine(
      basis,
      times(basis, noise).map((r, j) => exact.drawResponse(weights[j], random) - r),
    );
    return { name: `planted ${i}`, ...size, data: noise.map((value, pixel) => value + signal[pixel]) };
  });

  const model = await learn(images, {
    ...options,
    size,
    scales,
    wavelets: 3,
    shift: 0,
    normalize: false,
    published: true,
  });
  t.deepEqual(model.wavelets.map(place).sort(), planted.map(place));
  const order = model.wavelets.flatMap((wavelet) =>
    [0, 1].map((part) => 2 * planted.map(place).indexOf(place(wavelet)) + part),
  );
  // The weights' own standard error is 1 / sqrt(150), or 2% of them.
  close(
    t,
    model.weights,
    order.map((j) => weights[j]),
    0.05,
  );
  close(t, Array.from(model.weights, exact.meanAbsOf), model.observed, 0.02);
  t.true(Math.abs(model.summary.logZ - exact.logZOf(model.weights)) < 0.3);
  t.true(model.summary.converged && model.summary.logZEffectiveSamples > 30);

  const ratios = images.slice(0, 3).map(({ data }) =>
    dot(
      order.map((j) => Math.abs(dot(basis[j], data))),
      model.weights,
    ),
  );
  close(
    t,
    await logRatios(model, images.slice(0, 3), options),
    ratios.map((value) => value - model.summary.logZ),
    1e-5,
  );
});

onEachBackend(
  'new samples of a saved model match its moments, and its class outscores another',
  async (t, options) => {
    const learned = await learn(rings, { ...published, ...options });
    t.like(learned, {
      run: { backend: options.backend },
      summary: { converged: true, images: 8, momentSamples: 1024 },
    });
    const model = await loadModel(await learned.toBytes());
    const basis = split((await model.arrays()).basis.data, 480);
    const samples = await model.sample({ ...options, count: 512, seed: 9, pictures: false });
    close(t, meanOf(samples.map(({ data }) => times(basis, data).map(Math.abs))), model.observed, 0.05);

    const [own, other] = await Promise.all(
      ['ring', 'cross'].map((kind) => model.score(shapes(kind, 6, { seed: 2 }), options)),
    );
    t.true(Math.min(...own) > Math.max(...other));
  },
);

onEachBackend('a dense model learns, samples and scores', async (t, options) => {
  const learned = await learn(rings, { ...tinyDense, ...options, chains: 8 });
  t.like(learned.describe(), {
    kind: 'dense',
    converged: true,
    explained: null,
    weights: 34 * 192,
    wavelets: 18 * 192,
  });
  const model = await loadModel(await learned.toBytes());
  const parts = filtersOf(tinyDense).flat();
  const absolute = ({ data }) => respond(data, parts, tinyDense.size).map(Math.abs);
  const samples = await model.sample({ ...options, count: 24, seed: 5, warp: false });
  const noise = samples.map((_, i) => ({ data: seeded(i).floats(192) }));
  const [fitted, unfitted] = [samples, noise].map((all) =>
    relativeError(meanOf(all.map(absolute)), model.observed),
  );
  t.true(fitted < 0.35 && unfitted > 0.7, `${fitted} against ${unfitted}`);

  const [own, other] = await Promise.all(
    ['ring', 'cross'].map((kind) => model.score(shapes(kind, 6, { seed: 2 }), options)),
  );
  t.true(Math.min(...own) > Math.max(...other));
  await t.throwsAsync(model.encode(rings), { name: 'UsageError', message: /^encode needs .* a dense model/ });
});

test("a dense model's arrays give its scores", async (t) => {
  const images = shapes('ring', 3, tinyDense.size);
  const model = await learn(images, {
    ...tinyDense,
    ...cpu,
    published: true,
    normalize: false,
    iterations: 1,
    onWarning() {},
  });
  const { filters, weights, observed } = await model.arrays();
  t.deepEqual(
    [filters.shape, weights.shape],
    [
      [34, 17, 17],
      [34, 12, 16],
    ],
  );
  const parts = split(filters.data, 289).map((taps) => ({ half: 8, taps }));
  const responses = images.map(({ data }) => respond(data, parts, tinyDense.size).map(Math.abs));
  close(t, observed.data, meanOf(responses), 1e-5);
  close(
    t,
    await logRatios(model, images, cpu),
    responses.map((r) => dot(r, weights.data) - model.summary.logZ),
    1e-5,
  );
});

for (const [kind, settings] of Object.entries({ sparse: small, published, dense: tinyDense })) {
  test(`a seed gives the same ${kind} model and samples whatever else is running`, async (t) => {
    const [a, b, c] = await Promise.all(
      [
        [1, 1],
        [1, 5],
        [2, 2],
      ].map(([seed, threads]) => learn(rings, { ...settings, ...cpu, seed, threads })),
    );
    t.deepEqual(await a.toBytes(), await b.toBytes());
    t.notDeepEqual(a.weights, c.weights);
    const [few, many] = await Promise.all(
      [
        [3, 4],
        [150, 1],
      ].map(([count, threads]) => a.sample({ ...cpu, count, threads })),
    );
    t.deepEqual(few, many.slice(0, 3));
    t.is(new Set(many.map(({ data }) => data[0])).size, 150);
  });

  test(`a ${kind} fit that is cut short says so`, async (t) => {
    const warnings = [];
    const model = await learn(rings, {
      ...settings,
      ...cpu,
      iterations: 1,
      // Slides raise the observed moments far above the reference's.
      ...(!settings.dense && { shift: 2 }),
      onWarning: (message) => warnings.push(message),
    });
    t.like(model.summary, { converged: false, iterations: 1 });
    t.regex(warnings.join(), /has not converged/);
  });

  test(`a ${kind} fit reports progress, and stops when it is aborted`, async (t) => {
    const controller = new AbortController();
    const seen = [];
    const onProgress = (progress) => {
      seen.push(progress);
      if (progress.stage === 'fit' && progress.done === 2) controller.abort();
    };
    await t.throwsAsync(learn(rings, { ...settings, ...cpu, signal: controller.signal, onProgress }), {
      any: true,
      name: 'AbortError',
    });
    await learn(rings, { ...settings, ...cpu });
    t.like(seen.at(-1), { stage: 'fit', done: 2 });
    t.true(seen.every(({ done, total }) => done <= total));
    await t.throwsAsync(learn(rings, { signal: AbortSignal.abort() }), { any: true, name: 'AbortError' });
  });
}

test('a low-contrast copy of the images gives the same template', async (t) => {
  const faint = rings.map((image) => ({ ...image, data: image.data.map((value) => 120 + value / 50) }));
  const [a, b] = await Promise.all([rings, faint].map((images) => learn(images, { ...published, ...cpu })));
  t.deepEqual(a.wavelets, b.wavelets);
  close(t, b.observed, a.observed, 1e-4);
});

test('pictures show the polarity of the training images, and samples have either', async (t) => {
  const model = await learn(rings, { ...published, ...cpu, wavelets: 40, shift: 0 });
  const samples = await model.sample({ ...cpu, count: 40 });
  const average = meanOf(rings.map(({ data }) => data));
  const pattern = average.map((value) => value - average.reduce((a, b) => a + b) / average.length);
  t.true(samples.filter(({ picture }) => dot(pattern, picture) > 0).length >= 38);
  t.true(Math.abs(samples.filter(({ data }) => dot(pattern, data) > 0).length - 20) < 12);
});

test('images of mixed sizes get their median shape, and a filter that does not fit is only left unused', async (t) => {
  const mixed = [
    [40, 20],
    [80, 40],
    [30, 30],
  ].flatMap(([width, height]) => shapes('ring', 1, { width, height }));
  const model = await learn(mixed, { ...cpu, wavelets: 4, scales: [1] });
  t.like(model.settings, { size: { width: 100, height: 50 }, sourceSize: { width: 40, height: 30 } });
  const narrow = await learn(rings, { ...small, ...cpu, dog: [], scales: [4, 0.5] });
  t.true(narrow.wavelets.every(({ filter }) => filter >= 16));
});

test('an encoding is the image less a residual that no wavelet sees, and a blank image scores low', async (t) => {
  const model = await learn(rings, { ...published, ...cpu });
  const blank = { name: 'blank', width: 3, height: 3, data: new Float32Array(9).fill(7) };
  const [ring, nothing] = await model.encode([rings[0], blank], cpu);
  const basis = split((await model.arrays()).basis.data, 480);
  close(t, ring.data, combine(basis, ring.coefficients), 1e-5);
  t.true(times(basis, ring.residual).every((response) => Math.abs(response) < 1e-3));
  close(t, [ring.explained], [dot(ring.data, ring.data) / 4800], 1e-4);
  t.is(nothing.explained, 0);
  t.deepEqual(await logRatios(model, [blank], cpu), [-model.summary.logZ]);
});

test('several models score as each does alone', async (t) => {
  const models = await Promise.all(
    [small, tinyDense, published].map((settings) => learn(rings, { ...settings, ...cpu })),
  );
  t.deepEqual(
    await scoreWith(models, rings, cpu),
    await Promise.all(models.map((model) => model.score(rings, cpu))),
  );
});

onEachBackend('filtering takes the pixels as they are', async (t, options) => {
  const spec = { scales: [0.7, 0.4], dog: [9] };
  const { shape, data } = await filterImages(rings.slice(0, 2), { ...spec, ...options });
  t.deepEqual(shape, [2, 65, 20, 24]);
  close(
    t,
    data,
    respond(
      Float64Array.from(joined(rings.slice(0, 2).map((image) => image.data))),
      filtersOf(spec).flat(),
      small.size,
    ),
    1e-5,
  );
});

test('wrong options and images are refused by name', async (t) => {
  const odd = (changes) => [rings[0], { ...rings[1], name: 'odd.png', ...changes }];
  const calls = [
    ...[0, -1, NaN].map((scale) => [
      rings,
      { scales: [1, scale] },
      /^scales: expected a number from 0.25 to 16, but got/,
    ]),
    [rings, { scales: [1, 1] }, /^scales: .* different numbers/],
    [rings, { ...small, dog: [], scales: [4] }, /no wavelet fits a 24x20 template/],
    [rings, { wavelets: 2.5 }, /^wavelets: expected a whole number from 1 to 2000, but got 2.5/],
    [rings, { wavlets: 3 }, /^wavlets: no such option/],
    [rings, { size: '10x10' }, /^size: expected a width and a height/],
    [rings, { stepSize: 5 }, /^stepSize: expected at most 0.497/],
    [rings, { backend: 'gpu' }, /^backend: expected auto, cpu or cuda/],
    [rings, { dense: true, shift: 2 }, /^shift: a dense model is rigid/],
    [
      rings,
      { dense: true, size: { width: 1024, height: 1024 } },
      /^size: a dense model of 164 channels may have/,
    ],
    [rings, null, /^options: expected an object/],
    [[], cpu, /^images: expected a list of at least one/],
    ['cats/', cpu, /^images: expected a list/],
    [odd({ data: new Float32Array(480).fill(3) }), cpu, /^odd.png is constant/],
    [
      odd({ data: new Float32Array(479) }),
      cpu,
      /^odd.png: expected a Float32Array of 24x20 = 480 values, but got 479/,
    ],
    [odd({ data: new Uint8Array(480) }), cpu, /^odd.png: expected a Float32Array/],
    [odd({ data: rings[1].data.with(5, NaN) }), cpu, /^odd.png has NaN/],
    [
      odd({ data: rings[1].data.with(5, 1e30) }),
      { ...cpu, normalize: false },
      /^odd.png has pixels too large/,
    ],
    [odd({ width: 0 }), cpu, /^odd.png: expected a positive whole width/],
  ];
  for (const [images, options, message] of calls) await t.throwsAsync(learn(images, options), { message });
  await t.throwsAsync(filterImages([...rings, ...shapes('ring', 1, { width: 9 })]), {
    message: /differ in size/,
  });
});
