// The part of `learn` that brings the training images to one frame, and models their warps and appearance.
import { joined, rows } from '../../core/arrays.js';
import { Draws } from '../../core/draws.js';
import { concatenate } from '../../core/loops.js';
import { checkRoom } from '../../core/memory.js';
import type { RunOptions } from '../../core/options.js';
import { statsOf } from '../../core/stats.js';
import { inSlices } from '../../core/tasks.js';
import type { Reference } from '../frame/reference.js';
import { standardizedAt, withChroma, type Stack } from '../frame/stack.js';
import type { Maps } from '../kernels/types.js';
import { Blender } from '../morph/blend.js';
import { rebuild, withMean } from '../morph/components.js';
import { unwarp } from '../morph/deform.js';
import {
  appearanceOf,
  findWarps,
  MOST_EXAMPLES,
  planesFrom,
  shapeOf,
  thinned,
  type Morph,
} from '../morph/morph.js';
import type { Extractor } from '../recognition/extractor.js';
import { FEATURE_STEP, workingSize } from '../recognition/features.js';
import { brightnessOf } from '../render/grey.js';
import { rounded } from '../rounding.js';
import type { Settings } from './settings.js';

export interface Framed {
  morph: Morph;
  /** The images' grey planes, in the frame. */
  grey: Float32Array;
  reference?: Reference & { residuals: Float32Array };
}

/** The pursuit sees what the components miss, and this share of the rest, so that it has edges to find when they miss little. */
const PATTERN_SHARE = 0.15;

/** The features for recognition, of images of a template's size. */
export async function featuresOfStack(
  extractor: Extractor,
  stack: Float32Array,
  { size, sourceSize }: Settings,
): Promise<Maps> {
  const working = workingSize(sourceSize);
  return extractor.ofStack(await standardizedAt(stack, size, working), working);
}

export async function learnMorph(
  extractor: Extractor,
  stack: Stack,
  settings: Settings,
  options: RunOptions & { flip?: boolean; dense?: boolean },
): Promise<Framed> {
  const { backend } = extractor;
  const { size, seed } = settings;
  const pixels = size.width * size.height;
  const planes = settings.colour ? 3 : 1;
  checkRoom('the images in one frame', planes * stack.grey.length, 4);
  const { template, ...warps } = await findWarps(backend, stack.grey, size, options);
  const unwarped = await unwarp(backend, settings.colour ? withChroma(stack) : stack.grey, size, warps);
  const images = rows(unwarped, planes * pixels).map((image) => image.subarray(0, pixels));
  const grey = await concatenate(images, Float32Array);
  const working = workingSize(settings.sourceSize);
  const examples = await standardizedAt(joined(new Draws(seed).some(images, MOST_EXAMPLES)), size, working);
  const features = await extractor.meansOfStack(examples, working, 1);
  const shaped = {
    template,
    features: { ...features, data: rounded(features.data, FEATURE_STEP) },
    flips: warps.flips,
    shape: await shapeOf(backend, warps),
    exposures: Float32Array.from(stack.stats.flatMap(brightnessOf)),
  };
  if (options.dense) return { morph: thinned(shaped, seed), grey };

  const deviation = Math.sqrt((await statsOf(grey)).variance);
  const appearance = await appearanceOf(backend, unwarped, planes * pixels, deviation);
  const loadings = planesFrom(appearance.loadings, pixels, planes, 0, 1);
  const residuals = await rebuild(backend, { ...appearance, loadings }, withMean(appearance, images.length));
  await inSlices(grey.length, (first, end) => {
    for (let i = first; i < end; i++) residuals[i] = grey[i] - (1 - PATTERN_SHARE) * residuals[i];
  });
  const morph = thinned({ ...shaped, appearance }, seed);
  // Samples of this seed then draw other blends than the fit saw.
  const blender = new Blender(morph, seed + 1);
  return { morph, grey, reference: { loadings, residuals, draw: (count) => blender.latents(count) } };
}
