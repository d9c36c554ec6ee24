// What the two NetCDF formats have in common.
import { LimitError } from '../../../core/errors.js';
import { checkMemory } from '../../../core/memory.js';
import { checkValues, fieldLimits, TAKE_LESS } from '../../data/limits.js';
import type { Field } from '../../data/types.js';

/** 64-bit integers are held as doubles. */
export type Numbers =
  Int8Array | Uint8Array | Int16Array | Uint16Array | Int32Array | Uint32Array | Float32Array | Float64Array;

export type Attributes = Partial<Record<string, string | Numbers>>;

export interface Header {
  name: string;
  dimensions: string[];
  shape: number[];
  attributes: Attributes;
}

/** A numeric variable in an open file. */
export interface Variable extends Header {
  /** The stored values from `start` up to `end` along each dimension. */
  read: (ranges: [start: number, end: number][]) => Numbers;
}

/** Doubles, in the library's heap and in two copies. */
export const READ_BYTES = 24;

export function readWhole({ name, shape, read }: Variable): Numbers {
  checkShape(name, shape, READ_BYTES);
  return read(shape.map((length) => [0, length]));
}

export interface OpenFile extends Disposable {
  attributes: Attributes;
  variables: Map<string, Variable>;
}

export interface Stored extends Header {
  data: Numbers;
}

/** The names of the dimensions that play each part. */
export type Roles = Record<'time' | 'y' | 'x', string>;

/** What a filled file keeps of its input. */
export interface Metadata {
  dimensions: string[];
  roles: Roles;
  attributes: Attributes;
  globals: Attributes;
  /** Coordinates, their bounds and the grid mapping. */
  companions: Stored[];
}

export interface NetcdfField extends Field {
  name: string;
  times: Float64Array;
  metadata: Metadata;
}

export const textOf = (attributes: Attributes | undefined, name: string): string | undefined =>
  typeof attributes?.[name] === 'string' ? attributes[name].trim() : undefined;

/** The variables that an attribute lists. */
export const namesIn = (attributes: Attributes, name: string): string[] =>
  textOf(attributes, name)?.split(/:?\s+/) ?? [];

export const product = (shape: readonly number[]): number => shape.reduce((a, b) => a * b, 1);

export const CUT_SHORT = 'it is cut short or damaged. Copy or download it again';

/** A small file can claim any shape, so this comes before anything of that shape is made. */
export function checkShape(name: string, shape: readonly number[], bytesEach: number): void {
  if (shape.some((length) => length > fieldLimits.cells))
    throw new LimitError(
      `${name} is ${shape.join(' x ')}, past the limit of ${fieldLimits.cells} along a side`,
    );
  checkValues(product(shape));
  checkMemory(name, bytesEach * product(shape), TAKE_LESS);
}

/** How far apart the neighbours along each dimension are. */
export const stridesOf = (shape: readonly number[]): number[] =>
  shape.map((_, axis) => product(shape.slice(axis + 1)));

export const alike = (values: Numbers, length: number): Numbers =>
  new (values.constructor as new (length: number) => Numbers)(length);

/** Picks values by a list of offsets for each axis of the result. */
export function pick(values: Numbers, offsets: readonly (readonly number[])[]): Numbers {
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
