// Writes the tarball that holds the built addon, and so installs without a compiler or an install script.
//
// It differs from the tarball of `npm pack` in three ways: it has build/Release/sparse_frame.node, it has nothing that
// makes a package manager run a script, and it holds BUNDLED. It keeps the sources, for the machines that the addon does not fit.
import { execFileSync } from 'node:child_process';
import { cpSync, existsSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fail, installDependencies, isMissing, root, run, say, tsc } from './programs.js';

/** The oldest that Node's own builds run on. */
const GLIBC = '2.28';
const TOOLCHAIN = ['gxx_impl_linux-64=12', `sysroot_linux-64=${GLIBC}`];

/** bullmq leads to msgpackr-extract, an optional helper whose install script stops pnpm. A bundled copy can leave it out. */
const BUNDLED = ['bullmq'];

/** An addon needs the glibc that it was linked with, so the compiler is one that brings an old glibc along. */
function chooseCompiler() {
  if (process.env.CXX) return process.env.CXX;
  const prefix = join(root, 'build/toolchain');
  const compiler = join(prefix, 'bin/x86_64-conda-linux-gnu-g++');
  if (existsSync(compiler)) return compiler;
  if (isMissing('micromamba')) {
    say(
      `warning: micromamba, which fetches a compiler for glibc ${GLIBC}, was not found. Using this machine's.`,
    );
    return undefined;
  }
  rmSync(prefix, { recursive: true, force: true });
  const channel = ['--override-channels', '--channel', 'conda-forge'];
  run(['micromamba', 'create', '--yes', '--quiet', '--prefix', prefix, ...channel, ...TOOLCHAIN], {
    remedy: "conda-forge's compiler could not be fetched. To use another, name it in CXX.",
  });
  return compiler;
}

/** @param {string} a @param {string} b */
const compareVersions = (a, b) => a.localeCompare(b, 'en', { numeric: true });

/** @param {string} addon */
function glibcNeededBy(addon) {
  const table = execFileSync('readelf', ['--version-info', addon], { encoding: 'utf8' });
  const versions = Array.from(table.matchAll(/Name: GLIBC_([\d.]+)/g), (match) => match[1]);
  return [GLIBC, ...versions].reduce((a, b) => (compareVersions(a, b) < 0 ? b : a));
}

/** Lays the package out in an empty folder. @param {string} folder @param {string} addon */
function stage(folder, addon) {
  const manifest = JSON.parse(readFileSync(join(root, 'package.json'), 'utf8'));
  // npm runs node-gyp for any package that has a binding.gyp. dist is compiled afresh, so that no stale file ships.
  const sources = manifest.files.filter(
    (/** @type {string} */ file) => !['binding.gyp', 'dist'].includes(file),
  );
  for (const file of [...sources, 'README.md', 'LICENSE', 'package.json', 'package-lock.json'])
    cpSync(join(root, file), join(folder, file), { recursive: true });
  run([process.execPath, tsc, '--outDir', join(folder, 'dist')]);
  const built = 'build/Release/sparse_frame.node';
  cpSync(addon, join(folder, built));

  const flags = [
    '--omit=dev',
    '--omit=optional',
    '--ignore-scripts',
    '--prefer-offline',
    '--no-audit',
    '--no-fund',
  ];
  run(['npm', 'ci', ...flags], { cwd: folder });
  const changes = {
    files: [...sources, 'dist', built],
    bundleDependencies: BUNDLED,
    scripts: undefined,
    devDependencies: undefined,
    ava: undefined,
  };
  writeFileSync(join(folder, 'package.json'), JSON.stringify({ ...manifest, ...changes }, undefined, 2));
}

if (process.platform !== 'linux' || process.arch !== 'x64')
  fail(
    'the addon is packed on Linux x64 only. "npm pack" makes a tarball that builds where it is installed.',
  );

installDependencies();
run([process.execPath, 'scripts/build.js', '--prebuilt'], { env: { ...process.env, CXX: chooseCompiler() } });
const addon = join(root, 'build/prebuilt/sparse_frame.node');

const folder = join(root, 'build/package');
rmSync(folder, { recursive: true, force: true });
stage(folder, addon);
run(['npm', 'pack', '--loglevel=warn', '--pack-destination', root], { cwd: folder });
rmSync(folder, { recursive: true });
say(`packed the addon, for Linux x64 with glibc ${glibcNeededBy(addon)} or later.`);
