// Reads NetCDF-4, on h5wasm.
import { createContext, runInContext } from 'node:vm';
import type * as H5 from 'h5wasm';
import { range } from '../../../core/arrays.js';
import { InputError, InstallError } from '../../../core/errors.js';
import { checkMemory } from '../../../core/memory.js';
import { copyOverlap, alike, lengthsOf, product, type Numbers, type Ranges } from './blocks.js';
import {
  checkVariables,
  CUT_SHORT,
  DEEPEST_GROUP,
  DEFAULT_FILLS,
  isMapping,
  mappingVariable,
  numbersIn,
  type Attributes,
  type OpenFile,
  type Variable,
} from './types.js';

/** How NetCDF-4 names a dimension that has no coordinates. */
export const BARE_DIMENSION = 'This is a netCDF dimension but not a netCDF variable.';
const INTERNAL = /^(_Netcdf4.*|_NCProperties|_nc3_strict|CLASS|NAME|DIMENSION_LIST|REFERENCE_LIST)$/;
/** Deflate, shuffle, Fletcher-32, szip, n-bit and scale-offset. */
const LAST_BUILT_IN_FILTER = 6;
const TYPES: Partial<Record<string, new (values: number[]) => Numbers>> = {
  b: Int8Array,
  B: Uint8Array,
  h: Int16Array,
  H: Uint16Array,
  i: Int32Array,
  I: Uint32Array,
  f: Float32Array,
};

const LIBRARY_BYTES = 2 ** 26;
const PATIENCE_MS = 4000;
const watched = createContext();

/** The character that the library makes of each byte. */
const BYTES = new TextDecoder('ascii').decode(Uint8Array.from(range(256)));

/** The library's two builds: one opens the system's files, and one has files of its own. */
let onDisk: typeof H5 | undefined;
let inMemory: typeof H5 | undefined;

async function load(library: () => Promise<typeof H5>): Promise<typeof H5> {
  checkMemory('the NetCDF-4 library', LIBRARY_BYTES, 'Free some memory');
  const h5 = await library();
  const ready = await h5.ready.catch((cause: unknown) => {
    const reason = 'It reserves 11 GB of address space, so raise any `ulimit -v`';
    throw new InstallError(`the NetCDF-4 library could not start. ${reason}.`, { cause });
  });
  // Without this, a failed read gives garbage.
  ready.activate_throwing_error_handler();
  return h5;
}

/** The build of the library that keeps its files in memory. */
export const loadInMemory = async (): Promise<typeof H5> => (inMemory ??= await load(() => import('h5wasm')));

const isNumeric = ({ dtype }: { dtype: H5.Dtype }): boolean =>
  typeof dtype === 'string' && /^[<>][bBhHiIqQfd]$/.test(dtype);

function numbersOf(dtype: H5.Dtype, value: unknown): Numbers {
  const Values = TYPES[(dtype as string)[1]] ?? Float64Array;
  if (value instanceof Values) return value;
  return new Values(
    Array.from((typeof value === 'object' ? value : [value]) as ArrayLike<number | bigint>, Number),
  );
}

function attributesOf({ attrs }: H5.Group | H5.Dataset): Attributes {
  return Object.fromEntries(
    Object.entries(attrs).flatMap(([name, attribute]): [string, string | Numbers][] => {
      if (INTERNAL.test(name) || attribute.shape === null) return [];
      if (isNumeric(attribute)) return [[name, numbersOf(attribute.dtype, attribute.value)]];
      const texts = [attribute.value].flat().filter((value) => typeof value === 'string');
      // NetCDF stores UTF-8 as HDF5's ASCII, which the library reads a byte at a time.
      const { vlen, cset } = attribute.metadata;
      const text = texts.join(' ');
      const bytes = Uint8Array.from(text, (sign) => BYTES.indexOf(sign));
      return texts.length > 0 ? [[name, vlen || cset ? text : Buffer.from(bytes).toString()]] : [];
    }),
  );
}

/** A damaged header can send the library round a loop for ever, and `vm` is what can interrupt one. */
function briefly<T>(work: () => T): T {
  try {
    return runInContext('work()', Object.assign(watched, { work }), { timeout: PATIENCE_MS }) as T;
  } catch (cause) {
    if ((cause as NodeJS.ErrnoException).code !== 'ERR_SCRIPT_EXECUTION_TIMEOUT') throw cause;
    throw new InputError(
      `a header took over ${PATIENCE_MS / 1000} s to read. Unless the disk is slow, ${CUT_SHORT}`,
      { cause },
    );
  }
}

