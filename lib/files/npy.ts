// NumPy's .npy format, on npyjs, with the checks and layouts that it leaves out.
import { dump, parse } from 'npyjs';
import { InputError, LimitError } from '../core/errors.js';
import { checkMemory } from '../core/memory.js';
import { inSlices, runs } from '../core/tasks.js';

/** In characters. A text is parsed as JSON, whose objects take many times its size. */
export const LONGEST_TEXT = 2 ** 24;
/** What a character may take, as a string and as what is parsed from it. */
const CHARACTER_BYTES = 24;
/** The characters that are passed as arguments at once. */
const TEXT_PIECE = 2 ** 12;
/** The magic string, the version and the header's length come first, in at most this many bytes. */
const PREAMBLE_BYTES = 12;
const LONGEST_HEADER = 2 ** 16;

function checkText(length: number): void {
  if (length > LONGEST_TEXT)
    throw new LimitError(`a text has ${length} characters, past the limit of ${LONGEST_TEXT}`);
}

export interface NdArray {
  shape: readonly number[];
  /** Text must be ASCII, as npyjs garbles what is beyond 16 bits. */
  data: Float32Array | Float64Array | Int32Array | string;
}

export interface ParsedArray {
  shape: number[];
  dtype: string;
  /** In row-major order. */
  data: ArrayLike<number | bigint | string>;
}

export function isNpy(bytes: Buffer): boolean {
  return bytes.toString('latin1', 0, 6) === '\x93NUMPY';
}

/** The file in two parts. The second is the array's own memory. */
export function encodeNpy({ data, shape }: NdArray): Uint8Array[] {
  if (typeof data === 'string') {
    checkText(data.length);
    return [new Uint8Array(dump([data], []))];
  }
  const header = new Uint8Array(dump(data.subarray(0, 0), [...shape]));
  return [header, new Uint8Array(data.buffer, data.byteOffset, data.byteLength)];
}

async function rowMajor(data: ParsedArray['data'], shape: number[]): Promise<Float64Array> {
  checkMemory('its values', 8 * data.length, 'Free some');
  const values = new Float64Array(data.length);
  const copy = (first: number, end: number): void => {
    for (let index = first; index < end; index++) {
      let source = 0;
      for (let axis = shape.length - 1, rest = index; axis >= 0; rest = Math.floor(rest / shape[axis--]))
        source = source * shape[axis] + (rest % shape[axis]);
      values[index] = Number(data[source]);
    }
  };
  await inSlices(data.length, copy, { cost: 4 });
  return values;
}

/** npyjs passes every character of a text as an argument, so a long one would overflow the stack. */
function decodeText(body: Buffer): ParsedArray {
  const length = Math.floor(body.length / 4);
  checkText(length);
  checkMemory('a text', CHARACTER_BYTES * length, 'Free some');
  const points = new Uint32Array(new Uint8Array(body).buffer, 0, length);
  const pieces = Array.from(runs(length, TEXT_PIECE), ([first, end]) =>
    String.fromCodePoint(...points.subarray(first, end)),
  );
  return { shape: [], dtype: 'U', data: [pieces.join('')] };
}

async function swapBytes(body: Buffer, each: number): Promise<void> {
  if (![2, 4, 8].includes(each)) return;
  await inSlices(Math.floor(body.length / each), (first, end) =>
    body.subarray(first * each, end * each)[`swap${(8 * each) as 16 | 32 | 64}`](),
  );
}

/** Numbers are used where they lie, and may be changed there, if the bytes have a buffer to themselves. */
export async function decodeNpy(bytes: Uint8Array): Promise<ParsedArray> {
  const own = bytes.byteLength === bytes.buffer.byteLength ? bytes : new Uint8Array(bytes);
  const file = Buffer.from(own.buffer);
  const header = file.toString(
    'latin1',
    0,
    file.subarray(0, LONGEST_HEADER).indexOf('\n', PREAMBLE_BYTES) + 1,
  );
  const type = /'descr'\s*:\s*'([<>|])([a-zA-Z])(\d+)'/.exec(header);
  if (!type) throw new InputError('it holds no plain array of numbers');
  const [entry, order, kind, size] = type;
  const body = file.subarray(header.length);
  if (kind === 'U') {
    if (!/'shape'\s*:\s*\(\)/.test(header)) throw new InputError('it holds a list of texts');
    return decodeText(body);
  }
  // npyjs reads only little-endian numbers, and makes of booleans a list that may not fit in the heap.
  if (order === '>') await swapBytes(body, Number(size));
  file.write(kind === 'b' ? '<u' : '<', type.index + entry.lastIndexOf(order), 'latin1');
  const { data, shape, dtype, fortranOrder } = parse(own.buffer as ArrayBuffer);
  const values = data as unknown as ParsedArray['data'];
  const length = shape.reduce((product, side) => product * side, 1);
  if (dtype.startsWith('c')) throw new InputError('it holds complex numbers');
  if (values.length !== length || !shape.every((side) => Number.isInteger(side) && side >= 0)) {
    throw new InputError(
      `it holds ${values.length} values, but its shape (${shape.join(', ')}) needs ${length}`,
    );
  }
  return { shape, dtype, data: fortranOrder ? await rowMajor(values, shape) : values };
}
