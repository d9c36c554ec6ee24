// What a fit or a posterior must have in memory, and how the rest is shared among its caches.
import { LimitError } from '../../core/errors.js';
import { checkMemory, memoryBytes } from '../../core/memory.js';
import { fieldLimits, TAKE_LESS } from '../data/limits.js';
import type { Observations } from '../data/observations.js';
import type { Source } from '../data/source.js';
import type { Space } from '../data/space.js';
import type { Engine } from './engine.js';

/** Sizes that change the speed and never the result. */
export interface Budget {
  /** For the steps' factors, which are kept between sweeps. */
  cacheBytes: number;
  /** For the fields of a run of steps. */
  runBytes: number;
}

export const AMPLE: Budget = { cacheBytes: 1.5e9, runBytes: 2 ** 28 };

/** Arrays that wait for the collector, and the stacks of threads. */
const SLACK = 2 ** 26;

/** How many arrays of each kind are alive at once, counted in em/ and in predict.ts. */
const ALIVE_IN_FIT = { loadings: 14, latents: 8, factors: 8, matrices: 24, copies: 2 };
const ALIVE_IN_POSTERIOR = { loadings: 2, latents: 4, factors: 0, matrices: 6, copies: 1 };

/** Before the observations are gathered and the nodes are ordered. */
export function checkSetUp(space: Space, { fields, points, linear }: Source, wanted: number): void {
  const values = fields.reduce((sum, { data, errors }) => sum + data.length * (errors ? 20 : 12), 0);
  const modelled = space.cellNodes / space.variables.length / space.places[0].length;
  const members = linear.reduce((sum, { cells }) => sum + cells.length ** 2, 0);
  const rows = (points?.values.length ?? 0) + linear.length + wanted;
  const nodeBytes = space.kind === 'spatial' ? 900 : 300;
  checkMemory(
    'the observations',
    values * modelled + 400 * rows + 16 * members + nodeBytes * space.nodes,
    TAKE_LESS,
  );
}

export interface Job {
  /** The padded rank. */
  width: number;
  learns?: boolean;
  /** Of the results. */
  bytes?: number;
}

/** Refuses a job that cannot fit even without caches. */
export function budgetOf(
  { space, pattern, precision, algebra: { threads } }: Engine,
  { times, probes, variances }: Observations,
  { width, learns = false, bytes = 0 }: Job,
): Budget {
  const steps = times.length;
  if (steps * width * width > fieldLimits.values)
    throw new LimitError(
      `${steps} steps are too many for a rank of ${width - 8} or more. Take a lower rank or fewer steps.`,
    );
  // A large factor is aligned to large pages, and rounded up to them.
  const factor = 8 * pattern.entries + (pattern.entries < 2 ** 17 ? 0 : 2 ** 22);
  const { loadings, latents, factors, matrices, copies } = learns ? ALIVE_IN_FIT : ALIVE_IN_POSTERIOR;
  const least =
    8 * space.nodes * width * (loadings + Math.min(threads, 8)) +
    8 * steps * width * width * latents +
    factor * (factors + 2 * Math.min(threads, steps)) +
    8 * precision.columns.length * matrices +
    probes.length * copies * (variances ? 16 : 8) +
    bytes;
  if (least + factor * steps < SLACK / 4) return AMPLE;
  checkMemory(
    learns ? 'the fit' : 'the posterior',
    least + SLACK,
    `${TAKE_LESS}, a lower rank or fewer threads`,
  );
  const spare = memoryBytes() - least - SLACK;
  return {
    cacheBytes: Math.min(AMPLE.cacheBytes, ((spare / 2) * 8 * pattern.entries) / factor),
    runBytes: Math.min(AMPLE.runBytes, spare / 4),
  };
}
