// Reads a local Zarr store, of version 2 or 3, on zarrita. Dimensions and gaps are named as xarray names them.
import { closeSync, constants, fstatSync, openSync, readdirSync, readSync, statSync } from 'node:fs';
import { join } from 'node:path';
import * as zarr from 'zarrita';
import * as z from 'zod/mini';
import { range } from '../../../core/arrays.js';
import { InputError, LimitError } from '../../../core/errors.js';
import { checkMemory } from '../../../core/memory.js';
import {
  alike,
  copyOverlap,
  lengthsOf,
  narrowed,
  product,
  stridesOf,
  type Numbers,
  type Ranges,
} from './blocks.js';
import {
  checkVariables,
  CUT_SHORT,
  DEEPEST_GROUP,
  isMapping,
  mappingVariable,
  MOST_DIMENSIONS,
  NO_FILL,
  type Attributes,
  type Contents,
  type Variable,
} from './types.js';
import { MOST_CHUNK_BYTES } from './zarr-codecs.js';

const MOST_METADATA_BYTES = 2 ** 24;
/** In one read. Chunks that were never written cost nothing to claim, and each takes a call to the system. */
const MOST_CHUNKS = 2 ** 18;

/** By the names of version 3, and by NumPy's codes of version 2. */
const TYPES: [RegExp, new (length: number) => Numbers][] = [
  [/^(int8|.i1)$/, Int8Array],
  [/^(uint8|bool|.[ub]1)$/, Uint8Array],
  [/^(int16|.i2)$/, Int16Array],
  [/^(uint16|.u2)$/, Uint16Array],
  [/^(int32|.i4)$/, Int32Array],
  [/^(uint32|.u4)$/, Uint32Array],
  [/^(float(16|32)|.f[24])$/, Float32Array],
  [/^(float64|u?int64|.[fiu]8)$/, Float64Array],
];

const nodeSchema = z.object({
  shape: z.optional(z.array(z.int().check(z.nonnegative())).check(z.maxLength(MOST_DIMENSIONS))),
  dtype: z.optional(z.unknown()),
  data_type: z.optional(z.unknown()),
  fill_value: z.optional(z.unknown()),
  compressor: z.optional(z.nullable(z.object({ id: z.string() }))),
  codecs: z.optional(z.array(z.object({ name: z.string() }))),
  dimension_names: z.optional(z.nullable(z.array(z.nullable(z.string())))),
  attributes: z.optional(z.record(z.string(), z.unknown())),
});
type Node = z.infer<typeof nodeSchema> & { version: 'v2' | 'v3'; text: string };

/** Part of a regular file, or all of it. Undefined if there is none. */
function readPart(path: string, limit: number, part?: zarr.RangeQuery): Uint8Array | undefined {
  if (!statSync(path, { throwIfNoEntry: false })) return undefined;
  const descriptor = openSync(path, constants.O_RDONLY | constants.O_NONBLOCK);
  try {
    const status = fstatSync(descriptor);
    const { offset, length } =
      part && 'suffixLength' in part
        ? { offset: status.size - part.suffixLength, length: part.suffixLength }
        : (part ?? { offset: 0, length: status.size });
    if (!status.isFile() || offset < 0 || offset + length > status.size) throw new InputError(CUT_SHORT);
    if (length > limit) throw new LimitError(`${path} has ${length} bytes, past the limit of ${limit}`);
    const bytes = new Uint8Array(length);
    readSync(descriptor, bytes, 0, length, offset);
    return bytes;
  } finally {
    closeSync(descriptor);
  }
}

