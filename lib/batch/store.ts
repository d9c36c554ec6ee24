// A batch's output folder. A model is written first, and then a record of what it was learned from and of
// its own hash. A job is done only while both still hold, so a run may be killed at any moment.
import { createHash } from 'node:crypto';
import { createReadStream } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { fileError, makeFolder, removeUnfinished, writeBytes } from '../files/files.js';
import { listImages } from '../images/io/read-images.js';
import type { Preview } from '../images/models/report.js';
import type { Inputs, Job } from './jobs.js';
import type { Pool } from './pool.js';
import type { Learned } from './thread.js';

/** What the results file says of a job that has a model. */
export type Fit = Learned['summary'] &
  Pick<Learned['run'], 'backend' | 'device' | 'seconds'> & { warnings: string[] };

export interface JobRecord {
  fingerprint: string;
  hash: string;
  fit: Fit;
  preview?: Preview;
}

/** A job with its folders listed. */
export interface Examined extends Job {
  fingerprint: string;
  warnings: string[];
}

export const hashOf = (bytes: Uint8Array | string): string =>
  createHash('sha256').update(bytes).digest('hex');

async function hashFile(path: string): Promise<string> {
  const hash = createHash('sha256');
  try {
    for await (const chunk of createReadStream(path)) hash.update(chunk as Buffer);
  } catch (cause) {
    throw fileError('read', path, cause);
  }
  return hash.digest('hex');
}

/** A batch's common negatives are one list, which is hashed once for all its jobs. */
const negativeHashes = new WeakMap<string[], Map<string, string>>();

/** By the files' contents, so that moving or touching them changes nothing. `allow` sees each path before it is read. */
export async function examine(job: Job, allow?: (path: string) => Promise<void>): Promise<Examined> {
  const warnings: string[] = [];
  const hashes: string[][] = [];
  const read = async (paths: readonly string[] = [], known?: Map<string, string>): Promise<string[]> => {
    const files: string[] = [];
    for (const path of paths) {
      await allow?.(path);
      files.push(...(await listImages(path, { onWarning: (text) => warnings.push(text) })));
    }
    const own: string[] = [];
    for (const file of files) {
      await allow?.(file);
      const hash = known?.get(file) ?? (await hashFile(file));
      known?.set(file, hash);
      // Boxes find their images by name.
      own.push(hash + (job.inputs.boxes === undefined ? '' : basename(file)));
    }
    hashes.push(own);
    return files;
  };
  const { images, negatives, boxes } = job.inputs;
  if (negatives && !negativeHashes.has(negatives)) negativeHashes.set(negatives, new Map());
  const inputs: Inputs = {
    images: await read(images),
    negatives: negatives && (await read(negatives, negativeHashes.get(negatives))),
    boxes,
  };
  if (boxes !== undefined) await read([boxes]);
  return { ...job, inputs, warnings, fingerprint: hashOf(JSON.stringify([job.options, hashes])) };
}

export class Store {
  readonly records: string;

  constructor(readonly folder: string) {
    this.records = join(folder, '.records');
  }

  open(): Promise<void> {
    return makeFolder(this.records);
  }

  modelPath(name: string): string {
    return join(this.folder, `${name}.npz`);
  }

  recordPath(name: string): string {
    return join(this.records, `${name}.json`);
  }

  /** A record that is missing or damaged only means that its job is done again. */
  recordOf(name: string): Promise<JobRecord | undefined> {
    return readFile(this.recordPath(name), 'utf8')
      .then((text) => JSON.parse(text) as JobRecord | undefined)
      .catch(() => undefined);
  }

  /** The record, if the job is done. */
  async current({ name, fingerprint }: Examined): Promise<JobRecord | undefined> {
    const record = await this.recordOf(name);
    if (record?.fingerprint !== fingerprint) return undefined;
    return record.hash === (await hashFile(this.modelPath(name)).catch(() => '')) ? record : undefined;
  }

  /** Does what is left of a job: all of it, its preview, or nothing. */
  async complete(pool: Pool, job: Examined, preview: boolean): Promise<{ fit: Fit; learned: boolean }> {
    const { name, inputs, options, fingerprint } = job;
    const keep = (record: JobRecord): Promise<void> =>
      writeBytes(this.recordPath(name), Buffer.from(JSON.stringify(record)));
    const record = await this.current(job);
    if (record) {
      if (preview && !record.preview)
        await keep({ ...record, preview: await pool.preview(this.modelPath(name)) });
      return { fit: record.fit, learned: false };
    }
    const {
      bytes,
      summary,
      run,
      warnings,
      preview: pictures,
    } = await pool.learn({ source: inputs, options, preview });
    const fit = {
      ...summary,
      backend: run.backend,
      device: run.device,
      seconds: run.seconds,
      warnings: [...job.warnings, ...warnings],
    };
    await writeBytes(this.modelPath(name), bytes);
    await keep({ fingerprint, hash: hashOf(bytes), fit, preview: pictures });
    return { fit, learned: true };
  }

  /** Removes what runs that were killed before `time` left half written. */
  async tidy(time: number): Promise<void> {
    for (const folder of [this.folder, this.records]) await removeUnfinished(folder, time);
  }
}
