// Hands a batch to workers through BullMQ, which retries jobs and takes them back from workers that die.
// The output folder stays the record of what is done, so the server need not keep anything.
import { setTimeout } from 'node:timers/promises';
import type { Queue } from 'bullmq';
import { range } from '../core/arrays.js';
import { FileSystemError, QueueError, SparseFrameError, type ErrorCode } from '../core/errors.js';
import { mapFew } from '../core/map-few.js';
import { warn, type RunOptions } from '../core/options.js';
import { abortable, runs } from '../core/tasks.js';
import type { Work } from './batch.js';
import { examine } from './examine.js';
import { jobFailureOf, type Job } from './jobs.js';
import { connect, PRESENCE, QUEUE, queueError, type Connection } from './redis.js';
import type { Fit } from './store.js';
import type { Order } from './thread.js';

/** What a worker notes on a job that has failed. BullMQ itself keeps only the message. */
export interface FailureNote {
  code: ErrorCode;
  diskFull: boolean;
}

const POLL_MS = 250;
/** The most jobs that wait on the server. More follow as they are taken, so a stopped batch has few to withdraw. */
const MOST_WAITING = 2000;
/** Jobs in one message to the server. */
const BULK = 250;
/** For how many seconds the server may be silent while a batch runs, and while it withdraws its jobs. */
const PATIENCE = { running: 60, withdrawing: 5 };
/** How long to wait before saying that there is no worker. */
const NO_WORKER_MS = 5000;
/** Outcomes that nobody came back for are kept for a day. */
const KEPT = { age: 86_400 };
const RETRIES = {
  attempts: 3,
  backoff: { type: 'exponential', delay: 1000 },
  removeOnComplete: KEPT,
  removeOnFail: KEPT,
};

const idOf = (run: string, index: number): string => `${run}-${index}`;

/** One run's jobs on the server. */
class Submission {
  /** Those that were sent and have no outcome yet, by id. */
  readonly #sent = new Map<string, Job>();
  /** How many of the run's jobs have been sent, or settled here. */
  #reached = 0;

  constructor(
    private readonly queue: Queue<Order, Fit>,
    private readonly work: Work,
  ) {}

  get finished(): boolean {
    return this.#reached === this.work.jobs.length && this.#sent.size === 0;
  }

