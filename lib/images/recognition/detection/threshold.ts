// The score that a detection needs by default. Scores on clutter have deviation 1, so if they were Gaussian
// the best of n poses would be about sqrt(2 ln n). Real scenes have heavier tails, and so need a multiple of that.
import { clamp } from '../../../core/arrays.js';
import type { Size } from '../../image.js';
import { STRIDE } from '../../kernels/types.js';
import type { Query } from './query.js';

/** The multiple that unrelated photographs stay under. */
const CLUTTER = 2;
/** The multiple that look-alikes stay under, such as a ring to the template of an arc. */
const LOOK_ALIKE = 2.3;
/** In a scene full of look-alikes all scores spread, and their tails grow faster still: as this power of the spread. */
const TAILS = 1.5;
/** The multiple that second matches of one object stay under, as when each fits one side of a skewed sign. */
const COVERED = 3.5;
/** Of the score that an unseen example should have. */
const SHARE = 0.5;
/** However small the search, its best match is then refined over about as many poses. */
const LEAST_POSES = 1e4;
/** Sizes that count as separate tries, in an octave. */
const SIZES = 3;

/** The best of a search's scores, were they Gaussian. */
function gaussianBest({ detector, poses, turns }: Query, { width, height }: Size): number {
  const [least, most] = poses.widths;
  const cell = (STRIDE * Math.sqrt(least * most)) / detector.size.width;
  const sizes = 1 + SIZES * Math.log2(most / least);
  const count = ((width * height) / cell ** 2) * sizes * turns.length;
  return Math.sqrt(2 * Math.log(Math.max(count, LEAST_POSES)));
}

/** What a match must earn by its own evidence, if it lies on a better one. */
export const coveredScore = (query: Query, scene: Size): number => COVERED * gaussianBest(query, scene);

/**
 * Halfway to what an unseen example should score, but clear of clutter, and no higher than look-alikes reach.
 * That limit matters for few examples, which say little about how the pattern varies.
 */
export function withDefaultThreshold(query: Query, scene: Size, unseenScore: number): Query {
  const lookAlikes = LOOK_ALIKE * gaussianBest(query, scene);
  const raised = (spread: number): number =>
    clamp(
      SHARE * unseenScore,
      CLUTTER * gaussianBest(query, scene),
      lookAlikes * Math.max(spread, 1) ** TAILS,
    );
  return { ...query, threshold: raised(1), raised };
}
