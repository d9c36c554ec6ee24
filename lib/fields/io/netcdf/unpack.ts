// Stored values to physical ones, as CF says: mask first, then unpack.
import { textOf, type Attributes, type Numbers } from './types.js';

/** What the library writes where nothing was stored. Bytes have none, since all their values are in use. */
const DEFAULT_FILLS: Partial<Record<string, number>> = {
  Int16Array: -32767,
  Uint16Array: 65535,
  Int32Array: -2147483647,
  Uint32Array: 4294967295,
  Float32Array: 9.969209968386869e36,
  Float64Array: 9.969209968386869e36,
};

/** The attributes that describe the stored values, and are wrong for the unpacked ones. */
export const PACKING = [
  '_FillValue',
  'missing_value',
  'valid_range',
  'valid_min',
  'valid_max',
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

/** With NaN in the gaps. */
export function unpack(stored: Numbers, attributes: Attributes): Float32Array | Float64Array {
  const list = (name: string): number[] => {
    const value = attributes[name] ?? [];
    return typeof value === 'string'
      ? value
          .split(/[\s,]+/)
          .map(parseFloat)
          .filter(Number.isFinite)
      : Array.from(value);
  };
  const span = 2 ** (8 * stored.BYTES_PER_ELEMENT);
  const unsigned = !isFloat(stored) && textOf(attributes, '_Unsigned')?.toLowerCase() === 'true';
  const asStored = (value: number): number =>
    stored instanceof Float32Array ? Math.fround(value) : unsigned && value < 0 ? value + span : value;
  const [[scale = 1], [offset = 0]] = [list('scale_factor'), list('add_offset')];

  const fills =
    '_FillValue' in attributes ? list('_FillValue') : [DEFAULT_FILLS[stored.constructor.name] ?? NaN];
  // A mark that was written in single precision still marks doubles.
  const marks = ['_FillValue', 'missing_value'].flatMap((name) =>
    attributes[name] instanceof Float32Array ? list(name).map((mark) => Number(mark.toPrecision(7))) : [],
  );
  const gaps = [...new Set([...fills, ...list('missing_value'), ...marks].map(asStored))];
  const range = list('valid_range');
  let [least, most] =
    range.length === 2 ? range : [list('valid_min').at(0) ?? -Infinity, list('valid_max').at(0) ?? Infinity];
  // Some producers give the range of packed integers in physical units, and show it by the type.
  const physical = ['valid_range', 'valid_min', 'valid_max'].some((name) => isFloat(attributes[name]));
  const packed = [least, most].map((bound) => (bound - offset) / scale).sort((a, b) => a - b);
  if (
    physical &&
    !isFloat(stored) &&
    (scale !== 1 || offset !== 0) &&
    packed.every((bound) => !(Math.abs(bound) > span && Number.isFinite(bound)))
  )
    [least, most] = [packed[0] - 0.01, packed[1] + 0.01];
  else [least, most] = [least, most].map((bound) => (Number.isFinite(bound) ? asStored(bound) : bound));

  const out = new (unpackedType(stored, attributes))(stored.length);
  for (let i = 0; i < stored.length; i++) {
    const value = unsigned && stored[i] < 0 ? stored[i] + span : stored[i];
    let valid = value >= least && value <= most;
    for (let j = 0; j < gaps.length; j++) valid &&= value !== gaps[j];
    // Two steps, which round as netCDF4's do.
    out[i] = valid ? value * scale : NaN;
    out[i] += offset;
  }
  return out;
}
