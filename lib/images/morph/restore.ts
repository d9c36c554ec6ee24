// Fills hidden pixels. A membrane carries the visible ones into the hole, and the model adds what they do not tell.
import { addTo, joined, rows, scale } from '../../core/arrays.js';
import type { Draws } from '../../core/draws.js';
import { mapFew } from '../../core/map-few.js';
import type { RunOptions } from '../../core/options.js';
import { statsOf } from '../../core/stats.js';
import { inSlices } from '../../core/tasks.js';
import { gainOf } from '../frame/stack.js';
import type { Planes, Size } from '../image.js';
import type { Backend } from '../kernels/backend.js';
import { resize, resizePlanes } from '../kernels/resize.js';
import { condition, type Prior } from './condition.js';
import { Membrane, ROUGH_SOLVER } from './membrane.js';

export interface Restored {
  mean: Planes;
  /** Their grey planes. */
  samples: Float32Array[];
}

export async function visibleOf(image: Float32Array, mask: Uint8Array): Promise<Float32Array> {
  const visible = new Float32Array(image.length);
  let count = 0;
  await inSlices(image.length, (first, end) => {
    for (let i = first; i < end; i++) if (!mask[i]) visible[count++] = image[i];
  });
  return visible.subarray(0, count);
}

export async function restore(
  backend: Backend,
  prior: Prior,
  image: Size & Planes,
  mask: Uint8Array,
  { count, draws, signal, onProgress }: RunOptions & { count: number; draws: Draws },
): Promise<Restored> {
  const { size } = prior;
  const pixels = size.width * size.height;
  const membrane = await Membrane.of(image, mask);
  const given = [image.data, ...rows(image.chroma ?? new Float32Array(), mask.length)];
  const filled = await mapFew(given, (plane) => membrane.fill(plane, signal), signal, 1);
  const stats = await statsOf(await visibleOf(image.data, mask));
  const gain = prior.normalize ? gainOf(stats) : 1;
  const planes = joined(await mapFew(filled, (plane) => resizePlanes(plane, image, size)));
  const covered = await resize(new Float32Array(mask), image, size);
  const { expected, drawn } = await condition(backend, prior, scale(planes, gain), covered, {
    count,
    draws,
    signal,
  });

  /** Adds what a picture has in the hole that its surroundings do not tell. */
  const addSurprise = async (
    to: Float32Array,
    picture: Float32Array,
    solver?: typeof ROUGH_SOLVER,
  ): Promise<Float32Array> => {
    const resized = await resize(picture, size, image);
    return addTo(
      to,
      addTo(await membrane.fill(resized, signal, solver), resized, -1),
      gain > 0 ? -1 / gain : 0,
    );
  };
  const smooth = filled[0].slice();
  await mapFew(rows(expected, pixels), (plane, i) => addSurprise(filled[i], plane), signal, 1);
  const [data, ...chroma] = filled;
  const samples: Float32Array[] = [];
  for (const picture of drawn) {
    samples.push(await addSurprise(smooth.slice(), picture, ROUGH_SOLVER));
    onProgress?.({ stage: 'restore', done: samples.length, total: count });
  }
  return { mean: { data, ...(image.chroma && { chroma: joined(chroma) }) }, samples };
}
