// Threads that each run whole jobs, loops in TypeScript included, so that no one thread bounds the rate.
// On a CPU a thread has one job and its own cores. On a GPU it has many, whose calls share launches.
import type { Piscina } from 'piscina';
import { range } from '../core/arrays.js';
import type { Plan } from './thread.js';

export interface Layout {
  cores: number;
  /** None means the CPU. */
  devices: readonly number[];
  /** Jobs at once. */
  concurrency: number;
}

export interface Crew {
  layout: Layout;
  threads: Piscina;
}

export async function startCrew(layout: Layout): Promise<Crew> {
  const { cores, devices, concurrency } = layout;
  const { Piscina } = await import('piscina');
  // Every GPU gets the same number of threads.
  const wanted = devices.length > 0 ? devices.length * Math.ceil(cores / devices.length) : cores;
  const count = Math.min(concurrency, wanted);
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
  return { layout, threads };
}
