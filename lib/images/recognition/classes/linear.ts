// A linear function of the parts' scores for each class: how it is applied, explained and stored.
import { addTo, range, rows } from '../../../core/arrays.js';
import type { Archive } from '../../../files/archive.js';
import type { NdArray } from '../../../files/npy.js';
import { rowProducts } from '../../kernels/algebra.js';
import type { Backend } from '../../kernels/backend.js';
import type { Codebook, Encoded } from './codebook.js';
import { averageViews, toDirections } from './examples.js';
import { thinned } from './novelty.js';

export interface Linear {
  /** The mean example. */
  centre: Float32Array;
  /** Class x feature. They apply to an example less the centre. */
  weights: Float32Array;
  biases: Float32Array;
}

export function readLinear(archive: Archive, { parts, regions }: Codebook, classes: number): Linear {
  return {
    centre: archive.floats('centre', [parts, regions]),
    weights: archive.floats('weights', [classes, parts, regions]),
    biases: archive.floats('biases', [classes]),
  };
}

export function linearEntries(
  { parts, regions }: Codebook,
  { centre, weights, biases }: Linear,
): Record<string, NdArray> {
  return {
    centre: { data: centre, shape: [parts, regions] },
    weights: { data: weights, shape: [biases.length, parts, regions] },
    biases: { data: biases, shape: [biases.length] },
  };
}

export interface Judged {
  /** For each class. */
  scores: Float32Array;
  /** From the centre. */
  distance: number;
  /** The parts' scores in the image itself, without its mirror image. */
  plain: Float32Array;
  /** Some of the scores that were judged. */
  thin: Float32Array;
}

/** For each image. It takes over the scores of the mirror images. */
export async function judge(
  backend: Backend,
  { isUnit }: Codebook,
  { centre, weights, biases }: Linear,
  { plain, mirror }: Encoded,
): Promise<Judged[]> {
  const directions = mirror ? await averageViews({ plain, mirror }) : plain.slice();
  const thin = rows(directions, centre.length).map(thinned);
  const distances = await toDirections(directions, centre);
  const products = rows(await rowProducts(backend, directions, weights, centre.length), biases.length);
  return rows(plain, centre.length).map((own, i) => {
    const scores = biases.slice();
    addTo(scores, products[i], isUnit ? 1 : distances[i]);
    return { scores, distance: distances[i], plain: own, thin: thin[i] };
  });
}

/** The `count` parts that most favour the best class over the second, of those that match better than is usual. */
export function votesFor(
  { parts, regions, isUnit }: Codebook,
  { centre, weights }: Linear,
  { plain, distance }: Judged,
  [best, second]: readonly number[],
  count: number,
): { template: number; weight: number }[] {
  if (count === 0) return [];
  const own = weights.subarray(best * centre.length);
  const other = weights.subarray(second * centre.length);
  const totals = new Float32Array(parts);
  for (let part = 0; part < parts; part++) {
    let total = 0;
    for (let i = part * regions; i < (part + 1) * regions; i++)
      total += (own[i] - other[i]) * (plain[i] - centre[i]);
    totals[part] = isUnit ? total / (distance || 1) : total;
  }
  const bestIn = (scores: Float32Array, part: number): number =>
    Math.max(...scores.subarray(part * regions, (part + 1) * regions));
  const votes: { template: number; weight: number }[] = [];
  for (const template of range(parts)
    .filter((part) => totals[part] > 0)
    .sort((a, b) => totals[b] - totals[a])) {
    if (bestIn(plain, template) > bestIn(centre, template))
      votes.push({ template, weight: totals[template] });
    if (votes.length === count) break;
  }
  return votes;
}
