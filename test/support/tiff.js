import { execFileSync } from 'node:child_process';
import { needing } from './programs.js';

/** For tests that need GDAL's programs (Debian's gdal-bin). */
export const withGdal = needing('gdal_translate').test;

/** Runs a program and gives what it prints. A warning counts as a failure. */
export function run(program, ...args) {
  const script = 'exec 3>&1; said=$("$@" 2>&1 >&3) && [ -z "$said" ] || { echo "$said" >&2; exit 1; }';
  const env = { ...process.env, GDAL_PAM_ENABLED: 'NO' };
  return execFileSync('sh', ['-c', script, 'sh', program, ...args.flat().map(String)], {
    encoding: 'utf8',
    env,
  });
}

const bytesOf = (array) => Buffer.from(array.buffer, array.byteOffset, array.byteLength);

/** Text, doubles, or else 32-bit integers. */
function fieldOf(value) {
  if (typeof value === 'string')
    return { type: 2, count: value.length + 1, bytes: Buffer.from(`${value}\0`) };
  const array = value instanceof Float64Array ? value : Uint32Array.from([value].flat());
  return { type: array === value ? 12 : 4, count: array.length, bytes: bytesOf(array) };
}

/** An uncompressed TIFF. Each page has its `samples`, with a pixel's bands together, and `tags` by their numbers. */
export function tiff(...pages) {
  let file = Buffer.from('II*\0\0\0\0\0', 'latin1');
  let link = 4;
  const append = (bytes) => {
    const at = file.length;
    file = Buffer.concat([file, bytes], at + bytes.length + (bytes.length % 2));
    return at;
  };
  for (const { width, height, samples, tags, unsorted } of pages) {
    const bands = samples.length / (width * height);
    const kind = samples.constructor.name;
    const each = (value) => new Array(bands).fill(value);
    const usual = {
      256: width,
      257: height,
      258: each(8 * samples.BYTES_PER_ELEMENT),
      259: 1,
      262: 1,
      273: append(bytesOf(samples)),
      277: bands,
      278: height,
      279: samples.byteLength,
      339: each(kind.startsWith('Float') ? 3 : kind.startsWith('Int') ? 2 : 1),
    };
    const entries = Object.entries({ ...usual, ...tags }).map(([tag, value]) => {
      const { type, count, bytes } = fieldOf(value);
      const entry = bytesOf(
        Uint32Array.of(Number(tag) + type * 2 ** 16, count, bytes.length > 4 ? append(bytes) : 0),
      );
      if (bytes.length <= 4) bytes.copy(entry, 8);
      return entry;
    });
    if (unsorted) entries.reverse();
    const at = append(Buffer.concat([bytesOf(Uint16Array.of(entries.length)), ...entries, Buffer.alloc(4)]));
    file.writeUInt32LE(at, link);
    link = file.length - 4;
  }
  return file;
}

/** The tags of a grid of latitude and longitude, by its north-west corner. */
export const inDegrees = (west, north, step) => ({
  33550: Float64Array.of(step, step, 0),
  33922: Float64Array.of(0, 0, 0, west, north, 0),
  34735: [1, 1, 0, 2, 1024, 0, 1, 2, 2048, 0, 1, 4326],
});
