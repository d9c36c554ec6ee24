// How well images match models, each image at its best warp.
import { argmax, rows } from '../../core/arrays.js';
import { mapFew } from '../../core/map-few.js';
import { checkOptions, runShape, type RunOptions } from '../../core/options.js';
import { abortable, runs } from '../../core/tasks.js';
import { checkModels, type StoredModel } from '../../files/stored-model.js';
import { stackImages } from '../frame/stack.js';
import { checkImages, sizeText, type ImageSource } from '../image.js';
import { openBackend } from '../kernels/open.js';
import type { Windows } from '../kernels/types.js';
import { fitWarps } from '../morph/correspond.js';
import { unwarp } from '../morph/deform.js';
import { MAPS_AT_ONCE, mapsOf } from '../morph/morph.js';
import { weightsFor } from '../recognition/detector.js';
import { Extractor } from '../recognition/extractor.js';
import { joinMaps, mirrored } from '../recognition/features.js';
import { windowsOf } from '../recognition/matchers.js';
import { settled } from '../recognition/pattern.js';
import { featuresOfStack } from './learn-morph.js';
import type { ImageModel } from './model.js';

export interface Evaluation {
  /** In deviations of the score on clutter, so that models compare. */
  score: number;
  /** The weighted responses less log Z: the log-likelihood ratio against the model's own reference. */
  logRatio: number;
}

/** Pixels that are held at once. */
const RUN_PIXELS = 2 ** 24;
/** Cells that a template with no warp may slide each way. */
const SLIDE = 2;
/** Twice that of training images, so that a foreign image is not bent into a match. Chosen on animal faces. */
const NOISE = 3;

const canScore = (model: StoredModel): model is ImageModel => 'logRatiosOf' in model;

/** The weights that set the model's features against clutter's. With no warp to flip an image, its mirror image too. */
async function weightsOf({ backend }: Extractor, { morph, pattern }: ImageModel): Promise<Windows> {
  if (morph)
    return windowsOf(await weightsFor(backend, morph.features, 'mask' in pattern ? pattern.mask : undefined));
  const { weights } = await settled(backend, pattern);
  return windowsOf(await joinMaps([weights, mirrored(weights)]));
}

/** Of one stack of images, for models that share its size and contrast. */
async function evaluateStack(
  extractor: Extractor,
  stack: Float32Array,
  models: readonly (readonly [ImageModel, Windows])[],
): Promise<Evaluation[][]> {
  const { backend, signal } = extractor;
  const { size } = models[0][0].settings;
  const count = stack.length / size.width / size.height;
  using maps = models.some(([{ morph }]) => morph) ? await mapsOf(backend, stack, size, 2) : undefined;
  const evaluate = async ([model, weights]: readonly [ImageModel, Windows]): Promise<Evaluation[]> => {
    const warps =
      maps &&
      model.morph &&
      (await fitWarps(backend, maps, model.morph.template, {
        size,
        views: 2,
        signal,
        noise: NOISE,
      }));
    const framed = warps ? await unwarp(backend, stack, size, warps) : stack;
    const reach = warps ? 0 : SLIDE;
    const anchors = { top: -reach, left: -reach, height: 2 * reach + 1, width: 2 * reach + 1 };
    const scores = await backend.scan(
      await featuresOfStack(extractor, framed, model.settings),
      weights,
      anchors,
    );
    using images = await backend.upload(framed);
    const logRatios = await model.logRatiosOf(backend, images);
    return rows(scores, scores.length / count).map((own, i) => ({
      score: own[argmax(own)],
      logRatio: logRatios[i],
    }));
  };
  return await mapFew(models, evaluate, signal, 2);
}

/** Model x image. Each image is resized and filtered once for all the models of one size. */
export async function evaluateWith(
  given: readonly StoredModel[],
  images: readonly ImageSource[],
  options: RunOptions = {},
): Promise<Evaluation[][]> {
  checkOptions(runShape, options);
  checkImages(images);
  checkModels(given, 'score', canScore);
  const models = given.filter(canScore);
  const groups = new Map<string, number[]>();
  for (const [i, { settings }] of models.entries()) {
    const key = `${sizeText(settings.size)} ${settings.normalize} ${settings.localContrast}`;
    groups.set(key, [...(groups.get(key) ?? []), i]);
  }

  return abortable(options.signal, async () => {
    const extractor = await Extractor.on(await openBackend(options), options.signal);
    const results = models.map((): Evaluation[] => []);
    let done = 0;
    for (const members of groups.values()) {
      const weighed = await mapFew(
        members,
        async (i) => [models[i], await weightsOf(extractor, models[i])] as const,
      );
      const { settings } = models[members[0]];
      const most = Math.min(MAPS_AT_ONCE, RUN_PIXELS / settings.size.width / settings.size.height);
      for (const [first, end] of runs(images.length, most, options.signal)) {
        const stack = await stackImages(images.slice(first, end), settings, options.signal, first);
        (await evaluateStack(extractor, stack, weighed)).forEach((own, i) =>
          results[members[i]].push(...own),
        );
        done += members.length * (end - first);
        options.onProgress?.({ stage: 'score', done, total: models.length * images.length });
      }
    }
    return results;
  });
}

/** Model x image: the `score` alone. */
export async function scoreWith(
  models: readonly StoredModel[],
  images: readonly ImageSource[],
  options: RunOptions = {},
): Promise<number[][]> {
  return (await evaluateWith(models, images, options)).map((own) => own.map(({ score }) => score));
}
