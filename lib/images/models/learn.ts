import { isConstant, joined, rows } from '../../core/arrays.js';
import { InputError, OptionError } from '../../core/errors.js';
import { limits } from '../../core/limits.js';
import { checkMemory, checkRoom } from '../../core/memory.js';
import { checkOptions, flag, runShape, warn, whole, type RunOptions } from '../../core/options.js';
import { abortable, stopwatch } from '../../core/tasks.js';
import { percent } from '../../core/text.js';
import { learnDense } from '../frame/dense.js';
import { chooseSpec, Dictionary, type DictionarySpec } from '../frame/dictionary.js';
import { fitShape, type FitOptions } from '../frame/fit.js';
import { checkFit, learnSparse } from '../frame/learn-sparse.js';
import { thumbnailOf } from '../frame/polarity.js';
import { angleOf } from '../frame/schedule.js';
import { defaultSize, medianSize, stackImages, stackPlanes } from '../frame/stack.js';
import { checkImages, nameOf, sameSize, type ImageSource, type Size } from '../image.js';
import { meanRow } from '../kernels/algebra.js';
import { openBackend } from '../kernels/open.js';
import { Extractor } from '../recognition/extractor.js';
import { DenseModel } from './dense.js';
import { learnMorph, type Framed } from './learn-morph.js';
import {
  checkPatternOptions,
  cutOut,
  findPoses,
  learnPattern,
  patternShape,
  type PatternOptions,
} from './pattern.js';
import { templateShape, type Settings, type Summary } from './settings.js';
import { SparseModel } from './sparse.js';

/** Those of any learner that makes sparse templates. */
export interface SparseOptions extends Partial<DictionarySpec>, FitOptions, RunOptions {
  /** Default: the images' median shape, with its longer side at 100. */
  size?: Size;
  /** Default true: each image gets mean 0 and variance 10. */
  normalize?: boolean;
  /** Pursuit steps. Default 400, or one for each 8 pixels of a small template. */
  wavelets?: number;
  /** How many pixels a wavelet may slide, which also lets it turn one step. Default 0, which is rigid, or 1 if `published`. */
  shift?: number;
  /** Even out the contrast across each image, an octave at a time. */
  localContrast?: boolean;
  /** The source's model alone: a white-noise reference, wavelets that slide on their own, and no warp. */
  published?: boolean;
  /** Leave colour out. */
  grey?: boolean;
}

export interface LearnOptions extends SparseOptions, PatternOptions {
  /** A weight for every wavelet, with no pursuit. */
  dense?: boolean;
}

export const sparseShape = {
  ...runShape,
  ...templateShape,
  ...fitShape,
  wavelets: whole(1, limits.wavelets),
  published: flag,
  grey: flag,
};

export const learnShape = { ...sparseShape, ...patternShape, dense: flag };

function checkDense(
  { wavelets, shift = 0, chains = 1 }: LearnOptions,
  channels: number,
  pixels: number,
): void {
  if (wavelets !== undefined)
    throw new OptionError('wavelets', 'a dense model has every wavelet. Leave this out');
  if (shift > 0) throw new OptionError('shift', `a dense model is rigid, so expected 0, but got ${shift}`);
  const most = Math.floor((0.99 * limits.modelBytes) / (8 * channels));
  if (pixels > most)
    throw new OptionError(
      'size',
      `a dense model of ${channels} channels may have ${most} pixels, but got ${pixels}`,
    );
  checkRoom(`${chains} chains`, chains * pixels, 2);
  checkRoom(`a dense model of ${channels} channels`, channels * pixels, 8);
}

const STEPS = { most: 400, pixelsEach: 8 };

const stepsOf = ({ wavelets }: LearnOptions, pixels: number): number =>
  wavelets ?? Math.min(STEPS.most, Math.ceil(pixels / STEPS.pixelsEach));

/** The filters and their spectra, a survey's maps, G and its factor, and two batches of chains. */
function checkSparse(options: LearnOptions, { bands, count }: Dictionary, pixels: number): void {
  const weights = 2 * stepsOf(options, pixels);
  const { chains = 1024 } = options;
  const taps = bands.reduce((total, { channels, half }) => total + channels * (2 * half) ** 2, 0);
  checkMemory(
    'learning',
    16 * taps + (4 * count + 200) * pixels + 24 * weights ** 2 + 8 * chains * weights,
    'Use a smaller size, or fewer wavelets or chains',
  );
}

