// Timing, for this package and for the baselines. Each case runs in a process of its own.
import { execFileSync } from 'node:child_process';
import { availableParallelism } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

/**
 * @typedef {object} Setup
 * @property {string} scratch
 * @property {'cpu' | 'cuda'} backend
 * @property {string} [data] Without it, images are made from the bundled ones.
 * @property {{ python: string, folder: string, device: string }} [peers]
 */

const beside = (/** @type {string} */ path) => fileURLToPath(new URL(path, import.meta.url));
export const main = beside('../../dist/cli/main.js');
/** Not maxRSS, which a process inherits from the one that started it. */
const reportMemory = `data:text/javascript,${encodeURIComponent(`
  import { readFileSync } from 'node:fs';
  process.on('exit', () => console.log(/VmHWM:\\s*(\\d+)/.exec(readFileSync('/proc/self/status', 'latin1'))[1]));`)}`;

/** Runs are repeated until they have taken this many seconds. */
const ENOUGH = 1.5;

/**
 * The run that took least, of up to `repeats`.
 * @template {{ seconds: number }} T @param {() => T | Promise<T>} run
 */
export async function fastest(run, repeats = 5) {
  const runs = [await run()];
  while (runs.length < repeats && runs.reduce((sum, { seconds }) => sum + seconds, 0) < ENOUGH)
    runs.push(await run());
  return runs.sort((a, b) => a.seconds - b.seconds)[0];
}

/** @param {() => unknown} work */
export async function timed(work) {
  const start = performance.now();
  await work();
  return { seconds: (performance.now() - start) / 1000 };
}

/** The least of several times, in seconds. @param {() => unknown} work */
export const best = async (work, repeats = 5) => (await fastest(() => timed(work), repeats)).seconds;

/** Runs Node, and gives what it printed. @param {string[]} args @param {Record<string, string>} [env] */
export function runNode(args, env) {
  const start = performance.now();
  const lines = execFileSync(process.execPath, ['--import', reportMemory, ...args], {
    encoding: 'utf8',
    maxBuffer: Infinity,
    env: { ...process.env, ...env },
    stdio: 'pipe',
  }).split('\n');
  return {
    seconds: (performance.now() - start) / 1000,
    megabytes: Number(lines.at(-2)) / 1024,
    text: lines[0],
  };
}

/** Runs the command line, start-up and files included. @param {string[]} args */
export function runCommand(args) {
  const { text, ...cost } = runNode([main, ...args, '--json']);
  return { ...cost, json: JSON.parse(text) };
}

/**
 * Times an API call of features.js.
 * @param {import('./call.js').Request} request @param {Record<string, string>} [env]
 * @returns {{ seconds: number, megabytes: number, stall: number, floor?: number }}
 */
export function runCall(request, env) {
  const { text, megabytes } = runNode([beside('call.js'), JSON.stringify(request)], env);
  return { ...JSON.parse(text), megabytes };
}

/** @type {Map<string, Record<string, number>>} */
const answers = new Map();

/** Each call is made once. @param {Setup} setup @param {'frame' | 'vision' | 'network' | 'morph'} peer @param {(string | number)[]} args */
export function runPeer({ peers }, peer, ...args) {
  if (!peers) return undefined;
  const line = [join(peers.folder, `${peer}_peer.py`), ...args.map(String)];
  if (peer === 'frame') line.push('--device', peers.device);
  if (!answers.has(line.join()))
    answers.set(line.join(), JSON.parse(execFileSync(peers.python, line, { encoding: 'utf8' })));
  return answers.get(line.join());
}

/** Of all the cores together, a second. @param {string} scratch @returns {import('./work.js').Rates} */
export function machineRates(scratch) {
  const program = join(scratch, 'rates');
  const flags = ['-std=c++20', '-O2', '-march=native', '-ffp-contract=fast', '-pthread'];
  execFileSync(process.env.CXX ?? 'c++', [...flags, beside('rates.cc'), '-o', program]);
  return JSON.parse(execFileSync(program, [String(availableParallelism())], { encoding: 'utf8' }));
}

/** @param {string[]} cells */
export const tableRow = (cells) => `| ${cells.join(' | ')} |`;

/** Prints each row as it comes. The first is the heading. @param {AsyncIterable<string[]> | Iterable<string[]>} rows */
export async function printTable(rows) {
  let first = true;
  for await (const cells of rows) {
    console.log(tableRow(cells));
    if (first) console.log(tableRow(cells.map(() => '---')));
    first = false;
  }
  console.log();
}

/** @param {number | undefined} seconds */
export function duration(seconds) {
  if (!seconds) return '';
  return seconds < 0.9995 ? `${Number((1000 * seconds).toPrecision(3))} ms` : `${seconds.toPrecision(3)} s`;
}

/** @param {number} megabytes */
export const memory = (megabytes) => `${megabytes.toFixed(0)} MB`;

/** @param {number | undefined} a @param {number} b */
export const ratio = (a, b) => (a ? `${Number((a / b).toPrecision(a / b < 1 ? 2 : 3))}x` : '');
