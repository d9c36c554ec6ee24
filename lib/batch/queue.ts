// Hands a batch to workers through BullMQ, which retries jobs and takes them back from workers that die.
// The output folder stays the record of what is done, so the server need not keep anything.
import { setTimeout } from 'node:timers/promises';
import type { Queue } from 'bullmq';
import { messageOf, QueueError } from '../core/errors.js';
import { mapFew } from '../core/map-few.js';
import { warn, type RunOptions } from '../core/options.js';
import { abortable, runs } from '../core/tasks.js';
import type { Work } from './batch.js';
import type { Job } from './jobs.js';
import { connect, QUEUE, type Connection } from './redis.js';
import { examine, hashOf, type Fit } from './store.js';

/** What a worker is sent. */
export interface Order extends Job {
  output: string;
  preview: boolean;
}

const POLL_MS = 250;
/** How long the server may be away, and how long to wait before saying that there is no worker. */
const PATIENCE_MS = { server: 60_000, worker: 5000 };
/** Outcomes that nobody came back for are kept for a day. */
const KEPT = { age: 86_400 };
const RETRIES = {
  attempts: 3,
  backoff: { type: 'exponential', delay: 1000 },
  removeOnComplete: KEPT,
  removeOnFail: KEPT,
};

/** Settles the jobs that are done or cannot be read, and gives the rest ids that a rerun will give them too. */
async function outstanding(
  { jobs, store, preview, settle }: Work,
  signal?: AbortSignal,
): Promise<Map<string, Job>> {
  const left = await mapFew(
    jobs,
    async (job): Promise<[string, Job][]> => {
      try {
        const examined = await examine(job);
        const record = await store.current(examined);
        if (!record || (preview && !record.preview))
          return [[`j${hashOf(JSON.stringify([store.folder, job, examined.fingerprint, preview]))}`, job]];
        settle(job, { fit: record.fit, learned: false });
      } catch (error) {
        settle(job, { error: messageOf(error) });
      }
      return [];
    },
    signal,
  );
  return new Map(left.flat());
}

async function follow(
  queue: Queue<Order, Fit>,
  left: Map<string, Job>,
  { store, preview, settle }: Work,
  options: RunOptions,
): Promise<void> {
  const finished = async (): Promise<string[]> =>
    (await queue.getRanges(['completed', 'failed'], 0, -1)).filter((id) => left.has(id));
  const enqueue = async (): Promise<void> => {
    const orders = [...left].map(([jobId, job]) => ({
      name: 'learn',
      data: { ...job, output: store.folder, preview },
      opts: { ...RETRIES, jobId },
    }));
    for (const [first, end] of runs(orders.length, 500)) await queue.addBulk(orders.slice(first, end));
  };
  // An earlier run's outcome does not count, since its model is not here. Its jobs that are still queued do.
  for (const id of await finished()) await queue.remove(id);
  await enqueue();

  for (let warnAt = Date.now() + PATIENCE_MS.worker; left.size > 0;) {
    await setTimeout(POLL_MS, undefined, { signal: options.signal });
    // If none is queued, a restart of the server has lost them.
    const idle = (await queue.getJobCountByTypes('waiting', 'active', 'delayed')) === 0;
    for (const id of await finished()) {
      const [job, outcome] = [left.get(id), await queue.getJob(id)];
      if (!job || !outcome) continue;
      const fit = outcome.returnvalue as Fit | null;
      settle(job, fit ? { fit, learned: true } : { error: outcome.failedReason });
      left.delete(id);
      await queue.remove(id);
    }
    if (idle) await enqueue();
    if (Date.now() < warnAt) continue;
    warnAt = Infinity;
    if ((await queue.getWorkersCount()) === 0)
      warn(options, 'no worker has come yet. Start one with: sparse-frame worker --queue ADDRESS');
  }
}

async function watch({ away }: Connection, host: string, signal: AbortSignal): Promise<never> {
  while (away() < PATIENCE_MS.server) await setTimeout(1000, undefined, { signal });
  throw new QueueError(
    `the queue server at ${host} has been away for a minute. Once it is back, run the same command again.`,
  );
}

export async function submit(address: URL, work: Work, options: RunOptions): Promise<void> {
  using connection = await connect(address, options);
  const { Queue } = await import('bullmq');
  const queue = new Queue<Order, Fit>(QUEUE, { connection: connection.client });
  // The connection reports its own troubles.
  queue.on('error', () => undefined);
  const left = await outstanding(work, options.signal);
  const over = new AbortController();
  try {
    await abortable(options.signal, () =>
      Promise.race([follow(queue, left, work, options), watch(connection, address.host, over.signal)]),
    );
  } catch (error) {
    // Whoever stops a batch does not want workers to go on with it. Jobs in hand cannot be removed, and finish.
    const withdrawn = Promise.allSettled([...left.keys()].map((id) => queue.remove(id)));
    await Promise.race([withdrawn, setTimeout(2000, undefined, { signal: over.signal })]);
    throw error;
  } finally {
    over.abort();
  }
}
