// Learns a codebook from some images, and scores them all by it.
import { addTo, dot, rows, scale } from '../../../core/arrays.js';
import type { Draws } from '../../../core/draws.js';
import type { RunOptions } from '../../../core/options.js';
import { breathe, inSlices } from '../../../core/tasks.js';
import type { ImageSource, Size } from '../../image.js';
import { meanRow } from '../../kernels/algebra.js';
import type { Backend } from '../../kernels/backend.js';
import type { Extractor } from '../extractor.js';
import { mapRuns } from '../scenes.js';
import { REGIONS } from './layer.js';
import { contrastOf, Layers, prepare } from './layers.js';

/** Of the images that a codebook is learned from. */
const SAMPLE_PIXELS = 2 ** 21;
/** With fewer images, the parts that each gave are too much of what tells it from the others to be forgotten. */
const FEW = 10;

export interface Scored {
  codebook: Layers;
  /** Both are image x part x region. */
  plain: Float32Array;
  mirror: Float32Array;
  contrasts: number[];
}

/** A part matches the image that it was cut from as it would match no unseen one, so there it takes the mean score. */
function forgetSources(scores: Float32Array, means: Float32Array, sources: readonly number[]): void {
  for (const [part, image] of sources.entries())
    scores.set(means.subarray(part * REGIONS, (part + 1) * REGIONS), image * means.length + part * REGIONS);
}

/** The images should be in a random order, since the first of them make the codebook. */
export async function learnAndScore(
  extractor: Extractor,
  images: readonly ImageSource[],
  { size, parts }: { size: Size; parts: number },
  draws: Draws,
  options: RunOptions,
): Promise<Scored> {
  const sampled = Math.ceil(SAMPLE_PIXELS / size.width / size.height);
  const sample = await prepare(images.slice(0, sampled), size, 0, options.signal);
  const codebook = await Layers.learn(extractor, sample, parts, draws);
  const width = parts * REGIONS;
  const plain = new Float32Array(images.length * width);
  const mirror = new Float32Array(plain.length);
  const contrasts = await mapRuns(images.length, size, options, async (first, end) => {
    const own =
      end <= sample.length
        ? sample.slice(first, end)
        : await prepare(images.slice(first, end), size, first, options.signal);
    const views = [plain, mirror].map((view) => view.subarray(first * width, end * width));
    await codebook.encodeInto(extractor, own, views);
    return own.map(contrastOf);
  });
  for (const view of images.length < FEW ? [] : [plain, mirror])
    forgetSources(view, await meanRow(extractor.backend, view, width), codebook.sources);
  return { codebook, plain, mirror, contrasts };
}

/** In place: each row becomes its direction from the centre. Returns how far each was. */
export async function toDirections(examples: Float32Array, centre: Float32Array): Promise<number[]> {
  const distances: number[] = [];
  for (const example of rows(examples, centre.length)) {
    await breathe();
    addTo(example, centre, -1);
    const distance = Math.sqrt(dot(example, example));
    scale(example, 1 / (distance || 1));
    distances.push(distance);
  }
  return distances;
}

export interface Examples {
  /** Image x feature, at unit length. */
  directions: Float32Array;
  centre: Float32Array;
}

/** It takes over the scores. */
export async function examplesOf(backend: Backend, scores: Float32Array, width: number): Promise<Examples> {
  const centre = await meanRow(backend, scores, width);
  await toDirections(scores, centre);
  return { directions: scores, centre };
}

/** In place: the scores of the mirror images become the mean of both views. */
export async function averageViews({
  plain,
  mirror,
}: Pick<Scored, 'plain' | 'mirror'>): Promise<Float32Array> {
  await inSlices(plain.length, (first, end) => {
    for (let i = first; i < end; i++) mirror[i] = (mirror[i] + plain[i]) / 2;
  });
  return mirror;
}
