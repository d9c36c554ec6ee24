import { rows } from '../../core/arrays.js';
import { Draws } from '../../core/draws.js';
import { describe, UsageError } from '../../core/errors.js';
import { limits } from '../../core/limits.js';
import { checkRoom } from '../../core/memory.js';
import { checkOptions, isList, runShape, whole, type RunOptions } from '../../core/options.js';
import { abortable } from '../../core/tasks.js';
import { checkImages, named, type ImageSource, type Size } from '../image.js';
import { openBackend } from '../kernels/open.js';
import { Extractor } from '../recognition/extractor.js';
import { mirrored } from '../recognition/features.js';
import { fitClassifier } from '../recognition/groups/classifier.js';
import { learnParts } from '../recognition/groups/parts.js';
import { pack } from '../recognition/matchers.js';
import { pyramidsOf, REGIONS } from '../recognition/pyramid.js';
import { featuresOf, mapFeatures } from '../recognition/scenes.js';
import { ClassifierModel } from './classifier.js';
import { sampleForParts, sceneShape, sceneSize } from './codebook.js';

export interface TrainOptions extends RunOptions {
  /** Parts in the codebook. Default 1000, or fewer for few images or very many. */
  templates?: number;
  /** The size that images are brought to. Default: about 100 long. */
  size?: Size;
}

/** Floats that the default number of templates may ask for. */
const EXAMPLE_FLOATS = 2 ** 28;

function checkClasses(classes: Readonly<Record<string, readonly ImageSource[]>>): void {
  if (typeof classes !== 'object' || (classes as unknown) === null || isList(classes))
    throw new UsageError(`classes: expected { label: images, ... }, but got ${describe(classes)}`);
  const labels = Object.keys(classes);
  if (labels.length < 2 || labels.length > limits.classes) {
    const got =
      labels.length === 1 ? `only ${describe(labels[0])}. To model one class, use learn` : labels.length;
    throw new UsageError(`a classifier needs from 2 to ${limits.classes} classes, but got ${got}.`);
  }
  const empty = labels.find((label) => !isList(classes[label]) || classes[label].length === 0);
  if (empty !== undefined)
    throw new UsageError(`class ${describe(empty)}: expected a list of at least one image`);
}

/** Learns a codebook from all the images, and a classifier on its parts' scores. */
export async function train(
  classes: Readonly<Record<string, readonly ImageSource[]>>,
  options: TrainOptions = {},
): Promise<ClassifierModel> {
  checkOptions({ ...runShape, ...sceneShape, templates: whole(1, limits.parts) }, options);
  checkClasses(classes);
  const [names, groups] = [Object.keys(classes), Object.values(classes)];
  checkImages(groups.flat());
  const images = groups.flat().map(named);
  const { seed = 0, signal } = options;
  const count =
    options.templates ??
    Math.ceil(Math.min(1000, 8 * images.length, EXAMPLE_FLOATS / (2 * images.length * REGIONS)));
  const [size, features] = [sceneSize(images, options.size), count * REGIONS];
  checkRoom(`${images.length} images by ${count} templates`, 2 * images.length * features, 1.5);

  return abortable(signal, async () => {
    const extractor = await Extractor.on(await openBackend(options), signal);
    const [{ backend }, draws] = [extractor, new Draws(seed)];
    const sample = await featuresOf(extractor, sampleForParts(images, size, draws), size);
    const parts = pack(await learnParts(backend, sample, count, draws, options));

    const examples = new Float32Array(2 * images.length * features);
    await mapFeatures(extractor, images, size, options, async (maps, first) => {
      for (const [side, view] of [maps, mirrored(maps)].entries()) {
        for (const [i, pyramid] of rows(await pyramidsOf(backend, view, parts), features).entries())
          examples.set(pyramid, (2 * (first + i) + side) * features);
      }
      return [];
    });
    const labels = groups.flatMap((group, label) => group.map(() => label));
    const { weights, biases, centre, ...summary } = await fitClassifier(
      backend,
      examples,
      labels,
      names.length,
      draws,
      options,
    );
    return ClassifierModel.of({ labels: names, size, seed }, { images: images.length, ...summary }, parts, {
      weights,
      biases,
      centre,
    });
  });
}
