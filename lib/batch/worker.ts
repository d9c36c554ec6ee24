// Takes jobs from the queue. Whoever can reach the server can send one, so nothing in a job is believed.
import { once, setMaxListeners } from 'node:events';
import { realpath, stat } from 'node:fs/promises';
import { basename, dirname, isAbsolute, join, resolve, sep } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import * as z from 'zod/mini';
import { messageOf, UsageError } from '../core/errors.js';
import { checkOptions, machineShape, runShape, type RunOptions } from '../core/options.js';
import { abortable } from '../core/tasks.js';
import { fileError } from '../files/files.js';
import { checkName, inputShape, jobShape, splitOptions } from './jobs.js';
import { Pool, poolShape, type PoolOptions } from './pool.js';
import type { Order } from './queue.js';
import { addressOf, connect, QUEUE, queueShape } from './redis.js';
import { examine, Store, type Fit } from './store.js';

export interface WorkerOptions extends PoolOptions, Pick<RunOptions, 'signal'> {
  /** A redis:// address. */
  queue: string;
  /** The only folders that jobs may read or write under. Default: the current one. */
  roots?: string | readonly string[];
  /** Called once it is taking jobs. */
  onReady?: () => void;
  /** Called after each attempt at a job. */
  onJob?: (outcome: { name: string; error?: string }) => void;
}

/** A worker that has been silent this long loses its jobs. One that kills worker after worker fails at last. */
const STALLS = { lockDuration: 10_000, stalledInterval: 2500, maxStalledCount: 5 };

const absolute = z.string().check(z.refine((path) => isAbsolute(path) && path === resolve(path)));
const orderSchema = z.strictObject({
  name: z.string(),
  inputs: z.strictObject({
    images: z.array(absolute),
    negatives: z.optional(z.array(absolute)),
    boxes: z.optional(absolute),
  }),
  options: z.record(z.string(), z.unknown()),
  output: absolute,
  preview: z.boolean(),
});

function orderOf(data: unknown): Order {
  const parsed = orderSchema.safeParse(data);
  if (!parsed.success)
    throw new UsageError(`the job's ${parsed.error.issues[0].path.join('.') || 'form'} is not valid.`);
  checkName(parsed.data.name);
  checkOptions(jobShape, parsed.data.options);
  return { ...parsed.data, options: splitOptions(parsed.data.options) };
}

/** Through every link, as far as the path exists. */
const followed = (path: string): Promise<string> =>
  realpath(path).catch(async () => join(await followed(dirname(path)), basename(path)));

async function fenceOf(roots: readonly string[]): Promise<(path: string) => Promise<void>> {
  const folders = await Promise.all(
    roots.map((root) =>
      realpath(root).catch((cause: unknown) => {
        throw fileError('read', root, cause);
      }),
    ),
  );
  return async (path) => {
    const real = await followed(path);
    if (!folders.some((folder) => join(real, sep).startsWith(join(folder, sep))))
      throw new UsageError(
        `${path} is outside the folders of the worker that took the job. Start it with --root.`,
      );
    const kind = await stat(real).catch(() => undefined);
    if (kind && !kind.isFile() && !kind.isDirectory())
      throw new UsageError(`${path} is not a file or a folder.`);
  };
}

async function fulfil(data: unknown, pool: Pool, allow: (path: string) => Promise<void>): Promise<Fit> {
  const { output, preview, ...job } = orderOf(data);
  const store = new Store(output);
  for (const path of [store.modelPath(job.name), store.recordPath(job.name)])
    await Promise.all([path, dirname(path)].map(allow));
  return (await store.complete(pool, await examine(job, allow), preview)).fit;
}

/** Works until the signal fires. Jobs in hand then go back to the queue. */
export async function work({ onReady, onJob, ...options }: WorkerOptions): Promise<void> {
  const address = addressOf(options.queue);
  checkOptions(
    { ...machineShape, ...poolShape, ...queueShape, signal: runShape.signal, roots: inputShape.images },
    options,
  );
  const { roots, signal = new AbortController().signal } = options;
  if (roots === undefined && process.cwd() === sep)
    throw new UsageError('a worker started in / could write anywhere. Name its folders with --root.');
  const allow = await fenceOf([roots ?? '.'].flat());
  using connection = await connect(address, options);
  const { UnrecoverableError, WaitingError, Worker } = await import('bullmq');
  await using pool = await Pool.open(options);
  setMaxListeners(0, signal);

  const worker = new Worker<unknown, Fit>(
    QUEUE,
    async (job, token) => {
      const name = String((Object(job.data) as Partial<Order>).name);
      try {
        const fit = await abortable(signal, () => fulfil(job.data, pool, allow));
        onJob?.({ name });
        return fit;
      } catch (error) {
        if (signal.aborted) {
          await job.moveToWait(token);
          throw new WaitingError();
        }
        onJob?.({ name, error: messageOf(error) });
        // Anything but a wrong job may be this machine's fault, and is tried again.
        throw error instanceof UsageError ? new UnrecoverableError(error.message) : error;
      }
    },
    { connection: connection.client, concurrency: pool.concurrency + 1, ...STALLS },
  );
  // The connection reports its own troubles.
  worker.on('error', () => undefined);
  onReady?.();
  if (!signal.aborted) await once(signal, 'abort');
  // Without the server, the jobs cannot be handed back, and will be found stalled.
  await Promise.race([worker.close(), setTimeout(2000, undefined, { ref: false })]);
  await worker.disconnect();
}
