// Builds the addon with cmake-js, into build/Release. It runs at install time, before any
// TypeScript is compiled.
//
//   --tests      also build the addon that runs the CUDA sources on the host
//   --sanitize   build that one alone, under AddressSanitizer and UBSan, into build/sanitize
//   --prebuilt   build the addon for other machines, into build/prebuilt; scripts/package.js does so
//
// scripts/nvcc.js says when the GPU back end is built.
import { existsSync, readFileSync, realpathSync, rmSync } from 'node:fs';
import { createRequire } from 'node:module';
import { availableParallelism } from 'node:os';
import { isAbsolute, join } from 'node:path';
import { parseArgs } from 'node:util';
import { chooseNvcc } from './nvcc.js';
import { fail, isMissing, root, run, say } from './programs.js';

const { values: flags } = parseArgs({
  options: { tests: { type: 'boolean' }, sanitize: { type: 'boolean' }, prebuilt: { type: 'boolean' } },
});

// To install from git, npm first packs a temporary clone, whose build would be thrown away.
if (process.env._PACOTE_NO_PREPARE_ && !root.includes('node_modules')) process.exit(0);

if (isMissing('cmake'))
  fail('CMake was not found. Install 3.20 or later (Debian: apt install cmake), then try again.');
if (!process.env.CXX && ['c++', 'g++', 'clang++'].every(isMissing))
  fail(
    'no C++ compiler was found. Install GCC 11 or later (Debian: apt install g++ make), or name one in CXX.',
  );

const { nvcc = '', cards = '', problem } = flags.sanitize ? {} : chooseNvcc(process.env);
if (problem && process.env.SPARSE_FRAME_CUDA === '1') fail(`CUDA was demanded, but ${problem}`);
if (problem) say(`warning: building without CUDA, since ${problem}`);

const variant = flags.sanitize ? 'sanitize' : flags.prebuilt ? 'prebuilt' : undefined;
const folder = join(root, 'build', variant ?? 'cmake');
const cache = join(folder, 'CMakeCache.txt');

/** Whether CMake's cache has this path in an entry. @param {string} entry @param {string} path */
function cacheHolds(entry, path) {
  const cached = new RegExp(`^${entry}:\\w+=(.*)$`, 'm').exec(readFileSync(cache, 'utf8'))?.[1] ?? '';
  return existsSync(cached) && realpathSync(cached) === realpathSync(path);
}

// CMake refuses a cache that was made before the project's folder was moved, and keeps the compiler that it first met.
if (existsSync(cache)) {
  const { CXX = '' } = process.env;
  const moved = !cacheHolds('CMAKE_HOME_DIRECTORY', root);
  const otherCompiler = isAbsolute(CXX) && existsSync(CXX) && !cacheHolds('CMAKE_CXX_COMPILER', CXX);
  if (moved || otherCompiler) rmSync(folder, { recursive: true });
}

const settings = {
  SPARSE_FRAME_NVCC: nvcc,
  SPARSE_FRAME_CARDS: cards,
  SPARSE_FRAME_TESTS: flags.tests || flags.sanitize ? 'ON' : 'OFF',
  SPARSE_FRAME_SANITIZE: flags.sanitize ? 'ON' : 'OFF',
  SPARSE_FRAME_PREBUILT: flags.prebuilt ? 'ON' : 'OFF',
  SPARSE_FRAME_OUTPUT: variant ? folder : join(root, 'build', 'Release'),
};
const cmakeJs = createRequire(import.meta.url).resolve('cmake-js/bin/cmake-js');
const common = ['--directory', root, '--out', folder, '--log-level', 'error'];
const steps = [
  ['configure', ...Object.entries(settings).map(([name, value]) => `--CD${name}=${value || 'OFF'}`)],
  ['build', '--parallel', String(availableParallelism())],
];
const cudaRemedy = nvcc ? `, or set SPARSE_FRAME_CUDA=0 to build without ${nvcc}` : '';
const remedy = `the native build failed; see above. Check that make and a C++20 compiler are installed (GCC 11 or later)${cudaRemedy}.`;
for (const step of steps) run([process.execPath, cmakeJs, ...step, ...common], { remedy });
say(`built the CPU back end${nvcc ? ` and, with ${nvcc}, the CUDA one` : ', without CUDA'}.`);
