// Sorts images into clusters. It loads none of the code that learns templates.
import type * as z from 'zod/mini';
import { bestOf, range } from '../../../core/arrays.js';
import { Draws } from '../../../core/draws.js';
import { OptionError } from '../../../core/errors.js';
import { limits } from '../../../core/limits.js';
import { checkOptions, runShape, whole, type RunOptions } from '../../../core/options.js';
import { abortable } from '../../../core/tasks.js';
import { medianSize } from '../../frame/stack.js';
import { checkImages, named, type ImageSource } from '../../image.js';
import type { Backend } from '../../kernels/backend.js';
import { openBackend } from '../../kernels/open.js';
import { Extractor } from '../../recognition/extractor.js';
import { workingSize } from '../../recognition/features.js';
import {
  candidatesFor,
  learnMixture,
  type Membership,
  type Mixture,
} from '../../recognition/groups/mixture.js';
import { featuresOf, mapFeatures } from '../../recognition/scenes.js';

export interface LabelOptions extends RunOptions {
  /** The number of clusters. */
  k: number;
}

export interface Assignment extends Membership {
  file: string;
}

/** Images that EM runs on. Any others are then assigned once. */
const SAMPLE = 300;

export function checkClustering(
  shape: Record<string, z.ZodMiniType>,
  images: readonly ImageSource[],
  options: LabelOptions,
): void {
  checkOptions({ ...shape, k: whole(1, limits.clusters) }, options, ['k']);
  checkImages(images);
  if (options.k > images.length)
    throw new OptionError(
      'k',
      `expected at most the number of images, ${images.length}, but got ${options.k}`,
    );
}

export async function sort(
  backend: Backend,
  images: readonly ImageSource[],
  options: LabelOptions,
): Promise<{ mixture: Mixture; assignments: Assignment[] }> {
  const extractor = await Extractor.on(backend, options.signal);
  const size = workingSize(medianSize(images));
  const draws = new Draws(options.seed);
  const order = draws.some(range(images.length));
  const shuffled = order.map((i) => named(images[i], i));
  const maps = await featuresOf(extractor, shuffled.slice(0, SAMPLE), size);
  const { mixture, members } = await learnMixture(backend, maps, options.k, draws, options);
  const others = await mapFeatures(extractor, shuffled.slice(SAMPLE), size, options, (some) =>
    candidatesFor(backend, some, mixture, options.signal),
  );
  const assignments = new Array<Assignment>(images.length);
  for (const [j, member] of members.concat(others.map(bestOf)).entries())
    assignments[order[j]] = { file: shuffled[j].name, ...member };
  return { mixture, assignments };
}

/** Sorts images into `k` clusters, and learns no templates. */
export async function clusterLabels(
  images: readonly ImageSource[],
  options: LabelOptions,
): Promise<Assignment[]> {
  checkClustering(runShape, images, options);
  return abortable(
    options.signal,
    async () => (await sort(await openBackend(options), images, options)).assignments,
  );
}
