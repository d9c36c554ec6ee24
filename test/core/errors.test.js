import { writeFile } from 'node:fs/promises';
import test from 'ava';
import { errorOf, failureOf } from '../../dist/core/errors.js';
import * as api from '../../dist/index.js';
import { workspace } from '../support/workspace.js';

const flat = (width, height) => ({ name: 'flat', width, height, data: new Float32Array(16 * 16) });

test('an error says whose fault it is, by its code and its class', async (t) => {
  const { path } = await workspace(t);
  for (const name of ['bad.png', 'bad.npz', 'bad.nc', 'bad.csv']) await writeFile(path(name), 'not this');
  const model = await api.loadModel(path('model.npz'));
  const cases = [
    [api.UsageError, 'ERR_USAGE', () => api.learn([])],
    [api.OptionError, 'ERR_USAGE', () => api.learn([flat(16, 16)], { wavelets: -1 })],
    [api.UsageError, 'ERR_USAGE', () => model.classify([flat(16, 16)])],
    [api.FileNotFoundError, 'ERR_FILE_NOT_FOUND', () => api.readImages(path('absent.png'))],
    [api.FileNotFoundError, 'ERR_FILE_NOT_FOUND', () => api.readField(path('absent.nc'))],
    [api.FileNotFoundError, 'ERR_FILE_NOT_FOUND', () => model.save(path('absent/model.npz'))],
    [api.InputError, 'ERR_INPUT', () => api.readImages(path('bad.png'))],
    [api.InputError, 'ERR_INPUT', () => api.loadModel(path('bad.npz'))],
    [api.InputError, 'ERR_INPUT', () => api.readField(path('bad.nc'))],
    [api.InputError, 'ERR_INPUT', () => api.readPoints(path('bad.csv'))],
    [api.InputError, 'ERR_INPUT', () => api.learn([flat(16, 16)])],
    [api.LimitError, 'ERR_LIMIT', () => api.learn([flat(2 ** 16, 2)])],
    [api.DeviceError, 'ERR_DEVICE', () => model.sample({ backend: 'cuda', devices: [200] })],
  ];
  for (const [instanceOf, code, call] of cases) {
    const error = await t.throwsAsync(call, { instanceOf, code, name: instanceOf.name }, String(call));
    const crossed = errorOf(structuredClone(failureOf(error)));
    t.true(crossed instanceof instanceOf && crossed instanceof api.SparseFrameError);
    t.is(crossed.message, error.message);
  }
});