  /** Sends some more jobs, if there is room for them. Returns whether there was. */
  async sendMore(signal: AbortSignal): Promise<boolean> {
    const first = this.#reached;
    const jobs = this.work.jobs.slice(first, first + BULK);
    if (
      jobs.length === 0 ||
      this.#sent.size + jobs.length > MOST_WAITING + (await this.queue.getActiveCount())
    )
      return false;
    const needed = await mapFew(jobs, (job) => this.#needsWorker(job), signal);
    signal.throwIfAborted();
    const added = jobs
      .map((job, i): [string, Job] => [idOf(this.work.store.run, first + i), job])
      .filter((_, i) => needed[i]);
    for (const [id, job] of added) this.#sent.set(id, job);
    this.#reached += jobs.length;
    await this.#add(added, signal);
    return true;
  }

  /** Settles the jobs that have an outcome. */
  async collect(signal: AbortSignal): Promise<void> {
    // If none is queued, a restart of the server has lost those that have no outcome.
    const idle = (await this.queue.getJobCountByTypes('waiting', 'active', 'delayed')) === 0;
    const ids = await this.queue.getRanges(['completed', 'failed'], 0, -1);
    await Promise.all(ids.map((id) => this.#settle(id)));
    if (idle) await this.#add([...this.#sent], signal);
  }

  /** Jobs in hand cannot be removed, but once the run has ended they write nothing. */
  async withdraw(): Promise<void> {
    await this.remove([...this.#sent.keys()]);
  }

  async remove(ids: readonly string[]): Promise<void> {
    await Promise.all(ids.map((id) => this.queue.remove(id)));
  }

  /** Settles a job that is done or cannot be read. */
  async #needsWorker(job: Job): Promise<boolean> {
    const { store, preview, settle } = this.work;
    try {
      const record = await store.current(job.name, (await examine(job, store.run)).fingerprint);
      if (!record || (preview && !record.preview)) return true;
      settle(job, { fit: record.fit, learned: false });
    } catch (error) {
      settle(job, jobFailureOf(error));
    }
    return false;
  }

  async #add(jobs: readonly [string, Job][], signal: AbortSignal): Promise<void> {
    const { store, preview } = this.work;
    const orders = jobs.map(([jobId, job]) => ({
      name: 'learn',
      data: { ...job, output: store.folder, run: store.run, preview },
      opts: { ...RETRIES, jobId },
    }));
    for (const [first, end] of runs(orders.length, BULK, signal))
      await this.queue.addBulk(orders.slice(first, end));
  }

  async #settle(id: string): Promise<void> {
    const job = this.#sent.get(id);
    const outcome = job && (await this.queue.getJob(id));
    if (!outcome) return;
    const fit = outcome.returnvalue as Fit | null;
    // A job that killed its workers has no note.
    const { code = 'ERR_QUEUE', diskFull } = Object(outcome.progress) as Partial<FailureNote>;
    // Every later job would be learned only to be lost.
    if (!fit && diskFull) throw new FileSystemError(outcome.failedReason);
    this.work.settle(job, fit ? { fit, learned: true } : { error: outcome.failedReason, code });
    this.#sent.delete(id);
    await this.queue.remove(id);
  }
}

async function follow(
  submission: Submission,
  { client }: Connection,
  { store, replaced }: Work,
  options: RunOptions & { signal: AbortSignal },
): Promise<void> {
  const { signal } = options;
  for (const { run, jobs } of replaced) await submission.remove(range(jobs).map((index) => idOf(run, index)));
  let warnAt = Date.now() + NO_WORKER_MS;
  while (!submission.finished) {
    if (!(await submission.sendMore(signal))) await setTimeout(POLL_MS, undefined, { signal });
    store.checkTurn();
    await submission.collect(signal);
    if (Date.now() < warnAt) continue;
    warnAt = Infinity;
    if ((await client.exists(PRESENCE)) === 0)
      warn(
        options,
        'no worker has come to this database yet. Start one with: sparse-frame worker --queue ADDRESS',
      );
  }
}

export async function submit(address: URL, work: Work, options: RunOptions): Promise<void> {
  using connection = await connect(address, options);
  const { Queue } = await import('bullmq');
  const queue = new Queue<Order, Fit>(QUEUE, { connection: connection.client });
  queue.on('error', connection.review);
  const submission = new Submission(queue, work);

  const over = new AbortController();
  const giveUpAfter = async (seconds: number): Promise<never> => {
    while (connection.silence() < seconds) await setTimeout(POLL_MS, undefined, { signal: over.signal });
    throw new QueueError(
      `the queue server at ${address.host} has not answered for a minute. Once it is back, run the same command again.`,
    );
  };
  const failed = new AbortController();
  const signal = AbortSignal.any([
    failed.signal,
    connection.unfit,
    ...(options.signal ? [options.signal] : []),
  ]);
  const following = follow(submission, connection, work, { ...options, signal });
  try {
    await abortable(signal, () => Promise.race([following, giveUpAfter(PATIENCE.running)]));
  } catch (error) {
    // Whoever stops a batch does not want workers to go on with it.
    failed.abort();
    const withdrawn = following.catch(() => undefined).then(() => submission.withdraw());
    await Promise.race([withdrawn, giveUpAfter(PATIENCE.withdrawing)]).catch(() => undefined);
    throw error instanceof SparseFrameError || error === options.signal?.reason
      ? error
      : queueError(address, error);
  } finally {
    over.abort();
  }
}
