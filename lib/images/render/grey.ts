// From a model's units to the levels of a picture.
import { spreadOf } from '../../core/arrays.js';
import type { Stats } from '../../core/stats.js';
import { inSlices } from '../../core/tasks.js';
import type { Planes } from '../image.js';

/** A picture shows this many deviations on either side of its mean. */
const SPREAD = 2.7;
export const MID_GREY = 127.5;

export interface Exposure {
  centre: number;
  gain: number;
}

export function exposureOf(image: Float32Array): Exposure {
  const [centre, deviation] = spreadOf(image);
  return { centre, gain: deviation > 0 ? MID_GREY / (SPREAD * deviation) : 0 };
}

export async function expose(image: Float32Array, { centre, gain }: Exposure): Promise<Uint8ClampedArray> {
  const levels = new Uint8ClampedArray(image.length);
  await inSlices(image.length, (first, end) => {
    for (let i = first; i < end; i++) levels[i] = MID_GREY + (image[i] - centre) * gain;
  });
  return levels;
}

/** Whether an image's values can be shown as they are. */
export const isGreyLevels = ({ least, most }: Stats): boolean => least >= 0 && most > 1 && most <= 255;

/** The mean and the deviation of the grey levels that show an image. */
export function brightnessOf(stats: Stats): [mean: number, deviation: number] {
  // Resizing overshoots black and white by up to this share of the way between them.
  const overshoot = 0.25;
  const white =
    stats.least >= -overshoot * stats.most && [1, 255].find((level) => stats.most <= (1 + overshoot) * level);
  const gain = white && 255 / white;
  return gain ? [gain * stats.mean, gain * Math.sqrt(stats.variance)] : [MID_GREY, MID_GREY / SPREAD];
}

/** What gives an image that mean and deviation. */
export function exposureAt(image: Float32Array, mean: number, deviation: number): Exposure {
  const [own, spread] = spreadOf(image);
  const gain = deviation / (spread || 1);
  return { centre: own - (mean - MID_GREY) / gain, gain };
}

/** By JPEG's formulas. */
export function writeRgb(
  levels: Uint8ClampedArray,
  pixel: number,
  luma: number,
  blue: number,
  red: number,
): void {
  levels[3 * pixel] = luma + 1.402 * red;
  levels[3 * pixel + 1] = luma - 0.344136 * blue - 0.714136 * red;
  levels[3 * pixel + 2] = luma + 1.772 * blue;
}

/** Red, green and blue for each pixel. */
export async function exposeColour(
  image: Float32Array,
  chroma: Float32Array,
  { centre, gain }: Exposure,
): Promise<Uint8ClampedArray> {
  const levels = new Uint8ClampedArray(3 * image.length);
  await inSlices(image.length, (first, end) => {
    for (let i = first; i < end; i++) {
      writeRgb(
        levels,
        i,
        MID_GREY + (image[i] - centre) * gain,
        gain * chroma[i],
        gain * chroma[image.length + i],
      );
    }
  });
  return levels;
}

export interface Pictures {
  /** Grey levels that a .png shows in place of `data`. */
  picture: Uint8ClampedArray;
  /** The same in colour: red, green and blue for each pixel. */
  colourPicture?: Uint8ClampedArray;
}

export async function picturesOf({ data, chroma }: Planes, exposure: Exposure): Promise<Pictures> {
  const picture = await expose(data, exposure);
  return chroma ? { picture, colourPicture: await exposeColour(data, chroma, exposure) } : { picture };
}
