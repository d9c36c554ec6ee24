// The parts of `learn` that serve recognition: aligning the images, and the pattern that is kept for detection.
import { addTo, range } from '../../core/arrays.js';
import { Draws } from '../../core/draws.js';
import { OptionError } from '../../core/errors.js';
import { limits } from '../../core/limits.js';
import { checkRoom } from '../../core/memory.js';
import { flag, interval, list, whole, type RunOptions } from '../../core/options.js';
import {
  nameOf,
  planesOf,
  rasterOf,
  type ImageSource,
  type LazyImage,
  type Raster,
  type Size,
} from '../image.js';
import type { Backend } from '../kernels/backend.js';
import { resize } from '../kernels/resize.js';
import type { Checks } from '../recognition/checks/checker.js';
import { align } from '../recognition/detection/align.js';
import { MOST_FEATURES, tune } from '../recognition/detection/negatives.js';
import type { Poses } from '../recognition/detection/query.js';
import type { Extractor } from '../recognition/extractor.js';
import { cellsCovered, cellsOf, CHANNELS, volumeOf, workingSize } from '../recognition/features.js';
import { profileOf, type Pattern } from '../recognition/pattern.js';
import { eachScene } from '../recognition/scenes.js';
import { boxAt, crop, cropPlanes, type Box } from '../recognition/warp.js';

export interface TurnOptions {
  /** In degrees, anticlockwise. Default: [-25, 25] to detect, [-40, 40] to align. */
  angles?: readonly [least: number, most: number];
  /** Default true: the pattern may be mirrored. */
  flip?: boolean;
}

export interface PatternOptions extends TurnOptions {
  /** Also infer each image's position, size, angle and flip. */
  align?: boolean;
  /** Images without the pattern, to tune the weights and the threshold for detection. */
  negatives?: readonly ImageSource[];
  /** Also learn how the images vary, for `check`. They should all be good. */
  checks?: boolean;
  /** Images are checked at the area of a square of this side, or at their own if that is less. Default 192. */
  checkSize?: number;
}

export const turnShape = { angles: interval(-360, 360), flip: flag };
export const patternShape = {
  ...turnShape,
  align: flag,
  checks: flag,
  checkSize: whole(32, limits.templateSide),
  negatives: list('a list of at least one image'),
};

/** Where the pattern lies in a training image. */
export interface Pose extends Box {
  file: string;
}

/** Half an octave either way from the size of the training images. */
export function posesFor({ width }: Size, { angles = [-25, 25], flip = true }: TurnOptions): Poses {
  return { widths: [width / Math.SQRT2, width * Math.SQRT2], angles, flip };
}

export async function findPoses(
  extractor: Extractor,
  images: readonly ImageSource[],
  sourceSize: Size,
  options: TurnOptions & RunOptions,
): Promise<Pose[]> {
  const size = workingSize(sourceSize);
  checkRoom(`${images.length} images`, images.length * size.width * size.height, 2);
  const scenes = await eachScene(
    images,
    range(images.length),
    options.signal,
    async (image): Promise<Raster> => {
      const zoom = Math.sqrt((size.width * size.height) / (image.width * image.height));
      const [width, height] = [image.width, image.height].map((side) => Math.max(1, Math.round(side * zoom)));
      return { width, height, data: await resize(image.data, image, { width, height }) };
    },
  );
  const { angles = [-40, 40], flip = true } = options;
  const boxes = await align(extractor, scenes, size, { angles, flip }, new Draws(options.seed), options);
  return boxes.map(({ x, y, width, angle, flipped }, i) => {
    const across = images[i].width / scenes[i].width;
    const down = images[i].height / scenes[i].height;
    const box = { width: width * across, height: (width * across * sourceSize.height) / sourceSize.width };
    return { file: nameOf(images[i], i), x: x * across, y: y * down, ...box, angle, flipped };
  });
}

/** What an image's box holds, upright, with its colour and transparency. */
export function cutOut(backend: Backend, image: ImageSource, index: number, box: Box, size: Size): LazyImage {
  return {
    name: nameOf(image, index),
    ...size,
    load: async () => crop(backend, await rasterOf(image, index), [box], size),
    loadPlanes: async () => cropPlanes(backend, { ...image, ...(await planesOf(image, index)) }, box, size),
  };
}

/** The training images as they were given, and where the pattern lies in each if they were aligned. */
export interface Examples {
  images: readonly ImageSource[];
  poses?: readonly Box[];
}

/** Examples whose transparency is averaged. */
const MASK_EXAMPLES = 16;

/** The cells that the examples cover, if they are transparent elsewhere. The first example tells whether any are. */
async function maskOf(
  backend: Backend,
  { images, poses }: Examples,
  size: Size,
): Promise<Float32Array | undefined> {
  const cover = new Float32Array(size.width * size.height);
  for (const [i, image] of images.slice(0, MASK_EXAMPLES).entries()) {
    const { alpha } = await planesOf(image, i);
    if (!alpha && i === 0) return undefined;
    const box = poses?.[i] ?? boxAt(0, 0, image);
    if (alpha) addTo(cover, await crop(backend, { ...image, data: alpha }, [box], size));
  }
  return cellsCovered({ ...size, data: cover });
}

const CHECK_SIZE = 192;

/** Refuses the options that do not go together, or not with so few images. */
export function checkPatternOptions(
  { align, angles, checks, checkSize }: PatternOptions,
  images: number,
): void {
  if (angles && !align)
    throw new OptionError(
      'angles',
      'it says how far images are turned to align them. Align them, or leave this out',
    );
  if (checkSize !== undefined && !checks)
    throw new OptionError(
      'checkSize',
      'it is the size at which images are checked. Learn checks, or leave this out',
    );
  if (checks && images < 2)
    throw new OptionError(
      'checks',
      'one image does not show how good ones vary. Give at least two, and better twenty',
    );
}

async function checksOf(
  backend: Backend,
  images: readonly ImageSource[],
  sourceSize: Size,
  options: PatternOptions & RunOptions,
): Promise<Checks | undefined> {
  if (!options.checks) return undefined;
  const { frameFor, learnChecks } = await import('../recognition/checks/learn.js');
  return learnChecks(backend, images, frameFor(sourceSize, options.checkSize ?? CHECK_SIZE), options);
}

/** `stack` gives some of the training images, posed and standardised, at a size. */
export async function learnPattern(
  extractor: Extractor,
  examples: Examples,
  stack: (chosen: readonly number[], size: Size) => Promise<Float32Array>,
  sourceSize: Size,
  options: PatternOptions & RunOptions,
): Promise<Pattern> {
  const checks = await checksOf(extractor.backend, examples.images, sourceSize, options);
  const count = examples.images.length;
  const size = workingSize(sourceSize);
  const draws = new Draws(options.seed);
  const room = MOST_FEATURES / volumeOf({ ...cellsOf(size), channels: CHANNELS });
  const chosen = await stack(count > room ? draws.some(range(count), room) : range(count), size);
  const mask = await maskOf(extractor.backend, examples, size);
  if (!options.negatives)
    return { ...profileOf(await extractor.meansOfStack(chosen, size, 2), mask), checks };
  const poses = posesFor(sourceSize, { flip: options.flip });
  const maps = await extractor.ofStack(chosen, size);
  return { ...(await tune(extractor, maps, mask, options.negatives, poses, draws, options)), checks };
}
