import { spawn } from 'node:child_process';
import { mkdir, readdir, readFile, writeFile } from 'node:fs/promises';
import { setTimeout } from 'node:timers/promises';
import { learn, readImages, writeImages } from 'sparse-frame';
import { scratch, shapes, small } from './images.js';
import { main } from './workspace.js';

export const options = { ...small, backend: 'cpu' };

export async function writeJob(path, name, seed, folder = 'jobs') {
  await mkdir(path(folder, name), { recursive: true });
  for (const [i, image] of shapes(seed % 2 ? 'ring' : 'cross', 2, { seed }).entries())
    await writeImages([image], path(folder, name, `${i}.png`));
}

export async function until(condition) {
  for (const start = Date.now(); !(await condition()); await setTimeout(10)) {
    if (Date.now() - start > 90_000) throw new Error(`gave up waiting for ${condition}`);
  }
}

/** A folder with `count` jobs in jobs/, and ways to run commands in it and to look at out/. */
export async function jobsFolder(t, count) {
  const path = await scratch(t);
  const names = Array.from({ length: count }, (_, i) => `job${String(i).padStart(2, '0')}`);
  for (const [i, name] of names.entries()) await writeJob(path, name, i);

  const start = (line, { node = [], env } = {}) => {
    const child = spawn(process.execPath, [...node, main, ...line.split(' ')], {
      cwd: path(),
      env: { ...process.env, ...env },
    });
    t.teardown(() => child.kill('SIGKILL'));
    const output = { stdout: '', stderr: '' };
    for (const name of Object.keys(output)) child[name].on('data', (text) => (output[name] += text));
    const ended = new Promise((resolve) => child.on('close', (status) => resolve({ status, ...output })));
    return { child, output, ended };
  };
  const models = async () =>
    (await readdir(path('out')).catch(() => [])).filter((name) => name.endsWith('.npz'));
  const results = async () =>
    (await readFile(path('out/results.jsonl'), 'utf8'))
      .trim()
      .split('\n')
      .map((line) => JSON.parse(line));

  /** Each job has one line, and the very model that `learn` gives. */
  const checkWhole = async (own = options) => {
    t.deepEqual(
      (await results()).map(({ name, model }) => [name, model]),
      names.map((name) => [name, `${name}.npz`]),
    );
    t.is((await models()).length, count);
    for (const name of names) {
      const alone = await learn(await readImages(path('jobs', name)), own);
      t.is(Buffer.compare(await readFile(path('out', `${name}.npz`)), await alone.toBytes()), 0, name);
    }
  };
  const allowModels = (most = Infinity) => writeFile(path('allowed'), String(most));
  return { path, names, start, models, results, checkWhole, allowModels };
}

/** Node's flags that run some code before the command. */
export const preloading = (code) => ['--import', `data:text/javascript,${encodeURIComponent(code)}`];

const changingFiles = (code) =>
  preloading(`
    import fs from 'node:fs/promises';
    import { syncBuiltinESMExports } from 'node:module';
    ${code}
    syncBuiltinESMExports();`);

/** For a disk that fills up, in the middle of a file, after some writes. */
export const diskFullAfter = (writes) =>
  changingFiles(`
    const { writeFile } = fs;
    let left = ${writes};
    fs.writeFile = async (path, ...rest) => {
      if (left-- > 0) return writeFile(path, ...rest);
      await writeFile(path, 'half');
      throw Object.assign(new Error('ENOSPC'), { code: 'ENOSPC' });
    };`);

/**
 * For a process that puts only so many models in place. Each later one says "stalled" at the last moment before its
 * rename, and waits for `allowModels`. So a test meets a run at a known point, however slow either of them is.
 */
export const stallingAfter = (count) =>
  changingFiles(`
    const { rename } = fs;
    const allowed = () => fs.readFile('allowed', 'utf8').then(Number, () => ${count});
    let models = 0;
    fs.rename = async (from, to) => {
      if (to.endsWith('.npz')) {
        const model = ++models;
        if (model > (await allowed())) console.error('stalled');
        while (model > (await allowed())) await new Promise((wake) => setTimeout(wake, 20));
      }
      return rename(from, to);
    };`);

export const untilStalled = ({ output }, count = 1) =>
  until(() => output.stderr.split('stalled\n').length > count);
