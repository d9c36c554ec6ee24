import { range } from '../../../core/arrays.js';
import { Draws } from '../../../core/draws.js';
import { describe, UsageError } from '../../../core/errors.js';
import { limits } from '../../../core/limits.js';
import { checkRoom } from '../../../core/memory.js';
import { checkOptions, isList, runShape, whole, type RunOptions } from '../../../core/options.js';
import { abortable } from '../../../core/tasks.js';
import { checkImages, named, type ImageSource, type Size } from '../../image.js';
import { openBackend } from '../../kernels/open.js';
import { learnAndScore } from '../../recognition/classes/examples.js';
import { REGIONS } from '../../recognition/classes/layer.js';
import { fitClassifier } from '../../recognition/classes/ridge.js';
import { Extractor } from '../../recognition/extractor.js';
import { ClassifierModel } from './classifier.js';
import { sceneShape, sceneSize } from './codebook.js';

export interface TrainOptions extends RunOptions {
  /** Parts in the codebook. Default 1536, or fewer for few images or very many. */
  templates?: number;
  /** The size that images are brought to. Default: about 100 long. */
  size?: Size;
}

/** The default number of templates, and the most for each image. */
const TEMPLATES = 1536;
const TEMPLATES_AN_IMAGE = 96;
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
  const names = Object.keys(classes);
  const groups = Object.values(classes);
  checkImages(groups.flat());
  const images = groups.flat().map(named);
  const { seed = 0, signal } = options;
  const affordable = EXAMPLE_FLOATS / (2 * images.length * REGIONS);
  const parts =
    options.templates ?? Math.ceil(Math.min(TEMPLATES, TEMPLATES_AN_IMAGE * images.length, affordable));
  const size = sceneSize(images, options.size);
  checkRoom(`${images.length} images by ${parts} templates`, images.length * parts * REGIONS, 2.5);

  return abortable(signal, async () => {
    const extractor = await Extractor.on(await openBackend(options), signal);
    const draws = new Draws(seed);
    const order = draws.some(range(images.length));
    const labels = groups.flatMap((group, label) => group.map(() => label));
    const scored = await learnAndScore(
      extractor,
      order.map((i) => images[i]),
      { size, parts },
      draws,
      options,
    );
    const { mirrored, validationAccuracy, linear, novelty } = await fitClassifier(
      extractor.backend,
      scored,
      order.map((i) => labels[i]),
      names.length,
      draws,
      options,
    );
    return ClassifierModel.of(
      { labels: names, size, seed },
      { images: images.length, mirrored, validationAccuracy },
      scored.codebook,
      linear,
      novelty,
    );
  });
}
