// What a model stores is rounded first, so that its file packs small and gives the same results as the model itself.

/** In place, to the power of two that is nearest to `roughly`. */
export function rounded(values: Float32Array, roughly: number): Float32Array {
  const step = 2 ** Math.round(Math.log2(roughly));
  // Math.round would give negative zeros, which pack less well.
  for (let i = 0; i < values.length; i++) values[i] = step * Math.floor(values[i] / step + 0.5);
  return values;
}
