// The mathematics runs in one worker thread, as plain loops, so the caller's event loop stays free.
import { MessageChannel, Worker, type MessagePort } from 'node:worker_threads';
import { errorOf, explained, messageOf, type Failure } from '../../core/errors.js';
import { checkMemory, memoryBytes } from '../../core/memory.js';
import { warn, type Progress, type RunOptions } from '../../core/options.js';
import { abortable } from '../../core/tasks.js';
import { copied } from './messages.js';
import type { Jobs } from './worker.js';

/** Each job has a port of its own, and closing it stops the job. */
export interface Request {
  name: keyof Jobs;
  inputs: unknown[];
  options: object;
  port: MessagePort;
}
export type Reply = { progress: Progress } | { warning: string } | { error: Failure } | { result: unknown };

/** An idle thread is kept this long, and never keeps the process alive. */
const IDLE_MS = 10_000;
/** V8 ends the whole process if it cannot start a thread. */
const THREAD_BYTES = 2 ** 26;
/** With less memory free than this, it is not kept at all. */
const ROOMY = 2 ** 31;

let thread: Worker | undefined;
let idle: NodeJS.Timeout | undefined;
let running = 0;

/** Starts the thread, if there is none, so that it loads beside other work. */
export function startThread(): Worker {
  if (thread) return thread;
  checkMemory('a thread', THREAD_BYTES, 'Free some memory');
  // The jobs check for memory themselves. The usual range for code is large, and `ulimit -v` counts it.
  const resourceLimits = { maxOldGenerationSizeMb: 2 ** 16, codeRangeSizeMb: 32 };
  const worker = new Worker(new URL('worker.js', import.meta.url), { execArgv: [], resourceLimits });
  worker
    .setMaxListeners(0)
    .on('error', () => (thread = undefined))
    .unref();
  return (thread = worker);
}

async function stopThread(): Promise<void> {
  const worker = thread;
  thread = undefined;
  await worker?.terminate();
}

type Inputs<Name extends keyof Jobs> =
  Parameters<Jobs[Name]> extends [...infer First, unknown] ? First : never;

/** Runs a job of worker.ts on copies of the inputs. */
export async function inThread<Name extends keyof Jobs>(
  name: Name,
  given: Inputs<Name>,
  { signal, onProgress, onWarning, ...options }: RunOptions,
): Promise<Awaited<ReturnType<Jobs[Name]>>> {
  const moved: ArrayBuffer[] = [];
  const inputs = await abortable(signal, () => copied(given, moved));
  const worker = startThread();
  const { port1: own, port2: port } = new MessageChannel();
  let onError: (error: unknown) => void = () => undefined;
  clearTimeout(idle);
  running++;
  try {
    const answer = new Promise<never>((resolve, reject) => {
      const fail: (thrown: unknown) => void = reject;
      onError = (error) => {
        reject(explained(`the thread of the fit stopped: ${messageOf(error)}`, error));
      };
      worker.on('error', onError);
      own.on('message', (reply: Reply) => {
        try {
          if ('progress' in reply) onProgress?.(reply.progress);
          else if ('warning' in reply) warn({ onWarning }, reply.warning);
          else if ('error' in reply) reject(errorOf(reply.error));
          else resolve(reply.result as never);
        } catch (error) {
          fail(error);
        }
      });
      worker.postMessage({ name, inputs, options, port }, [port, ...moved]);
    });
    return await abortable(signal, () => answer);
  } finally {
    own.close();
    worker.off('error', onError);
    running--;
    // The next job must not be refused for the garbage of this one.
    if (running === 0 && !signal?.aborted && memoryBytes() < ROOMY) await stopThread();
    else if (running === 0) idle = setTimeout(() => void stopThread(), IDLE_MS).unref();
  }
}
