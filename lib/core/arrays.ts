// Small sums over typed arrays, in float64.

export function dot(a: ArrayLike<number>, b: ArrayLike<number>): number {
  let total = 0;
  for (let i = 0; i < a.length; i++) total += a[i] * b[i];
  return total;
}

export function sum(values: ArrayLike<number>): number {
  let total = 0;
  for (let i = 0; i < values.length; i++) total += values[i];
  return total;
}

export const mean = (values: ArrayLike<number>): number => sum(values) / values.length;

export function median(values: readonly number[]): number {
  return values.toSorted((a, b) => a - b)[values.length >> 1];
}

/** The least and the greatest value. Both are NaN if any value is. */
export function extent(values: ArrayLike<number>): [least: number, most: number] {
  let least = Infinity;
  let most = -Infinity;
  for (let i = 0; i < values.length; i++) {
    least = Math.min(least, values[i]);
    most = Math.max(most, values[i]);
  }
  return [least, most];
}

export function isConstant(values: Float32Array): boolean {
  for (let i = 1; i < values.length; i++) if (values[i] !== values[0]) return false;
  return true;
}

/** Views of each run of `width` values. */
export function rows(values: Float32Array, width: number): Float32Array[] {
  return Array.from({ length: values.length / width }, (_, i) => values.subarray(i * width, (i + 1) * width));
}

/** The mean of each column of a table with `width` columns. */
export function columnMeans(values: Float32Array, width: number): Float32Array {
  const totals = new Float64Array(width);
  for (const row of rows(values, width)) {
    for (let i = 0; i < width; i++) totals[i] += row[i];
  }
  return new Float32Array(totals.map((total) => (total * width) / values.length));
}

export const clamp = (value: number, least: number, most: number): number =>
  Math.min(Math.max(value, least), most);

export const range = (count: number): number[] => Array.from({ length: count }, (_, i) => i);

/** The place of the first greatest value. */
export function argmax(values: ArrayLike<number>): number {
  let best = 0;
  for (let i = 1; i < values.length; i++) if (values[i] > values[best]) best = i;
  return best;
}

export const bestOf = <T extends { score: number }>(items: readonly T[]): T =>
  items[argmax(items.map(({ score }) => score))];

/** to + gain * from, in place unless there is an `out`. */
export function addTo<T extends Float32Array | Float64Array>(
  to: T,
  from: ArrayLike<number>,
  gain = 1,
  out = to,
): T {
  const length = Math.min(out.length, from.length);
  for (let i = 0; i < length; i++) out[i] = to[i] + gain * from[i];
  return out;
}

export function tabulate(length: number, valueOf: (index: number) => number): Float64Array {
  const out = new Float64Array(length);
  for (let i = 0; i < length; i++) out[i] = valueOf(i);
  return out;
}

/** The numbers from `first` up to `end` that pass. */
export function indicesWhere(first: number, end: number, test: (index: number) => boolean): Int32Array {
  const out = new Int32Array(end - first);
  let count = 0;
  for (let i = first; i < end; i++) if (test(i)) out[count++] = i;
  return out.slice(0, count);
}

export const totalLength = (parts: readonly ArrayLike<unknown>[]): number =>
  sum(parts.map(({ length }) => length));

/** The parts, end to end. For a long job on the main thread, there is `concatenate` in loops.ts. */
export function joined(parts: readonly Float32Array[]): Float32Array;
export function joined(parts: readonly Float64Array[], Type: Float64ArrayConstructor): Float64Array;
export function joined(
  parts: readonly ArrayLike<number>[],
  Type: Float32ArrayConstructor | Float64ArrayConstructor = Float32Array,
): Float32Array | Float64Array {
  const whole = new Type(totalLength(parts));
  let at = 0;
  for (const part of parts) {
    whole.set(part, at);
    at += part.length;
  }
  return whole;
}

/** The mean and the standard deviation. */
export function spreadOf(values: ArrayLike<number>): [mean: number, deviation: number] {
  const centre = mean(values);
  return [centre, Math.sqrt(Math.max(0, dot(values, values) / values.length - centre * centre))];
}

/** In place. */
export function scale(vector: Float32Array, gain: number): Float32Array {
  for (let i = 0; i < vector.length; i++) vector[i] *= gain;
  return vector;
}

/** Scales a vector to unit length, in place. Zero stays zero. */
export function toUnit(vector: Float32Array): Float32Array {
  return scale(vector, 1 / (Math.sqrt(dot(vector, vector)) || 1));
}
