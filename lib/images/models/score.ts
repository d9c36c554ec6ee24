// How well images match models.
import { argmax, rows } from '../../core/arrays.js';
import { mapFew } from '../../core/map-few.js';
import { checkOptions, runShape, type RunOptions } from '../../core/options.js';
import { abortable, runs } from '../../core/tasks.js';
import { checkModels, type StoredModel } from '../../files/stored-model.js';
import { stackImages } from '../frame/stack.js';
import { checkImages, sizeText, type ImageSource } from '../image.js';
import { openBackend } from '../kernels/open.js';
import type { Maps, Windows } from '../kernels/types.js';
import { fitWarps } from '../morph/correspond.js';
import { unwarp } from '../morph/deform.js';
import { MAPS_AT_ONCE, featureMapsOf } from '../morph/morph.js';
import { weightsFor } from '../recognition/detector.js';
import { Extractor } from '../recognition/extractor.js';
import { countOf, joinMaps, mirrored, workingSize } from '../recognition/features.js';
import { windowsOf } from '../recognition/matchers.js';
import { weightsOf } from '../recognition/pattern.js';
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
/** Cells that a template may slide each way when it is not warped. */
const SLIDE = 2;

// A supple warp bends any animal's eyes into a cat's, so the warp is stiff, and most of the score is taken
// without it. Both were chosen on the animal faces' training half.
const NOISE = 100;
const WARPED_SHARE = 0.25;

const canScore = (model: StoredModel): model is ImageModel => 'logRatiosOf' in model;

/** A model, with the weights that set its features against clutter's. */
interface Weighed {
  model: ImageModel;
  /** For an image as it is, and for its mirror image. */
  rigid: Windows;
  /** For an image in the template's frame. */
  warped?: Windows;
}

async function weigh({ backend }: Extractor, model: ImageModel): Promise<Weighed> {
  const { morph, pattern } = model;
  const weights = await weightsOf(backend, pattern);
  const mask = 'mask' in pattern ? pattern.mask : undefined;
  return {
    model,
    rigid: windowsOf(await joinMaps([weights, mirrored(weights)])),
    warped: morph && windowsOf(await weightsFor(backend, morph.features, mask)),
  };
}

/** Each image's best score, over the templates and their slides. */
async function bestScores(
  { backend }: Extractor,
  features: Maps,
  weights: Windows,
  slide: number,
): Promise<number[]> {
  const scores = await backend.scan(features, weights, {
    top: -slide,
    left: -slide,
    height: 2 * slide + 1,
    width: 2 * slide + 1,
  });
  return rows(scores, scores.length / countOf(features)).map((own) => own[argmax(own)]);
}

/** Of one stack of images, for models that share their sizes and contrast. */
async function evaluateStack(
  extractor: Extractor,
  stack: Float32Array,
  all: readonly Weighed[],
): Promise<Evaluation[][]> {
  const { backend, signal } = extractor;
  const { settings } = all[0].model;
  const { size } = settings;
  const features = await featuresOfStack(extractor, stack, settings);
  using maps = all.some(({ warped }) => warped) ? await featureMapsOf(backend, stack, size, 2) : undefined;
  const evaluate = async ({ model, rigid, warped }: Weighed): Promise<Evaluation[]> => {
    let scores = await bestScores(extractor, features, rigid, SLIDE);
    let framed = stack;
    if (maps && model.morph && warped) {
      const warps = await fitWarps(backend, maps, model.morph.template, {
        size,
        views: 2,
        signal,
        noise: NOISE,
      });
      framed = await unwarp(backend, stack, size, warps);
      const bent = await bestScores(extractor, await featuresOfStack(extractor, framed, settings), warped, 0);
      scores = scores.map((score, i) => score + WARPED_SHARE * (bent[i] - score));
    }
    using images = await backend.upload(framed);
    return (await model.logRatiosOf(backend, images)).map((logRatio, i) => ({ score: scores[i], logRatio }));
  };
  return await mapFew(all, evaluate, signal, 2);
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
    const key = `${sizeText(settings.size)} ${sizeText(workingSize(settings.sourceSize))} ${settings.normalize} ${settings.localContrast}`;
    groups.set(key, [...(groups.get(key) ?? []), i]);
  }

  return abortable(options.signal, async () => {
    const extractor = await Extractor.on(await openBackend(options), options.signal);
    const results = models.map((): Evaluation[] => []);
    let done = 0;
    for (const members of groups.values()) {
      const weighed = await mapFew(members, (i) => weigh(extractor, models[i]));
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
