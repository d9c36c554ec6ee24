// Finds the CUDA compiler, and makes sure that it can build the package.
//
// SPARSE_FRAME_CUDA=0 leaves out the GPU back end, and 1 demands it. CUDACXX names the compiler, and CUDAARCHS the cards.
import { spawnSync } from 'node:child_process';
import { existsSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { delimiter, join } from 'node:path';

/** Turing, Ampere and Ada, Hopper, and the two kinds of Blackwell. Code runs on later cards of the same first digits. */
const CARDS = [75, 80, 90, 100, 120];

/** An nvcc before 12 lacks C++20, and one that is older than the C++ compiler fails in its headers. */
const TRIAL = '#include <algorithm>\n#include <cmath>\n#include <span>\n__global__ void kernel() {}\n';

/** @param {NodeJS.ProcessEnv} env */
function find({ CUDACXX, PATH = '', CUDA_HOME, CUDA_PATH }) {
  const toolkits = [CUDA_HOME, CUDA_PATH, '/usr/local/cuda', '/opt/cuda'].flatMap((home) =>
    home ? join(home, 'bin') : [],
  );
  return (
    CUDACXX ?? [...PATH.split(delimiter), ...toolkits].map((folder) => join(folder, 'nvcc')).find(existsSync)
  );
}

/** @param {string} nvcc @param {string} host @returns {string | undefined} the compiler's first complaint */
function complaintOf(nvcc, host) {
  const folder = mkdtempSync(join(tmpdir(), 'sparse-frame-'));
  const source = join(folder, 'trial.cu');
  writeFileSync(source, TRIAL);
  const flags = ['-std=c++20', '-ccbin', host, '-c', source, '-o', `${source}.o`];
  const { status, stderr, error } = spawnSync(nvcc, flags, { encoding: 'utf8' });
  rmSync(folder, { recursive: true });
  if (status === 0) return undefined;
  return error?.message ?? (/^.*(error|fatal).*$/im.exec(stderr)?.[0] ?? stderr).trim();
}

/**
 * Machine code for each card that nvcc knows, since a driver that is older than the toolkit refuses PTX, and PTX for
 * the cards to come.
 * @param {string} nvcc
 */
function cardsOf(nvcc) {
  const known = spawnSync(nvcc, ['--list-gpu-code'], { encoding: 'utf8' }).stdout.split(/\s+/);
  const cards = CARDS.filter((card) => known.includes(`sm_${card}`));
  return cards.map((card) => (card === cards.at(-1) ? `${card}` : `${card}-real`)).join();
}

/**
 * Empty where there is no nvcc, and none was asked for.
 * @param {NodeJS.ProcessEnv} env @returns {{ nvcc?: string, cards?: string, problem?: string }}
 */
export function chooseNvcc(env) {
  if (env.SPARSE_FRAME_CUDA === '0') return {};
  const nvcc = find(env);
  if (!nvcc)
    return env.SPARSE_FRAME_CUDA === '1' ? { problem: 'nvcc was not found. Name it in CUDACXX.' } : {};
  const host = env.CUDAHOSTCXX ?? env.CXX ?? 'c++';
  const complaint = complaintOf(nvcc, host);
  if (complaint !== undefined) {
    const remedy = 'Install CUDA 12 or later, or name in CXX a compiler that it supports.';
    return { problem: `${nvcc} cannot compile C++20 with ${host} (${complaint}). ${remedy}` };
  }
  return { nvcc, cards: env.CUDAARCHS?.replaceAll(';', ',') ?? cardsOf(nvcc) };
}
