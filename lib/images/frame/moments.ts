import { dot, sum } from '../../core/arrays.js';
import type { Tally } from '../kernels/sampler.js';

/** The statistics of |response| over a batch of new samples, against the observed ones. */
export interface Moments {
  means: Float32Array;
  variances: Float32Array;
  /** |means - observed| / |observed|. */
  error: number;
  /** What that error would be, from chance alone, if the model were exact. */
  noise: number;
}

export function relativeError(means: Float32Array, observed: Float32Array): number {
  let squares = 0;
  for (let i = 0; i < means.length; i++) squares += (means[i] - observed[i]) ** 2;
  return Math.sqrt(squares / dot(observed, observed));
}

/** A tally leaves out each |offset|, whose mean is known from far more chains, and is given as `offsetMeans`. */
export function momentsOf(
  { sums, squares }: Tally,
  count: number,
  observed: Float32Array,
  offsetMeans?: Float32Array,
): Moments {
  const means = observed.map((_, i) => sums[i] / count + (offsetMeans?.[i] ?? 0));
  const variances = observed.map(
    (_, i) => Math.max(0, squares[i] - sums[i] ** 2 / count) / Math.max(1, count - 1),
  );
  const noise = Math.sqrt(sum(variances) / count / dot(observed, observed));
  return { means, variances, error: relativeError(means, observed), noise };
}
