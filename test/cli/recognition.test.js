import { mkdir, readdir, readFile, writeFile } from 'node:fs/promises';
import test from 'ava';
import { loadModel, readImages, writeImages } from 'sparse-frame';
import { decodeNpz } from '../../dist/files/npz.js';
import { blank, clutter, scribbles } from '../support/images.js';
import { isNear, pasted } from '../support/scenes.js';
import { SMALL, workspace } from '../support/workspace.js';

async function writeAll(path, folder, images) {
  await mkdir(path(folder), { recursive: true });
  for (const [i, image] of images.entries()) await writeImages([image], path(folder, `${i}.png`));
}

test('learn from boxes with negatives, then detect and draw', async (t) => {
  const { path, json, run } = await workspace(t);
  const pose = { x: 45, y: 36, width: 40 };
  await writeAll(
    path,
    'photos',
    scribbles(1, 4).map((image, i) => pasted(clutter(i), image, pose)),
  );
  await writeAll(path, 'empty', [clutter(8), clutter(9)]);
  await writeFile(
    path('boxes.csv'),
    `file,left,top,width,height\n${[0, 1, 2].map((i) => `${i}.png,25,20,40,32`).join('\n')}`,
  );
  await mkdir(path('models'));
  const learned = await json(
    `learn photos --boxes boxes.csv --align --angles -10:10 --local-contrast --negatives empty -o models/a.npz ${SMALL}`,
  );
  t.like(learned, { images: 3 });
  t.is(learned.poses.length, 3);

  const [scene, empty] = JSON.parse(
    (await run('detect models/a.npz photos/3.png empty/0.png --angles -5:5 --draw drawn --json')).stdout,
  );
  t.true(scene.detections.length === 1 && isNear(scene.detections[0], pose));
  t.like(empty, { file: 'empty/0.png', detections: [] });
  t.true(empty.bestRejected < empty.threshold && scene.threshold < scene.detections[0].score);
  t.deepEqual(await readdir(path('drawn')), ['0.png', '3.png']);
  const [direct] = await (
    await loadModel(path('models/a.npz'))
  ).detect(await readImages(path('photos/3.png')), { angles: [-5, 5] });
  t.deepEqual(scene.detections, direct.detections);

  await json(`learn rings -o models/b.npz ${SMALL}`);
  const { stdout } = await run(
    'detect models photos/0.png empty/0.png --object-size 40 --no-flip --max 1 --draw twins --json',
  );
  t.deepEqual(
    JSON.parse(stdout).map(({ model }) => model),
    ['models/a.npz', 'models/b.npz', 'models/a.npz', 'models/b.npz'],
  );
  t.deepEqual(await readdir(path('twins')), ['0-2.png', '0.png']);

  for (const [line, message] of [
    ['detect models photos --draw photos', /photos\/0.png is also an input/],
    ['detect models photos --object-size 50:40', /--object-size: .*the lesser first/],
    ['learn photos --boxes boxes.csv -o boxes.csv', /also an input/],
    ['learn photos --negatives empty -o empty/0.png', /also an input/],
    ['classify model.npz photos', /classify needs a model from train/],
  ]) {
    const { status, stderr } = await run(line);
    t.is(status, 2);
    t.regex(stderr, message);
  }
});

