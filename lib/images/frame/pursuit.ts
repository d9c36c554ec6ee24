// Shared matching pursuit: wavelets are chosen one at a time for the energy that they remove from
// all the images together, each image giving up its own best pose.
//
// Filtering every image after every step would be wasteful, since a step changes few scores. So a
// survey of all wavelets makes a shortlist, and sweeps work down it, scoring each candidate afresh
// on the residual before taking it. Only the residual images are kept, never their responses.
import type { RunOptions } from '../../core/options.js';
import type { DeviceArray } from '../kernels/backend.js';
import type { Bank, Candidate } from '../kernels/bank.js';

export interface Greed {
  /** A shortlist holds the candidates that score at least this share of the best. */
  survey: number;
  /** A sweep takes the candidates that score at least this share of the shortlist's best. */
  sweep: number;
}

/** Both at 1 would be the exact greedy algorithm. */
const GREED: Greed = { survey: 0.6, sweep: 0.9 };
/** The most images in a survey. Sweeps score on all of them. */
const SURVEYED = 128;
/** A survey and a sweep round their sums differently. */
const ROUNDING = 0.9999;
/** Below this share of the first score, the residual is rounding error. */
const EXHAUSTED = 1e-9;

/** Subtracts up to `steps` wavelets from `residual`, and returns them in the order taken. */
export async function pursue(
  bank: Bank,
  residual: DeviceArray,
  { steps, shift, greed = GREED }: { steps: number; shift: number; greed?: Greed },
  { signal, onProgress }: RunOptions = {},
): Promise<Candidate[]> {
  const taken: Candidate[] = [];
  let step = Math.ceil(residual.length / bank.pixels / SURVEYED);
  for (let round = 0; step > 0 && taken.length < steps; round++) {
    const before = taken.length;
    let shortlist = await bank.survey(residual, shift, greed.survey, { step, first: round % step });
    const floor = Math.max(
      ROUNDING * greed.survey * (shortlist[0]?.score ?? 0),
      EXHAUSTED * (taken[0]?.score ?? 0),
    );

    while (taken.length < steps && shortlist.length > 0 && shortlist[0].score >= floor) {
      signal?.throwIfAborted();
      const threshold = Math.fround(Math.max(floor, ROUNDING * greed.sweep * shortlist[0].score));
      const tried = shortlist.filter(({ score }) => score >= threshold);
      const scores = await bank.sweep(residual, shift, tried, threshold, steps - taken.length);
      const rescored = tried.map((candidate, i) => ({ ...candidate, score: scores[i] }));
      taken.push(...rescored.filter(({ score }) => score >= threshold));
      shortlist = [...rescored.filter(({ score }) => score < threshold), ...shortlist.slice(tried.length)];
      shortlist.sort((a, b) => b.score - a.score);
      onProgress?.({ stage: 'pursuit', done: taken.length, total: steps });
    }
    // A share of the images may mislead. When all of them give nothing, the pursuit is over.
    if (taken.length === before) step >>= 1;
  }
  return taken;
}
