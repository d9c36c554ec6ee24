// Copies the caller's data for another thread. One structured clone of a large field would hold up the event loop.
import { concatenate } from '../../core/loops.js';
import { checkMemory } from '../../core/memory.js';
import { TAKE_LESS } from '../data/limits.js';

/** Arrays of more bytes than this are copied in slices, and then moved. */
const LARGE = 2 ** 16;

/** Adds the buffers of the copies to `moved`. Methods are left out. What is met twice is copied once. */
export async function copied(
  value: unknown,
  moved: ArrayBuffer[],
  known = new Map<object, unknown>(),
): Promise<unknown> {
  if (typeof value !== 'object' || value === null) return typeof value === 'function' ? undefined : value;
  if (known.has(value)) return known.get(value);
  if (Array.isArray(value) && typeof value[0] === 'number') return value;
  if (ArrayBuffer.isView(value)) {
    // Posting copies a small array, unless its memory is shared.
    if (value.buffer.byteLength <= LARGE && !(value.buffer instanceof SharedArrayBuffer)) return value;
    checkMemory('a copy of the data', value.byteLength, TAKE_LESS);
    const copy = await concatenate([value as Float32Array], value.constructor as typeof Float32Array);
    if (copy.byteLength > LARGE) moved.push(copy.buffer as ArrayBuffer);
    return known.set(value, copy).get(value);
  }
  const copy = (Array.isArray(value) ? [] : {}) as Record<string, unknown>;
  known.set(value, copy);
  for (const [key, item] of Object.entries(value)) copy[key] = await copied(item, moved, known);
  return copy;
}
