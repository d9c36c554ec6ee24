// NumPy's .npy format, on npyjs, with the checks and layouts that it leaves out.
import { dump, parse } from 'npyjs';

export interface NdArray {
  shape: readonly number[];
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

export function encodeNpy({ data, shape }: NdArray): Uint8Array {
  return new Uint8Array(dump(typeof data === 'string' ? [data] : data, [...shape]));
}

function rowMajor(data: ParsedArray['data'], shape: number[]): ParsedArray['data'] {
  return Float64Array.from({ length: data.length }, (_, index) => {
    let source = 0;
    for (let axis = shape.length - 1, rest = index; axis >= 0; rest = Math.floor(rest / shape[axis--])) {
      source = source * shape[axis] + (rest % shape[axis]);
    }
    return Number(data[source]);
  });
}

export function decodeNpy(bytes: Uint8Array): ParsedArray {
  const { data, shape, dtype, fortranOrder } = parse(new Uint8Array(bytes).buffer);
  const values = data as unknown as ParsedArray['data'];
  const length = shape.reduce((product, side) => product * side, 1);
  if (dtype.startsWith('c')) throw new Error('it holds complex numbers');
  if (values.length !== length || !shape.every((side) => Number.isInteger(side) && side >= 0)) {
    throw new Error(`it holds ${values.length} values, but its shape (${shape.join(', ')}) needs ${length}`);
  }
  return { shape, dtype, data: fortranOrder ? rowMajor(values, shape) : values };
}
