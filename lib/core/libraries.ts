// Libraries that are loaded at first use, and as CommonJS, which is quicker.
import { createRequire } from 'node:module';
import { isMainThread, Worker, workerData } from 'node:worker_threads';
import type * as Geotiff from 'geotiff';
import type * as Matrices from 'ml-matrix';
import type Papa from 'papaparse';
import type Sharp from 'sharp';
import { checkThreads, threadsThatFit } from './memory.js';

const require: (name: string) => unknown = createRequire(import.meta.url);

function lazily(name: string): () => unknown {
  let library: unknown;
  return () => (library ??= require(name));
}

const requireSharp = lazily('sharp') as () => typeof Sharp;
/** Besides its workers, libvips starts threads to write, and more for each image that is open at once. */
const SHARP_EXTRA_THREADS = 4;

/** Call it before each use, since libvips ends the process if it finds no room for a thread. */
export function loadSharp(): typeof Sharp {
  const sharp = requireSharp();
  const workers = threadsThatFit(sharp.concurrency());
  if (workers < sharp.concurrency()) sharp.concurrency(workers);
  checkThreads('the image library', workers + SHARP_EXTRA_THREADS);
  return sharp;
}

export const loadPapa = lazily('papaparse') as () => typeof Papa;
export const loadMatrices = lazily('ml-matrix') as () => typeof Matrices;

/** geotiff's stand-in for a browser's Worker throws in a thread that has no `workerData`, unless there is a Worker. */
export async function loadGeotiff(): Promise<typeof Geotiff> {
  const needsWorker = !isMainThread && (workerData ?? undefined) === undefined && !('Worker' in globalThis);
  if (needsWorker) Reflect.set(globalThis, 'Worker', Worker);
  try {
    return await import('geotiff');
  } finally {
    if (needsWorker) Reflect.deleteProperty(globalThis, 'Worker');
  }
}
