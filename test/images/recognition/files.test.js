// These files were written by the first release of format 2, and must never be made again.
import { readFile } from 'node:fs/promises';
import test from 'ava';
import { loadModel } from 'sparse-frame';
import { scribbles } from '../../support/images.js';
import { close } from '../../support/numbers.js';

const cpu = { backend: 'cpu', onWarning() {} };
const expected = JSON.parse(await readFile('test/fixtures/recognised-v2.json'));
const [image] = scribbles(1, 1, { width: 12, height: 12, strokes: 3, seed: 5 });

for (const name of ['classifier-v2.npz', 'mixture-v2.npz']) {
  test(`${name} labels as it did when it was saved`, async (t) => {
    const [{ label, known, score }] = await (await loadModel(`test/fixtures/${name}`)).classify([image], cpu);
    t.like(expected[name], { label, known });
    close(t, [score], [expected[name].score], 1e-3);
  });
}

test('checks-v2.npz checks, and detects through its mask, as it did when it was saved', async (t) => {
  const model = await loadModel('test/fixtures/checks-v2.npz');
  const [{ anomaly, threshold }] = await model.check([image], cpu);
  const [{ detections }] = await model.detect([image], { ...cpu, threshold: 1 });
  close(t, [anomaly, threshold], expected['checks-v2.npz'].check, 1e-3);
  close(t, [detections[0].score], [expected['checks-v2.npz'].score], 1e-3);
});

for (const name of ['codebook-v2.npz', 'tuned-v2.npz']) {
  test(`${name} detects as it did when it was saved`, async (t) => {
    const model = await loadModel(`test/fixtures/${name}`);
    const [{ detections }] = await model.detect([image], { ...cpu, threshold: 1, max: 1 });
    const [{ x, y, width, score }] = detections;
    close(t, [x, y, width, score], expected[name].detection, 1e-3);
  });
}

test('warped-checks-v2.npz warps and checks as it did when it was saved', async (t) => {
  const model = await loadModel('test/fixtures/warped-checks-v2.npz');
  t.truthy(model.pattern.checks.warpTemplate);
  const [{ anomaly, threshold }] = await model.check(scribbles(1, 1, { seed: 5 }), cpu);
  close(t, [anomaly, threshold], expected['warped-checks-v2.npz'].check, 1e-3);
});

test('a classifier in format 1 is saved again whole', async (t) => {
  const old = await loadModel('test/fixtures/classifier-v1.npz');
  const again = await loadModel(await old.toBytes());
  t.deepEqual(await again.classify([image], cpu), await old.classify([image], cpu));
});
