import { range } from '../../core/arrays.js';
import { OptionError } from '../../core/errors.js';
import { limits } from '../../core/limits.js';
import { mapFew } from '../../core/map-few.js';
import {
  between,
  checkOptions,
  interval,
  runShape,
  warn,
  whole,
  type RunOptions,
} from '../../core/options.js';
import { abortable } from '../../core/tasks.js';
import { checkModels, type StoredModel } from '../../files/stored-model.js';
import { checkImages, nameOf, sizeText, type ImageSource, type Size } from '../image.js';
import { openBackend } from '../kernels/open.js';
import { detectorOf, effortFor } from '../recognition/detector.js';
import { Extractor } from '../recognition/extractor.js';
import { workingSize } from '../recognition/features.js';
import { settled } from '../recognition/pattern.js';
import { find, OVERLAP } from '../recognition/refine.js';
import { eachScene } from '../recognition/scenes.js';
import { Query, suppress, type Detection as Scored } from '../recognition/search.js';
import type { ImageModel } from './model.js';
import { posesFor, turnShape, type TurnOptions } from './pattern.js';

export interface DetectOptions extends TurnOptions, RunOptions {
  /** The lowest score that counts. Default: the model's own. */
  threshold?: number;
  /** The box's width in pixels. Default: half an octave either way from the training images'. */
  objectSize?: readonly [least: number, most: number];
  /** The most detections in an image, for each model. */
  max?: number;
}

export interface Detection extends Scored {
  /** Of a mixture or a codebook: which of its templates. */
  template?: number;
}

export interface Found {
  file: string;
  /** Best first. */
  detections: Detection[];
}

const detectShape = {
  ...runShape,
  ...turnShape,
  threshold: between(-Infinity, Infinity),
  objectSize: interval(1, 2 * limits.imageSide),
  max: whole(1, Number.MAX_SAFE_INTEGER),
};

/** @internal A model's own template, or those of a mixture or a codebook. */
export function templatesOf(model: StoredModel): readonly ImageModel[] {
  if ('templates' in model) return model.templates as ImageModel[];
  return 'pattern' in model ? [model as ImageModel] : [];
}

function checkEnlargement({ width }: Size, least: number): void {
  const smallest = Math.ceil(width / limits.enlargement);
  if (least < smallest) {
    throw new OptionError(
      'objectSize',
      `this model cannot match a box under ${smallest} pixels wide, but got ${least}`,
    );
  }
}

/** Model x image. Each image is filtered once for all the models. */
export async function detectWith(
  models: readonly StoredModel[],
  images: readonly ImageSource[],
  options: DetectOptions = {},
): Promise<Found[][]> {
  checkOptions(detectShape, options);
  checkImages(images);
  checkModels(models, 'detect', (model) => templatesOf(model).length > 0);
  const templates = models.flatMap(templatesOf);
  const { objectSize, max, signal } = options;
  if (objectSize)
    for (const { settings } of templates) checkEnlargement(workingSize(settings.sourceSize), objectSize[0]);

  return abortable(signal, async () => {
    const backend = await openBackend(options);
    const extractor = await Extractor.on(backend, signal);
    const queries = await mapFew(
      templates,
      async ({ pattern, settings, summary }) => {
        const { weights, threshold } = await settled(backend, pattern);
        const detector = await detectorOf(backend, weights, effortFor(summary.images));
        const poses = posesFor(settings.sourceSize, options);
        return new Query(
          detector,
          { ...poses, widths: objectSize ?? poses.widths },
          options.threshold ?? threshold,
        );
      },
      signal,
    );

    let done = 0;
    const found = await eachScene(images, range(images.length), signal, async (scene, i) => {
      if (!queries.some((query) => query.fits(scene))) {
        warn(
          options,
          `${nameOf(images[i], i)} is ${sizeText(scene)}, too small to show half of the pattern each way. Try a smaller object size.`,
        );
      }
      const all = await find(extractor, scene, queries);
      options.onProgress?.({ stage: 'detect', done: ++done, total: images.length });
      return models.map((model): Detection[] => {
        const own = all.splice(0, templatesOf(model).length);
        if (!('templates' in model)) return own[0].slice(0, max);
        return suppress(
          own.flatMap((boxes, template) => boxes.map((box) => ({ ...box, template }))),
          OVERLAP,
          max,
        );
      });
    });
    return models.map((_, m) =>
      images.map((image, i) => ({ file: nameOf(image, i), detections: found[i][m] })),
    );
  });
}
