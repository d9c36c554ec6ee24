// Libraries that are loaded at first use, and as CommonJS, which is quicker.
import { createRequire } from 'node:module';
import { isMainThread, Worker, workerData } from 'node:worker_threads';
import type * as Geotiff from 'geotiff';
import type * as Matrices from 'ml-matrix';
import type Papa from 'papaparse';
import type Sharp from 'sharp';

const require: (name: string) => unknown = createRequire(import.meta.url);

function lazily(name: string): () => unknown {
  let library: unknown;
  return () => (library ??= require(name));
}

export const loadSharp = lazily('sharp') as () => typeof Sharp;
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
