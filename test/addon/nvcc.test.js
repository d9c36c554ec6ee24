import { spawnSync } from 'node:child_process';
import { readFile, writeFile } from 'node:fs/promises';
import test from 'ava';
import { chooseNvcc } from '../../scripts/nvcc.js';
import { scratch } from '../support/images.js';

/** A stand-in that notes its arguments, knows some cards, and compiles or does not. */
async function fakeNvcc(t, cards, complaint) {
  const path = await scratch(t);
  const script = [
    '#!/bin/sh',
    `echo "$@" >>${path('calls')}`,
    `[ "$1" = --list-gpu-code ] && echo ${cards.map((card) => `sm_${card}`).join(' ')} && exit 0`,
    complaint ? `echo "${complaint}" >&2; exit 1` : 'exit 0',
  ];
  await writeFile(path('nvcc'), script.join('\n'), { mode: 0o755 });
  return { CUDACXX: path('nvcc'), calls: () => readFile(path('calls'), 'utf8') };
}

test('each card that nvcc knows gets machine code, and the newest PTX too', async (t) => {
  const [older, newer] = [
    await fakeNvcc(t, [70, 75, 80, 86, 90]),
    await fakeNvcc(t, [75, 80, 90, 100, 120, 121]),
  ];
  t.is(chooseNvcc(older).cards, '75-real,80-real,90');
  t.is(chooseNvcc(newer).cards, '75-real,80-real,90-real,100-real,120');
  t.is(chooseNvcc({ ...newer, CUDAARCHS: '86;89' }).cards, '86,89');
});

test('CXX reaches nvcc', async (t) => {
  const fake = await fakeNvcc(t, [80]);
  chooseNvcc({ ...fake, CXX: 'g++-11' });
  t.regex(await fake.calls(), /-ccbin g\+\+-11/);
});

test('an unfit nvcc is left out with its complaint, and stops a build that demands CUDA', async (t) => {
  const { CUDACXX } = await fakeNvcc(t, [80], 'nvcc fatal : Value c++20 is not defined');
  const { nvcc, problem } = chooseNvcc({ CUDACXX });
  t.is(nvcc, undefined);
  t.regex(problem, /c\+\+20 is not defined\). Install CUDA 12/);
  const env = { ...process.env, CUDACXX, SPARSE_FRAME_CUDA: '1' };
  const { status, stderr } = spawnSync(process.execPath, ['scripts/build.js'], { env, encoding: 'utf8' });
  t.is(status, 1);
  t.regex(stderr, /CUDA was demanded, but .* cannot compile/);
});
