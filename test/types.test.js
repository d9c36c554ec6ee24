import { spawnSync } from 'node:child_process';
import { mkdirSync, writeFileSync } from 'node:fs';
import test from 'ava';

// Inside the package, so that it can import itself by name.
const FILE = 'build/types/program.ts';
const PROGRAM = `
import { DenseModel, learn, loadModel, SparseModel, type ErrorCode } from 'sparse-frame';
import { fitPpca, InputError, PpcaModel } from 'sparse-frame/fields';

const unknown = await loadModel('model.npz');
(await unknown.sample({ count: 3 }))[0].acceptance.toFixed();
(await unknown.classify([]))[0].label.trim();
if (unknown.kind === 'classifier') (await unknown.classify([], { explain: 2 }))[0].evidence.at(0);
// @ts-expect-error
if (unknown.kind === 'ppca') await unknown.sample();
// @ts-expect-error
await (await fitPpca([[1]])).detect([]);
// @ts-expect-error
await (await learn([], { dense: true })).encode([]);
// @ts-expect-error
new SparseModel();
// @ts-expect-error
new DenseModel();
// @ts-expect-error
new PpcaModel();
export const code: ErrorCode = new InputError('').code;
`;

test('a model of a known kind offers only what it can do, and one from a file offers everything', (t) => {
  mkdirSync('build/types', { recursive: true });
  writeFileSync(FILE, PROGRAM);
  const flags = '--ignoreConfig --noEmit --strict --skipLibCheck --module nodenext --types node'.split(' ');
  const { stdout, status } = spawnSync(process.execPath, ['node_modules/typescript/bin/tsc', ...flags, FILE]);
  t.is(String(stdout), '');
  t.is(status, 0);
});
