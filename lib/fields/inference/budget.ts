// What a fit or a posterior must have in memory, and how the rest is shared among its caches.
import { LimitError } from '../../core/errors.js';
import { checkMemory, memoryBytes } from '../../core/memory.js';
import type { FactorPattern } from '../algebra/native.js';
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
  /** How many of the factors that the M-step divides by are kept. */
  blends: number;
}

export const AMPLE: Budget = { cacheBytes: 1.5e9, runBytes: 2 ** 28, blends: Infinity };

/** Arrays that wait for the collector, and the stacks of threads. */
export const SLACK = 2 ** 26;
/** What the allocator keeps of a fit's earlier stages, as a share of the fit and at most. Measured on 150 and 300 cells a side. */
const RETAINED = { share: 0.3, bytes: 2 ** 27 };

/** How many arrays of each kind are alive at once, garbage included, from counting them and from peaks that were measured. */
const ALIVE = {
  fit: { loadings: 12, latents: 8, matrices: 16 },
  posterior: { loadings: 3, latents: 4, matrices: 5 },
};
/** A thread's factor, and its stacks. */
const FACTORS_OF_THREAD = 1.7;
/** In bytes: an observation's copies in a fit, a target's estimates, a value of a record that persists, and one of the span being solved. */
const BYTES = { observation: 20, target: 24, persisting: 16, solved: 60 };
/** The span of persistence.ts, with its margins. */
const SOLVED = { values: 1.5 * 2 ** 22, steps: 24 };

/** However little memory there is, a run has a step for each thread, up to eight. */
export const shortestRun = (threads: number): number => Math.min(threads, 8);

/**
 * The M-step divides by blends of two matrices, in ratios that are powers of a `base`. The larger a factor,
 * the larger the base, so that there are fewer; EM's steps are then shorter. At least so many are `kept`.
 */
const BLENDS = [
  { factorBytes: 2 ** 23, base: 3, kept: 6 },
  { factorBytes: 2 ** 26, base: 9, kept: 3 },
  { factorBytes: Infinity, base: 27, kept: 3 },
];

export const blendsOf = ({ entries }: FactorPattern): (typeof BLENDS)[number] =>
  BLENDS[BLENDS.findIndex(({ factorBytes }) => 8 * entries <= factorBytes)];

/** In bytes: a field's value, a row of points or sums, a pair of cells in one sum, and a node with its part of the ordering. */
const SET_UP = { value: 12, valueWithError: 20, row: 400, pair: 16, node: 300, spatialNode: 900 };

/** Before the observations are gathered and the nodes are ordered. */
export function checkSetUp(space: Space, { fields, points, linear }: Source, wanted: number): void {
  const values = fields.reduce(
    (sum, { data, errors }) => sum + data.length * (errors ? SET_UP.valueWithError : SET_UP.value),
    0,
  );
  const modelled = space.cellNodes / space.variables.length / space.places[0].length;
  const pairs = linear.reduce((sum, { cells }) => sum + cells.length ** 2, 0);
  const rows = (points?.values.length ?? 0) + linear.length + wanted;
  const nodeBytes = space.kind === 'spatial' ? SET_UP.spatialNode : SET_UP.node;
  checkMemory(
    'the observations',
    values * modelled + SET_UP.row * rows + SET_UP.pair * pairs + nodeBytes * space.nodes,
    TAKE_LESS,
  );
}

export interface Job {
  /** The padded rank. */
  width: number;
  /** A fit is refused too if a posterior of its data would be. */
  learns?: boolean;
  /** How many values are estimated, and whether they may persist. */
  targets?: number;
  persists?: boolean;
  /** Of the results. */
  bytes?: number;
}

/** Refuses a job that cannot fit even without caches. */
export function budgetOf(
  { space, pattern, precision, algebra: { threads } }: Engine,
  { times, probes, variances, gridded }: Observations,
  { width, learns = false, targets = 0, persists = false, bytes = 0 }: Job,
): Budget {
  const steps = times.length;
  if (steps * width * width > fieldLimits.values)
    throw new LimitError(
      `${steps} steps are too many for a rank of ${width - 8} or more. Take a lower rank or fewer steps.`,
    );
  // A large factor is aligned to large pages, and rounded up to them.
  const factor = 8 * pattern.entries + (pattern.entries < 2 ** 17 ? 0 : 2 ** 22);
  const sweeping = ({ loadings, latents, matrices }: typeof ALIVE.fit): number =>
    8 * space.nodes * width * (loadings + shortestRun(threads)) +
    8 * steps * width * width * latents +
    factor * FACTORS_OF_THREAD * Math.min(threads, steps) +
    8 * precision.columns.length * matrices +
    probes.length * (variances ? 12 : 4);
  const sites = gridded ? space.cellNodes : space.stations.length / 2;
  const solved = Math.min(steps * sites, Math.max(SOLVED.values, SOLVED.steps * sites));
  const persisting = persists ? BYTES.persisting * steps * sites + BYTES.solved * solved : 0;
  const posterior = sweeping(ALIVE.posterior) + BYTES.target * targets + persisting + bytes;
  const blends = space.kind === 'spatial' ? blendsOf(pattern).kept : 0;
  const least = learns
    ? Math.max(posterior, sweeping(ALIVE.fit) + factor * blends + BYTES.observation * probes.length)
    : posterior;
  if (least + factor * steps < SLACK / 4) return AMPLE;
  const needed = least + SLACK + (learns ? Math.min(RETAINED.share * least, RETAINED.bytes) : 0);
  checkMemory(learns ? 'the fit' : 'the posterior', needed, `${TAKE_LESS}, a lower rank or fewer threads`);
  const spare = memoryBytes() - needed;
  return {
    cacheBytes: Math.min(AMPLE.cacheBytes, ((spare / 2) * 8 * pattern.entries) / factor),
    runBytes: Math.min(AMPLE.runBytes, spare / 4),
    blends: blends + Math.floor(spare / 4 / factor),
  };
}
