// How each job of a run has fared, kept in the results file.
import type { RunOptions } from '../core/options.js';
import type { Job, JobFailure, Listed } from './jobs.js';
import type { Fit } from './store.js';

/** A line of the results file. A job is `waiting` if the run was stopped first. */
export type JobResult =
  | ({ name: string; status: 'done' | 'skipped'; model: string } & Fit)
  | ({ name: string; status: 'failed' } & JobFailure)
  | { name: string; status: 'waiting' };

export interface BatchSummary {
  done: number;
  skipped: number;
  /** Of those that are done or skipped. */
  unconverged: number;
  failed: ({ name: string } & JobFailure)[];
  seconds: number;
}

export type Settle = (job: Job, outcome: { fit: Fit; learned: boolean } | JobFailure) => void;

const SAVE_EVERY_MS = 10_000;

const failed = (name: string, { error, code }: JobFailure): JobResult => ({
  name,
  status: 'failed',
  error,
  code,
});

export class Results {
  readonly #byJob = new Map<Listed, JobResult>();
  readonly #started = Date.now();
  #savedAt = Date.now();
  #saving: Promise<unknown> = Promise.resolve();
  #settled: number;
  #learned = 0;

  constructor(
    listed: readonly Listed[],
    private readonly write: (bytes: Uint8Array) => Promise<void>,
    private readonly onProgress: RunOptions['onProgress'],
  ) {
    for (const job of listed)
      this.#byJob.set(job, 'error' in job ? failed(job.name, job) : { name: job.name, status: 'waiting' });
    this.#settled = listed.filter((job) => 'error' in job).length;
  }

  readonly settle: Settle = (job, outcome) => {
    const { name } = job;
    if ('error' in outcome) {
      this.#byJob.set(job, failed(name, outcome));
    } else {
      const status = outcome.learned ? 'done' : 'skipped';
      this.#byJob.set(job, { name, status, model: `${name}.npz`, ...outcome.fit });
      if (outcome.learned) this.#learned++;
    }
    this.#settled++;
    const rate = (1000 * this.#learned) / (Date.now() - this.#started);
    this.onProgress?.({ stage: 'batch', done: this.#settled, total: this.#byJob.size, rate });
    // If this fails, so will the last one, which is reported.
    if (Date.now() - this.#savedAt >= SAVE_EVERY_MS) this.save().catch(() => undefined);
  };

  /** In the order of the list. */
  all(): JobResult[] {
    return [...this.#byJob.values()];
  }

  save(): Promise<void> {
    this.#savedAt = Date.now();
    const saved = this.#saving.then(() => {
      const lines = this.all().map((result) => `${JSON.stringify(result)}\n`);
      return this.write(Buffer.from(lines.join('')));
    });
    this.#saving = saved.catch(() => undefined);
    return saved;
  }

  summary(seconds: number): BatchSummary {
    const results = this.all();
    const count = (status: string): number => results.filter((result) => result.status === status).length;
    return {
      done: count('done'),
      skipped: count('skipped'),
      unconverged: results.filter((result) => 'converged' in result && !result.converged).length,
      failed: results.flatMap((result) =>
        result.status === 'failed' ? { name: result.name, error: result.error, code: result.code } : [],
      ),
      seconds,
    };
  }
}
