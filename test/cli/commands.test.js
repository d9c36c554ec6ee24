import { spawnSync } from 'node:child_process';
import { copyFile, mkdir, readdir, readFile, symlink, writeFile } from 'node:fs/promises';
import test from 'ava';
import { learn, readImages } from 'sparse-frame';
import { decodeNpy } from '../../dist/files/npy.js';
import { decodeNpz } from '../../dist/files/npz.js';
import { small } from '../support/images.js';
import { main, SMALL, workspace } from '../support/workspace.js';

test('learn writes what the API would, and the other commands use it', async (t) => {
  const { path, json } = await workspace(t);
  const learned = await json(`learn rings -o m.npz ${SMALL} --seed 3`);
  t.like(learned, { images: 4, wavelets: 10, converged: true, warnings: [] });
  t.true(
    [
      learned.explained,
      learned.momentError,
      Math.abs(learned.logZ),
      learned.seconds.pursuit,
      learned.seconds.fit,
    ].every((x) => x > 0),
  );
  const model = await learn(await readImages(path('rings')), { ...small, seed: 3 });
  t.deepEqual(await readFile(path('m.npz')), Buffer.from(await model.toBytes()));

  t.like(await json('sample m.npz -n 5 -o s.npy'), { count: 5 });
  t.deepEqual(
    (await readImages(path('s.npy'))).map(({ data }) => data),
    (await model.sample({ count: 5 })).map(({ data }) => data),
  );
  t.true((await json('sample m.npz -n 4 -o s.png')).acceptance > 0.5);
  t.like(await readImages(path('s.png')), [{ width: 50, height: 42 }]);

  t.like(await json('inspect m.npz --sketch k.png --arrays a.npz'), {
    kind: 'sparse',
    formatVersion: 2,
    seed: 3,
  });
  t.deepEqual((await decodeNpz(await readFile(path('a.npz')))).basis.shape, [model.weights.length, 20, 24]);
  t.true((await readImages(path('k.png')))[0].data.some((level) => level < 100));

  const scores = await model.evaluate(await readImages(path('rings')));
  t.deepEqual(
    await json('score m.npz rings'),
    scores.map((score, i) => ({ file: `rings/${i}.png`, ...score })),
  );
  for (const output of ['e.png', 'e.npy', 'e.npz'])
    t.like(await json(`encode m.npz rings -o ${output}`), [{ file: 'rings/0.png' }]);
  t.deepEqual((await decodeNpz(await readFile(path('e.npz')))).coefficients.shape, [4, model.weights.length]);

  await json('filter rings rings/1.png --scales 1 --dog 9 -o r.npy');
  t.deepEqual((await decodeNpy(await readFile(path('r.npy')))).shape, [5, 33, 20, 24]);
});

test('a dense model goes through the same commands, and score takes a folder of models', async (t) => {
  const { path, run, json } = await workspace(t);
  await mkdir(path('models'));
  await copyFile(path('model.npz'), path('models', 'b.npz'));
  t.like(await json('learn rings --dense --size 16x12 -o models/a.npz'), { converged: true });
  await json('sample models/a.npz -n 2 -o s.png');
  t.like(await json('inspect models/a.npz --sketch k.png --arrays a.npz'), { kind: 'dense' });
  t.like(await json('score models rings/0.png'), [
    { model: 'models/a.npz' },
    { model: 'models/b.npz', file: 'rings/0.png' },
  ]);
  t.like(await run('encode models/a.npz rings -o e.png'), { status: 2 });
});

test('the demo writes its files', async (t) => {
  const { path, json } = await workspace(t);
  t.like(await json('demo -o out/demo'), { images: 24, converged: true });
  t.deepEqual((await readdir(path('out/demo'))).sort(), [
    'model.npz',
    'published.png',
    'samples.png',
    'sketch.png',
    'sst.html',
    'sst.nc',
    'training.png',
  ]);
});

test('warnings go to stderr and into the JSON', async (t) => {
  const { run } = await workspace(t);
  const { status, stdout, stderr } = await run(
    `learn rings -o m.npz ${SMALL} --published --iterations 1 --json`,
  );
  t.is(status, 0);
  t.regex(stderr, /^warning: the fit has not converged/);
  t.like(JSON.parse(stdout), { converged: false, warnings: [stderr.slice('warning: '.length, -1)] });
});

