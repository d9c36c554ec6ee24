// Puts limits and checks on zarrita's decompression. Its registry here is the file thread's own.
import { unzipSync } from 'node:zlib';
import { registry } from 'zarrita';
import { InputError } from '../../../core/errors.js';
import { asBuffer } from '../../../files/files.js';
import { CUT_SHORT } from './types.js';

/** Of one chunk, stored or unpacked. */
export const MOST_CHUNK_BYTES = 2 ** 30;

// zarrita inflates through a stream, which sets no limit on what comes out.
const inflater = {
  kind: 'bytes_to_bytes',
  decode: (bytes: Uint8Array) => new Uint8Array(unzipSync(bytes, { maxOutputLength: MOST_CHUNK_BYTES })),
};
for (const name of ['gzip', 'zlib', 'numcodecs.gzip', 'numcodecs.zlib'])
  registry.set(name, () => Promise.resolve({ fromConfig: () => inflater } as never));

/** Where a Blosc header gives the chunk's sizes: unpacked, and as it is stored. */
const BloscAt = { unpacked: 4, stored: 12, end: 16 };

// Blosc trusts its header, and so reads past the end of a chunk that is cut short.
const loadBlosc = registry.get('blosc');
for (const name of ['blosc', 'numcodecs.blosc']) {
  registry.set(name, async () => {
    const blosc = (await loadBlosc?.())?.fromConfig({}, {} as never) as typeof inflater;
    const decode = (chunk: Uint8Array): Uint8Array => {
      const bytes = asBuffer(chunk);
      const isWhole = bytes.length >= BloscAt.end && bytes.readUInt32LE(BloscAt.stored) <= bytes.length;
      if (!isWhole || bytes.readUInt32LE(BloscAt.unpacked) > MOST_CHUNK_BYTES)
        throw new InputError(CUT_SHORT);
      return blosc.decode(chunk);
    };
    return { fromConfig: () => ({ ...inflater, decode }) };
  });
}
