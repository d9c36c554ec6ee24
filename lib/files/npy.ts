// NumPy's .npy format, on npyjs, with the checks and layouts that it leaves out.
import { dump, parse } from 'npyjs';
import { InputError } from '../core/errors.js';
import { inSlices } from '../core/tasks.js';

export interface NdArray {
  shape: readonly number[];
  /** Text must be ASCII, as npyjs garbles what is beyond 16 bits. */
  data: Float32Array | Float64Array | Int32Array | string;
}

export interface ParsedArray {
  shape: number[];
  dtype: string;
  /** In row-major order. */
  data: ArrayLike<number | bigint | boolean | string>;
}

export function isNpy(bytes: Buffer): boolean {
  return bytes.toString('latin1', 0, 6) === '\x93NUMPY';
}

/** The file in two parts. The second is the array's own memory. */
export function encodeNpy({ data, shape }: NdArray): Uint8Array[] {
  if (typeof data === 'string') return [new Uint8Array(dump([data], []))];
  const header = new Uint8Array(dump(data.subarray(0, 0), [...shape]));
  return [header, new Uint8Array(data.buffer, data.byteOffset, data.byteLength)];
}

async function rowMajor(data: ParsedArray['data'], shape: number[]): Promise<Float64Array> {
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

/** Numbers are used where they lie, if the bytes have a buffer to themselves. */
export async function decodeNpy(bytes: Uint8Array): Promise<ParsedArray> {
  const own = bytes.byteLength === bytes.buffer.byteLength ? bytes : new Uint8Array(bytes);
  const file = Buffer.from(own.buffer);
  // npyjs passes every character of a text as an argument, so a long one would overflow the stack.
  const text = /'<U\d+'.*'shape': ?\(\).*\n/.exec(file.toString('latin1', 0, 256));
  if (text) {
    const points = new Uint32Array(own.buffer.slice(text.index + text[0].length));
    return {
      shape: [],
      dtype: 'U',
      data: [Array.from(points, (point) => String.fromCodePoint(point)).join('')],
    };
  }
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
