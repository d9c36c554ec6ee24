// NetCDF-3: the classic, 64-bit offset and CDF-5 formats. netcdfjs is not used, because it misreads
// signed bytes and odd-sized records, needs the whole file in memory, and refuses CDF-5.
import { readSync } from 'node:fs';
import { sum } from '../../../core/arrays.js';
import { InputError } from '../../../core/errors.js';
import { lengthsOf, narrowed, product, stridesOf, type Numbers } from './blocks.js';
import {
  CUT_SHORT,
  isMapping,
  mappingVariable,
  MOST_DIMENSIONS,
  type Attributes,
  type Contents,
  type Variable,
} from './types.js';

/** By the format's type numbers. The second is text. */
const TYPES = [
  ...[undefined, Int8Array, Uint8Array, Int16Array, Int32Array, Float32Array, Float64Array],
  ...[Uint8Array, Uint16Array, Uint32Array, BigInt64Array, BigUint64Array],
];
const TEXT = 2;
/** Far more than a list in a header has. A damaged count would otherwise walk the whole file. */
const MOST_ITEMS = 2 ** 16;

const padded = (bytes: number): number => 4 * Math.ceil(bytes / 4);

function typeOf(number: number): NonNullable<(typeof TYPES)[number]> {
  const type = TYPES.at(number);
  if (!type) throw new InputError(CUT_SHORT);
  return type;
}

/** Takes over big-endian bytes that have a buffer to themselves. */
function decode(type: number, bytes: Buffer<ArrayBuffer>): Numbers {
  const Values = typeOf(type);
  if (Values.BYTES_PER_ELEMENT > 1) bytes[`swap${(8 * Values.BYTES_PER_ELEMENT) as 16 | 32 | 64}`]();
  return narrowed(new Values(bytes.buffer));
}

export function openClassic(descriptor: number, size: number): Contents {
  const fetch = (into: Buffer, offset: number, length: number, position: number): void => {
    if (position + length > size || readSync(descriptor, into, offset, length, position) < length)
      throw new InputError(CUT_SHORT);
  };
  let position = 0;
  const bytes = (length: number): Buffer<ArrayBuffer> => {
    if (position + length > size) throw new InputError(CUT_SHORT);
    const out = Buffer.alloc(length);
    fetch(out, 0, length, position);
    position += padded(length);
    return out;
  };
  const version = bytes(4)[3];
  const word = (): number => bytes(4).readUInt32BE();
  const long = (): number => Number(bytes(8).readBigUInt64BE());
  const count = version === 5 ? long : word;
  const text = (length = count()): string => bytes(length).toString().split('\0', 1)[0];
  const repeat = <T>(item: () => T): T[] => {
    const length = count();
    if (length > MOST_ITEMS) throw new InputError(CUT_SHORT);
    return Array.from({ length }, item);
  };
  const list = <T>(item: () => T): T[] => {
    word();
    return repeat(item);
  };
  const attributesOf = (): Attributes =>
    Object.fromEntries(
      list(() => {
        const name = text();
        const type = word();
        const length = count();
        return [
          name,
          type === TEXT ? text(length) : decode(type, bytes(length * typeOf(type).BYTES_PER_ELEMENT)),
        ];
      }),
    );

  const records = count();
  const dimensions = list(() => ({ name: text(), length: count() }));
  const attributes = attributesOf();
  const headers = list(() => {
    const name = text();
    const ids = repeat(count);
    const own = attributesOf();
    const type = word();
    // The size that the header states is wrong for large variables, so it is passed over.
    count();
    const begin = version === 1 ? word() : long();
    if (ids.length > MOST_DIMENSIONS || ids.some((id) => id >= dimensions.length))
      throw new InputError(CUT_SHORT);
    const axes = ids.map((id) => dimensions[id]);
    const record = axes.at(0)?.length === 0;
    const slab =
      product(axes.slice(Number(record)).map(({ length }) => length)) * typeOf(type).BYTES_PER_ELEMENT;
    return { name, axes, own, type, begin, record, slab };
  });
  // A record is padded only if it holds more than one variable.
  const slabs = headers.filter(({ record }) => record).map(({ slab }) => slab);
  const recordBytes = slabs.length === 1 ? slabs[0] : sum(slabs.map(padded));

  const variables = new Map<string, Variable>();
  for (const { name, axes, own, type, begin, record, slab } of headers) {
    const shape = axes.map(({ length }, axis) => (record && axis === 0 ? records : length));
    if (product(shape) > 0 && begin + (record ? (records - 1) * recordBytes : 0) + slab > size)
      throw new InputError(CUT_SHORT);
    if (type === TEXT) {
      if (isMapping(own)) variables.set(name, mappingVariable(name, own));
      continue;
    }
    const unit = typeOf(type).BYTES_PER_ELEMENT;
    const strides = stridesOf(shape).map((stride, axis) =>
      record && axis === 0 ? recordBytes : stride * unit,
    );
    const read: Variable['read'] = (ranges) => {
      const lengths = lengthsOf(ranges);
      const out = Buffer.alloc(product(lengths) * unit);
      let at = 0;
      const walk = (axis: number, from: number): void => {
        const whole =
          !(record && axis === 0) && lengths.every((length, i) => i <= axis || length === shape[i]);
        if (!whole)
          for (let i = ranges[axis][0]; i < ranges[axis][1]; i++) walk(axis + 1, from + i * strides[axis]);
        else {
          const length = product(lengths.slice(axis)) * unit;
          fetch(out, at, length, from + (axis < shape.length ? ranges[axis][0] * strides[axis] : 0));
          at += length;
        }
      };
      if (out.length > 0) walk(0, begin);
      return decode(type, out);
    };
    variables.set(name, { name, dimensions: axes.map((axis) => axis.name), shape, attributes: own, read });
  }
  return { attributes, variables };
}