/** Python writes NaN and Infinity bare, which JSON does not allow. */
function readJson(path: string): string | undefined {
  const bytes = readPart(path, MOST_METADATA_BYTES);
  const quoted = (token: string): string => (token.startsWith('"') ? token : `"${token}"`);
  return (
    bytes &&
    Buffer.from(bytes)
      .toString()
      .replace(/"[^"\\]*(?:\\.[^"\\]*)*"?|NaN|-?Infinity/g, quoted)
  );
}

/** NumPy's dates are 64-bit counts from 1970, and are read as such. */
const DATE_TYPE = /"([<>])M8\[(\w+)\]"/;

function storeOf(root: string): zarr.Readable {
  return {
    get(key) {
      if (!/\/(\.zarray|zarr\.json)$/.test(key)) return readPart(join(root, key), MOST_CHUNK_BYTES);
      const text = readJson(join(root, key))?.replace(DATE_TYPE, '"$1i8"');
      return text === undefined ? undefined : Buffer.from(text);
    },
    getRange: (key, part) => readPart(join(root, key), MOST_CHUNK_BYTES, part),
  };
}

function nodeAt(folder: string): Node | undefined {
  const parse = (text: string, more?: object): z.infer<typeof nodeSchema> => {
    const { data } = nodeSchema.safeParse({ ...JSON.parse(text), ...more });
    if (!data) throw new InputError(CUT_SHORT);
    return data;
  };
  const newer = readJson(join(folder, 'zarr.json'));
  if (newer !== undefined) return { ...parse(newer), version: 'v3', text: newer };
  const older = readJson(join(folder, '.zarray')) ?? readJson(join(folder, '.zgroup'));
  if (older === undefined) return undefined;
  const attributes = readJson(join(folder, '.zattrs')) ?? '{}';
  return {
    ...parse(older, { attributes: JSON.parse(attributes) as unknown }),
    version: 'v2',
    text: attributes + older,
  };
}

function attributesOf({ attributes = {}, text }: Node): Attributes {
  const converted = Object.entries(attributes).flatMap(([name, value]): [string, string | Numbers][] => {
    const list: unknown[] = [value].flat();
    if (name === '_ARRAY_DIMENSIONS' || list.length === 0) return [];
    if (list.every((one) => typeof one === 'string')) return [[name, list.join(' ')]];
    if (!list.every((one) => typeof one === 'number')) return [];
    // The type of a valid range says whether it is packed, and JSON shows it only by a decimal point.
    const isWhole = list.every((one) => one === (one | 0)) && !/^(scale_factor|add_offset)$/.test(name);
    const hasPoint = name.startsWith('valid_') && /"valid_(min|max|range)": ?[[\s]*-?\d+\./.test(text);
    return [[name, (isWhole && !hasPoint ? Int32Array : Float64Array).from(list)]];
  });
  return Object.fromEntries(converted);
}

/** In version 2 the fill value marks gaps. In version 3 an attribute does, which for floats is a double in base64. */
function fillOf({ version, fill_value: fill, attributes }: Node): number | undefined {
  const stated = attributes?._FillValue ?? (version === 'v2' ? fill : undefined);
  if (typeof stated === 'number') return stated;
  return typeof stated === 'string' && /^[\w+/]{11}=$/.test(stated)
    ? Buffer.from(stated, 'base64').readDoubleLE()
    : undefined;
}

/** zarrita's own reading opens every chunk at once, and takes one that is cut short for whole. */
async function readBlock(array: zarr.Array<zarr.DataType>, empty: Numbers, ranges: Ranges): Promise<Numbers> {
  const { chunks } = array;
  if (chunks.length !== ranges.length || !chunks.every((side) => Number.isInteger(side) && side > 0))
    throw new InputError(CUT_SHORT);
  const chunkBytes = product(chunks) * empty.BYTES_PER_ELEMENT;
  if (chunkBytes > MOST_CHUNK_BYTES)
    throw new LimitError(`a chunk has ${chunkBytes} bytes, past the limit of ${MOST_CHUNK_BYTES}`);
  checkMemory('a chunk', 3 * chunkBytes, 'Free some');
  const touched: Ranges = ranges.map(([start, end], axis) => [
    Math.floor(start / chunks[axis]),
    Math.ceil(end / chunks[axis]),
  ]);
  const counts = lengthsOf(touched);
  if (product(counts) > MOST_CHUNKS)
    throw new LimitError(
      `it needs ${product(counts)} chunks at once, past the limit of ${MOST_CHUNKS}. Give it larger chunks`,
    );
  const strides = stridesOf(counts);
  const data = alike(empty, product(lengthsOf(ranges)));
  for (let i = 0; i < product(counts); i++) {
    const place = touched.map(([first], axis) => first + (Math.floor(i / strides[axis]) % counts[axis]));
    const chunk = await array.getChunk(place).catch(explain);
    const values = ArrayBuffer.isView(chunk.data)
      ? narrowed(chunk.data as Numbers)
      : Uint8Array.from(chunk.data as Iterable<number>);
    if (values.length !== product(chunks)) throw new InputError(CUT_SHORT);
    const covered: Ranges = place.map((index, axis) => [index * chunks[axis], (index + 1) * chunks[axis]]);
    copyOverlap({ data: values, ranges: covered, strides: chunk.stride }, { data, ranges });
  }
  return data;
}

function explain(cause: unknown): never {
  if (zarr.isZarritaError(cause, 'UnknownCodecError', 'UnsupportedError'))
    throw new InputError(`${cause.message}. Write it again with xarray's usual encoding`, { cause });
  throw zarr.isZarritaError(cause) ? new InputError(CUT_SHORT, { cause }) : cause;
}

function variableOf(root: string, name: string, node: Node, shape: number[]): Variable | undefined {
  const attributes = attributesOf(node);
  if (isMapping(attributes)) return mappingVariable(name, attributes);
  const dateUnit = DATE_TYPE.exec(node.text)?.[2];
  const type = dateUnit ? 'int64' : JSON.stringify(node.dtype ?? node.data_type).slice(1, -1);
  const Values = TYPES.find(([names]) => names.test(type))?.[1];
  if (!Values) return undefined;
  if (dateUnit) attributes.units = `${dateUnit === 'm' ? 'minutes' : dateUnit} since 1970-01-01`;
  const stated = node.dimension_names ?? node.attributes?._ARRAY_DIMENSIONS;
  const dimensions = range(shape.length).map((axis) => {
    const given: unknown = Array.isArray(stated) && stated[axis];
    return typeof given === 'string' ? given : `dim${axis}_${shape[axis]}`;
  });
  // Zarr's usual fill value is 0, which on an axis is a place or a time like any other.
  const fill = dimensions.length === 1 && name.endsWith(dimensions[0]) ? undefined : fillOf(node);
  const empty = new Values(0);
  const noFill = Values === Float32Array || Values === Float64Array ? undefined : NO_FILL;
  attributes._FillValue = fill === undefined ? noFill : alike(empty, 1).fill(fill);
  const read = async (ranges: Ranges): Promise<Numbers> => {
    if (lengthsOf(ranges).includes(0)) return empty;
    const location = zarr.root(storeOf(join(root, name)));
    const opening =
      node.version === 'v2'
        ? zarr.open.v2(location, { kind: 'array', attrs: false })
        : zarr.open.v3(location, { kind: 'array' });
    return readBlock(await opening.catch(explain), empty, ranges);
  };
  return { name, dimensions, shape, attributes, read };
}

export function openZarr(root: string): Contents {
  const top = nodeAt(root);
  if (!top) throw new InputError('it is a folder, and no Zarr store. Name a file');
  if (top.shape)
    throw new InputError('it is one array of a Zarr store, without its coordinates. Name the store');
  const variables = new Map<string, Variable>();
  let nodes = 0;
  const visit = (prefix: string, depth: number): void => {
    for (const entry of readdirSync(join(root, prefix)).sort()) {
      const name = prefix + entry;
      const node = statSync(join(root, name)).isDirectory() ? nodeAt(join(root, name)) : undefined;
      if (node) checkVariables(++nodes);
      if (node && !node.shape && depth < DEEPEST_GROUP) visit(`${name}/`, depth + 1);
      const variable = node?.shape && variableOf(root, name, node, node.shape);
      if (variable) variables.set(name, variable);
    }
  };
  visit('', 0);
  return { attributes: attributesOf(top), variables };
}
