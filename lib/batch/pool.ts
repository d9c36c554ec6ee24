// Runs jobs on a crew of threads. A job that lacked memory, or whose GPU was lost, has not failed: the crew
// finishes what it has in hand and makes way for a smaller one, where the job is run again.
import { EventEmitter, once } from 'node:events';
import { availableParallelism } from 'node:os';
import { clamp } from '../core/arrays.js';
import { DeviceError, errorOf, UsageError } from '../core/errors.js';
import { loadSharp } from '../core/libraries.js';
import { memoryBytes } from '../core/memory.js';
import { warn, whole, type MachineOptions } from '../core/options.js';
import { usableDevices } from '../images/kernels/open.js';
import { startCrew, type Crew, type Layout } from './crew.js';
import type { Completed, FileTask, Learned, PixelTask, Setback } from './thread.js';

export interface PoolOptions extends MachineOptions {
  /** The most jobs that run at once. Default: one for each core, or 64 for each GPU, as far as memory allows. */
  concurrency?: number;
}

export const poolShape = { concurrency: whole(1, 4096) };

/** No job can run any more, through no fault of its own. */
export class NoDeviceLeftError extends DeviceError {}

const JOBS_PER_GPU = 64;
/** What a job of a few hundred images needs. */
const JOB_BYTES = 2 ** 28;
/** A crew that was made smaller doubles after this many jobs for each of its places. A new crew costs about one. */
const ROUNDS_BEFORE_GROWING = 8;

export class Pool implements AsyncDisposable {
  /** The most jobs that it runs at once. */
  readonly concurrency: number;
  #crew: Crew;
  /** The crew is replaced when this is no longer its layout. */
  #layout: Layout;
  #running = 0;
  /** Attempts that the present crew has ended. */
  #endedInCrew = 0;
  /** Unfinished jobs that have lacked memory. */
  #cramped = 0;
  #stopped?: Error;
  /** Jobs are admitted one at a time, in order. */
  #admissions: Promise<unknown> = Promise.resolve();
  readonly #events = new EventEmitter();

  private constructor(
    crew: Crew,
    private readonly options: MachineOptions,
  ) {
    this.#crew = crew;
    this.#layout = crew.layout;
    this.concurrency = crew.layout.concurrency;
  }

  /** With fewer `jobs` than cores, each gets several. */
  static async open(options: PoolOptions, jobs = Infinity): Promise<Pool> {
    // sharp must be loaded here before any other thread loads it, or its library goes when that thread does.
    loadSharp();
    const devices = await usableDevices(options);
    const cores = options.threads ?? availableParallelism();
    const busy = devices.length > 0 ? devices.length * JOBS_PER_GPU : cores;
    const usual = Math.min(busy, Math.floor(memoryBytes() / JOB_BYTES));
    const concurrency = clamp(options.concurrency ?? usual, 1, Math.max(jobs, 1));
    return new Pool(await startCrew({ cores, devices, concurrency }), options);
  }

  learn(task: PixelTask): Promise<Learned> {
    return this.#run('learnPixels', task);
  }

  complete(task: FileTask): Promise<Completed> {
    return this.#run('completeFiles', task);
  }

  /** Jobs in hand are dropped. */
  async [Symbol.asyncDispose](): Promise<void> {
    this.#stopped ??= new UsageError('the run has ended.');
    await this.#crew.threads.destroy();
    // A new crew may have been starting.
    await this.#admissions;
    await this.#crew.threads.destroy();
  }

  async #run<T extends object>(name: string, task: object): Promise<T> {
    let cramped = false;
    try {
      for (;;) {
        const admitted = this.#admissions.then(() => this.#admit());
        this.#admissions = admitted.catch(() => undefined);
        const { threads, layout } = await admitted;
        try {
          const outcome = (await threads.run(task, { name })) as T | Setback;
          if (!('failure' in outcome)) return outcome;
          if (outcome.lostDevice !== undefined) {
            this.#drop(outcome.lostDevice, outcome.failure);
          } else if (outcome.code === 'ERR_MEMORY' && layout.concurrency > 1) {
            if (!cramped) this.#cramped++;
            cramped = true;
            this.#resize(Math.min(this.#layout.concurrency, Math.floor(layout.concurrency / 2)));
          } else {
            throw errorOf(outcome);
          }
        } finally {
          this.#running--;
          this.#endedInCrew++;
          this.#events.emit('ended');
        }
      }
    } finally {
      if (cramped) this.#cramped--;
    }
  }

  async #admit(): Promise<Crew> {
    const { concurrency } = this.#crew.layout;
    if (this.#cramped === 0 && this.#endedInCrew >= ROUNDS_BEFORE_GROWING * concurrency)
      this.#resize(Math.min(2 * concurrency, this.concurrency));
    const outdated = (): boolean => this.#crew.layout !== this.#layout;
    while (this.#running >= (outdated() ? 1 : concurrency)) await once(this.#events, 'ended');
    if (outdated() && !this.#stopped) {
      // Ending the threads also frees whatever they have not yet collected.
      await this.#crew.threads.destroy();
      this.#crew = await startCrew(this.#layout);
      this.#endedInCrew = 0;
    }
    if (this.#stopped) throw this.#stopped;
    this.#running++;
    return this.#crew;
  }

  #resize(concurrency: number): void {
    if (concurrency !== this.#layout.concurrency) this.#layout = { ...this.#layout, concurrency };
  }

  #drop(device: number, cause: string): void {
    if (!this.#layout.devices.includes(device)) return;
    const devices = this.#layout.devices.filter((other) => other !== device);
    this.#layout = { ...this.#layout, devices };
    const loss = `GPU ${device} was lost (${cause})`;
    if (devices.length > 0) warn(this.options, `${loss}. Its jobs go to the others.`);
    else
      this.#stopped ??= new NoDeviceLeftError(
        `${loss}, and no other is left. No job is lost: check nvidia-smi, and run the same command again.`,
      );
  }
}
