import { readFile } from 'node:fs/promises';
import test from 'ava';
import fc from 'fast-check';
import { loadModel, train } from 'sparse-frame';
import { decodeNpz, encodeNpz } from '../../../dist/files/npz.js';
import { scribbles, shapes } from '../../support/images.js';
import { close } from '../../support/numbers.js';

const fixture = (name) => readFile(new URL(`../../fixtures/${name}`, import.meta.url));
const bytes = await fixture('sparse-v1.npz');
const recognised = JSON.parse(await fixture('recognised.json'));
const morphable = JSON.parse(await fixture('expected-v2.json'));
const cpu = { backend: 'cpu' };

async function edited(changes) {
  const arrays = Object.entries(await decodeNpz(bytes)).map(([name, { data, shape }]) => [
    name,
    { shape, data: Array.isArray(data) ? data[0] : data },
  ]);
  const changed = arrays.map(([name, array]) => [name, name in changes ? changes[name]?.(array) : array]);
  return encodeNpz(Object.fromEntries(changed.filter(([, array]) => array)));
}

// These files were written by the first release of format 1, and must never be made again.
for (const [name, expected] of Object.entries(JSON.parse(await fixture('expected.json')))) {
  test(`${name} opens with the results that it was saved with`, async (t) => {
    const model = await loadModel(await fixture(name));
    t.like(model.describe(), expected.description);
    close(
      t,
      (await model.evaluate(shapes('cross', 2), cpu)).map(({ logRatio }) => logRatio),
      expected.scores,
      1e-5,
    );
    const [sample] = await model.sample({ ...cpu, count: 1 });
    close(t, sample.data.subarray(100, 108), expected.pixels, 1e-3);
    t.deepEqual((await loadModel(await model.toBytes())).weights, model.weights);
  });
}

for (const [name, expected] of Object.entries(morphable)) {
  test(`${name} opens with the results that it was saved with`, async (t) => {
    const model = await loadModel(await fixture(name));
    t.like(model.describe(), expected.description);
    const results = await model.evaluate(shapes('ring', 2, { seed: 4 }), cpu);
    close(
      t,
      results.map(({ score }) => score),
      expected.scores,
      1e-3,
    );
    close(
      t,
      results.map(({ logRatio }) => logRatio),
      expected.logRatios,
      1e-3,
    );
    const [sample] = await model.sample({ ...cpu, count: 1 });
    close(t, sample.data.subarray(100, 108), expected.pixels, 1e-3);
  });
}

for (const [name, { detection, label, score }] of Object.entries(recognised)) {
  test(`${name} recognises as it did when it was saved`, async (t) => {
    const model = await loadModel(await fixture(name));
    const images = /sparse|dense/.test(name)
      ? shapes('ring', 1, { seed: 5 })
      : scribbles(1, 1, { width: 12, height: 12, strokes: 3, seed: 5 });
    if (detection) {
      const [{ x, y, width, score: found }] = (
        await model.detect(images, { ...cpu, threshold: 1, max: 1 })
      )[0].detections;
      close(t, [x, y, width, found], detection, 1e-3);
    }
    if (label) {
      const [labelled] = await model.classify(images, cpu);
      t.is(labelled.label, label);
      close(t, [labelled.score], [score], 1e-3);
    }
  });
}

test('any text, however long, comes back from a file', async (t) => {
  const [a, b] = [1, 2].map((kind) => scribbles(kind, 1));
  const labels = ['🐈 é', 'x'.repeat(300_000)];
  const model = await train({ [labels[0]]: a, [labels[1]]: b }, { ...cpu, templates: 2 });
  t.deepEqual((await loadModel(await model.toBytes())).settings.labels, labels);
});

test('a file that is not whole is refused, with what is wrong', async (t) => {
  const data = (change) => (array) => ({ ...array, data: change(array.data) });
  const cases = [
    [{ formatVersion: data(() => Int32Array.of(99)) }, /format version 99, .* Upgrade/],
    [{ kind: data(() => 'spline') }, /kind 'spline'/],
    [{ weights: undefined }, /damaged.*no weights/],
    [{ weights: data((values) => values.with(0, NaN)) }, /weights holds NaN/],
    [{ observed: () => ({ shape: [1], data: new Float32Array(1) }) }, /observed is f4 of shape \(1\)/],
    [{ wavelets: data((values) => values.with(0, 999)) }, /wavelets is not valid/],
    [{ wavelets: data((values) => values.with(2, -1)) }, /wavelets is not valid/],
    [{ schedule: data((values) => values.with(2, 1e9)) }, /schedule is not valid/],
    [
      { settings: data((text) => text.replace('"width":24', '"width":1e6')) },
      /settings.size.width is not valid/,
    ],
    [{ profile: undefined }, /no profile/],
    [{ summary: data(() => '{') }, /summary is not valid/],
  ];
  for (const [changes, message] of cases) await t.throwsAsync(loadModel(await edited(changes)), { message });
  await t.throwsAsync(loadModel(Buffer.from('hello')), { message: /not a sparse-frame model/ });
  await t.throwsAsync(loadModel('no/such.npz'), { message: /cannot read no\/such.npz: no such file/ });
});

test('a truncated or altered file is refused, or is the same model', async (t) => {
  const original = await (await loadModel(bytes)).toBytes();
  const offset = fc.nat(bytes.length - 1);
  const damage = fc.oneof(
    offset.map((end) => bytes.subarray(0, end)),
    fc
      .tuple(offset, fc.integer({ min: 1, max: 255 }))
      .map(([at, bits]) => new Uint8Array(bytes).with(at, bytes[at] ^ bits)),
  );
  const property = fc.asyncProperty(damage, (damaged) =>
    loadModel(damaged).then(
      async (model) => Buffer.compare(await model.toBytes(), original) === 0,
      (error) => /is damaged/.test(error.message),
    ),
  );
  await t.notThrowsAsync(fc.assert(property, { seed: 1, numRuns: 500 }));
});
