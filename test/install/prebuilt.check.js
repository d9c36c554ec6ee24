// The tarball of `npm run package`, which `npm run test:install` makes first. Nothing here builds.
import { readFileSync, realpathSync, writeFileSync } from 'node:fs';
import { delimiter, join, resolve } from 'node:path';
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

const { name, version } = JSON.parse(readFileSync('package.json'));
const tarball = resolve(`${name}-${version}.tgz`);
const ADDON = 'build/Release/sparse_frame.node';

const unpacked = newFolder();
must(unpacked, ['tar', '--extract', '--strip-components=1', '--file', tarball]);
const readelf = (flag) => must(unpacked, ['readelf', '--wide', flag, ADDON]);
const captures = (text, pattern) => Array.from(text.matchAll(pattern), (match) => match[1]);

/** A PATH on which every build tool fails. */
function withoutBuildTools() {
  const folder = newFolder();
  for (const tool of ['cmake', 'make', 'ninja', 'cc', 'c++', 'gcc', 'g++', 'nvcc', 'python3'])
    writeFileSync(join(folder, tool), '#!/bin/sh\nexit 127\n', { mode: 0o755 });
  return { PATH: [folder, process.env.PATH].join(delimiter) };
}

test('the tarball holds only what users need, and no script', (t) => {
  const files = captures(must('.', ['tar', '--list', '--file', tarball]), /^package\/(.*)$/gm);
  const inFolders = /^(dist\/.*\.(c?js|d\.c?ts)$|native\/|assets\/|node_modules\/)/;
  t.deepEqual(files.filter((file) => !inFolders.test(file)).sort(), [
    'CHANGELOG.md',
    'CMakeLists.txt',
    'LICENSE',
    'README.md',
    ADDON,
    'package.json',
    'scripts/build.js',
    'scripts/nvcc.js',
    'scripts/programs.js',
  ]);
  t.is(JSON.parse(readFileSync(join(unpacked, 'package.json'))).scripts, undefined);
});

needing('micromamba').test('the addon needs only glibc 2.28, and no C++ library', (t) => {
  const libraries = captures(readelf('--dynamic'), /NEEDED.*\[(.*?)\.so/g);
  const everywhere = ['libc', 'libm', 'libdl', 'librt', 'libpthread', 'libgcc_s', 'ld-linux-x86-64'];
  t.true(libraries.includes('libc'));
  t.deepEqual(
    libraries.filter((library) => !everywhere.includes(library)),
    [],
  );
  t.notRegex(readelf('--dynamic'), /RPATH|RUNPATH/);

  // libgcc_s is allowed up to GCC 7's, which every system with that glibc has.
  const old = /^(GLIBC_2\.(\d|1\d|2[0-8])(\.\d+)?|GCC_[3-7]\.[\d.]+)$/;
  const versions = captures(readelf('--version-info'), /Name: (\S+)/g);
  t.true(versions.includes('GLIBC_2.2.5'));
  t.deepEqual(
    versions.filter((needed) => !old.test(needed)),
    [],
  );

  // A symbol that the old glibc lacks would be left undefined and without a version, as Node's own are.
  const unversioned = captures(readelf('--dyn-syms'), /GLOBAL +DEFAULT +UND ([^@\s]+)$/gm);
  t.true(unversioned.includes('napi_create_function'));
  t.deepEqual(
    unversioned.filter((symbol) => !/^(napi|node_api)_/.test(symbol)),
    [],
  );
});

// pnpm fails by default, and npm 12 with this flag, where any package has an install script.
const INSTALLS = {
  'npm@11': ['install', '--no-audit'],
  'npm@12': ['install', '--no-audit', '--strict-allow-scripts'],
  'pnpm@12': ['add'],
};

const projects = {};
for (const [version, args] of Object.entries(INSTALLS)) {
  test.serial(`${version} installs it without build tools, and it learns, samples and fills`, (t) => {
    const project = emptyProject();
    const install = [manager(version), ...args, tarball];
    const start = performance.now();
    must(project, install, withoutBuildTools());
    t.log(`installed in ${((performance.now() - start) / 1000).toFixed(1)} s`);
    projects[version] = project;
    commandWorks(t, project);
    strictProgramWorks(t, project);
  });
}

needing('nvcc').test('it has both back ends', (t) => {
  t.like(backendsOf(projects['npm@11']), [{ usable: true }, { built: true }]);
});

test('the demo runs', (t) => {
  t.regex(must(projects['npm@12'], command('demo')), /sst\.html/);
});

test('the bundled queue library loads, and finds its Redis client', (t) => {
  for (const project of Object.values(projects)) {
    const installed = realpathSync(join(project, 'node_modules', name));
    const script =
      "require.resolve('ioredis', { paths: ['node_modules/bullmq'] }), typeof require('bullmq').Queue";
    t.is(must(installed, [process.execPath, '--input-type=commonjs', '--print', script]), 'function\n');
  }
});

test('an addon for another processor gives the command that builds one', (t) => {
  const addon = readFileSync(join(unpacked, ADDON));
  const MACHINE_OFFSET = 18;
  const AARCH64 = 183;
  addon.writeUInt16LE(AARCH64, MACHINE_OFFSET);
  const SPARSE_FRAME_ADDON = join(newFolder(), 'arm.node');
  writeFileSync(SPARSE_FRAME_ADDON, addon);
  const { status, stderr } = run(projects['npm@11'], command('learn', IMAGES, '-o', 'm.npz'), {
    SPARSE_FRAME_ADDON,
  });
  t.is(status, 1);
  t.regex(stderr, /another kind of machine\. Build it with: node ".*sparse-frame\/scripts\/build\.js"/);
});
