// Builds the addon with cmake-js, into build/Release. It runs at install time, before any
// TypeScript is compiled.
//
//   --tests      also build the addon that runs the CUDA sources on the host
//   --sanitize   build that one alone, under AddressSanitizer and UBSan, into build/sanitize
//
// scripts/nvcc.js says when the GPU back end is built.
import { spawnSync } from 'node:child_process';
import { existsSync, readFileSync, realpathSync, rmSync } from 'node:fs';
import { createRequire } from 'node:module';
import { availableParallelism } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { parseArgs } from 'node:util';
import { chooseNvcc } from './nvcc.js';

const root = fileURLToPath(new URL('..', import.meta.url));
const { values: flags } = parseArgs({
  options: { tests: { type: 'boolean' }, sanitize: { type: 'boolean' } },
});

/** @param {string} message @returns {never} */
function fail(message) {
  console.error(`sparse-frame: ${message}`);
  process.exit(1);
}

// To install from git, npm first packs a temporary clone, whose build would be thrown away.
if (process.env._PACOTE_NO_PREPARE_ && !root.includes('node_modules')) process.exit(0);

const isMissing = (/** @type {string} */ program) => spawnSync(program, ['--version']).error !== undefined;
if (isMissing('cmake'))
  fail('CMake was not found. Install 3.20 or later (Debian: apt install cmake), then try again.');
if (!process.env.CXX && ['c++', 'g++', 'clang++'].every(isMissing))
  fail(
    'no C++ compiler was found. Install GCC 11 or later (Debian: apt install g++ make), or name one in CXX.',
  );

const { nvcc = '', cards = '', problem } = flags.sanitize ? {} : chooseNvcc(process.env);
if (problem && process.env.SPARSE_FRAME_CUDA === '1') fail(`CUDA was demanded, but ${problem}`);
if (problem) console.error(`sparse-frame: warning: building without CUDA, since ${problem}`);

const folder = join(root, 'build', flags.sanitize ? 'sanitize' : 'cmake');
// CMake refuses a cache that was made before the project's folder was moved.
const cache = join(folder, 'CMakeCache.txt');
const home = existsSync(cache) && /^CMAKE_HOME_DIRECTORY:\w+=(.*)$/m.exec(readFileSync(cache, 'utf8'))?.[1];
if (home && !(existsSync(home) && realpathSync(home) === realpathSync(root)))
  rmSync(folder, { recursive: true });

const settings = {
  SPARSE_FRAME_NVCC: nvcc,
  SPARSE_FRAME_CARDS: cards,
  SPARSE_FRAME_TESTS: flags.tests || flags.sanitize ? 'ON' : 'OFF',
  SPARSE_FRAME_SANITIZE: flags.sanitize ? 'ON' : 'OFF',
  SPARSE_FRAME_OUTPUT: flags.sanitize ? folder : join(root, 'build', 'Release'),
};
const cmakeJs = createRequire(import.meta.url).resolve('cmake-js/bin/cmake-js');
const common = ['--directory', root, '--out', folder, '--log-level', 'error'];
const steps = [
  ['configure', ...Object.entries(settings).map(([name, value]) => `--CD${name}=${value || 'OFF'}`)],
  ['build', '--parallel', String(availableParallelism())],
];
for (const step of steps) {
  // Its output goes to stderr, to leave stdout to the command that asked for the build.
  if (spawnSync(process.execPath, [cmakeJs, ...step, ...common], { stdio: ['ignore', 2, 2] }).status !== 0) {
    const cuda = nvcc ? `, or set SPARSE_FRAME_CUDA=0 to build without ${nvcc}` : '';
    fail(
      `the native build failed; see above. Check that make and a C++20 compiler are installed (GCC 11 or later)${cuda}.`,
    );
  }
}
console.error(
  `sparse-frame: built the CPU back end${nvcc ? ` and, with ${nvcc}, the CUDA one` : ', without CUDA'}.`,
);
