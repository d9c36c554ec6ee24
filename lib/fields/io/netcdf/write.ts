// Filled fields as the variables of a CF-conforming file.
import { range } from '../../../core/arrays.js';
import { UsageError } from '../../../core/errors.js';
import type { Filled } from '../../inference/posterior.js';
import type { Warn } from '../file-worker.js';
import {
  alike,
  copyOverlap,
  pick,
  product,
  stridesOf,
  type Floats,
  type Numbers,
} from '../formats/blocks.js';
import { encodeHdf5 } from '../formats/hdf5-write.js';
import { isUntranslated } from '../formats/projection.js';
import { namesIn, textOf, wholeOf, without, type Attributes, type Stored } from '../formats/types.js';
import { metadataOf, type Frame } from './frames.js';
import type { Metadata } from './types.js';
import { PACKING } from './unpack.js';

/** One variable at one level. */
export interface Layer extends Filled {
  frame: Frame;
  /** Members x steps x rows x columns. */
  draws?: Floats;
}

/** Attributes that are true of the input's values alone. */
const STALE = [
  ...PACKING,
  'actual_range',
  'unpacked_valid_range',
  'ancillary_variables',
  'cell_measures',
  'flag_values',
  'flag_meanings',
  '_ChunkSizes',
  'least_significant_digit',
];
const STALE_GLOBALS =
  /^(geospatial_(lat|lon)_(min|max)|geospatial_bounds|\w+most_\w+itude|uuid|coordinates)$/i;
const NO_VALUE = Float32Array.of(NaN);

const single = (data: Numbers): Float32Array =>
  data instanceof Float32Array ? data : new Float32Array(data);

/** A name that NetCDF, and a file system, will take. */
export const safeName = (name: string): string => name.replace(/[/\p{Cc}]|^[^\p{L}\p{N}_]/gu, '_');

/** The variables of a file that is being put together. */
export class Output {
  readonly variables: Stored[];
  readonly #companions: Set<string>;

  constructor(companions: Stored[]) {
    const distinct = companions.filter(
      ({ name }, i) => companions.findIndex((one) => one.name === name) === i,
    );
    this.#companions = new Set(distinct.map(({ name }) => name));
    this.variables = distinct.map((one) => {
      // CF allows no gaps in coordinates.
      const dropped = one.dimensions[0] === one.name ? ['_FillValue', 'missing_value'] : [];
      return { ...one, attributes: this.tidy(without(one.attributes, dropped)) };
    });
  }

