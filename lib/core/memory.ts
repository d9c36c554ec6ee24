// Refuses a job that would not fit, before the system has to kill the process for it.
import { existsSync, readFileSync } from 'node:fs';
import { freemem } from 'node:os';
import { setImmediate } from 'node:timers/promises';
import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import { LimitError, MemoryError } from './errors.js';
import { limits } from './limits.js';

/** The system is asked only when requests have added up to this. */
const TRIFLE = 2 ** 24;
let unchecked = 0;

/** What glibc gives a thread's stack where `ulimit -s` sets no limit. */
const USUAL_STACK_BYTES = 2 ** 21;
/** The share of what is left under `ulimit` that the stacks of a job's own threads may take. */
const STACKS_SHARE = 1 / 8;

const numberAfter = (label: string, text: string): number =>
  Number(new RegExp(`${label}\\s+(\\d+)`).exec(text)?.[1] ?? Infinity);

let processLimits: { address: number; data: number; stack: number } | undefined;

/** Those of `ulimit -v`, `-d` and `-s`, which Node does not report. */
function limitsOfProcess(): NonNullable<typeof processLimits> {
  if (processLimits) return processLimits;
  const text = existsSync('/proc/self/limits') ? readFileSync('/proc/self/limits', 'latin1') : '';
  const stack = numberAfter('Max stack size', text);
  processLimits = {
    address: numberAfter('Max address space', text),
    data: numberAfter('Max data size', text),
    stack: Number.isFinite(stack) ? stack : USUAL_STACK_BYTES,
  };
  return processLimits;
}

/** What is left under `ulimit`. Unlike other limits, it counts memory that is never touched, as most of a stack is. */
function leftUnderUlimit(): number {
  const { address, data } = limitsOfProcess();
  if (Math.min(address, data) === Infinity) return Infinity;
  const status = readFileSync('/proc/self/status', 'latin1');
  return Math.min(
    address - 1024 * numberAfter('VmSize:', status),
    data - 1024 * numberAfter('VmData:', status),
  );
}

let mostThreads: number | undefined;

/** As many of the `wanted` threads as leave room for the work. The answer stays the same for the process. */
export function threadsThatFit(wanted: number): number {
  mostThreads ??= Math.max(1, 1 + Math.floor((STACKS_SHARE * leftUnderUlimit()) / limitsOfProcess().stack));
  return Math.min(wanted, mostThreads);
}

/** Refuses to call a library that ends the process if it cannot start `threads` threads. */
export function checkThreads(what: string, threads: number): void {
  const bytes = TRIFLE + threads * limitsOfProcess().stack;
  if (bytes > leftUnderUlimit()) collectGarbage();
  const left = Math.max(0, leftUnderUlimit());
  if (bytes > left) throw refusal(what, bytes, left, 'Raise the ulimit');
}

/** The bytes that the process may still take: of the machine's, its container's and its own allowance. */
export function memoryBytes(): number {
  const contained = (process.constrainedMemory() || Infinity) - process.memoryUsage.rss();
  return Math.max(0, Math.min(freemem(), contained, leftUnderUlimit()));
}

const amount = (bytes: number): string =>
  bytes < 1e9 ? `${Math.round(bytes / 1e6)} MB` : `${(bytes / 1e9).toFixed(1)} GB`;

const refusal = (what: string, bytes: number, free: number, remedy: string): MemoryError =>
  new MemoryError(`${what} would take ${amount(bytes)} of memory, and ${amount(free)} is free. ${remedy}.`);

let collector: (() => void) | undefined;

/** V8 frees large arrays when it sees fit, and knows nothing of the system's limits. */
function collectGarbage(): void {
  if (!collector) {
    setFlagsFromString('--expose-gc');
    collector = runInNewContext('gc') as () => void;
  }
  // The second collection waits for the first one's arrays to be swept.
  collector();
  collector();
}

const freeBytes = (): number => Math.max(0, memoryBytes() - TRIFLE);

/** Collects the garbage if less than `bytes` is free. Native code cannot ask for that when it runs out. */
export function collectIfShort(bytes: number): void {
  if (bytes > freeBytes()) collectGarbage();
}

/** Refuses work that needs `bytes` more than are in use now. */
export function checkMemory(what: string, bytes: number, remedy = 'Use fewer or smaller images'): void {
  unchecked += bytes;
  if (unchecked < TRIFLE) return;
  unchecked = 0;
  collectIfShort(bytes);
  const free = freeBytes();
  if (bytes > free) throw refusal(what, bytes, free, remedy);
}

/** Like checkMemory, but it also waits for the buffers of native libraries, which are freed a turn later. */
export async function makeRoom(what: string, bytes: number, remedy?: string): Promise<void> {
  if (bytes >= TRIFLE && bytes > freeBytes()) {
    collectGarbage();
    await setImmediate();
  }
  checkMemory(what, bytes, remedy);
}

/** Refuses an array of `length` floats that cannot be held, when the job keeps `copies` of it. */
export function checkRoom(what: string, length: number, copies = 1): void {
  if (4 * length > limits.arrayBytes) {
    throw new LimitError(
      `${what} would take ${amount(4 * length)}, and the most for one array is ${amount(limits.arrayBytes)}. Use fewer or smaller images.`,
    );
  }
  checkMemory(what, 4 * length * copies);
}
