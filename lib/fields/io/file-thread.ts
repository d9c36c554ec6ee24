// Parsing and encoding block, so fields and tables go through one worker thread, a job at a time.
import { once } from 'node:events';
import { Worker } from 'node:worker_threads';
import { sum } from '../../core/arrays.js';
import { errorOf, type Failure } from '../../core/errors.js';
import { checkMemory } from '../../core/memory.js';
import { warn, type RunOptions } from '../../core/options.js';
import { abortable } from '../../core/tasks.js';
import type { Jobs } from './file-worker.js';

export interface Reply {
  result?: unknown;
  error?: Failure;
  warnings: string[];
}

/** An idle thread is kept this long, and never keeps the process alive. */
const IDLE_MS = 10_000;
/** A thread's heaps do not shrink, so it is not kept after a job of this size. */
const HEAVY_BYTES = 2 ** 24;
/** V8 ends the whole process if it cannot start a thread. */
const THREAD_BYTES = 2 ** 26;

let thread: Worker | undefined;
let idle: NodeJS.Timeout | undefined;
let queue: Promise<unknown> = Promise.resolve();

/** The buffers of a message's large arrays. A small one may be in Node's shared pool, which cannot move. */
export function buffersIn(value: unknown): ArrayBuffer[] {
  if (ArrayBuffer.isView(value)) return value.byteLength > 2 ** 16 ? [value.buffer as ArrayBuffer] : [];
  return typeof value === 'object' && value ? [...new Set(Object.values(value).flatMap(buffersIn))] : [];
}

/** Starts the thread, if there is none, so that it loads beside other work. */
export function startFileThread(): Worker {
  if (thread) return thread;
  checkMemory('reading and writing files', THREAD_BYTES, 'Free some memory');
  const worker = new Worker(new URL('file-worker.js', import.meta.url), {
    execArgv: [],
    // The HDF5 library prints pages about an error that it also throws.
    stderr: true,
    // The jobs check for memory themselves. The usual range for code is large, and `ulimit -v` counts it.
    resourceLimits: { maxOldGenerationSizeMb: 2 ** 16, codeRangeSizeMb: 32 },
  });
  worker.on('error', () => {
    if (thread === worker) stop();
  });
  worker.unref();
  return (thread = worker);
}

function stop(): void {
  void thread?.terminate();
  thread = undefined;
}

async function run(job: object, moved: ArrayBuffer[], signal?: AbortSignal): Promise<Reply> {
  signal?.throwIfAborted();
  clearTimeout(idle);
  const worker = startFileThread();
  const sent = moved.map(({ byteLength }) => byteLength);
  let keep = false;
  try {
    worker.ref();
    worker.postMessage(job, moved);
    const [reply] = (await once(worker, 'message', { signal })) as [Reply];
    const sizes = [...sent, ...buffersIn(reply.result).map(({ byteLength }) => byteLength)];
    // A damaged file may leave the HDF5 library in any state.
    keep = !reply.error && sum(sizes) < HEAVY_BYTES;
    return reply;
  } finally {
    worker.unref();
    if (keep) idle = setTimeout(stop, IDLE_MS).unref();
    else stop();
  }
}

/** What a job needs of a call's options. */
export const threadOptions = (options: RunOptions): RunOptions => ({
  signal: options.signal,
  onWarning: warn.bind(null, options),
});

/** Runs a job of file-worker.ts. What is `moved` is no longer the caller's. */
export async function inFileThread<Name extends keyof Jobs>(
  name: Name,
  request: Parameters<Jobs[Name]>[0],
  { signal, onWarning }: RunOptions = {},
  moved: ArrayBuffer[] = [],
): Promise<Awaited<ReturnType<Jobs[Name]>>> {
  const turn = queue.then(() => run({ name, request }, moved, signal));
  queue = turn.then(
    () => undefined,
    () => undefined,
  );
  const { result, error, warnings } = await abortable(signal, () => turn);
  for (const message of warnings) onWarning?.(message);
  if (error) throw errorOf(error);
  return result as Awaited<ReturnType<Jobs[Name]>>;
}
