// Timing, for this package and for the baseline.
import { execFileSync } from 'node:child_process';
import { fileURLToPath } from 'node:url';

const main = fileURLToPath(new URL('../../dist/cli/main.js', import.meta.url));
const reportMemory = `data:text/javascript,process.on('exit',()=>console.log(process.resourceUsage().maxRSS))`;

/**
 * The least of several times, in seconds, as the baseline takes it.
 * @param {() => Promise<unknown>} work
 */
export async function best(work, repeats = 5) {
  let least = Infinity;
  for (let i = 0; i < repeats; i++) {
    const start = performance.now();
    await work();
    least = Math.min(least, (performance.now() - start) / 1000);
  }
  return least;
}

/**
 * Runs the command line, start-up and files included.
 * @param {string[]} args
 */
export function runCommand(args) {
  const start = performance.now();
  const output = execFileSync(process.execPath, ['--import', reportMemory, main, ...args, '--json'], {
    encoding: 'utf8',
    maxBuffer: Infinity,
  });
  const seconds = (performance.now() - start) / 1000;
  const [json, kilobytes] = output.split('\n');
  return { seconds, megabytes: Number(kilobytes) / 1024, json: JSON.parse(json) };
}

/**
 * @param {{ python: string, script: string, device: string }} peer
 * @param {(string | number)[]} args
 * @returns {Record<string, number>}
 */
export function runPeer({ python, script, device }, args) {
  return JSON.parse(
    execFileSync(python, [script, ...args.map(String), '--device', device], { encoding: 'utf8' }),
  );
}

/** @param {string[][]} rows the first is the heading */
export function markdown([heading, ...rows]) {
  return [heading, heading.map(() => '---'), ...rows].map((cells) => `| ${cells.join(' | ')} |`).join('\n');
}

/** @param {number} seconds */
export const duration = (seconds) =>
  seconds < 1 ? `${Number((1000 * seconds).toPrecision(3))} ms` : `${seconds.toPrecision(3)} s`;

/** @param {number} share */
export const percent = (share) => `${(100 * share).toFixed(1)}%`;
