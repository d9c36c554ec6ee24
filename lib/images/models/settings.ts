// What a model file says about how it was made, and how well that went.
import * as z from 'zod/mini';
import { limits } from '../../core/limits.js';
import { flag, whole } from '../../core/options.js';
import type { LogZ } from '../frame/anneal.js';
import { dictionaryShape, type DictionarySpec } from '../frame/dictionary.js';
import type { FitSummary } from '../frame/fit.js';
import { SMALLEST_SIDE } from '../frame/stack.js';
import type { Size } from '../image.js';
import type { Pose } from './pattern.js';

export interface Settings extends DictionarySpec {
  size: Size;
  /** The median size of the training images, before they were resized. */
  sourceSize: Size;
  normalize: boolean;
  localContrast: boolean;
  shift: number;
  /** True for the source's model alone, with no warp and a white-noise reference. */
  published: boolean;
  colour: boolean;
  seed: number;
}

export interface Summary extends FitSummary, LogZ {
  images: number;
  /** The share of the images' energy that the pursuit removed. A dense model has no pursuit. */
  explained: number | null;
}

/** About the call that learned a model. It is not saved. */
export interface Run {
  backend: 'cpu' | 'cuda';
  seconds: { align: number; warps: number; pursuit: number; fit: number; detector: number };
  /** At each iteration of the fit. */
  momentErrors: number[];
  /** Where `align` found the pattern in each image. */
  poses?: Pose[];
}

export function sizeBetween(least: number, most: number): z.ZodMiniType<Size> {
  const error = `a width and a height from ${least} to ${most}`;
  const side = z.int({ error }).check(z.gte(least, { error }), z.lte(most, { error }));
  return z.object({ width: side, height: side }, { error });
}

export const templateShape = {
  ...dictionaryShape,
  size: sizeBetween(SMALLEST_SIDE, limits.templateSide),
  normalize: flag,
  localContrast: flag,
  shift: whole(0, limits.shift),
};

export const settingsSchema: z.ZodMiniType<Settings> = z.object({
  ...templateShape,
  sourceSize: sizeBetween(1, limits.imageSide),
  seed: z.number(),
  // Format 1 has no other kind.
  published: z._default(flag, true),
  colour: z._default(flag, false),
});

export const summarySchema: z.ZodMiniType<Summary> = z.object({
  images: z.number(),
  explained: z.nullable(z.number()),
  iterations: z.number(),
  momentError: z.number(),
  momentSamples: z.number(),
  converged: flag,
  logZ: z.number(),
  logZEffectiveSamples: z.number(),
  logZSamples: z.number(),
});
