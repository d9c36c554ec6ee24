// CF's ways to lay out the samples of stations and trajectories: in rectangles, or in ragged arrays (chapter 9.3).
import { InputError, LimitError } from '../../../core/errors.js';
import { checkMemory } from '../../../core/memory.js';
import { product, stridesOf, type Floats } from '../formats/blocks.js';
import { READ_BYTES, textOf, wholeOf, type Contents, type Variable } from '../formats/types.js';
import { ofKind } from './layout.js';
import { unpack, unpackCoordinates } from './unpack.js';

/** In all the files together, with the padding of incomplete arrays. */
const MOST_POINTS = 2 ** 24;
export const TAKE_FEWER = 'Take fewer files or stations';

/** A variable that says which instance, such as a station, each sample of a ragged array belongs to. */
interface Link {
  variable: Variable;
  /** The two dimensions. */
  samples: string;
  instances: string;
  /** Whether it counts each instance's samples, as opposed to giving each sample's instance. */
  isCount: boolean;
}

const isLink = ({ dimensions, attributes }: Variable): boolean =>
  dimensions.length === 1 &&
  ['sample_dimension', 'instance_dimension'].some((name) => textOf(attributes, name));

function linksOf(file: Contents): Link[] {
  return ofKind(file, isLink).map((variable) => {
    const [own] = variable.dimensions;
    const samples = textOf(variable.attributes, 'sample_dimension');
    const instances = textOf(variable.attributes, 'instance_dimension') ?? own;
    return { variable, samples: samples ?? own, instances, isCount: samples !== undefined };
  });
}

/** A variable's own dimensions, and those that ragged arrays lead to from them. */
export function reachOf(file: Contents, { dimensions }: Variable): Set<string> {
  const reach = new Set(dimensions);
  const links = linksOf(file);
  for (const dimension of reach)
    for (const link of links) if (link.samples === dimension) reach.add(link.instances);
  return reach;
}

/** Gives any variable that describes the samples of one, with a value for each sample. */
export class Samples {
  /** For each dimension within reach: each sample's index along it, or -1. */
  readonly #indices = new Map<string, Int32Array>();
  readonly length: number;

  private constructor(private readonly variable: Variable) {
    const { dimensions, shape } = variable;
    this.length = product(shape);
    const strides = stridesOf(shape);
    for (const [axis, dimension] of dimensions.entries())
      this.#indices.set(
        dimension,
        new Int32Array(this.length).map((_, i) => Math.floor(i / strides[axis]) % shape[axis]),
      );
  }

  static async of(file: Contents, variable: Variable): Promise<Samples> {
    const samples = new Samples(variable);
    const links = linksOf(file);
    // The loop also visits the dimensions that it adds, as a profile's station.
    for (const [dimension, indices] of samples.#indices) {
      for (const link of links.filter(
        (one) => one.samples === dimension && !samples.#indices.has(one.instances),
      )) {
        const stated = unpackCoordinates(await readAll(link.variable), link.variable.attributes);
        const instances = link.isCount ? fromCounts(link.variable, stated, indices) : stated;
        samples.#indices.set(
          link.instances,
          indices.map((index) => (instances[index] >= 0 ? instances[index] : -1)),
        );
      }
    }
    return samples;
  }

  /** `values` are those of `other`, as it lays them out. */
  spread(other: Variable, values: Floats): Float64Array {
    const strides = stridesOf(other.shape);
    const offsets = new Float64Array(this.length);
    for (const [axis, dimension] of other.dimensions.entries()) {
      const indices = this.#indices.get(dimension);
      const length = other.shape[axis];
      const isAtOdds =
        length !== (this.variable.shape[this.variable.dimensions.indexOf(dimension)] ?? length);
      if (isAtOdds || (!indices && length !== 1))
        throw new InputError(`${other.name} does not go with the values of ${this.variable.name}`);
      if (indices?.some((index) => index >= length))
        throw new InputError(`an index points past the end of ${dimension}. Make the file again`);
      indices?.forEach((index, i) => (offsets[i] += index < 0 ? NaN : index * strides[axis]));
    }
    return offsets.map((offset) => (Number.isNaN(offset) ? NaN : values[offset]));
  }

  async read(other: Variable): Promise<Float64Array> {
    return this.spread(other, unpack(await readAll(other), other.attributes));
  }

  async readCoordinates(other: Variable): Promise<Float64Array> {
    return this.spread(other, unpackCoordinates(await readAll(other), other.attributes));
  }
}

export function checkPoints(count: number): void {
  if (count > MOST_POINTS)
    throw new LimitError(`there are ${count} points, past the limit of ${MOST_POINTS}. ${TAKE_FEWER}`);
}

/** A list of samples may be longer than a grid's side. */
export function readAll({ name, shape, read }: Variable): ReturnType<Variable['read']> {
  checkPoints(product(shape));
  checkMemory(name, READ_BYTES * product(shape), TAKE_FEWER);
  return read(wholeOf(shape));
}

/** The instance of each sample of a contiguous ragged array. */
function fromCounts({ name }: Variable, counts: Float64Array, indices: Int32Array): Int32Array {
  const instances = new Int32Array(indices.reduce((most, index) => Math.max(most, index + 1), 0)).fill(-1);
  let first = 0;
  for (const [instance, stated] of counts.entries()) {
    const count = stated || 0;
    if (count < 0 || first + count > instances.length)
      throw new InputError(`${name} counts more values than there are. Make the file again`);
    instances.fill(instance, first, first + count);
    first += count;
  }
  return instances;
}
