// The morphable template: a frame, the warps that take it to images, and the appearance of images in it.
import { joined, range, rows } from '../../core/arrays.js';
import { Draws } from '../../core/draws.js';
import { mapFew } from '../../core/map-few.js';
import type { RunOptions } from '../../core/options.js';
import { runs } from '../../core/tasks.js';
import { standardizedAt } from '../frame/stack.js';
import type { Size } from '../image.js';
import type { Backend } from '../kernels/backend.js';
import type { Maps } from '../kernels/types.js';
import { rounded } from '../rounding.js';
import { principalComponents, type Components } from './components.js';
import { correspond, fitWarps, gridFor, type Search, type Warps } from './correspond.js';
import { cellsFor, describe, pixelsFor, type FeatureMaps } from './maps.js';

export interface Morph {
  /** The mean feature maps in the frame, which new images are warped to. */
  template: Float32Array;
  /** The mean of the images' features for recognition, in the frame. */
  features: Maps;
  /** Of the warps. */
  shape: Components;
  /** Of the images in the frame: the grey plane, and then any two of chroma. A dense model has none. */
  appearance?: Components;
  /** For each example, 1 if it was mirrored to fit the frame. */
  flips: Int32Array;
  /** Example x (mean, deviation), in grey levels. */
  exposures: Float32Array;
}

/** The template is the mean of at most this many images. The others are then warped to it. */
const FOUNDERS = 48;
/** Images whose maps are held at once. */
export const MAPS_AT_ONCE = 32;
/** A model keeps the z of at most this many examples, for samples to blend. */
export const MOST_EXAMPLES = 256;
export const MOST_COMPONENTS = 32;
/** Of all the components together, which bounds the rank of a large template. */
const MOST_LOADINGS = 2 ** 24;
/** Loadings are rounded to about this share of the images' deviation, a third of a grey level, so that they pack small. */
const PRECISION = 2 ** -7;

/** Fewer than half as many as the images, so that a model does not hold the images themselves. */
const rankFor = (images: number, length: number): number =>
  Math.min(Math.ceil(images / 2) - 1, MOST_COMPONENTS, Math.floor(MOST_LOADINGS / length));

/** The feature maps of a stack of images of the frame's size. */
export async function featureMapsOf(
  backend: Backend,
  stack: Float32Array,
  size: Size,
  views: number,
  visible?: Float32Array,
): Promise<FeatureMaps> {
  const cells = cellsFor(size);
  return describe(backend, await standardizedAt(stack, size, pixelsFor(cells)), cells, views, visible);
}

/** Warps each image of a stack to a template that is already learned. */
export async function warpsTo(
  backend: Backend,
  stack: Float32Array,
  template: Float32Array,
  search: Search & { noise?: number },
): Promise<Warps> {
  using maps = await featureMapsOf(backend, stack, search.size, search.views);
  return await fitWarps(backend, maps, template, search);
}

/** Each image's warp to the frame that they share. */
export async function findWarps(
  backend: Backend,
  stack: Float32Array,
  size: Size,
  { flip = true, seed, signal, onProgress }: RunOptions & { flip?: boolean },
): Promise<Warps & Pick<Morph, 'template'>> {
  const images = rows(stack, size.width * size.height);
  const search = { size, views: flip ? 2 : 1, signal };
  const order = images.length > FOUNDERS ? new Draws(seed).some(range(images.length)) : range(images.length);
  const stackAt = (first: number, end: number): Float32Array =>
    joined(order.slice(first, end).map((i) => images[i]));

  const { length } = gridFor(size);
  const warps = new Float32Array(images.length * length);
  const flips = new Int32Array(images.length);
  const keep = (found: Warps, first: number): void => {
    rows(found.warps, length).forEach((warp, i) => {
      warps.set(warp, order[first + i] * length);
      flips[order[first + i]] = found.flips[i];
    });
    onProgress?.({ stage: 'warps', done: first + found.flips.length, total: images.length });
  };

  using founders = await featureMapsOf(backend, stackAt(0, FOUNDERS), size, search.views);
  const { template, noise, ...found } = await correspond(backend, founders, search);
  keep(found, 0);
  await mapFew(
    [...runs(images.length - FOUNDERS, MAPS_AT_ONCE)],
    async ([first, end]) => {
      const some = stackAt(FOUNDERS + first, FOUNDERS + end);
      keep(await warpsTo(backend, some, template, { ...search, noise }), FOUNDERS + first);
    },
    signal,
    2,
  );
  return { warps, flips, template: rounded(template, PRECISION) };
}

/** Of the images in the frame, each of `length` values. `deviation` is theirs. They are centred in place. */
export async function appearanceOf(
  backend: Backend,
  unwarped: Float32Array,
  length: number,
  deviation: number,
): Promise<Components> {
  const components = await principalComponents(
    backend,
    unwarped,
    length,
    rankFor(unwarped.length / length, length),
  );
  rounded(components.loadings, PRECISION * deviation);
  return components;
}

export function shapeOf(backend: Backend, { warps, flips }: Warps): Promise<Components> {
  const length = warps.length / flips.length;
  return principalComponents(backend, warps.slice(), length, rankFor(flips.length, length));
}

/** The same, with no more examples than a model keeps. */
export function thinned(morph: Morph, seed?: number): Morph {
  const count = morph.flips.length;
  if (count <= MOST_EXAMPLES) return morph;
  const kept = new Draws(seed).some(range(count), MOST_EXAMPLES);
  const some = (table: Float32Array): Float32Array => {
    const width = table.length / count;
    return joined(kept.map((i) => table.subarray(i * width, (i + 1) * width)));
  };
  const { shape, appearance, flips, exposures } = morph;
  return {
    ...morph,
    shape: { ...shape, scores: some(shape.scores) },
    appearance: appearance && { ...appearance, scores: some(appearance.scores) },
    flips: Int32Array.from(kept, (i) => flips[i]),
    exposures: some(exposures),
  };
}

/** The chosen planes of each image, from images that have `planes` of `pixels` each. */
export function planesFrom(
  images: Float32Array,
  pixels: number,
  planes: number,
  first: number,
  end: number,
): Float32Array {
  if (end - first === planes) return images;
  return joined(rows(images, planes * pixels).map((image) => image.subarray(first * pixels, end * pixels)));
}
