// Writes NetCDF-4, on h5wasm.
import type * as H5 from 'h5wasm';
import { clamp } from '../../../core/arrays.js';
import { runs } from '../../../core/tasks.js';
import { product } from './blocks.js';
import { BARE_DIMENSION, loadInMemory } from './hdf5.js';
import { wholeOf, type Attributes, type Stored } from './types.js';

/** A chunk of floats then fits the 1 MiB that HDF5 caches by default. */
const CHUNK_VALUES = 2 ** 18;
/** The quickest level of deflate. On filled fields the slower ones gain a few percent. */
const DEFLATE_LEVEL = 1;
/** Below this, a chunk's index takes more than compression saves. */
const FEWEST_COMPRESSED = 256;

function setAttributes(target: H5.Group | H5.Dataset, attributes: Attributes): void {
  for (const [name, value] of Object.entries(attributes)) {
    // Text of fixed length is NetCDF's `char`, which every reader takes.
    if (typeof value === 'string')
      target.create_attribute(name, value, [], `S${Math.max(1, Buffer.byteLength(value))}`);
    else if (value?.length) target.create_attribute(name, value, [value.length]);
  }
}

/** Whole rows, and then whole maps, as far as a chunk holds them. */
function chunksOf(shape: readonly number[]): number[] {
  return shape.map((length, axis) =>
    clamp(Math.floor(CHUNK_VALUES / product(shape.slice(axis + 1))), 1, length),
  );
}

function createDataset(
  file: H5.File,
  { name, data, shape, dimensions }: Stored,
  unlimited?: string,
): H5.Dataset {
  const grows = dimensions.some((dimension) => dimension === unlimited);
  if (!grows && data.length < FEWEST_COMPRESSED)
    return file.create_dataset({ name, data, shape, track_order: true });
  const chunks = chunksOf(shape);
  // It starts empty and is written a slab at a time, so that the library's heap never holds it whole.
  const dataset = file.create_dataset({
    name,
    data: data.subarray(0, 0),
    shape: shape.with(0, 0),
    maxshape: shape.map((length, axis) => (dimensions[axis] === unlimited ? null : length)),
    chunks,
    compression: 'gzip',
    compression_opts: DEFLATE_LEVEL,
    track_order: true,
  });
  dataset.resize(shape);
  const each = product(shape.slice(1));
  for (const [first, end] of runs(shape[0], chunks[0]))
    dataset.write_slice(wholeOf(shape).with(0, [first, end]), data.slice(first * each, end * each));
  return dataset;
}

/** Tools such as ncrcat join files along the `unlimited` dimension. */
export async function encodeHdf5(
  globals: Attributes,
  variables: readonly Stored[],
  unlimited?: string,
): Promise<Uint8Array> {
  const h5 = await loadInMemory();
  const file = new h5.File('out.nc', 'w', { track_order: true });
  setAttributes(file, globals);
  const lengths = new Map(
    variables.flatMap(({ dimensions, shape }) =>
      dimensions.map((name, axis) => [name, shape[axis]] as const),
    ),
  );
  for (const [name, length] of lengths) {
    if (variables.some((variable) => variable.name === name)) continue;
    const bare = {
      name,
      dimensions: [name],
      shape: [length],
      attributes: {},
      data: new Float32Array(length),
    };
    createDataset(file, bare, unlimited).make_scale(`${BARE_DIMENSION}${String(length).padStart(10)}`);
  }
  const datasets = variables.map((variable) => {
    const dataset = createDataset(file, variable, unlimited);
    if (lengths.has(variable.name)) dataset.make_scale(variable.name);
    setAttributes(dataset, variable.attributes);
    return dataset;
  });
  for (const [i, { name, dimensions }] of variables.entries()) {
    if (lengths.has(name)) continue;
    for (const [axis, dimension] of dimensions.entries()) datasets[i].attach_scale(axis, `/${dimension}`);
  }
  file.close();
  const { FS } = await h5.ready;
  const bytes = FS.readFile('out.nc');
  FS.unlink('out.nc');
  return bytes;
}
