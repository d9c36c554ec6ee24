// Threads that each run whole jobs, loops in TypeScript included, so that no one thread bounds the rate.
// On a CPU a thread has one job and its own cores. On a GPU it has many, whose calls share launches.
import { availableParallelism } from 'node:os';
import type { Piscina } from 'piscina';
import { clamp, range } from '../core/arrays.js';
import { errorOf, type Failure } from '../core/errors.js';
import { loadSharp } from '../core/libraries.js';
import { memoryBytes } from '../core/memory.js';
import { whole, type MachineOptions } from '../core/options.js';
import { usableDevices } from '../images/kernels/open.js';
import type { Preview } from '../images/models/report.js';
import type { Learned, Plan, Task } from './thread.js';

export interface PoolOptions extends MachineOptions {
  /** Jobs that run at once. Default: one for each core, or 64 for each GPU, as far as memory allows. */
  concurrency?: number;
}

export const poolShape = { concurrency: whole(1, 4096) };

const JOBS_PER_GPU = 64;
const THREADS_PER_GPU = 8;
/** What a job of a few hundred images needs. */
const JOB_BYTES = 2 ** 28;

export class Pool implements AsyncDisposable {
  private constructor(
    private readonly threads: Piscina,
    readonly concurrency: number,
  ) {}

  /** With fewer `jobs` than cores, each gets several. */
  static async open(options: PoolOptions, jobs = Infinity): Promise<Pool> {
    // sharp must be loaded here before any other thread loads it, or its library goes when that thread does.
    loadSharp();
    const [{ Piscina }, devices] = await Promise.all([import('piscina'), usableDevices(options)]);
    const cores = options.threads ?? availableParallelism();
    const usual = Math.min(devices.length * JOBS_PER_GPU || cores, Math.floor(memoryBytes() / JOB_BYTES));
    const concurrency = clamp(options.concurrency ?? usual, 1, Math.max(jobs, 1));
    const gpuThreads = devices.length * clamp(Math.floor(cores / devices.length), 1, THREADS_PER_GPU);
    const count = Math.min(concurrency, gpuThreads || cores);
    const machines = range(count).map((place) => ({
      threads: Math.max(1, Math.floor(cores / count)),
      ...(devices.length > 0
        ? { backend: 'cuda' as const, devices: [devices[place % devices.length]] }
        : { backend: 'cpu' as const }),
    }));
    const plan: Plan = { places: new Int32Array(new SharedArrayBuffer(4)), machines };
    const threads = new Piscina({
      filename: new URL('thread.js', import.meta.url).href,
      workerData: plan,
      minThreads: count,
      maxThreads: count,
      concurrentTasksPerWorker: Math.ceil(concurrency / count),
      // An idle thread must keep its event loop, to free what its last job used.
      atomics: 'disabled',
      execArgv: [],
      recordTiming: false,
    });
    return new Pool(threads, concurrency);
  }

  learn(task: Task): Promise<Learned> {
    return this.#run('learnTask', task);
  }

  preview(path: string): Promise<Preview> {
    return this.#run('previewTask', path);
  }

  /** Jobs in hand are dropped. */
  [Symbol.asyncDispose](): Promise<void> {
    return this.threads.destroy();
  }

  async #run<T extends object>(name: string, task: unknown): Promise<T> {
    const outcome = (await this.threads.run(task, { name })) as T | Failure;
    if ('failure' in outcome) throw errorOf(outcome);
    return outcome;
  }
}