test('a wrong call exits with 2 and anything else with 1, with one line and no file', async (t) => {
  const { path, run } = await workspace(t);
  await writeFile(path('broken.png'), (await readFile(path('rings/0.png'))).subarray(0, 200));
  await writeFile(path('broken.npz'), (await readFile(path('model.npz'))).subarray(0, 900));
  await symlink('model.npz', path('link.npz'));
  const before = await readdir(path(), { recursive: true });
  const cases = [
    ['learn rings', 2, /required option '-o/],
    ['lean rings', 2, /unknown command 'lean'/],
    ['learn rings -o m.npz --colour', 2, /unknown option '--colour'/],
    ['learn rings -o m.npz --wavelets many', 2, /--wavelets.*Expected a number/],
    ['learn rings -o m.npz --leapfrog-steps 0', 2, /--leapfrog-steps: expected a whole number from 1/],
    ['learn rings -o m.npz --scales 1,-2', 2, /--scales: expected a number from/],
    ['learn rings -o m.npz --size 100', 2, /WIDTHxHEIGHT/],
    ['inspect model.npz --threads 0', 2, /--threads: expected/],
    ['learn rings -o rings/0.png', 2, /is also an input/],
    ['inspect model.npz --arrays link.npz', 2, /is also an input/],
    ['learn rings -o rings', 2, /is a folder/],
    ['sample model.npz -o s.jpg', 2, /ends in .png or .npy/],
    ['sample model.npz -n 0 -o s.png', 2, /--count: expected/],
    ['sample model.npz -n 1000000 -o s.png', 1, /past the limit/],
    ['learn nowhere -o m.npz', 1, /cannot read nowhere: no such file or folder/],
    ['learn rings -o nowhere/m.npz', 1, /cannot write nowhere\/m.npz/],
    ['learn rings broken.png -o m.npz', 1, /broken.png is not a readable image/],
    ['sample broken.npz -o s.png', 1, /broken.npz is damaged/],
    ['learn rings -o m.npz --backend cuda --devices 200', 1, /CUDA back end cannot run: ./],
  ];
  for (const [line, status, message] of cases) {
    const result = await run(`${line} --json`);
    t.like(result, { status, stdout: '' }, line);
    t.regex(result.stderr, message);
    t.notRegex(result.stderr, /\n\s+at /);
  }
  t.deepEqual(await readdir(path(), { recursive: true }), before);
});

test('a write that is cut short keeps the old file, and leaves no other', async (t) => {
  const { path } = await workspace(t);
  await writeFile(path('s.npy'), 'old');
  const limited = [
    '-c',
    'ulimit -f 20; exec "$@"',
    'sh',
    process.execPath,
    main,
    'sample',
    'model.npz',
    '-o',
    's.npy',
  ];
  const { status, stderr } = spawnSync('sh', limited, { cwd: path(), encoding: 'utf8' });
  t.is(status, 1);
  t.regex(stderr, /cannot write s.npy/);
  t.is(await readFile(path('s.npy'), 'utf8'), 'old');
  t.deepEqual((await readdir(path())).sort(), ['model.npz', 'rings', 's.npy']);
});

test('help needs no addon, and doctor says how to build a missing one', async (t) => {
  const { run, json } = await workspace(t);
  const missing = { SPARSE_FRAME_ADDON: 'build/none.node' };
  t.regex((await run('learn --help', missing)).stdout, /Example:\n {2}sparse-frame learn /);
  t.regex((await run('sample model.npz -o s.png', missing)).stderr, /did not load .* Build it with: node /);
  const { status, stdout } = await run('doctor --json', missing);
  t.is(status, 1);
  t.like(JSON.parse(stdout).backends, [{ name: 'cpu', built: false, usable: false }, { name: 'cuda' }]);

  const [cpu, cuda] = (await json('doctor')).backends;
  t.like(cpu, { built: true, usable: true, reason: null });
  t.is(cuda.reason === null, cuda.usable);
});

test("a file's name cannot move the cursor in a warning or an error", async (t) => {
  const { path, run } = await workspace(t);
  for (const name of ['\x1b[2Ja.heic', '\x1b[2Jb.png']) await writeFile(path('rings', name), 'text');
  const { stderr } = await run('score model.npz rings');
  t.regex(stderr, /^warning: .*a\.heic.*\nerror: .*b\.png/);
  t.false(stderr.includes('\x1b'));
});

test('a folder in place of a file, or a file in place of a folder, is named', async (t) => {
  const { run } = await workspace(t);
  t.like(await run('learn rings -o new/'), { status: 2, stderr: 'error: new/ is a folder. Name a file.\n' });
  t.regex((await run('detect model.npz rings --draw model.npz')).stderr, /it is a file\. Name a folder/);
});
