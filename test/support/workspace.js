import { execFile } from 'node:child_process';
import { copyFile, mkdir } from 'node:fs/promises';
import { fileURLToPath } from 'node:url';
import { writeImages } from 'sparse-frame';
import { scratch, shapes } from './images.js';

export const main = fileURLToPath(new URL('../../dist/cli/main.js', import.meta.url));
export const SMALL = '--size 24x20 --scales 0.5 --dog 13 --wavelets 10';

/** A folder with `rings/` and `model.npz`, and a way to run commands in it. */
export async function workspace(t) {
  const path = await scratch(t);
  await mkdir(path('rings'));
  for (const [i, image] of shapes('ring', 4).entries()) await writeImages([image], path('rings', `${i}.png`));
  await copyFile(new URL('../fixtures/sparse-v1.npz', import.meta.url), path('model.npz'));
  const run = (line, env) =>
    new Promise((resolve) => {
      const options = { cwd: path(), env: { ...process.env, ...env } };
      execFile(
        process.execPath,
        [main, ...line.split(' ').filter(Boolean)],
        options,
        (error, stdout, stderr) => {
          resolve({ status: error?.code ?? 0, stdout, stderr });
        },
      );
    });
  const json = async (line) => {
    const { status, stdout, stderr } = await run(`${line} --json`);
    t.deepEqual({ status, stderr }, { status: 0, stderr: '' });
    return JSON.parse(stdout);
  };
  return { path, run, json };
}
