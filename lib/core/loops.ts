// Loops that may be long. Each lets the event loop turn as it goes.
import { totalLength } from './arrays.js';
import { inSlices } from './tasks.js';

/** A call of a small function costs as much as this many plain items. */
const CALL = 8;

/** Calls `visit` with each index. `cost` is how many times more it does than a small function. */
export function forEach(length: number, visit: (index: number) => void, cost = 1): Promise<void> {
  const slice = (first: number, end: number): void => {
    for (let i = first; i < end; i++) visit(i);
  };
  return inSlices(length, slice, { cost: CALL * cost });
}

export async function tabulate(
  length: number,
  valueOf: (index: number) => number,
  cost = 1,
): Promise<Float64Array> {
  const out = new Float64Array(length);
  await forEach(length, (i) => (out[i] = valueOf(i)), cost);
  return out;
}

/** The numbers from `first` up to `end` that pass. */
export async function indicesWhere(
  first: number,
  end: number,
  test: (index: number) => boolean,
): Promise<Int32Array> {
  const out = new Int32Array(end - first);
  let count = 0;
  await forEach(out.length, (i) => {
    if (test(first + i)) out[count++] = first + i;
  });
  return out.slice(0, count);
}

/** The parts, end to end, in a new array of that `Type`. */
export async function concatenate<T extends Float32Array | Float64Array | Uint8Array | Int8Array>(
  parts: readonly T[],
  Type: new (length: number) => T,
): Promise<T> {
  const whole = new Type(totalLength(parts));
  let at = 0;
  for (const part of parts) {
    await inSlices(part.length, (first, end) => {
      whole.set(part.subarray(first, end), at + first);
    });
    at += part.length;
  }
  return whole;
}
