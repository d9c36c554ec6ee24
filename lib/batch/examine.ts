// What a job is learned from, told by the files' contents, so that moving or touching them changes nothing.
import { createHash } from 'node:crypto';
import { closeSync, openSync, readSync } from 'node:fs';
import { basename } from 'node:path';
import { breathe } from '../core/tasks.js';
import { fileError } from '../files/files.js';
import { onDisk } from '../files/names.js';
import { listImages } from '../images/io/read-images.js';
import type { Fence } from './fence.js';
import type { Inputs, Job } from './jobs.js';

export interface Examined {
  /** With their folders listed. */
  inputs: Inputs;
  fingerprint: string;
  warnings: string[];
}

export const hashOf = (bytes: Uint8Array | string): string =>
  createHash('sha256').update(bytes).digest('hex');

const chunk = new Uint8Array(2 ** 20);

/** The reads block: for a small image, a stream costs several times more than the hash. */
export async function hashFile(path: string): Promise<string> {
  const hash = createHash('sha256');
  let file: number | undefined;
  try {
    file = openSync(onDisk(path), 'r');
    for (let length = readSync(file, chunk); length > 0; length = readSync(file, chunk)) {
      hash.update(chunk.subarray(0, length));
      await breathe();
    }
  } catch (cause) {
    throw fileError('read', path, cause);
  } finally {
    if (file !== undefined) closeSync(file);
  }
  return hash.digest('hex');
}

/** A run's jobs often share their negatives, which are then hashed once. */
let negativeHashes = { run: '', byPath: new Map<string, string>() };

/** `allow` sees each path before it is read. */
export async function examine(job: Job, run: string, allow?: Fence): Promise<Examined> {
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
  if (negativeHashes.run !== run) negativeHashes = { run, byPath: new Map() };
  const known = negativeHashes.byPath;
  const { images, negatives, boxes } = job.inputs;
  const inputs: Inputs = {
    images: await read(images),
    negatives: negatives && (await read(negatives, known)),
    boxes,
  };
  if (boxes !== undefined) await read([boxes]);
  return { inputs, warnings, fingerprint: hashOf(JSON.stringify([job.options, hashes])) };
}
