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

/** What is left under `ulimit -v` and `ulimit -d`, which Node does not report. */
function underProcessLimits(): number[] {
  if (!existsSync('/proc/self/limits')) return [];
  const text = ['limits', 'status'].map((name) => readFileSync(`/proc/self/${name}`, 'latin1')).join('');
  const read = (label: string): number =>
    Number(new RegExp(`${label}\\s+(\\d+)`).exec(text)?.[1] ?? Infinity);
  return [
    read('Max address space') - 1024 * read('VmSize:'),
    read('Max data size') - 1024 * read('VmData:'),
  ].filter(Number.isFinite);
}

/** The bytes that the process may still take: of the machine's, its container's and its own allowance. */
export function memoryBytes(): number {
  const contained = (process.constrainedMemory() || Infinity) - process.memoryUsage.rss();
  return Math.max(0, Math.min(freemem(), contained, ...underProcessLimits()));
}

const amount = (bytes: number): string =>
  bytes < 1e9 ? `${Math.round(bytes / 1e6)} MB` : `${(bytes / 1e9).toFixed(1)} GB`;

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

/** Refuses work that needs `bytes` more than are in use now. */
export function checkMemory(what: string, bytes: number, remedy = 'Use fewer or smaller images'): void {
  unchecked += bytes;
  if (unchecked < TRIFLE) return;
  unchecked = 0;
  if (bytes <= freeBytes()) return;
  collectGarbage();
  const free = freeBytes();
  if (bytes > free)
    throw new MemoryError(
      `${what} would take ${amount(bytes)} of memory, and ${amount(free)} is free. ${remedy}.`,
    );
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
