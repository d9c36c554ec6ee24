// Stored values to physical ones, as CF says: mask first, then unpack.
import type { Floats, Numbers } from '../formats/blocks.js';
import {
  DEFAULT_FILLS,
  numbersIn,
  readWhole,
  textOf,
  type Attributes,
  type Variable,
} from '../formats/types.js';
import type { Quantity } from './types.js';

/** The default fills of signed and unsigned 64-bit integers, as the doubles that those are held as. */
const LONG_FILLS = [-(2 ** 63), 2 ** 64];
/** Of one stored unit: what rounding may have taken from a bound that is given in physical units. */
const BOUND_SLACK = 0.01;

export const VALID_RANGE = ['valid_range', 'valid_min', 'valid_max'];
/** The attributes that describe the stored values, and are wrong for the unpacked ones. */
export const PACKING = [
  '_FillValue',
  'missing_value',
  ...VALID_RANGE,
  'scale_factor',
  'add_offset',
  '_Unsigned',
];

const isFloat = (values: unknown): boolean =>
  values instanceof Float32Array || values instanceof Float64Array;

/** Double precision, if the values or their scaling have it. */
export function unpackedType(
  stored: Numbers,
  attributes: Attributes,
): Float32ArrayConstructor | Float64ArrayConstructor {
  const double =
    stored.BYTES_PER_ELEMENT > 2
      ? !(stored instanceof Float32Array)
      : attributes.scale_factor instanceof Float64Array;
  return double ? Float64Array : Float32Array;
}

function statedRange(attributes: Attributes): [least: number, most: number] {
  const both = numbersIn(attributes, 'valid_range');
  if (both.length === 2) return [both[0], both[1]];
  return [
    numbersIn(attributes, 'valid_min').at(0) ?? -Infinity,
    numbersIn(attributes, 'valid_max').at(0) ?? Infinity,
  ];
}

/** Whether a variable holds measurements and marks some cells with codes, as sea ice products mark land. */
export function hasFlagsAmongValues(attributes: Attributes): boolean {
  const codes = numbersIn(attributes, 'flag_values');
  if (codes.length === 0) return false;
  const [least, most] = statedRange(attributes);
  const standardName = textOf(attributes, 'standard_name') ?? 'flag';
  return (
    codes.every((code) => code < least || code > most) ||
    (numbersIn(attributes, 'scale_factor').at(0) ?? 1) !== 1 ||
    ('units' in attributes && !/flag|mask|type|class|quality|status/.test(standardName))
  );
}

/** How the values of one variable are stored. */
class Packing {
  readonly scale: number;
  readonly offset: number;
  /** What is added to a negative value of a signed type that stands for an unsigned one. Otherwise 0. */
  readonly wrap: number;
  /** The stored values that mean a gap. */
  readonly gaps: number[];
  /** The least and the greatest stored value that is valid. */
  readonly range: number[];
  /** The same bounds, unpacked. */
  readonly physicalRange: number[];

  /** Only the type of `stored` matters. */
  constructor(
    private readonly stored: Numbers,
    private readonly attributes: Attributes,
  ) {
    this.scale = numbersIn(attributes, 'scale_factor').at(0) ?? 1;
    this.offset = numbersIn(attributes, 'add_offset').at(0) ?? 0;
    const span = 2 ** (8 * stored.BYTES_PER_ELEMENT);
    const isUnsigned = !isFloat(stored) && textOf(attributes, '_Unsigned')?.toLowerCase() === 'true';
    this.wrap = isUnsigned ? span : 0;
    this.gaps = [...new Set(this.#marks().map((mark) => this.#asStored(mark)))];

    const stated = statedRange(attributes);
    const packed = stated.map((bound) => (bound - this.offset) / this.scale).sort((a, b) => a - b);
    // Some producers give the range of packed integers in physical units, and show it by the type.
    const isPhysical =
      VALID_RANGE.some((name) => isFloat(attributes[name])) &&
      !isFloat(stored) &&
      (this.scale !== 1 || this.offset !== 0) &&
      packed.every((bound) => Math.abs(bound) <= span || !Number.isFinite(bound));
    this.range = isPhysical
      ? [packed[0] - BOUND_SLACK, packed[1] + BOUND_SLACK]
      : stated.map((bound) => this.#asStored(bound));
    this.physicalRange = isPhysical
      ? stated
      : this.range.map((bound) => bound * this.scale + this.offset).sort((a, b) => a - b);
  }

  #asStored(value: number): number {
    if (this.stored instanceof Float32Array) return Math.fround(value);
    return value < 0 ? value + this.wrap : value;
  }

  #marks(): number[] {
    const { attributes, stored } = this;
    const marks = ['_FillValue', 'missing_value'].flatMap((name) => {
      const own = numbersIn(attributes, name);
      // A mark that was written in single precision still marks doubles.
      return attributes[name] instanceof Float32Array
        ? [...own, ...own.map((mark) => Number(mark.toPrecision(7)))]
        : own;
    });
    // Bytes have no default fill, since all their values are in use.
    if (attributes._FillValue === undefined && stored.BYTES_PER_ELEMENT > 1) {
      marks.push(DEFAULT_FILLS[stored.constructor.name]);
      if (stored instanceof Float64Array) marks.push(...LONG_FILLS);
    }
    return hasFlagsAmongValues(attributes) ? [...marks, ...numbersIn(attributes, 'flag_values')] : marks;
  }
}

/** With NaN in the gaps. An infinite value is a gap too. */
export function unpack(stored: Numbers, attributes: Attributes): Floats {
  const { scale, offset, wrap, gaps, range } = new Packing(stored, attributes);
  const least = Math.max(range[0], -Number.MAX_VALUE);
  const most = Math.min(range[1], Number.MAX_VALUE);
  const out = new (unpackedType(stored, attributes))(stored.length);
  for (let i = 0; i < stored.length; i++) {
    const value = stored[i] < 0 ? stored[i] + wrap : stored[i];
    let valid = value >= least && value <= most;
    for (let j = 0; j < gaps.length; j++) valid &&= value !== gaps[j];
    // Two steps, which round as netCDF4's do.
    out[i] = valid ? value * scale : NaN;
    out[i] += offset;
  }
  return out;
}

/** Coordinates keep values outside their valid range, which producers often state for another convention. */
export function unpackCoordinates(stored: Numbers, attributes: Attributes): Float64Array {
  const { scale_factor, add_offset, _FillValue, missing_value, _Unsigned } = attributes;
  const values = unpack(stored, { scale_factor, add_offset, _FillValue, missing_value, _Unsigned });
  return values instanceof Float64Array ? values : Float64Array.from(values);
}

export const readCoordinates = async (variable: Variable): Promise<Float64Array> =>
  unpackCoordinates(await readWhole(variable), variable.attributes);

/** An empty array of a variable's stored type. */
export const emptyOf = async ({ read, shape }: Variable): Promise<Numbers> => read(shape.map(() => [0, 0]));

export async function quantityOf(variable: Variable): Promise<Quantity> {
  const { attributes } = variable;
  const [low, high] = new Packing(await emptyOf(variable), attributes).physicalRange;
  return {
    units: textOf(attributes, 'units'),
    standardName: textOf(attributes, 'standard_name'),
    validRange: Number.isFinite(low) || Number.isFinite(high) ? [low, high] : undefined,
  };
}
