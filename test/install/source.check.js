// Installs that build from source. They build without CUDA, which `npm run package` has compiled already, and through
// ccache, so that the C++ is compiled once at most.
import { cpSync, existsSync, mkdirSync, readFileSync, renameSync, symlinkSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import test from 'ava';
import { needing } from '../support/programs.js';
import {
  backendsOf,
  command,
  commandWorks,
  emptyProject,
  IMAGES,
  manager,
  must,
  newFolder,
  run,
  strictProgramWorks,
} from './projects.js';

const ccache = needing('ccache');
const building = (project) => ({
  SPARSE_FRAME_CUDA: '0',
  CMAKE_CXX_COMPILER_LAUNCHER: ccache.program,
  CCACHE_BASEDIR: project,
});

/** A repository of the working tree, so that what is not yet committed is tried too. */
function repository() {
  const folder = newFolder();
  const files = must('.', ['git', 'ls-files', '-coz', '--exclude-standard']).split('\0');
  for (const file of files.filter(existsSync)) cpSync(file, join(folder, file));
  const git = (...args) => must(folder, ['git', '-c', 'user.name=test', '-c', 'user.email=', ...args]);
  for (const args of [['init'], ['add', '.'], ['commit', '-m', 'Everything']]) git(...args);
  return `git+file://${folder}`;
}

const url = repository();
const install = (version, ...flags) => [
  manager(version),
  'install',
  '--no-audit',
  '--prefer-offline',
  ...flags,
  url,
];
const BUILD = [process.execPath, 'node_modules/sparse-frame/scripts/build.js'];

/** The build's scripts and a CMake project that compiles nothing. */
function hollowPackage() {
  const folder = newFolder();
  for (const file of ['scripts', 'package.json', 'binding.gyp'])
    cpSync(file, join(folder, file), { recursive: true });
  symlinkSync(resolve('node_modules'), join(folder, 'node_modules'));
  const project = 'cmake_minimum_required(VERSION 3.20)\nproject(hollow LANGUAGES NONE)\n';
  writeFileSync(join(folder, 'CMakeLists.txt'), project);
  return folder;
}

ccache.test('npm 11 builds a git URL as it installs it', (t) => {
  const project = emptyProject();
  must(project, install('npm@11'), building(project));
  t.like(backendsOf(project), [{ usable: true }, { built: false }]);
  commandWorks(t, project);
  strictProgramWorks(t, project);
});

ccache.test('npm 12 installs a git URL unbuilt, and the first call names the command that builds it', (t) => {
  const project = emptyProject();
  must(project, install('npm@12', '--allow-git=root'));
  const { status, stderr } = run(project, command('learn', IMAGES, '-o', 'model.npz'));
  t.is(status, 1);
  t.true(stderr.includes(`Build it with: node "${join(project, BUILD[1])}"`), stderr);
  must(project, BUILD, building(project));
  commandWorks(t, project);
});

test('npm 11, which cannot install a git URL with -g, is told what to do', (t) => {
  const { status, stderr } = run(emptyProject(), install('npm@11', '--global', '--prefix', newFolder()));
  t.not(status, 0);
  t.regex(stderr, /Run "npm pack URL", then "npm install -g/);
});

test('a missing CMake or compiler is named, with its remedy', (t) => {
  const build = [process.execPath, 'scripts/build.js'];
  const folder = hollowPackage();
  const PATH = join(folder, 'bin');
  mkdirSync(PATH);
  t.regex(run(folder, build, { PATH }).stderr, /^sparse-frame: CMake was not found.*apt install cmake.*\n$/);
  symlinkSync(needing('cmake').program, join(PATH, 'cmake'));
  t.regex(
    run(folder, build, { PATH, CXX: '' }).stderr,
    /^sparse-frame: no C\+\+ compiler.*apt install g\+\+.*\n$/,
  );
});

test('node-gyp runs the same build, which survives a renamed folder', (t) => {
  const folder = hollowPackage();
  const homeOf = (root) =>
    /CMAKE_HOME_DIRECTORY:INTERNAL=(.*)/.exec(
      readFileSync(join(root, 'build/cmake/CMakeCache.txt'), 'utf8'),
    )[1];
  must(folder, ['npm', 'exec', '--call', 'node-gyp rebuild'], { SPARSE_FRAME_CUDA: '0' });
  t.is(homeOf(folder), folder);

  const renamed = `${folder}-renamed`;
  renameSync(folder, renamed);
  must(renamed, [process.execPath, 'scripts/build.js'], { SPARSE_FRAME_CUDA: '0' });
  t.is(homeOf(renamed), renamed);
});
