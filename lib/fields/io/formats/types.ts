// What every format of fields is read as, and written from: NetCDF's variables, dimensions and attributes.
import { LimitError } from '../../../core/errors.js';
import { checkMemory } from '../../../core/memory.js';
import { checkValues, fieldLimits, TAKE_LESS } from '../../data/limits.js';
import { product, type Numbers, type Ranges } from './blocks.js';

export type Attributes = Partial<Record<string, string | Numbers>>;

export interface Header {
  name: string;
  dimensions: string[];
  shape: number[];
  attributes: Attributes;
}

/** A numeric variable in an open file. */
export interface Variable extends Header {
  /** The stored values of a block, which may be empty. */
  read: (ranges: Ranges) => Numbers | Promise<Numbers>;
}

/** In a file with groups, variables and dimensions are named by their paths, such as `Grid/lat`. */
export interface Contents {
  attributes: Attributes;
  variables: Map<string, Variable>;
}

export type OpenFile = Contents & Partial<Disposable>;

export interface Stored extends Header {
  data: Numbers;
}

export const CUT_SHORT = 'it is cut short or damaged. Copy or download it again';
/** Doubles, in the library's heap and in two copies. */
export const READ_BYTES = 24;
export const MOST_DIMENSIONS = 32;
/** In one file, with its groups. */
const MOST_VARIABLES = 2 ** 12;
/** How deep groups are searched. */
export const DEEPEST_GROUP = 3;

/** A small file can claim any shape, so this comes before anything of that shape is made. */
export function checkShape(name: string, shape: readonly number[], bytesEach: number): void {
  if (shape.some((length) => length > fieldLimits.cells))
    throw new LimitError(
      `${name} is ${shape.join(' x ')}, past the limit of ${fieldLimits.cells} along a side`,
    );
  checkValues(product(shape));
  checkMemory(name, bytesEach * product(shape), TAKE_LESS);
}

export function checkVariables(count: number): void {
  if (count > MOST_VARIABLES) throw new LimitError(`it is past the limit of ${MOST_VARIABLES} variables`);
}

export const wholeOf = (shape: readonly number[]): Ranges => shape.map((length) => [0, length]);

export async function readWhole({ name, shape, read }: Variable): Promise<Numbers> {
  checkShape(name, shape, READ_BYTES);
  return read(wholeOf(shape));
}

export const textOf = (attributes: Attributes | undefined, name: string): string | undefined =>
  typeof attributes?.[name] === 'string' ? attributes[name].trim() : undefined;

/** An attribute's numbers, which some producers write as text. */
export function numbersIn(attributes: Attributes, name: string): number[] {
  const value = attributes[name] ?? [];
  if (typeof value !== 'string') return Array.from(value);
  return value
    .split(/[\s,]+/)
    .map(parseFloat)
    .filter(Number.isFinite);
}

export const withoutGroup = (path: string): string => path.slice(path.lastIndexOf('/') + 1);

/** The variables that an attribute lists. */
export const namesIn = (attributes: Attributes, name: string): string[] =>
  textOf(attributes, name)?.split(/:?\s+/).map(withoutGroup) ?? [];

export const without = (attributes: Attributes, names: readonly string[]): Attributes =>
  Object.fromEntries(Object.entries(attributes).filter(([name]) => !names.includes(name)));

/** Whether these are the attributes of a grid mapping, which is how CF states a projection. */
export const isMapping = (attributes: Attributes): boolean =>
  ['grid_mapping_name', 'crs_wkt', 'spatial_ref', 'epsg_code', 'geotiff_keys'].some(
    (name) => name in attributes,
  );

/** A grid mapping has no value that matters, so it is a number here even where the file makes it text. */
export const mappingVariable = (name: string, attributes: Attributes): Variable => ({
  name,
  dimensions: [],
  shape: [],
  attributes: without(attributes, ['_FillValue']),
  read: () => Int32Array.of(0),
});

/** What the NetCDF library writes where nothing was stored. */
export const DEFAULT_FILLS: Record<string, number> = {
  Int8Array: -127,
  Uint8Array: 255,
  Int16Array: -32767,
  Uint16Array: 65535,
  Int32Array: -2147483647,
  Uint32Array: 4294967295,
  Float32Array: 9.969209968386869e36,
  Float64Array: 9.969209968386869e36,
};

/** The `_FillValue` of a variable whose format has no default ones, so that every value is data. */
export const NO_FILL = new Int32Array();
