import { addAbortListener } from 'node:events';
import { setImmediate } from 'node:timers/promises';

const LONGEST_MS = 10;
let lastTurn = 0;
let turning: Promise<void> | undefined;

/** Lets the event loop turn, now and then, during a long loop, and stops when the signal fires. */
export async function breathe(signal?: AbortSignal): Promise<void> {
  // Loops that wait together resume in one turn, so each looks at the clock again.
  while (performance.now() - lastTurn > LONGEST_MS) {
    await (turning ??= setImmediate().then(() => {
      turning = undefined;
      lastTurn = performance.now();
    }));
  }
  signal?.throwIfAborted();
}

/** Items of a plain loop that take a few milliseconds. */
const SLICE = 2 ** 18;

/** Runs a loop over `length` items a slice at a time, breathing between slices. An item is `cost` plain ones. */
export async function inSlices(
  length: number,
  work: (first: number, end: number) => void,
  { cost = 1, signal }: { cost?: number; signal?: AbortSignal } = {},
): Promise<void> {
  for (const [first, end] of runs(length, SLICE / cost)) {
    await breathe(signal);
    work(first, end);
  }
}

/** Rejects as soon as the signal fires. The work itself stops at its next check of the signal. */
export async function abortable<T>(signal: AbortSignal | undefined, work: () => Promise<T>): Promise<T> {
  if (!signal) return work();
  signal.throwIfAborted();
  let stop: (reason: unknown) => void;
  const aborted = new Promise<never>((_, reject) => (stop = reject));
  using _listener = addAbortListener(signal, () => {
    stop(signal.reason);
  });
  return await Promise.race([work(), aborted]);
}

/** Cuts `count` items into runs of at most `size`, and stops when the signal fires. */
export function* runs(
  count: number,
  size: number,
  signal?: AbortSignal,
): Generator<[first: number, end: number]> {
  const step = Math.max(1, Math.floor(size));
  for (let first = 0; first < count; first += step) {
    signal?.throwIfAborted();
    yield [first, Math.min(first + step, count)];
  }
}

/** Returns a function that gives the seconds since it was last called. */
export function stopwatch(): () => number {
  let last = performance.now();
  return () => {
    const start = last;
    last = performance.now();
    return (last - start) / 1000;
  };
}
