// Installs the package as users do, into empty projects outside the checkout. Each install is a native build.
import { spawnSync } from 'node:child_process';
import { cpSync, mkdirSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import test from 'ava';
import { needing } from '../support/programs.js';

const home = mkdtempSync(join(tmpdir(), 'sparse-frame-'));
test.after.always(() => rmSync(home, { recursive: true }));

/** As from a new shell, without what `npm run` and the tests add to the environment. */
function run(cwd, [program, ...args], changes = {}) {
  const inherited = Object.entries(process.env).filter(
    ([name]) => !/^(npm_|SPARSE_FRAME|INIT_CWD)/.test(name),
  );
  const PATH = process.env.PATH.replace(/[^:]*node_modules[^:]*:/g, '');
  const env = { ...Object.fromEntries(inherited), PATH, ...changes };
  const { status, stdout, stderr } = spawnSync(program, args, { cwd, env, encoding: 'utf8' });
  return { status, stdout, stderr };
}

function must(...args) {
  const { status, stdout, stderr } = run(...args);
  if (status !== 0) throw new Error(`${args[1].join(' ')} failed:\n${stdout}${stderr}`);
  return stdout;
}

const [packed] = JSON.parse(must('.', ['npm', 'pack', '--json', '--pack-destination', home]));
const tarball = join(home, packed.filename);

/** The working tree, so that what is not yet committed is tried too. */
function repository() {
  const folder = mkdtempSync(join(home, 'git-'));
  for (const file of must('.', ['git', 'ls-files', '-coz', '--exclude-standard']).split('\0').slice(0, -1))
    cpSync(file, join(folder, file));
  const git = (...args) => must(folder, ['git', '-c', 'user.name=test', '-c', 'user.email=', ...args]);
  for (const args of [['init'], ['add', '.'], ['commit', '-m', 'Everything']]) git(...args);
  return `git+file://${folder}`;
}

function emptyProject() {
  const folder = mkdtempSync(join(home, 'project-'));
  writeFileSync(join(folder, 'package.json'), '{ "type": "module" }');
  return folder;
}

const install = (source, ...flags) => ['npm', 'install', '--no-audit', '--prefer-offline', source, ...flags];
const command = (...args) => ['node_modules/.bin/sparse-frame', ...args];
const IMAGES = 'node_modules/sparse-frame/assets/demo.npy';
const NO_CUDA = { SPARSE_FRAME_CUDA: '0' };

const PROGRAM = `
import { learn, readImages, type Sample } from 'sparse-frame';
import { FilterBank } from 'sparse-frame/kernels';

const model = await learn(await readImages('${IMAGES}'), { wavelets: 20 });
const samples: Sample[] = await model.sample({ count: 2 });
const bank = await FilterBank.create({ ...model.settings.size, scales: [1] });
const responses: Float32Array = await bank.respond(samples[1].data);
console.log(responses.length / samples[1].data.length, responses.every(Number.isFinite));
// @ts-expect-error The types are real ones.
await learn([], { wavelets: 'many' }).catch(() => undefined);
`;

function learnsAndSamples(t, project, withCuda) {
  const { backends } = JSON.parse(must(project, command('doctor', '--json')));
  t.like(backends, [{ usable: true }, { built: withCuda }]);
  t.true(
    JSON.parse(must(project, command('learn', IMAGES, '--wavelets', '20', '-o', 'm.npz', '--json')))
      .converged,
  );
  must(project, command('sample', 'm.npz', '-o', 'samples.png'));
  t.is(readFileSync(join(project, 'samples.png')).toString('latin1', 1, 4), 'PNG');

  const types = JSON.parse(readFileSync('package.json')).devDependencies['@types/node'];
  must(project, install(`@types/node@${types}`, '--ignore-scripts'));
  writeFileSync(join(project, 'main.ts'), PROGRAM);
  const flags = ['--strict', '--module', 'nodenext', '--target', 'es2022', '--types', 'node'];
  must(project, [process.execPath, resolve('node_modules/typescript/bin/tsc'), ...flags, 'main.ts']);
  t.is(must(project, [process.execPath, 'main.js']), '32 true\n');
}

test('the tarball holds only what users need', (t) => {
  const needed = /^(dist\/.*\.(c?js|d\.c?ts)|native\/.*|assets\/.*|scripts\/(build|nvcc)\.js|[\w.]+)$/;
  t.deepEqual(
    packed.files.map(({ path }) => path).filter((path) => !needed.test(path)),
    [],
  );
  const tops = packed.files.map(({ path }) => path).filter((path) => !path.includes('/'));
  t.deepEqual(tops.sort(), [
    'CHANGELOG.md',
    'CMakeLists.txt',
    'LICENSE',
    'README.md',
    'binding.gyp',
    'package.json',
  ]);
  t.true(packed.size < 2 ** 21, `${packed.size} bytes`);
});

for (const [name, source] of Object.entries({ 'the tarball': () => tarball, 'a git URL': repository })) {
  for (const withCuda of [false, true]) {
    const declare = withCuda ? needing('nvcc').test : test;
    declare(`${name} installs ${withCuda ? 'with' : 'without'} nvcc`, (t) => {
      const project = emptyProject();
      must(project, install(source()), withCuda ? {} : NO_CUDA);
      learnsAndSamples(t, project, withCuda);
      if (!withCuda) t.regex(must(project, command('demo')), /sst\.html/);
    });
  }
}

test('blocked scripts, and a missing CMake or compiler, each give their remedy', (t) => {
  const project = emptyProject();
  must(project, install(tarball, '--ignore-scripts'));
  const { status, stderr } = run(project, command('learn', IMAGES, '-o', 'm.npz'));
  t.is(status, 1);
  const build = [process.execPath, /Build it with: node "(.*)"/.exec(stderr)[1]];

  const bin = join(project, 'bin');
  mkdirSync(bin);
  t.regex(
    run(project, build, { PATH: bin }).stderr,
    /^sparse-frame: CMake was not found.*apt install cmake.*\n$/,
  );
  symlinkSync(needing('cmake').program, join(bin, 'cmake'));
  t.regex(
    run(project, build, { PATH: bin, CXX: '' }).stderr,
    /^sparse-frame: no C\+\+ compiler.*apt install g\+\+.*\n$/,
  );

  // node-gyp runs that same script.
  must(join(project, 'node_modules/sparse-frame'), ['npm', 'exec', '--call', 'node-gyp rebuild'], NO_CUDA);
  learnsAndSamples(t, project, false);
});
