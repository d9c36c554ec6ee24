import { inSlices } from './tasks.js';

export interface Stats {
  least: number;
  most: number;
  /** Not finite if any value is not. */
  mean: number;
  variance: number;
  /** The sum of squares. */
  energy: number;
}

/** In one pass, which lets the event loop turn however long the array is. */
export async function statsOf(values: Float32Array | Float64Array): Promise<Stats> {
  // Sums are taken about the first value, so that an offset does not swamp the variance.
  const origin = values[0];
  const count = values.length;
  const all = { least: origin, most: origin, total: 0, squares: 0 };
  await inSlices(count, (first, end) => {
    let { least, most, total, squares } = all;
    for (let i = first; i < end; i++) {
      const value = values[i];
      if (value < least) least = value;
      if (value > most) most = value;
      total += value - origin;
      squares += (value - origin) * (value - origin);
    }
    Object.assign(all, { least, most, total, squares });
  });
  const mean = origin + all.total / count;
  const variance = Math.max(0, all.squares / count - (all.total / count) ** 2);
  return { least: all.least, most: all.most, mean, variance, energy: count * (variance + mean * mean) };
}

export const isAllFinite = async (values: Float32Array | Float64Array): Promise<boolean> =>
  values.length === 0 || Number.isFinite((await statsOf(values)).mean);
