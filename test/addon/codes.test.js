import test from 'ava';
import { Dictionary } from '../../dist/images/frame/dictionary.js';
import { openCpu, openCuda } from '../../dist/images/kernels/open.js';
import { call, create } from '../../dist/images/kernels/operations.js';
import '../support/panel.js';

test('a wrong call is a usage error, whether the binding or the kernel finds it', async (t) => {
  const backend = await openCpu(1);
  await t.throwsAsync(backend.createArray(0), { code: 'ERR_USAGE' });
  const outside = [{ filter: 0, y: 50, x: 0 }];
  await t.throwsAsync(
    backend.createBasis(new Dictionary({ scales: [0.3], dog: [] }), { width: 9, height: 9 }, outside),
    {
      code: 'ERR_USAGE',
      message: /outside the image/,
    },
  );
  await t.throwsAsync(create('open', { instructionSet: 'mmx', threads: 1, lane: 0 }), { code: 'ERR_USAGE' });
});

test('a matrix that is not positive definite is bad input', async (t) => {
  const system = { matrices: Float32Array.of(-1), values: Float32Array.of(1), size: 1, half: 0 };
  await t.throwsAsync(call('solve', { backend: await openCpu(1), ...system }), { code: 'ERR_INPUT' });
});

test('too little memory has one code on both processors', async (t) => {
  for (const backend of [await openCpu(1), await openCuda(0)])
    await t.throwsAsync(backend.createArray(2 ** 40), { code: 'ERR_MEMORY', message: /out of memory/ });
});

test('a call that CUDA refuses is a device error', async (t) => {
  await t.throwsAsync(create('open', { device: 9 }), { code: 'ERR_DEVICE', message: /cudaSetDevice/ });
});
