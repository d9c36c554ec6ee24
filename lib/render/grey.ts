// From a model's units to grey levels.
import { spreadOf } from '../core/arrays.js';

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

export function expose(image: Float32Array, { centre, gain }: Exposure): Uint8ClampedArray {
  const levels = new Uint8ClampedArray(image.length);
  for (let i = 0; i < image.length; i++) levels[i] = 127.5 + (image[i] - centre) * gain;
  return levels;
}
