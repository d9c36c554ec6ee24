// What a model keeps for detection. Weighing features against clutter takes longer than learning a
// small template, so that waits until a model is asked to detect, unless negatives tune it.
import { addTo, dot, range, rows } from '../../core/arrays.js';
import type { Backend } from '../kernels/backend.js';
import type { Maps } from '../kernels/types.js';
import { weightsFor } from './detector.js';
import { countOf, mapsOf, volumeOf } from './features.js';

export interface Tuned {
  weights: Maps;
  threshold: number;
}

/** Two maps, which add up to the training images' mean features. Each comes from half of them. */
export interface Profile {
  halves: Maps;
}

export type Pattern = Tuned | Profile;

/** In deviations of the score on clutter. */
const THRESHOLD = 10;
/** Of an unseen image's score. Part of a very distinct pattern is still far above clutter. */
const SHARE = 0.5;
/** A profile is rounded to this, so that it packs small. */
const STEP = 2 ** -10;

export function profileOf(maps: Maps): Profile {
  const [count, data] = [countOf(maps), new Float32Array(2 * volumeOf(maps))];
  const [halves, turns] = [rows(data, volumeOf(maps)), Math.max(count, 2)];
  for (const i of range(turns)) addTo(halves[i % 2], mapsOf(maps, i % count).data, 1 / turns);
  return { halves: { ...maps, data: data.map((value) => STEP * Math.round(value / STEP)) } };
}

/** What an unseen image would score, judging by how one half of the images scores the other. */
export async function unseenScore(backend: Backend, { halves }: Profile): Promise<number> {
  return 2 * dot((await weightsFor(backend, mapsOf(halves, 0))).data, mapsOf(halves, 1).data);
}

export async function settled(backend: Backend, pattern: Pattern): Promise<Tuned> {
  if ('weights' in pattern) return pattern;
  const mean = { ...pattern.halves, data: mapsOf(pattern.halves, 0).data.slice() };
  addTo(mean.data, mapsOf(pattern.halves, 1).data);
  return {
    weights: await weightsFor(backend, mean),
    threshold: Math.max(THRESHOLD, SHARE * (await unseenScore(backend, pattern))),
  };
}
