import { checkOptions, runShape, type RunOptions } from '../../core/options.js';
import { abortable, runs } from '../../core/tasks.js';
import { checkModels, type StoredModel } from '../../files/stored-model.js';
import { stackImages } from '../frame/stack.js';
import { checkImages, sizeText, type ImageSource } from '../image.js';
import { openBackend } from '../kernels/open.js';
import type { ImageModel } from './model.js';

/** Pixels that are held at once. */
const RUN_PIXELS = 2 ** 24;

const canScore = (model: StoredModel): model is ImageModel => 'scoreStack' in model;

/** Model x image. Each image is resized once for all the models of one size. */
export async function scoreWith(
  given: readonly StoredModel[],
  images: readonly ImageSource[],
  options: RunOptions = {},
): Promise<number[][]> {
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
    const backend = await openBackend(options);
    const scores = models.map((): number[] => []);
    let done = 0;
    for (const members of groups.values()) {
      const { settings } = models[members[0]];
      for (const [first, end] of runs(
        images.length,
        RUN_PIXELS / settings.size.width / settings.size.height,
      )) {
        using stack = await backend.upload(
          await stackImages(images.slice(first, end), settings, options.signal, first),
        );
        for (const member of members) {
          options.signal?.throwIfAborted();
          scores[member] = scores[member].concat(await models[member].scoreStack(backend, stack));
          options.onProgress?.({
            stage: 'score',
            done: (done += end - first),
            total: models.length * images.length,
          });
        }
      }
    }
    return scores;
  });
}
