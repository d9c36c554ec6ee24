// A batch's output folder. A model is written first, and then a record of what it was learned from and of
// its own hash. A job is done only while both still hold, so a run may be killed at any moment.
//
// Each run has a staging folder, where its files are written and from where they are renamed into place. A later run
// of any of the same jobs starts by removing that folder. From then on the earlier run's renames fail, however
// long it or its workers were paused, so an older model never replaces a newer one.
import { randomUUID } from 'node:crypto';
import { existsSync } from 'node:fs';
import { readdir, readFile, rename, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { UsageError } from '../core/errors.js';
import { fileError, makeFolder, writeBytes } from '../files/files.js';
import type { Preview } from '../images/models/report.js';
import { hashFile } from './examine.js';
import { keyOf } from './jobs.js';
import type { Completed, Learned } from './thread.js';

/** What the results file says of a job that has a model. */
export type Fit = Learned['summary'] &
  Pick<Learned['run'], 'backend' | 'device' | 'seconds'> & { warnings: string[] };

export interface JobRecord {
  fingerprint: string;
  hash: string;
  fit: Fit;
  preview?: Preview;
}

/** A run that a later one has replaced. */
export interface Replaced {
  run: string;
  jobs: number;
}

/** In a staging folder, the names of the run's jobs. */
const NAMES = 'names.json';

const readJson = <T>(path: string): Promise<T | undefined> =>
  readFile(path, 'utf8')
    .then((text) => JSON.parse(text) as T | undefined)
    .catch(() => undefined);

export class Store {
  readonly #records: string;
  readonly #runs: string;
  readonly #staging: string;

  constructor(
    readonly folder: string,
    readonly run: string = randomUUID(),
  ) {
    this.#records = join(folder, '.records');
    this.#runs = join(this.#records, '.runs');
    this.#staging = join(this.#runs, run);
  }

  open(): Promise<void> {
    return makeFolder(this.#runs);
  }

  /** Starts the run, and ends every other that has any of its jobs. */
  async claim(names: readonly string[]): Promise<Replaced[]> {
    const keys = new Set(names.map(keyOf));
    // Other runs see the folder only once it holds the names.
    const hidden = join(this.#runs, `.${this.run}`);
    await makeFolder(hidden);
    await writeBytes(join(hidden, NAMES), Buffer.from(JSON.stringify([...keys])));
    await rename(hidden, this.#staging);

    const others = (await readdir(this.#runs)).filter((run) => run !== this.run && !run.startsWith('.'));
    this.checkTurn();
    const replaced: Replaced[] = [];
    for (const run of others) {
      const theirs = await readJson<string[]>(join(this.#runs, run, NAMES));
      if (Array.isArray(theirs) && !theirs.some((key) => keys.has(key))) continue;
      await new Store(this.folder, run).end();
      replaced.push({ run, jobs: theirs?.length ?? 0 });
    }
    return replaced;
  }

  /** After this, nothing of the run is written. */
  async end(): Promise<void> {
    // It is tried again if a job adds a file meanwhile.
    await rm(this.#staging, { recursive: true, force: true, maxRetries: 20 }).catch((cause: unknown) => {
      throw fileError('write', this.#staging, cause);
    });
  }

  /** Whether the run has neither ended nor been replaced. */
  hasTurn(): boolean {
    return existsSync(join(this.#staging, NAMES));
  }

  checkTurn(): void {
    if (this.hasTurn()) return;
    throw new UsageError(
      existsSync(this.#runs)
        ? `a later run has taken over these jobs in ${this.folder}, or this one was stopped.`
        : `${this.folder} is gone, or is not at that path on every machine.`,
    );
  }

  modelPath(name: string): string {
    return join(this.folder, `${name}.npz`);
  }

  /** Every file and folder that a job writes to. */
  pathsOf(name: string): string[] {
    return [this.folder, this.#records, this.#staging, this.modelPath(name), this.#recordPath(name)];
  }

  /** A record that is missing or damaged only means that its job is done again. */
  recordOf(name: string): Promise<JobRecord | undefined> {
    return readJson(this.#recordPath(name));
  }

  /** The record, if the job is done. */
  async current(name: string, fingerprint: string): Promise<JobRecord | undefined> {
    const record = await this.recordOf(name);
    if (record?.fingerprint !== fingerprint) return undefined;
    return record.hash === (await hashFile(this.modelPath(name)).catch(() => '')) ? record : undefined;
  }

  /** Writes a file of the output folder, unless the run has lost its turn. */
  async write(path: string, bytes: Uint8Array): Promise<void> {
    await writeBytes(path, bytes, this.#staging).catch((error: unknown) => {
      this.checkTurn();
      throw error;
    });
  }

  async keep(name: string, { record, changed, bytes }: Completed): Promise<{ fit: Fit; learned: boolean }> {
    if (bytes) await this.write(this.modelPath(name), bytes);
    if (changed) await this.write(this.#recordPath(name), Buffer.from(JSON.stringify(record)));
    return { fit: record.fit, learned: bytes !== undefined };
  }

  #recordPath(name: string): string {
    return join(this.#records, `${name}.json`);
  }
}
