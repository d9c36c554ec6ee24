// From a model's units to grey levels.
import { spreadOf } from '../../core/arrays.js';
import { inSlices } from '../../core/tasks.js';

/** A picture shows this many deviations on either side of its mean. */
const SPREAD = 2.7;

export interface Exposure {
  centre: number;
  gain: number;
}

export function exposureOf(image: Float32Array): Exposure {
  const [centre, deviation] = spreadOf(image);
  return { centre, gain: deviation > 0 ? 127.5 / (SPREAD * deviation) : 0 };
}

export async function expose(image: Float32Array, { centre, gain }: Exposure): Promise<Uint8ClampedArray> {
  const levels = new Uint8ClampedArray(image.length);
  await inSlices(image.length, (first, end) => {
    for (let i = first; i < end; i++) levels[i] = 127.5 + (image[i] - centre) * gain;
  });
  return levels;
}
