// NetCDF-4, on h5wasm.
import { createContext, runInContext } from 'node:vm';
import type * as H5 from 'h5wasm';
import { range } from '../../../core/arrays.js';
import { InputError, InstallError } from '../../../core/errors.js';
import { checkMemory } from '../../../core/memory.js';
import {
  CUT_SHORT,
  type Attributes,
  type Numbers,
  type OpenFile,
  type Stored,
  type Variable,
} from './types.js';

/** How NetCDF-4 names a dimension that has no coordinates. */
const BARE_DIMENSION = 'This is a netCDF dimension but not a netCDF variable.';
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

const BYTES = new TextDecoder('ascii').decode(Uint8Array.from(range(256)));

let reader: typeof H5 | undefined;
let writer: typeof H5 | undefined;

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

/** Undefined for what is not numbers, and for a dimension without coordinates. */
function variableOf(name: string, key: string, entry: H5.Dataset): Variable | undefined {
  const { shape, dtype } = entry;
  if (!isNumeric(entry) || shape === null) return undefined;
  const scale = entry.get_scale_name();
  if (scale?.startsWith(BARE_DIMENSION)) return undefined;
  const dimensions = shape.map((length, axis) =>
    scale !== null && axis === 0
      ? key
      : (entry.get_attached_scales(axis).at(0)?.split('/').at(-1) ?? `dim${axis}_${length}`),
  );
  const read: Variable['read'] = (ranges) => {
    const filter = entry.filters.find(({ id }) => id > LAST_BUILT_IN_FILTER);
    if (filter)
      throw new InputError(
        `${key} is compressed with ${filter.name || filter.id}, which is not supported. Convert it with: nccopy -F none -d 4 IN.nc OUT.nc`,
      );
    if (ranges.some(([start, end]) => start === end)) return numbersOf(dtype, []);
    return numbersOf(dtype, ranges.length > 0 ? entry.slice(ranges) : entry.value);
  };
  return { name, dimensions, shape, attributes: attributesOf(entry), read };
}

export async function openHdf5(path: string): Promise<OpenFile> {
  const h5 = (reader ??= await load(() => import('h5wasm/node')));
  const file = briefly(() => new h5.File(path, 'r'));
  const variables = new Map<string, Variable>();
  const visit = (group: H5.Group, prefix: string): void => {
    for (const key of briefly(() => group.keys())) {
      const entry = briefly(() => group.get(key));
      if (entry instanceof h5.Group && prefix.split('/').length < 4) visit(entry, `${prefix}${key}/`);
      if (!(entry instanceof h5.Dataset)) continue;
      const variable = briefly(() => variableOf(variables.has(key) ? prefix + key : key, key, entry));
      if (variable) variables.set(variable.name, variable);
    }
  };
  visit(file, '');
  return {
    attributes: briefly(() => attributesOf(file)),
    variables,
    [Symbol.dispose]: () => void file.close(),
  };
}

function setAttributes(target: H5.Group | H5.Dataset, attributes: Attributes): void {
  for (const [name, value] of Object.entries(attributes)) {
    // Text of fixed length is NetCDF's `char`, which every reader takes.
    if (typeof value === 'string')
      target.create_attribute(name, value, [], `S${Math.max(1, Buffer.byteLength(value))}`);
    else if (value?.length) target.create_attribute(name, value, [value.length]);
  }
}

export async function encodeHdf5(globals: Attributes, variables: readonly Stored[]): Promise<Uint8Array> {
  // This build keeps its files in memory.
  const h5 = (writer ??= await load(() => import('h5wasm')));
  const file = new h5.File('out.nc', 'w', { track_order: true });
  setAttributes(file, globals);
  const lengths = new Map(
    variables.flatMap(({ dimensions, shape }) =>
      dimensions.map((name, axis) => [name, shape[axis]] as const),
    ),
  );
  for (const [name, length] of lengths) {
    if (variables.some((variable) => variable.name === name)) continue;
    file
      .create_dataset({ name, data: new Float32Array(length), track_order: true })
      .make_scale(`${BARE_DIMENSION}${String(length).padStart(10)}`);
  }
  const datasets = variables.map(({ name, data, shape, attributes }) => {
    const dataset = file.create_dataset({ name, data, shape, track_order: true });
    if (lengths.has(name)) dataset.make_scale(name);
    setAttributes(dataset, attributes);
    return dataset;
  });
  variables.forEach(({ name, dimensions }, i) => {
    if (!lengths.has(name))
      for (const axis of range(dimensions.length)) datasets[i].attach_scale(axis, `/${dimensions[axis]}`);
  });
  file.close();
  const { FS } = await h5.ready;
  const bytes = FS.readFile('out.nc');
  FS.unlink('out.nc');
  return bytes;
}
