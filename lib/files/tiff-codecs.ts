// TIFF's compressions. geotiff's own decoders grow their output without bound, and its LZW loops for ever on
// some damaged data, so these take their place. Each fills at most the `size` bytes that a block should have.
import { inflateSync } from 'node:zlib';
import { InputError } from '../core/errors.js';

export type Decompress = (bytes: Uint8Array, size: number) => Uint8Array;

const CLEAR = 256;
const END = 257;
const FIRST_FREE = 258;
const MOST_CODES = 4096;

/** TIFF 6.0, section 13. A code's string is kept as a place in the output, where it has already been written. */
function unpackLzw(bytes: Uint8Array, size: number): Uint8Array {
  const out = new Uint8Array(size);
  const starts = new Uint32Array(MOST_CODES);
  const lengths = new Uint32Array(MOST_CODES);
  let free = FIRST_FREE;
  let written = 0;
  let previousLength = 0;
  for (let bit = 0; written < size;) {
    // Codes widen one code before they have to.
    const width = Math.min(12, 32 - Math.clz32(free + 1));
    if (bit + width > 8 * bytes.length) break;
    const at = Math.floor(bit / 8);
    const window = (bytes[at] << 16) | (bytes[at + 1] << 8) | bytes[at + 2];
    const code = (window >> (24 - (bit % 8) - width)) & ((1 << width) - 1);
    bit += width;
    if (code === END) break;
    if (code === CLEAR) {
      free = FIRST_FREE;
      previousLength = 0;
      continue;
    }
    if (previousLength > 0 && free < MOST_CODES) {
      starts[free] = written - previousLength;
      lengths[free++] = previousLength + 1;
    }
    if (code >= free) throw new InputError('its compressed data are damaged');
    previousLength = code < CLEAR ? 1 : lengths[code];
    if (code < CLEAR) out[written] = code;
    else for (let i = 0; i < previousLength; i++) out[written + i] = out[starts[code] + i];
    written += previousLength;
  }
  return out.subarray(0, written);
}

/** TIFF 6.0, section 9. */
function unpackBits(bytes: Uint8Array, size: number): Uint8Array {
  const out = new Uint8Array(size);
  let written = 0;
  for (let at = 0; at < bytes.length - 1 && written < size;) {
    const count = bytes[at++];
    if (count < 128) {
      const literal = bytes.subarray(at, at + Math.min(count + 1, size - written));
      out.set(literal, written);
      written += literal.length;
      at += literal.length;
    } else if (count > 128) {
      out.fill(bytes[at++], written, written + 257 - count);
      written += 257 - count;
    }
  }
  return out.subarray(0, written);
}

const inflate: Decompress = (bytes, size) => inflateSync(bytes, { maxOutputLength: size });

async function loadZstd(): Promise<Decompress> {
  const decoder = new (await import('zstddec')).ZSTDDecoder();
  await decoder.init();
  return (bytes, size) => decoder.decode(bytes, size);
}

/** By the value of the Compression tag. */
export const CODECS = new Map<number, () => Decompress | Promise<Decompress>>([
  [1, () => (bytes) => bytes],
  [5, () => unpackLzw],
  [8, () => inflate],
  [32946, () => inflate],
  [32773, () => unpackBits],
  [50000, loadZstd],
]);