test('cluster, codebook, train and classify', async (t) => {
  const { path, json, run } = await workspace(t);
  for (const kind of [1, 2]) await writeAll(path, `classes/kind${kind}`, scribbles(kind, 4));
  const folders = 'classes/kind1 classes/kind2';
  const groups = await json(`cluster ${folders} -k 2 -o mixture.npz ${SMALL}`);
  t.deepEqual(
    groups.map(({ cluster }) => cluster === groups[0].cluster),
    [true, true, true, true, false, false, false, false],
  );
  t.deepEqual(await json(`cluster ${folders} -k 2`), groups);
  for (const flag of ['--align', '--no-normalize', '--local-contrast'])
    t.regex((await run(`cluster ${folders} -k 2 ${flag}`)).stderr, new RegExp(`^error: ${flag}: .*Give -o`));
  t.like(await json('classify mixture.npz classes/kind2/0.png'), [{ label: `${groups[4].cluster}` }]);
  t.like(await json(`codebook ${folders} -k 2 -o parts.npz --wavelets 5`), {
    kind: 'codebook',
    templates: 2,
  });
  t.like(await json('sample parts.npz -n 3 -o parts.png'), { count: 3 });

  await mkdir(path('classes/__MACOSX'));
  t.like(await json('train classes -o labels.npz --templates 12'), { labels: ['kind1', 'kind2'], images: 8 });
  const labelled = await json('classify labels.npz classes/kind2 --draw why --top 2');
  t.true(
    labelled.every(
      ({ label, evidence, top }) => label === 'kind2' && top[1].label === 'kind1' && evidence.length > 0,
    ),
  );
  t.is((await readdir(path('why'))).length, 4);
  for (const [name, kind] of [
    ['mixture', 'mixture'],
    ['parts', 'codebook'],
    ['labels', 'classifier'],
  ]) {
    t.like(await json(`inspect ${name}.npz --sketch sketch.png`), { kind });
    t.true((await readImages(path('sketch.png')))[0].data.some((level) => level < 100));
  }
  t.regex((await run('train rings -o x.npz')).stderr, /rings holds no folders/);
  t.regex((await run('cluster rings -k 9 -o x.npz')).stderr, /^error: -k: .*4, but got 9/);
});

test('learn checks, then check, map and draw', async (t) => {
  const { path, json, run } = await workspace(t);
  const [good, ...others] = scribbles(1, 9, { jitter: 0.1 });
  await writeAll(path, 'good', others);
  await writeAll(path, 'line', [good, scribbles(2, 1)[0]]);
  await json(`learn good --checks -o part.npz ${SMALL}`);
  t.like(await json('inspect part.npz'), { checks: true });
  const results = await json('check part.npz line --maps maps.npy --draw faults --false-alarms 0.01');
  t.like(results, [{ file: 'line/0.png', passed: true, regions: [] }, { passed: false }]);
  t.false('map' in results[1]);
  t.like(await readImages(path('maps.npy')), [{ width: 40, height: 32 }, { width: 40 }]);
  t.deepEqual(await readdir(path('faults')), ['0.png', '1.png']);
  t.regex((await run('check part.npz line')).stdout, /^pass\t.*\nFAIL\t.* at /);

  for (const [line, message] of [
    ['check model.npz line', /learned with the checks option/],
    ['check part.npz line rings --maps maps.npy', /differ in size/],
    ['check part.npz line --maps maps.png', /\.npy/],
    ['check part.npz line --false-alarms 2', /--false-alarms: /],
  ]) {
    const { status, stderr } = await run(line);
    t.is(status, 2);
    t.regex(stderr, message);
  }
});

test('restore writes the mean, the spread and samples', async (t) => {
  const { path, json, run } = await workspace(t);
  await writeImages(
    [{ ...blank(24, 20), data: new Float32Array(480).fill(255, 200, 300) }],
    path('mask.png'),
  );
  await json('restore model.npz rings/0.png --mask mask.png -n 3 -o all.npz');
  const { mean, spread, samples } = await decodeNpz(await readFile(path('all.npz')));
  t.deepEqual(
    [mean.shape, spread.shape, samples.shape],
    [
      [20, 24],
      [20, 24],
      [3, 20, 24],
    ],
  );

  await json('restore model.npz rings/0.png --mask mask.png -n 3 -o mended.png --spread spread.npy');
  const [before, after, deviations] = await readImages(
    ['rings/0.png', 'mended.png', 'spread.npy'].map((name) => path(name)),
  );
  t.deepEqual(after.data.subarray(0, 200), before.data.subarray(0, 200));
  t.deepEqual(deviations.data, spread.data);
  t.is((await run('restore model.npz rings/0.png --mask mask.png -o mask.png')).status, 2);
});
