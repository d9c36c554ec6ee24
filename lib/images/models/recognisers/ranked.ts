// What a classifier and a mixture both say of an image.
import { limits } from '../../../core/limits.js';
import { runShape, whole, type RunOptions } from '../../../core/options.js';
import type { Labelled } from '../base.js';

export interface RankOptions extends RunOptions {
  /** How many of the best labels to list. Default 1. */
  top?: number;
}

export const rankShape = { ...runShape, top: whole(1, limits.classes) };

export interface Ranked extends Labelled {
  /** False where no class fits, as for a blank or foreign image. The label is then only the least bad. */
  known: boolean;
  /** The best labels, in order. */
  top: { label: string; score: number }[];
}
