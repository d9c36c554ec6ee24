import { setImmediate } from 'node:timers/promises';

const LONGEST_MS = 15;
let last = 0;

/** Lets the event loop turn, now and then, during a long loop in JavaScript. */
export async function breathe(signal?: AbortSignal): Promise<void> {
  if (performance.now() - last > LONGEST_MS) {
    await setImmediate();
    last = performance.now();
  }
  signal?.throwIfAborted();
}
