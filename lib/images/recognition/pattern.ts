// What a model keeps for detection. Weighing features against clutter takes longer than learning a
// small template, so that waits until a model is asked to detect, unless negatives tune it.
import { addTo, dot, range, rows } from '../../core/arrays.js';
import type { Backend } from '../kernels/backend.js';
import type { Maps } from '../kernels/types.js';
import { rounded } from '../rounding.js';
import type { Checks } from './checks/checker.js';
import {
  canHalve,
  coarseDetectorOf,
  detectorOf,
  effortFor,
  QUICK,
  unwhitened,
  weightsFor,
  type Detector,
} from './detector.js';
import { countOf, FEATURE_STEP, mapsOf, volumeOf } from './features.js';

/** Weights and a threshold that negatives have set. */
export interface Tuned {
  weights: Maps;
  threshold: number;
}

export interface Profile {
  /** Two maps, which add up to the training images' mean features. Each comes from half of them. */
  halves: Maps;
  /** For each cell: 1 on the pattern, and 0 where the examples are transparent. */
  mask?: Float32Array;
}

/** All that a model keeps for recognition. */
export type Pattern = (Tuned | Profile) & { checks?: Checks };

export function profileOf(maps: Maps, mask?: Float32Array): Profile {
  const count = countOf(maps);
  const data = new Float32Array(2 * volumeOf(maps));
  const halves = rows(data, volumeOf(maps));
  const turns = Math.max(count, 2);
  for (const i of range(turns)) addTo(halves[i % 2], mapsOf(maps, i % count).data, 1 / turns);
  return {
    halves: { ...maps, data: rounded(data, FEATURE_STEP) },
    ...(mask && { mask }),
  };
}

/** What an unseen image would score, judging by how one half of the images scores the other. */
export async function unseenScore(backend: Backend, { halves, mask }: Profile): Promise<number> {
  return 2 * dot((await weightsFor(backend, mapsOf(halves, 0), mask)).data, mapsOf(halves, 1).data);
}

function sumOfHalves({ halves }: Profile): Maps {
  const mean = { ...halves, data: mapsOf(halves, 0).data.slice() };
  addTo(mean.data, mapsOf(halves, 1).data);
  return mean;
}

/** The weights that score the pattern, in deviations of clutter. */
export async function weightsOf(backend: Backend, pattern: Pattern): Promise<Maps> {
  return 'weights' in pattern ? pattern.weights : weightsFor(backend, sumOfHalves(pattern), pattern.mask);
}

/**
 * For a pattern that was learned from some number of images. It searches from coarse to fine where it can, unless
 * the plain search is as cheap: that of a template of many images, over a narrow range of angles.
 */
export async function detectorFor(
  backend: Backend,
  pattern: Pattern,
  images: number,
  wide: boolean,
): Promise<Detector> {
  const weights = await weightsOf(backend, pattern);
  const effort = effortFor(images);
  if (!canHalve(weights) || (effort === QUICK && !wide)) return detectorOf(backend, weights, effort);
  const mean = 'weights' in pattern ? await unwhitened(backend, weights) : sumOfHalves(pattern);
  return coarseDetectorOf(backend, weights, mean);
}
