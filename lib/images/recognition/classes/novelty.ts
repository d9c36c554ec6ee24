// Whether an image is of any known class. A foreign one lies far from the principal subspace of the training
// images' scores (Turk and Pentland, 1991), and no class has much of a lead. Either sign alone misses many.
import {
  addTo,
  argmax,
  columnMeans,
  dot,
  extent,
  joined,
  mean,
  range,
  rows,
  spreadOf,
} from '../../../core/arrays.js';
import type { Draws } from '../../../core/draws.js';
import type { Archive } from '../../../files/archive.js';
import type { NdArray } from '../../../files/npy.js';
import { rowProducts, times } from '../../kernels/algebra.js';
import type { Backend } from '../../kernels/backend.js';
import { leadingSubspace, randomVectors } from '../../subspace.js';
import type { Codebook } from './codebook.js';

/** One score in so many is used, which keeps the file small. It shares no factor with the number of regions. */
const STEP = 7;
const COMPONENTS = 24;
const ROUNDS = 3;
const FOLDS = 6;
/** Images that it is learned from. */
export const NOVELTY_IMAGES = 480;
/** In deviations of the two signs together. About 3% of the animal faces' unseen training images lie beyond. */
const LIMIT = 2;
/** The least deviations, as shares of the mean, so that near copies do not make every other image foreign. */
const LEAST_SPREAD = { residual: 0.06, lead: 0.2 };
/** An image is blank if it has less than this share of the flattest training image's contrast. */
const BLANK = 0.5;

interface Subspace {
  mean: Float32Array;
  /** Orthonormal rows, of which there may be none. */
  components: Float32Array;
}

export interface Novelty extends Subspace {
  residualWeight: number;
  leadWeight: number;
  usualLead: number;
  /** Of `strangeness`. */
  limit: number;
  leastContrast: number;
}

export const thinned = (scores: Float32Array): Float32Array =>
  new Float32Array(Math.ceil(scores.length / STEP)).map((_, i) => scores[STEP * i]);

/** The best class's score over the mean class's. */
const leadOf = (scores: Float32Array): number => scores[argmax(scores)] - mean(scores);

/** Foreign images often have a lead, so it only counts against an image. */
function strangeness(
  { residualWeight, leadWeight, usualLead }: Pick<Novelty, 'residualWeight' | 'leadWeight' | 'usualLead'>,
  residual: number,
  scores?: Float32Array,
): number {
  return residualWeight * residual + (scores ? leadWeight * Math.max(0, usualLead - leadOf(scores)) : 0);
}

function centred(examples: readonly Float32Array[], centre: Float32Array): Float32Array {
  const all = joined(examples);
  for (const example of rows(all, centre.length)) addTo(example, centre, -1);
  return all;
}

async function subspaceOf(
  backend: Backend,
  examples: readonly Float32Array[],
  count: number,
  draws: Draws,
): Promise<Subspace> {
  const { length } = examples[0];
  const centre = columnMeans(joined(examples), length);
  if (count === 0) return { mean: centre, components: new Float32Array(0) };
  const all = centred(examples, centre);
  const spread = async (vectors: Float32Array): Promise<Float32Array> => {
    const product = await times(
      backend,
      await rowProducts(backend, vectors, all, length),
      all,
      examples.length,
    );
    // Copies of one image span nothing.
    addTo(product, vectors, 1e-3);
    return product;
  };
  const start = randomVectors(count, length, draws);
  return { mean: centre, components: await leadingSubspace(backend, start, length, ROUNDS, spread) };
}

/** Each example's distance from the subspace. */
async function residualsOf(
  backend: Backend,
  { mean: centre, components }: Subspace,
  examples: readonly Float32Array[],
): Promise<number[]> {
  const all = centred(examples, centre);
  const count = components.length / centre.length;
  const within = count > 0 ? await rowProducts(backend, all, components, centre.length) : components;
  return rows(all, centre.length).map((example, i) => {
    const own = within.subarray(i * count, (i + 1) * count);
    return Math.sqrt(Math.max(0, dot(example, example) - dot(own, own)));
  });
}

/** What the training images showed. */
export interface Signs {
  /** Thinned. */
  examples: readonly Float32Array[];
  /** The classes' scores for each image, were it left out. They are missing for the only image of a class. */
  scores: readonly (Float32Array | undefined)[];
  contrasts: readonly number[];
}

export async function learnNovelty(
  backend: Backend,
  { examples, scores, contrasts }: Signs,
  draws: Draws,
): Promise<Novelty> {
  const count = Math.min(COMPONENTS, Math.floor(Math.min(examples.length, examples[0].length) / 4));
  const folds = Math.min(FOLDS, examples.length);
  const residuals = examples.map(() => 0);
  for (const fold of range(folds)) {
    const others = await subspaceOf(
      backend,
      examples.filter((_, i) => i % folds !== fold),
      count,
      draws,
    );
    const own = await residualsOf(
      backend,
      others,
      examples.filter((_, i) => i % folds === fold),
    );
    own.forEach((residual, i) => (residuals[fold + i * folds] = residual));
  }
  const weightOf = (values: readonly number[], least: number): number => {
    const [centre, deviation] = spreadOf(values);
    return centre > 0 ? 1 / Math.max(deviation, least * centre) : 0;
  };
  const known = scores.flatMap((own) => (own ? leadOf(own) : []));
  const rule = {
    residualWeight: weightOf(residuals, LEAST_SPREAD.residual),
    leadWeight: weightOf(known, LEAST_SPREAD.lead),
    usualLead: mean(known) || 0,
  };
  const [centre, deviation] = spreadOf(
    residuals.map((residual, i) => strangeness(rule, residual, scores[i])),
  );
  // Few images say little about the tail.
  const limit = centre + LIMIT * Math.max(deviation, 1) * (1 + 2 / examples.length);
  return {
    ...(await subspaceOf(backend, examples, count, draws)),
    ...rule,
    limit,
    leastContrast: BLANK * extent(contrasts)[0],
  };
}

/** For each image. */
export async function areKnown(
  backend: Backend,
  novelty: Novelty,
  { examples, scores, contrasts }: Signs,
): Promise<boolean[]> {
  return (await residualsOf(backend, novelty, examples)).map(
    (residual, i) =>
      contrasts[i] >= novelty.leastContrast && strangeness(novelty, residual, scores[i]) <= novelty.limit,
  );
}

export function noveltyEntries({ mean: centre, components, ...rule }: Novelty): Record<string, NdArray> {
  return {
    subspace: {
      data: joined([centre, components]),
      shape: [1 + components.length / centre.length, centre.length],
    },
    novelty: {
      data: Float64Array.of(
        rule.residualWeight,
        rule.leadWeight,
        rule.usualLead,
        rule.limit,
        rule.leastContrast,
      ),
      shape: [5],
    },
  };
}

export function readNovelty(archive: Archive, { parts, regions }: Codebook): Novelty {
  const length = Math.ceil((parts * regions) / STEP);
  const subspace = archive.floats('subspace', [-1, length]);
  const [residualWeight, leadWeight, usualLead, limit, leastContrast] = archive.doubles('novelty', [5]);
  return {
    mean: subspace.subarray(0, length),
    components: subspace.subarray(length),
    residualWeight,
    leadWeight,
    usualLead,
    limit,
    leastContrast,
  };
}
