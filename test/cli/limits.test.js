// Input past a limit, or past the memory that is free, is refused with its figure before anything is allocated.
import { spawnSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { writeFile } from 'node:fs/promises';
import test from 'ava';
import sharp from 'sharp';
import { filterImages, learn, limits, loadModel } from 'sparse-frame';
import { shapes } from '../support/images.js';
import { main, SMALL, workspace } from '../support/workspace.js';

test.serial('under a cap on memory, what fits is done and the rest is refused', async (t) => {
  const { path } = await workspace(t);
  const capped = (line) =>
    spawnSync(
      'sh',
      [
        '-c',
        `ulimit -d 700000; exec "$@"`,
        'sh',
        process.execPath,
        main,
        ...line.split(' '),
        '--threads',
        '2',
      ],
      {
        cwd: path(),
        encoding: 'utf8',
        env: { ...process.env, VIPS_CONCURRENCY: '1' },
      },
    );
  t.is(capped(`learn rings -o fits.npz ${SMALL}`).status, 0);

  const create = { width: 8000, height: 8000, channels: 3, background: 'grey' };
  await sharp({ create }).jpeg().toFile(path('huge.jpg'));
  for (const line of [
    'filter rings --size 700x700 -o out.npy',
    'sample model.npz -n 300000 -o out.npy',
    'learn rings --size 1024x1024 --scales 0.5,1,2,4,8,16 -o out.npz',
    'learn rings --dense --size 500x500 -o out.npz',
    'learn rings --wavelets 2000 --chains 16384 -o out.npz',
    'detect model.npz huge.jpg',
  ]) {
    const { status, stderr } = capped(line);
    t.is(status, 1, line);
    t.regex(stderr, /^error: .* would take [\d.]+ [MG]B of memory, and \d+ MB is free\. \w.*\n$/, line);
  }
  t.false(existsSync(path('out.npy')) || existsSync(path('out.npz')));
});

test.serial("a container's limit counts too", async (t) => {
  const { constrainedMemory } = process;
  t.teardown(() => Object.assign(process, { constrainedMemory }));
  process.constrainedMemory = () => process.memoryUsage.rss() + 100e6;
  await t.throwsAsync(filterImages(shapes('ring', 1), { size: { width: 600, height: 600 } }), {
    message: /would take \d+ MB of memory, and [789]\d MB is free/,
  });
});

test('each stated limit is refused by its figure', async (t) => {
  const [ring] = shapes('ring', 1);
  const past = (name) => ({ message: RegExp(`\\b${limits[name]}\\b`) });
  for (const name of ['wavelets', 'chains', 'iterations', 'leapfrogSteps', 'shift'])
    await t.throwsAsync(learn([ring], { [name]: limits[name] + 1 }), past(name));
  await t.throwsAsync(learn([ring], { size: { width: 1025, height: 9 } }), past('templateSide'));
  await t.throwsAsync(learn([{ ...ring, width: 9000, height: 9000 }]), past('imagePixels'));
  await t.throwsAsync(learn(new Array(limits.images + 1).fill(ring)), past('images'));
});

test('a model that claims to unpack past the limit, or hides that it does, is refused', async (t) => {
  const { path } = await workspace(t);
  const bytes = Buffer.from(await (await loadModel(path('model.npz'))).toBytes());
  const sizeField = bytes.indexOf('PK\x01\x02', 0, 'latin1') + 24;
  for (const [size, message] of [
    [2 ** 31, RegExp(`past the limit of ${limits.modelBytes}`)],
    [8, /is damaged.*too many bytes/],
  ]) {
    bytes.writeUInt32LE(size, sizeField);
    await writeFile(path('bomb.npz'), bytes);
    await t.throwsAsync(loadModel(path('bomb.npz')), { message });
  }
});
