import { join, resolve } from 'node:path';
import * as z from 'zod/mini';
import { describe, messageOf, UsageError } from '../core/errors.js';
import { checkOptions, runShape, warn, type RunOptions } from '../core/options.js';
import { abortable, stopwatch } from '../core/tasks.js';
import { checkOutputs, formatOf, isDiskFull, writeBytes } from '../files/files.js';
import { inputShape, jobShape, listJobs, splitOptions, type Job, type JobOptions } from './jobs.js';
import { Pool, poolShape, type PoolOptions } from './pool.js';
import { submit } from './queue.js';
import { addressOf, queueShape } from './redis.js';
import { batchReport } from './report.js';
import { examine, Store, type Fit } from './store.js';

export interface BatchOptions extends JobOptions, PoolOptions, RunOptions {
  /** Paths, for every job that does not name its own. */
  negatives?: string | readonly string[];
  boxes?: string;
  /** A redis:// address. The jobs are then run by workers, and not here. */
  queue?: string;
  /** Default: report.html in the output folder. False saves the time of its pictures. */
  report?: string | false;
}

/** A line of the results file. A job is `waiting` if the run was stopped first. */
export type JobResult =
  | ({ name: string; status: 'done' | 'skipped'; model: string } & Fit)
  | { name: string; status: 'failed'; error: string }
  | { name: string; status: 'waiting' };

export interface BatchSummary {
  done: number;
  skipped: number;
  /** Of those that are done or skipped. */
  unconverged: number;
  failed: { name: string; error: string }[];
  seconds: number;
}

/** What a way of running jobs is given. It calls `settle` once for each. */
export interface Work {
  jobs: readonly Job[];
  store: Store;
  preview: boolean;
  settle: (job: Job, outcome: { fit: Fit; learned: boolean } | { error: string }) => void;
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

/** Between two writings of the results file, in milliseconds. */
const SAVE_EVERY = 10_000;

async function runHere({ jobs, store, preview, settle }: Work, options: BatchOptions): Promise<void> {
  const { default: pMap } = await import('p-map');
  await using pool = await Pool.open(options, jobs.length);
  const stopped = new AbortController();
  const run = async (job: Job): Promise<void> => {
    const outcome = await examine(job)
      .then((examined) => store.complete(pool, examined, preview))
      .catch((error: unknown) => {
        // Every later job would be learned only to be lost.
        if (isDiskFull(error)) throw error;
        return { error: messageOf(error) };
      });
    if (!stopped.signal.aborted) settle(job, outcome);
  };
  // While some jobs are learned, as many again are read or written.
  await abortable(options.signal, () =>
    pMap(jobs, run, { concurrency: 2 * pool.concurrency, signal: stopped.signal }),
  ).finally(() => {
    stopped.abort();
  });
}

function summaryOf(results: readonly JobResult[], seconds: number): BatchSummary {
  const count = (status: string): number => results.filter((result) => result.status === status).length;
  return {
    done: count('done'),
    skipped: count('skipped'),
    unconverged: results.filter((result) => 'converged' in result && !result.converged).length,
    failed: results.flatMap((result) =>
      result.status === 'failed' ? { name: result.name, error: result.error } : [],
    ),
    seconds,
  };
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
  const [started, lap, store] = [Date.now(), stopwatch(), new Store(resolve(output))];
  const listed = await listJobs(source, output, {
    ...splitOptions(options),
    negatives: negatives === undefined ? undefined : [negatives].flat().map((path) => resolve(path)),
    boxes: boxes && resolve(boxes),
  });
  const resultsPath = join(output, 'results.jsonl');
  await store.open();
  await checkOutputs([resultsPath, report || undefined], [source]);

  const results = new Map(
    listed.map((job): [object, JobResult] => [
      job,
      'error' in job
        ? { name: job.name, status: 'failed', error: job.error }
        : { name: job.name, status: 'waiting' },
    ]),
  );
  const jobs = listed.filter((job) => 'inputs' in job);
  const save = (): Promise<void> =>
    writeBytes(
      resultsPath,
      Buffer.from([...results.values()].map((result) => `${JSON.stringify(result)}\n`).join('')),
    );
  let [done, learned, saved, saving] = [listed.length - jobs.length, 0, started, Promise.resolve()];
  const settle: Work['settle'] = (job, outcome) => {
    const { name } = job;
    if ('error' in outcome) results.set(job, { name, status: 'failed', ...outcome });
    else
      results.set(job, {
        name,
        status: outcome.learned ? 'done' : 'skipped',
        model: `${name}.npz`,
        ...outcome.fit,
      });
    if ('learned' in outcome && outcome.learned) learned++;
    onProgress?.({
      stage: 'batch',
      done: ++done,
      total: listed.length,
      rate: (1000 * learned) / (Date.now() - started),
    });
    if (Date.now() - saved < SAVE_EVERY) return;
    saved = Date.now();
    // If this fails, so will the last one, which is reported.
    saving = saving.then(save).catch(() => undefined);
  };

  const work = { jobs, store, preview: report !== false, settle };
  const [ran] = await Promise.allSettled([address ? submit(address, work, options) : runHere(work, options)]);
  const finish = async (): Promise<void> => {
    await saving;
    await store.tidy(started);
    await save();
    if (report) await writeBytes(report, batchReport(source, [...results.values()], store));
  };
  const [finished] = await Promise.allSettled([finish()]);
  for (const outcome of [ran, finished]) if (outcome.status === 'rejected') throw outcome.reason;

  const summary = summaryOf([...results.values()], lap());
  if (summary.unconverged > 0)
    warn(options, `${summary.unconverged} model(s) have not converged. ${resultsPath} says which.`);
  return summary;
}
