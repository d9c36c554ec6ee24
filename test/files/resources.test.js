// What a small file, a tight limit or a closed terminal may not do to the process.
import { spawnSync } from 'node:child_process';
import { readdir, writeFile } from 'node:fs/promises';
import test from 'ava';
import { loadModel } from 'sparse-frame';
import { ZipFile } from 'yazl';
import { scratch } from '../support/images.js';
import { main, workspace } from '../support/workspace.js';

const urlOf = (module) => JSON.stringify(new URL(`../../dist/${module}.js`, import.meta.url));
const capped = (kilobytes, args, cwd) =>
  spawnSync('sh', ['-c', `ulimit -d ${kilobytes}; exec "$@"`, 'sh', process.execPath, ...args], {
    cwd,
    encoding: 'utf8',
  });

async function modelWith(name, type, shape, bytes) {
  const header = `{'descr': '${type}', 'fortran_order': False, 'shape': (${shape}), }`.padEnd(117);
  const zip = new ZipFile();
  zip.addBuffer(
    Buffer.concat([Buffer.from(`\x93NUMPY\x01\0\x76\0${header}\n`, 'latin1')], 128 + bytes),
    `${name}.npy`,
    { compressionLevel: 1 },
  );
  zip.end();
  return Buffer.concat(await zip.outputStream.toArray());
}

test('each entry of a model file has its own limit', async (t) => {
  const long = 2 ** 24 + 2 ** 12;
  for (const [entry, message] of [
    [['settings', `<U${long}`, '', 4 * long], /settings.npy unpacks to \d+ bytes, past the limit/],
    [['kind', '<U9000', '', 36_000], /kind.npy unpacks to \d+ bytes, past the limit/],
    [['other', '<U1', '9000,', 36_000], /list of texts/],
  ])
    await t.throwsAsync(loadModel(await modelWith(...entry)), { code: 'ERR_INPUT', message });
});

test('garbage does not count as memory in use', (t) => {
  const program = `const { checkMemory, memoryBytes } = await import(${urlOf('core/memory')});
    const most = Math.floor(0.7 * memoryBytes());
    const use = () => void new Uint8Array(most);
    for (let i = 0; i < 4; i++) use(checkMemory('it', most));`;
  t.like(capped(500_000, ['--input-type=module', '-e', program]), { status: 0, stderr: '' });
});

test('with too little room for its threads, a command finishes or is refused', async (t) => {
  const { path } = await workspace(t);
  for (const kilobytes of [250_000, 280_000]) {
    const { status, stderr } = capped(
      kilobytes,
      [main, ...'detect model.npz rings --draw drawn --threads 16'.split(' ')],
      path(),
    );
    t.true(
      status === 0 || (status === 1 && /^error: .*(memory|allocation)/m.test(stderr)),
      `${status} ${stderr}`,
    );
  }
});

test('SIGHUP during a write leaves no temporary file', async (t) => {
  const path = await scratch(t);
  await writeFile(path('kept'), 'old');
  const program = `(await import(${urlOf('cli/stopping')})).handleSignals();
    async function* pieces() {
      yield 'new';
      process.kill(process.pid, 'SIGHUP');
      await new Promise((resolve) => setTimeout(resolve, 60_000));
    }
    await (await import(${urlOf('files/files')})).writeBytes('kept', pieces());`;
  t.is(spawnSync(process.execPath, ['--input-type=module', '-e', program], { cwd: path() }).status, 129);
  t.deepEqual(await readdir(path()), ['kept']);
});