/** Undefined for text, and for a dimension without coordinates. `dimensionLengths` keeps the longest seen. */
function variableOf(
  name: string,
  entry: H5.Dataset,
  dimensionLengths: Map<string, number>,
): Variable | undefined {
  const { shape, dtype } = entry;
  if (shape === null || !isNumeric(entry)) {
    const attributes = attributesOf(entry);
    return isMapping(attributes) ? mappingVariable(name, attributes) : undefined;
  }
  const scale = entry.get_scale_name();
  if (scale?.startsWith(BARE_DIMENSION)) return undefined;
  const dimensions = shape.map((length, axis) =>
    scale !== null && axis === 0
      ? name
      : (entry.get_attached_scales(axis).at(0)?.replace(/^\/+/, '') ?? `dim${axis}_${length}`),
  );
  for (const [axis, dimension] of dimensions.entries())
    dimensionLengths.set(dimension, Math.max(shape[axis], dimensionLengths.get(dimension) ?? 0));
  const read = (ranges: Ranges): Numbers => {
    const filter = entry.filters.find(({ id }) => id > LAST_BUILT_IN_FILTER);
    if (filter)
      throw new InputError(
        `${name} is compressed with ${filter.name || filter.id}, which is not supported. Convert it with: nccopy -F none -d 4 IN.nc OUT.nc`,
      );
    if (ranges.some(([start, end]) => start === end)) return numbersOf(dtype, []);
    return numbersOf(dtype, ranges.length > 0 ? entry.slice(ranges) : entry.value);
  };
  return { name, dimensions, shape, attributes: attributesOf(entry), read };
}

/** Along an unlimited dimension, a variable stores only the records that were written. The rest are gaps. */
function lengthened(variable: Variable, entry: H5.Dataset, shape: number[]): Variable {
  const { constructor } = numbersOf(entry.dtype, []);
  const fill = numbersIn(variable.attributes, '_FillValue').at(0) ?? DEFAULT_FILLS[constructor.name];
  const read = async (ranges: Ranges): Promise<Numbers> => {
    const written: Ranges = ranges.map(([start, end], axis) => [
      Math.min(start, variable.shape[axis]),
      Math.min(end, variable.shape[axis]),
    ]);
    const stored = await variable.read(written);
    const data = alike(stored, product(lengthsOf(ranges))).fill(fill);
    copyOverlap({ data: stored, ranges: written }, { data, ranges });
    return data;
  };
  const attributes = { ...variable.attributes, _FillValue: numbersOf(entry.dtype, fill) };
  return { ...variable, shape, attributes, read };
}

/** From a file's path, or from its bytes. */
export async function openHdf5(source: string | Uint8Array): Promise<OpenFile> {
  const isPath = typeof source === 'string';
  const h5 = isPath ? (onDisk ??= await load(() => import('h5wasm/node'))) : await loadInMemory();
  const path = isPath ? source : 'in.nc';
  if (!isPath) (await h5.ready).FS.writeFile(path, source);
  const file = briefly(() => new h5.File(path, 'r'));
  const found: [Variable, H5.Dataset][] = [];
  const dimensionLengths = new Map<string, number>();
  let entries = 0;
  const visit = (group: H5.Group, prefix: string, depth: number): void => {
    for (const key of briefly(() => group.keys())) {
      // Links can lead to one group by any number of paths.
      checkVariables(++entries);
      const entry = briefly(() => group.get(key));
      if (entry instanceof h5.Group && depth < DEEPEST_GROUP) visit(entry, `${prefix}${key}/`, depth + 1);
      if (!(entry instanceof h5.Dataset)) continue;
      const variable = briefly(() => variableOf(prefix + key, entry, dimensionLengths));
      if (variable) found.push([variable, entry]);
    }
  };
  visit(file, '', 0);
  const variables = found.map(([variable, entry]) => {
    const shape = variable.shape.map((length, axis) =>
      entry.metadata.maxshape?.[axis] === length
        ? length
        : (dimensionLengths.get(variable.dimensions[axis]) ?? length),
    );
    return shape.join() === variable.shape.join() ? variable : lengthened(variable, entry, shape);
  });
  return {
    attributes: briefly(() => attributesOf(file)),
    variables: new Map(variables.map((variable) => [variable.name, variable])),
    [Symbol.dispose]: () => void file.close(),
  };
}
