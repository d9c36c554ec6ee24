// What the scripts that build and pack the package have in common.
import { spawnSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

export const root = fileURLToPath(new URL('..', import.meta.url));
export const tsc = join(root, 'node_modules/typescript/bin/tsc');

/** All messages go to stderr, to leave stdout to the command that asked for the build. @param {string} message */
export function say(message) {
  console.error(`sparse-frame: ${message}`);
}

/** @param {string} message @returns {never} */
export function fail(message) {
  say(message);
  process.exit(1);
}

/** @param {string} program */
export const isMissing = (program) => spawnSync(program, ['--version']).error !== undefined;

/**
 * Runs a program, and ends this one if it fails.
 * @param {string[]} command
 * @param {{ cwd?: string, env?: NodeJS.ProcessEnv, remedy?: string }} options
 */
export function run([program, ...args], { cwd = root, env, remedy } = {}) {
  const { status, error } = spawnSync(program, args, { cwd, env, stdio: ['ignore', 2, 2] });
  if (status === 0) return;
  if (error) say(error.message);
  if (remedy) say(remedy);
  process.exit(status ?? 1);
}

/** A fresh clone has none. */
export function installDependencies() {
  if (!existsSync(tsc)) run(['npm', 'ci', '--include=dev', '--ignore-scripts']);
}
