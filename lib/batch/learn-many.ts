import { describe, UsageError } from '../core/errors.js';
import { mapFew } from '../core/map-few.js';
import { checkOptions, runShape, warn, type RunOptions } from '../core/options.js';
import { abortable } from '../core/tasks.js';
import { checkImages, nameOf, planesOf, type Image, type ImageSource } from '../images/image.js';
import type { DenseModel } from '../images/models/dense.js';
import { learnShape, type LearnOptions } from '../images/models/learn.js';
import type { SparseModel } from '../images/models/sparse.js';
import { loadModel } from '../load.js';
import { jobShape, jobOptionsOf, type JobOptions } from './jobs.js';
import { NoDeviceLeftError, Pool, poolShape, type PoolOptions } from './pool.js';
import type { Learned } from './thread.js';

export interface LearnJob extends JobOptions, Pick<LearnOptions, 'negatives'> {
  /** Default: its place in the list. */
  name?: string;
  images: readonly ImageSource[];
}

export type LearnResult =
  | { name: string; model: SparseModel | DenseModel; run: Learned['run']; error?: undefined }
  | { name: string; model?: undefined; run?: undefined; error: Error };

export type LearnManyOptions = LearnOptions & PoolOptions & Pick<RunOptions, 'signal'>;

/** Only its own values cross to a thread, and not all of a buffer that they are part of. */
const trimmed = (plane: Float32Array): Float32Array =>
  plane.byteLength < plane.buffer.byteLength ? plane.slice() : plane;

function pixelsFor(images: readonly ImageSource[]): Promise<Image[]> {
  checkImages(images);
  return mapFew(images, async (image, i) => {
    const { data, chroma, alpha } = await planesOf(image, i);
    const planes = { data: trimmed(data), chroma: chroma && trimmed(chroma), alpha: alpha && trimmed(alpha) };
    return { name: nameOf(image, i), width: image.width, height: image.height, ...planes };
  });
}

/**
 * Learns each job on every core or GPU, and gives the results in order. A job's own options override the
 * common ones. Jobs are taken only as results are, and one that fails gives its `error`. If every GPU is lost, it throws.
 */
export async function* learnMany(
  jobs: Iterable<LearnJob> | AsyncIterable<LearnJob>,
  options: LearnManyOptions = {},
): AsyncGenerator<LearnResult, void> {
  checkOptions({ ...learnShape, ...runShape, ...poolShape }, options);
  if (!(Symbol.iterator in Object(jobs) || Symbol.asyncIterator in Object(jobs)))
    throw new UsageError(`jobs: expected a list or an async iterable, but got ${describe(jobs)}`);
  const { signal, onProgress } = options;
  const total = Array.isArray(jobs) ? jobs.length : Infinity;
  const { pMapIterable } = await import('p-map');
  await using pool = await Pool.open(options, total);

  let commonNegatives: Promise<Image[]> | undefined;
  const negativesFor = (own?: readonly ImageSource[]): Promise<Image[]> | undefined =>
    own ? pixelsFor(own) : options.negatives && (commonNegatives ??= pixelsFor(options.negatives));

  const run = async (job: LearnJob, index: number): Promise<LearnResult> => {
    const { name = String(index), images, negatives, ...own } = { ...job };
    try {
      checkOptions(jobShape, own);
      const { bytes, run, warnings } = await pool.learn({
        images: await pixelsFor(images),
        options: { ...jobOptionsOf(options), ...own, negatives: await negativesFor(negatives) },
        preview: false,
      });
      for (const text of warnings) warn(options, `${name}: ${text}`);
      return { name, model: (await loadModel(bytes)) as SparseModel | DenseModel, run };
    } catch (error) {
      if (error instanceof NoDeviceLeftError) throw error;
      return { name, error: error as Error };
    }
  };
  // Some slack keeps the threads busy behind a slow job.
  const results = pMapIterable(jobs, run, {
    concurrency: pool.concurrency + 1,
    backpressure: 3 * pool.concurrency + 1,
  })[Symbol.asyncIterator]();
  try {
    for (let done = 1; ; done++) {
      const next = await abortable(signal, () => results.next());
      if (next.done) return;
      onProgress?.({ stage: 'batch', done, total });
      yield next.value;
    }
  } finally {
    void results.return?.().catch(() => undefined);
  }
}
