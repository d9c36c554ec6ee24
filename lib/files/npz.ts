// NumPy's .npz format: a zip of .npy files. They pass through in pieces, so that the event loop can turn.
import { Readable } from 'node:stream';
import { crc32 } from 'node:zlib';
import { sum, totalLength } from '../core/arrays.js';
import { InputError, LimitError } from '../core/errors.js';
import { limits } from '../core/limits.js';
import { concatenate } from '../core/loops.js';
import { checkMemory } from '../core/memory.js';
import { breathe, runs } from '../core/tasks.js';
import { asBuffer } from './files.js';
import { decodeNpy, encodeNpy, type NdArray, type ParsedArray } from './npy.js';

const PIECE = 2 ** 18;

function* piecesOf(parts: readonly Uint8Array[]): Generator<Buffer> {
  for (const part of parts) {
    for (const [first, end] of runs(part.length, PIECE)) yield asBuffer(part.subarray(first, end));
  }
}

/** Floats gain little from harder compression. The date is fixed, so that the same arrays give the same bytes. */
const ENTRY = { compressionLevel: 1, mtime: new Date(2000, 0, 1), forceDosTimestamp: true };

export async function zipArrays(arrays: Record<string, NdArray>): Promise<AsyncIterable<Uint8Array>> {
  const { ZipFile } = await import('yazl');
  const zip = new ZipFile();
  for (const [name, array] of Object.entries(arrays)) {
    await breathe();
    const parts = encodeNpy(array);
    // A stream costs more than compressing a small array does.
    if (totalLength(parts) <= PIECE) {
      zip.addBuffer(Buffer.concat(parts), `${name}.npy`, ENTRY);
      continue;
    }
    zip.addReadStreamLazy(`${name}.npy`, ENTRY, (give) => {
      give(null, Readable.from(piecesOf(parts)));
    });
  }
  zip.end();
  return zip.outputStream as AsyncIterable<Buffer>;
}

export async function encodeNpz(arrays: Record<string, NdArray>): Promise<Uint8Array> {
  const pieces: Uint8Array[] = [];
  for await (const piece of await zipArrays(arrays)) pieces.push(piece);
  return asBuffer(await concatenate(pieces, Uint8Array));
}

/** `limitOf` gives the most bytes that an array of some name may unpack to. */
export async function decodeNpz(
  bytes: Uint8Array,
  limitOf: (name: string) => number = () => limits.modelBytes,
): Promise<Partial<Record<string, ParsedArray>>> {
  const { fromBufferPromise } = await import('yauzl');
  const zip = await fromBufferPromise(asBuffer(bytes));
  const entries = [];
  for await (const entry of zip.eachEntry()) if (entry.fileName.endsWith('.npy')) entries.push(entry);
  const unpacked = sum(entries.map(({ uncompressedSize }) => uncompressedSize));
  if (unpacked > limits.modelBytes)
    throw new LimitError(`it unpacks to ${unpacked} bytes, past the limit of ${limits.modelBytes}`);
  for (const { fileName, uncompressedSize } of entries) {
    const limit = limitOf(fileName.slice(0, -4));
    if (uncompressedSize > limit)
      throw new LimitError(`${fileName} unpacks to ${uncompressedSize} bytes, past the limit of ${limit}`);
  }
  checkMemory('the model', unpacked, 'Free some');

  const arrays: [string, ParsedArray][] = [];
  for (const entry of entries) {
    const file = Buffer.alloc(entry.uncompressedSize);
    let at = 0;
    let checksum = 0;
    for await (const piece of (await zip.openReadStreamPromise(entry)) as AsyncIterable<Buffer>) {
      await breathe();
      at += piece.copy(file, at);
      checksum = crc32(piece, checksum);
    }
    if (checksum !== entry.crc32) throw new InputError(`${entry.fileName} fails its checksum`);
    arrays.push([entry.fileName.slice(0, -4), await decodeNpy(file)]);
  }
  return Object.fromEntries(arrays);
}
