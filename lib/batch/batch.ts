import { join, resolve } from 'node:path';
import * as z from 'zod/mini';
import { describe, UsageError } from '../core/errors.js';
import { checkOptions, runShape, warn, type RunOptions } from '../core/options.js';
import { abortable, stopwatch } from '../core/tasks.js';
import { checkOutputs, formatOf, isDiskFull, removeUnfinished } from '../files/files.js';
import {
  inputShape,
  jobFailureOf,
  jobShape,
  listJobs,
  jobOptionsOf,
  type Job,
  type JobOptions,
} from './jobs.js';
import { NoDeviceLeftError, Pool, poolShape, type PoolOptions } from './pool.js';
import { submit } from './queue.js';
import { addressOf, queueShape } from './redis.js';
import { writeReport } from './report.js';
import { Results, type BatchSummary, type Settle } from './results.js';
import { Store, type Replaced } from './store.js';

export type { BatchSummary, JobResult } from './results.js';

export interface BatchOptions extends JobOptions, PoolOptions, RunOptions {
  /** Paths, for every job that does not name its own. */
  negatives?: string | readonly string[];
  boxes?: string;
  /** A redis:// address. The jobs are then run by workers, and not here. */
  queue?: string;
  /** Default: report.html in the output folder. False saves the time of its pictures. */
  report?: string | false;
}

/** What a way of running jobs is given. It calls `settle` once for each. */
export interface Work {
  jobs: readonly Job[];
  store: Store;
  replaced: readonly Replaced[];
  preview: boolean;
  settle: Settle;
}

const batchShape = {
  ...jobShape,
  ...runShape,
  ...poolShape,
  ...queueShape,
  negatives: inputShape.negatives,
  boxes: inputShape.boxes,
  report: z.union([z.string(), z.literal(false)], { error: 'a path, or false' }),
};

async function runHere({ jobs, store, preview, settle }: Work, options: BatchOptions): Promise<void> {
  const { default: pMap } = await import('p-map');
  await using pool = await Pool.open(options, jobs.length);
  const stopped = new AbortController();
  const run = async (job: Job): Promise<void> => {
    const outcome = await pool
      .complete({ ...job, output: store.folder, run: store.run, preview })
      .then((completed) => store.keep(job.name, completed))
      .catch((error: unknown) => {
        // These are no fault of the job's, and every later job would meet them too.
        if (isDiskFull(error) || error instanceof NoDeviceLeftError || !store.hasTurn()) throw error;
        return jobFailureOf(error);
      });
    if (!stopped.signal.aborted) settle(job, outcome);
  };
  // While some jobs are learned, as many again are written, or wait their turn.
  await abortable(options.signal, () =>
    pMap(jobs, run, { concurrency: 2 * pool.concurrency, signal: stopped.signal }),
  ).finally(() => {
    stopped.abort();
  });
}

/**
 * Learns a model for each subfolder of `source`, or each line of a JSON Lines file, into `output`, with
 * results.jsonl and a report. What is already done is skipped. If it is stopped, those two say how far it came.
 */
export async function batch(
  source: string,
  output: string,
  options: BatchOptions = {},
): Promise<BatchSummary> {
  if (typeof source !== 'string' || typeof output !== 'string')
    throw new UsageError(
      `expected the paths of the jobs and of a folder, but got ${describe(source)} and ${describe(output)}`,
    );
  const address = options.queue === undefined ? undefined : addressOf(options.queue);
  checkOptions(batchShape, options);
  const { negatives, boxes, report = join(output, 'report.html'), onProgress } = options;
  if (report) formatOf(report, ['.html', '.htm']);
  const started = Date.now();
  const lap = stopwatch();
  const store = new Store(resolve(output));
  const listed = await listJobs(source, output, {
    ...jobOptionsOf(options),
    negatives: negatives === undefined ? undefined : [negatives].flat().map((path) => resolve(path)),
    boxes: boxes && resolve(boxes),
  });
  const resultsPath = join(output, 'results.jsonl');
  await store.open();
  await checkOutputs([resultsPath, report || undefined], [source]);

  const jobs = listed.filter((job) => 'inputs' in job);
  const replaced = await store.claim(jobs.map(({ name }) => name));
  const results = new Results(listed, (bytes) => store.write(resultsPath, bytes), onProgress);

  const work = { jobs, store, replaced, preview: report !== false, settle: results.settle };
  const [ran] = await Promise.allSettled([address ? submit(address, work, options) : runHere(work, options)]);
  const finish = async (): Promise<void> => {
    await results.save();
    // A run that was killed may have left half a report.
    await removeUnfinished(store.folder, started);
    if (report) await writeReport(report, source, results.all(), store);
  };
  const [finished] = await Promise.allSettled([finish().finally(() => store.end())]);
  for (const outcome of [ran, finished]) if (outcome.status === 'rejected') throw outcome.reason;

  const summary = results.summary(lap());
  if (summary.unconverged > 0)
    warn(options, `${summary.unconverged} model(s) have not converged. ${resultsPath} says which.`);
  return summary;
}
