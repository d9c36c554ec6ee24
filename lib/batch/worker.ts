// Takes jobs from the queue. Whoever can reach the server can send one, so nothing in a job is believed.
import { once, setMaxListeners } from 'node:events';
import { isAbsolute, resolve, sep } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import * as z from 'zod/mini';
import { LimitError, UsageError, type ErrorCode } from '../core/errors.js';
import { checkOptions, machineShape, runShape, type RunOptions } from '../core/options.js';
import { abortable } from '../core/tasks.js';
import { isDiskFull } from '../files/files.js';
import { realRoots } from './fence.js';
import { checkName, inputShape, jobFailureOf, jobShape, jobOptionsOf } from './jobs.js';
import { NoDeviceLeftError, Pool, poolShape, type PoolOptions } from './pool.js';
import type { FailureNote } from './queue.js';
import { addressOf, connect, PRESENCE, QUEUE, queueShape } from './redis.js';
import { Store, type Fit } from './store.js';
import type { Order } from './thread.js';

export interface WorkerOptions extends PoolOptions, Pick<RunOptions, 'signal'> {
  /** A redis:// address. */
  queue: string;
  /** The only folders that jobs may read or write under. Default: the current one. */
  roots?: string | readonly string[];
  /** Called once it is taking jobs. */
  onReady?: () => void;
  /** Called after each attempt at a job. */
  onJob?: (outcome: { name: string; error?: string; code?: ErrorCode }) => void;
}

/** A worker that has been silent this long loses its jobs. One that kills worker after worker fails at last. */
const STALLS = { lockDuration: 10_000, stalledInterval: 2500, maxStalledCount: 5 };
/** How long a worker counts as present after its last heartbeat. */
const PRESENT_MS = 4000;
/** How long it tries to hand its jobs back. Without the server it cannot, and they will be found stalled. */
const CLOSING_MS = 2000;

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
  run: z.uuid(),
  preview: z.boolean(),
});

function orderOf(data: unknown): Order {
  const parsed = orderSchema.safeParse(data);
  if (!parsed.success)
    throw new UsageError(`the job's ${parsed.error.issues[0].path.join('.') || 'form'} is not valid.`);
  checkName(parsed.data.name);
  checkOptions(jobShape, parsed.data.options);
  return { ...parsed.data, options: jobOptionsOf(parsed.data.options) };
}

async function fulfil(data: unknown, pool: Pool, roots: readonly string[]): Promise<Fit> {
  const order = orderOf(data);
  const completed = await pool.complete({ ...order, roots });
  return (await new Store(order.output, order.run).keep(order.name, completed)).fit;
}

/** Anything else may be this machine's fault, and is tried again. */
const isFinal = (error: unknown): boolean =>
  error instanceof UsageError || error instanceof LimitError || isDiskFull(error);

/**
 * Works until the signal fires. It rejects if every GPU is lost, or the server becomes unfit. Either way, jobs in
 * hand go back to the queue.
 */
export async function work({ onReady, onJob, ...options }: WorkerOptions): Promise<void> {
  const address = addressOf(options.queue);
  checkOptions(
    { ...machineShape, ...poolShape, ...queueShape, signal: runShape.signal, roots: inputShape.images },
    options,
  );
  if (options.roots === undefined && process.cwd() === sep)
    throw new UsageError('a worker started in / could write anywhere. Name its folders with --root.');
  const roots = await realRoots([options.roots ?? '.'].flat());
  using connection = await connect(address, options, (client) => client.set(PRESENCE, 1, 'PX', PRESENT_MS));
  const { UnrecoverableError, WaitingError, Worker } = await import('bullmq');
  await using pool = await Pool.open(options);
  const broken = new AbortController();
  const signal = AbortSignal.any([
    broken.signal,
    connection.unfit,
    ...(options.signal ? [options.signal] : []),
  ]);
  setMaxListeners(0, signal);

  const worker = new Worker<unknown, Fit>(
    QUEUE,
    async (job, token) => {
      const name = String((Object(job.data) as Partial<Order>).name);
      try {
        const fit = await abortable(signal, () => fulfil(job.data, pool, roots));
        onJob?.({ name });
        return fit;
      } catch (error) {
        if (error instanceof NoDeviceLeftError) broken.abort(error);
        if (signal.aborted) {
          await job.moveToWait(token);
          throw new WaitingError();
        }
        const failure = jobFailureOf(error);
        onJob?.({ name, ...failure });
        await job.updateProgress({ code: failure.code, diskFull: isDiskFull(error) } satisfies FailureNote);
        throw isFinal(error) ? new UnrecoverableError(failure.error) : error;
      }
    },
    { connection: connection.client, concurrency: pool.concurrency + 1, ...STALLS },
  );
  worker.on('error', connection.review);
  onReady?.();
  if (!signal.aborted) await once(signal, 'abort');
  await Promise.race([worker.close(), setTimeout(CLOSING_MS, undefined, { ref: false })]);
  await worker.disconnect();
  if (signal.reason !== options.signal?.reason) throw signal.reason;
}
