// Tunes a template's weights against the places where it is most tempted in images without the pattern.
import { dot, extent, range, scale } from '../../../core/arrays.js';
import type { Draws } from '../../../core/draws.js';
import type { RunOptions } from '../../../core/options.js';
import type { ImageSource } from '../../image.js';
import { rowProducts, times } from '../../kernels/algebra.js';
import type { Maps } from '../../kernels/types.js';
import { detectorOf, effortFor, QUICK, standardized, weightsFor, whitened } from '../detector.js';
import type { Extractor } from '../extractor.js';
import { countOf, joinMaps, mapsOf, meanOf, volumeOf } from '../features.js';
import { fitMargins } from '../margin.js';
import { profileOf, unseenScore, type Tuned } from '../pattern.js';
import { eachScene } from '../scenes.js';
import { findBest } from './find.js';
import { queryOf, type Poses } from './query.js';

const ROUNDS = 2;
const ITERATIONS = 25;
/** Features of the false matches that one round keeps, and of the positives. */
export const MOST_FEATURES = 2 ** 24;
/** Below this a match is too weak to teach anything. */
const WEAK = 2;
/** One negative in so many is kept for the threshold. */
const HELD_OUT = 4;
/** About what four times as many negatives would add to the highest false score. */
const HEADROOM = 0.5;
/** So that a few easy negatives do not lower the threshold into the noise, or far below an unseen image's score. */
const LEAST_THRESHOLD = 6;
const LEAST_SHARE = 0.35;

export async function tune(
  extractor: Extractor,
  positives: Maps,
  mask: Float32Array | undefined,
  negatives: readonly ImageSource[],
  poses: Poses,
  draws: Draws,
  { onProgress, signal }: RunOptions,
): Promise<Tuned> {
  const { backend } = extractor;
  const volume = volumeOf(positives);
  const room = Math.floor(MOST_FEATURES / volume);
  const order = draws.some(range(negatives.length));
  const heldOut = order.slice(0, Math.ceil(order.length / HELD_OUT));
  const mined = (order.length > 1 ? order.slice(heldOut.length) : order).slice(0, room);
  const total = ROUNDS * mined.length + heldOut.length;
  let done = 0;
  const advance = (): void => onProgress?.({ stage: 'negatives', done: ++done, total });

  let weights = await weightsFor(backend, meanOf(positives), mask);
  let examples = positives;
  for (let round = 0; round < ROUNDS; round++) {
    const query = queryOf(await detectorOf(backend, weights, QUICK), poses, WEAK);
    const found = await eachScene(negatives, mined, signal, async (image) => {
      const boxes = await findBest(extractor, image, query, {
        most: Math.floor(room / mined.length),
        precise: false,
      });
      advance();
      return boxes.length > 0 ? [await extractor.ofBoxes([{ image, boxes }], query.detector.size)] : [];
    });
    examples = await joinMaps([examples, ...found.flat()]);
    const plus = countOf(positives);
    const minus = countOf(examples) - countOf(positives);
    if (minus === 0) break;

    const typical = mapsOf(positives, 0);
    // The prior lets a typical image's score vary by about the margin.
    const gain = 1 / (dot(typical.data, (await whitened(backend, typical, mask)).data) || 1);
    const { data } = examples;
    const weightsOf = async (shares: Float32Array): Promise<Maps> => {
      const sum = scale(await times(backend, shares, data, shares.length), gain);
      return whitened(backend, { ...typical, data: sum }, mask);
    };
    const { shares } = await fitMargins(
      {
        targets: Float32Array.from(range(plus + minus), (i) => (i < plus ? Math.max(1, minus / plus) : -1)),
        examples: plus + minus,
        scoresOf: async (own) => rowProducts(backend, (await weightsOf(own)).data, data, volume),
        iterations: ITERATIONS,
      },
      () => signal?.throwIfAborted(),
    );
    weights = await standardized(backend, await weightsOf(shares));
  }

  const query = queryOf(await detectorOf(backend, weights, effortFor(countOf(positives))), poses, 2 * WEAK);
  const scores = await eachScene(negatives, heldOut, signal, async (image) => {
    const boxes = await findBest(extractor, image, query);
    advance();
    return boxes.at(0)?.score ?? 0;
  });
  const least = Math.max(
    LEAST_THRESHOLD,
    LEAST_SHARE * (await unseenScore(backend, profileOf(positives, mask))),
  );
  return { weights, threshold: Math.fround(Math.max(extent(scores)[1] + HEADROOM, least)) };
}
