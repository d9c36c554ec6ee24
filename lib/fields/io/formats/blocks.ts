// Arrays of several dimensions, held flat with the last dimension running fastest.

/** 64-bit integers are held as doubles. */
export type Numbers =
  Int8Array | Uint8Array | Int16Array | Uint16Array | Int32Array | Uint32Array | Float32Array | Float64Array;

export type Floats = Float32Array | Float64Array;

/** A block of an array: from `start` up to `end` along each dimension. */
export type Ranges = [start: number, end: number][];

export const product = (shape: readonly number[]): number => shape.reduce((a, b) => a * b, 1);

export const lengthsOf = (ranges: Ranges): number[] => ranges.map(([start, end]) => end - start);

/** How far apart the neighbours along each dimension are. */
export const stridesOf = (shape: readonly number[]): number[] =>
  shape.map((_, axis) => product(shape.slice(axis + 1)));

export const alike = <T extends Numbers>(values: T, length: number): T =>
  new (values.constructor as new (length: number) => T)(length);

export const narrowed = (values: Numbers | BigInt64Array | BigUint64Array): Numbers =>
  values instanceof BigInt64Array || values instanceof BigUint64Array
    ? Float64Array.from<bigint>(values, Number)
    : values;

/** Picks values by a list of offsets for each axis of the result. */
export function pick<T extends Numbers>(values: T, offsets: readonly (readonly number[])[]): T {
  const out = alike(values, product(offsets.map(({ length }) => length)));
  let at = 0;
  const walk = (axis: number, base: number): void => {
    const list = offsets.at(axis) ?? [0];
    if (axis < offsets.length - 1) for (const offset of list) walk(axis + 1, base + offset);
    else for (let i = 0; i < list.length; i++) out[at++] = values[base + list[i]];
  };
  walk(0, 0);
  return out;
}

export interface Block {
  data: Numbers;
  /** Where it lies in the whole array. */
  ranges: Ranges;
  strides?: readonly number[];
}

/** Copies the values at the places that two blocks of one array share. */
export function copyOverlap(from: Block, to: Block): void {
  const fromStrides = from.strides ?? stridesOf(lengthsOf(from.ranges));
  const toStrides = to.strides ?? stridesOf(lengthsOf(to.ranges));
  const walk = (axis: number, source: number, target: number): void => {
    const start = Math.max(from.ranges[axis][0], to.ranges[axis][0]);
    const end = Math.min(from.ranges[axis][1], to.ranges[axis][1]);
    const isLast = axis === to.ranges.length - 1;
    source += (start - from.ranges[axis][0]) * fromStrides[axis];
    target += (start - to.ranges[axis][0]) * toStrides[axis];
    for (let i = start; i < end; i++, source += fromStrides[axis], target += toStrides[axis]) {
      if (isLast) to.data[target] = from.data[source];
      else walk(axis + 1, source, target);
    }
  };
  if (to.ranges.length === 0) to.data[0] = from.data[0];
  else walk(0, 0, 0);
}
