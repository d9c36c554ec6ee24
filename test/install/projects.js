// Empty projects outside the checkout, the package managers that fill them, and what a user then does there.
import { spawnSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import test from 'ava';

const home = mkdtempSync(join(tmpdir(), 'sparse-frame-'));
test.after.always(() => rmSync(home, { recursive: true }));

export const newFolder = () => mkdtempSync(join(home, 'folder-'));

export function emptyProject() {
  const folder = newFolder();
  writeFileSync(join(folder, 'package.json'), '{ "type": "module" }');
  return folder;
}

/** As from a new shell, without what `npm run` and the tests add to the environment. */
export function run(cwd, [program, ...args], changes = {}) {
  const inherited = Object.entries(process.env).filter(
    ([name]) => !/^(npm_|SPARSE_FRAME|INIT_CWD)/.test(name),
  );
  const PATH = process.env.PATH.replace(/[^:]*node_modules[^:]*:/g, '');
  const env = { ...Object.fromEntries(inherited), PATH, ...changes };
  const { status, stdout, stderr } = spawnSync(program, args, { cwd, env, encoding: 'utf8' });
  return { status, stdout, stderr };
}

export function must(...args) {
  const { status, stdout, stderr } = run(...args);
  if (status !== 0) throw new Error(`${args[1].join(' ')} failed:\n${stdout}${stderr}`);
  return stdout;
}

const managers = new Map();

/** Fetches a package manager, such as `npm@12`, and gives the path of its command. */
export function manager(version) {
  if (!managers.has(version)) {
    const folder = emptyProject();
    must(folder, ['npm', 'install', '--no-audit', '--ignore-scripts', version]);
    managers.set(version, join(folder, 'node_modules/.bin', version.split('@')[0]));
  }
  return managers.get(version);
}

export const command = (...args) => ['node_modules/.bin/sparse-frame', ...args];
export const backendsOf = (project) => JSON.parse(must(project, command('doctor', '--json'))).backends;

export const IMAGES = 'node_modules/sparse-frame/assets/demo.npy';
const FIELD = 'node_modules/sparse-frame/assets/demo-sst.nc';

export function commandWorks(t, project) {
  const learn = command('learn', IMAGES, '--wavelets', '20', '-o', 'model.npz', '--json');
  t.true(JSON.parse(must(project, learn)).converged);
  must(project, command('sample', 'model.npz', '-o', 'samples.png'));
  must(project, command('fill', FIELD, '--rank', '2', '-o', 'filled.nc'));
  const signatureOf = (file) => readFileSync(join(project, file)).toString('latin1', 1, 4);
  t.is(signatureOf('samples.png'), 'PNG');
  t.is(signatureOf('filled.nc'), 'HDF');
}

const PROGRAM = `
import { learn, readImages, type Sample } from 'sparse-frame';
import { fitPpca, readField } from 'sparse-frame/fields';
import { FilterBank } from 'sparse-frame/kernels';

const model = await learn(await readImages('${IMAGES}'), { wavelets: 20 });
const samples: Sample[] = await model.sample({ count: 2 });
const bank = await FilterBank.create({ ...model.settings.size, scales: [1] });
const responses: Float32Array = await bank.respond(samples[1].data);

const field = await readField('${FIELD}');
const ppca = await fitPpca(field, { rank: 2 });
const { mean } = await ppca.posterior(field);
const gapsIn = (values: Float32Array | Float64Array): number => values.filter(Number.isNaN).length;

console.log(JSON.stringify({
  filters: responses.length / samples[1].data.length,
  finite: responses.every(Number.isFinite),
  filled: gapsIn(mean) < gapsIn(field.data),
}));
// @ts-expect-error The types are real ones.
await learn([], { wavelets: 'many' }).catch(() => undefined);
`;

export function strictProgramWorks(t, project) {
  // Only Node's types are lent from the checkout, so a declaration that needs any others fails here.
  mkdirSync(join(project, 'types'));
  symlinkSync(resolve('node_modules/@types/node'), join(project, 'types/node'));
  writeFileSync(join(project, 'main.ts'), PROGRAM);
  const flags = '--strict --module nodenext --target es2022 --typeRoots types --types node'.split(' ');
  must(project, [process.execPath, resolve('node_modules/typescript/bin/tsc'), ...flags, 'main.ts']);
  const printed = JSON.parse(must(project, [process.execPath, 'main.js']));
  t.deepEqual(printed, { filters: 32, finite: true, filled: true });
}
