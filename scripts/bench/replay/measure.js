// What a job costs the host of a GPU, found without one. See tape.cjs.
import { execFile } from 'node:child_process';
import { mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';

export const IN_FLIGHT = 64;

const beside = (/** @type {string} */ name) => fileURLToPath(new URL(name, import.meta.url));

/**
 * Learns the jobs on the CPU, and returns a way to replay them, in turn, as often as wanted.
 * @param {string[][]} jobs each one's images @param {object} options of `batch` @param {string} scratch an empty folder
 */
export async function recordBatch(jobs, options, scratch) {
  const tape = join(scratch, 'tape');
  mkdirSync(tape, { recursive: true });

  /** @param {'record' | 'replay'} mode @param {number} count @param {object} plan @returns {Promise<Record<string, number>>} */
  async function run(mode, count, plan) {
    const list = join(scratch, 'jobs.jsonl');
    const output = join(scratch, mode);
    const lines = Array.from({ length: count }, (_, name) =>
      JSON.stringify({ name, images: jobs[name % jobs.length] }),
    );
    writeFileSync(list, lines.join('\n'));
    rmSync(output, { recursive: true, force: true });
    const env = {
      ...process.env,
      SPARSE_FRAME_ADDON: beside('tape.cjs'),
      TAPE_FOLDER: tape,
      TAPE_MODE: mode,
    };
    const argument = JSON.stringify({ list, output, ...plan });
    const { stdout } = await promisify(execFile)(process.execPath, [beside('run.js'), argument], { env });
    return JSON.parse(stdout);
  }

  const alone = { ...options, concurrency: 1, threads: 1 };
  await run('record', jobs.length, { options: alone, skip: 0, measured: jobs.length, busy: false });

  /**
   * The costs of each of `measured` jobs. With `warm`, they have a full load of jobs before and after them.
   * With `busy`, the device is the slower side; without, it takes no time.
   * @param {{ measured: number, warm: boolean, busy: boolean, threads?: number }} plan
   */
  return async ({ measured, warm, busy, threads }) => {
    const skip = warm ? IN_FLIGHT : 0;
    const count = measured + 2 * skip;
    const costs = await run('replay', count, {
      options: { ...options, threads, concurrency: IN_FLIGHT },
      skip,
      measured,
      busy,
    });
    const model = (/** @type {string} */ mode, /** @type {number} */ name) =>
      readFileSync(join(scratch, mode, `${name}.npz`));
    for (let name = 0; name < count; name++) {
      if (!model('replay', name).equals(model('record', name % jobs.length)))
        throw new Error(`job ${name} was not replayed faithfully`);
    }
    return costs;
  };
}