/** Fills in the defaults, and refuses options that do not go together. */
export function settle(images: readonly ImageSource[], options: LearnOptions): Settings {
  const { width, height } = options.size ?? defaultSize(images);
  const { normalize = true, localContrast = false, published = false, dense = false, seed = 0 } = options;
  const { shift = published && !dense ? 1 : 0 } = options;
  const size = { width, height };
  const spec = chooseSpec(options, size, published ? 'published' : dense ? 'dense' : 'morphable');
  const dictionary = new Dictionary(spec);
  angleOf(options);
  checkFit({ dictionary, size });
  if (options.dense) checkDense(options, dictionary.channels, width * height);
  else checkSparse(options, dictionary, width * height);
  checkPatternOptions(options, images.length);
  return {
    ...spec,
    size,
    normalize,
    localContrast,
    shift,
    sourceSize: medianSize(images),
    seed,
    published,
    colour: !published && !dense && !options.grey,
  };
}

function warnIfUnconverged(
  { converged, momentError, momentSamples, iterations }: Summary,
  options: LearnOptions,
): void {
  if (converged) return;
  warn(
    options,
    `the fit has not converged: after ${iterations} iterations, ${momentSamples} new samples miss the observed moments by ` +
      `${percent(momentError)}. Allow more iterations or chains, and let the steps tune themselves.`,
  );
}

/** Learns a FRAME model of images that show one pattern, roughly aligned. */
export function learn(
  images: readonly ImageSource[],
  options?: LearnOptions & { dense?: false },
): Promise<SparseModel>;
export function learn(
  images: readonly ImageSource[],
  options: LearnOptions & { dense: true },
): Promise<DenseModel>;
export function learn(
  images: readonly ImageSource[],
  options?: LearnOptions,
): Promise<SparseModel | DenseModel>;
export async function learn(
  images: readonly ImageSource[],
  options: LearnOptions = {},
): Promise<SparseModel | DenseModel> {
  checkOptions(learnShape, options);
  checkImages(images);
  if (options.negatives) checkImages(options.negatives);
  return abortable(options.signal, () => learnAs(images, options, medianSize(images)));
}

/** For checked options, and a pattern that is `sourceSize` in its scenes. */
export function learnAs(
  images: readonly ImageSource[],
  options: SparseOptions,
  sourceSize: Size,
): Promise<SparseModel>;
export async function learnAs(
  images: readonly ImageSource[],
  options: LearnOptions,
  sourceSize: Size,
): Promise<SparseModel | DenseModel> {
  const settings = { ...settle(images, options), sourceSize };
  const grid = { ...settings, dictionary: new Dictionary(settings) };
  const { size } = settings;
  const { signal } = options;
  const pixels = size.width * size.height;
  const backend = await openBackend(options);
  const extractor = await Extractor.on(backend, signal);

  let stack = await stackPlanes(images, settings, signal);
  settings.colour = stack.chroma.some((chroma) => chroma);
  const blank = rows(stack.grey, pixels).findIndex(isConstant);
  if (blank >= 0)
    throw new InputError(
      `${nameOf(images[blank], blank)} is constant, so it has no pattern to learn. Leave it out.`,
    );
  const lap = stopwatch();
  const poses = options.align ? await findPoses(extractor, images, sourceSize, options) : undefined;
  const posed = (at: Size): readonly ImageSource[] =>
    poses?.map((pose, i) => cutOut(backend, images[i], i, pose, at)) ?? images;
  if (poses) stack = await stackPlanes(posed(size), settings, signal);
  const align = poses ? lap() : 0;

  const plain = async (chosen: readonly number[], at: Size): Promise<Float32Array> => {
    const reusable = sameSize(at, size) && settings.normalize && !settings.localContrast;
    const all = posed(at);
    const own = rows(stack.grey, pixels);
    return reusable
      ? joined(chosen.map((i) => own[i]))
      : stackImages(
          chosen.map((i) => all[i]),
          { size: at, normalize: true },
          signal,
        );
  };
  const pattern = await learnPattern(extractor, { images, poses }, plain, sourceSize, options);
  const detector = lap();

  const { morph, grey, reference }: Partial<Framed> & Pick<Framed, 'grey'> = settings.published
    ? stack
    : await learnMorph(extractor, stack, settings, options);
  const warps = lap();

  const { template, weights, observed, schedule, seconds, momentErrors, ...result } = options.dense
    ? { template: undefined, explained: null, ...(await learnDense(backend, grey, grid, options)) }
    : await learnSparse(backend, grey, { ...grid, steps: stepsOf(options, pixels) }, options, reference);
  const summary = { images: images.length, ...result };
  warnIfUnconverged(summary, options);
  const thumbnail = thumbnailOf(await meanRow(backend, grey, pixels), size);
  const run = {
    backend: backend.name,
    seconds: { align, warps, ...seconds, detector },
    momentErrors,
    ...(poses && { poses }),
  };
  const state = { settings, summary, weights, observed, schedule, thumbnail, pattern, morph, run };
  return template ? SparseModel.of(state, template.wavelets) : DenseModel.of(state);
}