  /** Without references to variables that are not written. */
  tidy(attributes: Attributes): Attributes {
    const kept = { ...attributes };
    for (const key of ['coordinates', 'bounds', 'climatology', 'grid_mapping']) {
      const names = namesIn(kept, key);
      if (names.some((name) => !this.#companions.has(name)) || textOf(kept, key)?.includes('/'))
        kept[key] = names.filter((name) => this.#companions.has(name)).join(' ') || undefined;
    }
    return kept;
  }

  add(variable: Stored): void {
    if (this.variables.some(({ name }) => name === variable.name))
      throw new UsageError(`two variables of the output would be named ${variable.name}. Rename one.`);
    this.variables.push(variable);
  }

  /** Numbers the members of a dimension of ours, unless that is done. It is renamed if the input has its name. */
  addCount(name: string, length: number, attributes: Attributes, first = 0): string {
    const own = this.#companions.has(name) ? `${name}_2` : name;
    const data = Int32Array.from(range(length), (i) => first + i);
    if (!this.variables.some((one) => one.name === own))
      this.add({ name: own, dimensions: [own], shape: [length], attributes, data });
    return own;
  }
}

export function globalsOf({ globals }: Metadata, history: string): Attributes {
  const kept = Object.fromEntries(Object.entries(globals).filter(([key]) => !STALE_GLOBALS.test(key)));
  return {
    ...kept,
    Conventions: 'CF-1.8',
    history: [textOf(kept, 'history'), history].filter(Boolean).join('\n'),
  };
}

/** Puts maps of steps x rows x columns in the order of the input's dimensions. There may be several `members`. */
function asInput(
  data: Numbers,
  { times, grid }: Frame,
  { dimensions, roles }: Metadata,
): Pick<Stored, 'shape' | 'data'> {
  const lengths = [times.length, grid.y.length, grid.x.length];
  const members = data.length / product(lengths);
  const axes = dimensions.map((dimension) => [roles.time, roles.y, roles.x].indexOf(dimension));
  const shape = axes.map((axis) => lengths[axis] ?? 1);
  if (axes.filter((axis) => axis >= 0).every((axis, i) => axis === i)) return { shape, data };
  const strides = stridesOf(lengths);
  const offsets = axes.map((axis, i) => range(shape[i]).map((index) => index * (strides[axis] ?? 0)));
  return { shape, data: pick(data, [range(members).map((member) => member * product(lengths)), ...offsets]) };
}

function addLayer(output: Output, layer: Layer, metadata: Metadata): void {
  const name = safeName(layer.name);
  const { dimensions } = metadata;
  const own = Object.fromEntries(
    Object.entries(output.tidy(without(metadata.attributes, STALE))).filter(
      ([key]) => !key.startsWith('_Quantize'),
    ),
  );
  const title = textOf(own, 'long_name') ?? name;
  const standardName = textOf(own, 'standard_name');
  const { coordinates, grid_mapping, units } = own;
  const add = (suffix: string, data: Numbers, attributes: Attributes): void => {
    output.add({ name: name + suffix, dimensions, attributes, ...asInput(data, layer.frame, metadata) });
  };
  add('', single(layer.mean), {
    _FillValue: NO_VALUE,
    ...own,
    long_name: title,
    ancillary_variables: `${name}_standard_error ${name}_flag`,
  });
  add('_standard_error', single(layer.standardError), {
    _FillValue: NO_VALUE,
    units,
    coordinates,
    grid_mapping,
    long_name: `standard error of ${title}`,
    standard_name: standardName && !standardName.includes(' ') ? `${standardName} standard_error` : undefined,
  });
  add('_flag', layer.flags, {
    _FillValue: Int8Array.of(-1),
    coordinates,
    grid_mapping,
    long_name: `origin of ${title}`,
    flag_values: Int8Array.of(0, 1),
    flag_meanings: 'observed filled',
  });
  if (!layer.draws) return;
  const members = layer.draws.length / layer.mean.length;
  const member = output.addCount('member', members, { standard_name: 'realization', long_name: 'draw' });
  const { shape, data } = asInput(single(layer.draws), layer.frame, metadata);
  output.add({
    name: `${name}_draws`,
    dimensions: [member, ...dimensions],
    shape: [members, ...shape],
    attributes: { _FillValue: NO_VALUE, units, coordinates, grid_mapping, long_name: `draws of ${title}` },
    data,
  });
}

/** Joins the outputs of single levels. What has no levels is the same in each, and is taken from the first. */
function stackLevels(outputs: Output[], levelDimensions: (string | undefined)[]): Stored[] {
  return outputs[0].variables.map((first, v) => {
    const axis = first.dimensions.findIndex((dimension) => levelDimensions.includes(dimension));
    if (axis < 0 || outputs.length === 1) return first;
    const shape = first.shape.with(axis, outputs.length);
    const whole = { data: alike(first.data, product(shape)), ranges: wholeOf(shape) };
    for (const [level, { variables }] of outputs.entries())
      copyOverlap({ data: variables[v].data, ranges: whole.ranges.with(axis, [level, level + 1]) }, whole);
    return { ...first, shape, data: whole.data };
  });
}

/** `levels` holds the variables of each level in turn. */
export function encodeNetcdf(
  {
    levels,
    history,
  }: {
    levels: Layer[][];
    history: string;
  },
  warn: Warn,
): Promise<Uint8Array> {
  const metadata = levels.map((layers) => layers.map(({ frame }) => metadataOf(frame)));
  const outputs = levels.map((layers, level) => {
    const output = new Output(metadata[level].flatMap(({ companions }) => companions));
    for (const [v, layer] of layers.entries()) addLayer(output, layer, metadata[level][v]);
    return output;
  });
  const variables = stackLevels(
    outputs,
    metadata[0].map(({ roles }) => roles.level),
  );
  if (variables.some(({ attributes }) => isUntranslated(attributes)))
    warn(
      "the GeoTIFF's projection is not among CF's, so other programs will not find it in NetCDF. Write a .tif to keep it",
    );
  return encodeHdf5(globalsOf(metadata[0][0], history), variables, metadata[0][0].roles.time);
}
