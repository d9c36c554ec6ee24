import { inSlices } from '../../core/tasks.js';
import type { Planes, Size } from '../image.js';

/** Decoded pixels: grey or RGB, with or without alpha, interleaved. */
export interface Samples extends Size {
  samples: ArrayLike<number>;
  channels: number;
  /** The sample that stands for white, and for opaque. */
  white: number;
}

/** Grey from 0 to 255 at full depth, by the Rec. 601 luma, with transparency flattened onto white. */
export async function toGrey({ samples, channels, white, width, height }: Samples): Promise<Float32Array> {
  const grey = new Float32Array(width * height);
  await inSlices(grey.length, (first, end) => {
    for (let pixel = first, i = first * channels; pixel < end; pixel++, i += channels) {
      let value =
        channels < 3 ? samples[i] : (299 * samples[i] + 587 * samples[i + 1] + 114 * samples[i + 2]) / 1000;
      if (channels % 2 === 0) value = white + ((value - white) * samples[i + channels - 1]) / white;
      grey[pixel] = (value * 255) / white;
    }
  });
  return grey;
}

/** Cb = (B - Y) / 1.772 and Cr = (R - Y) / 1.402, in the units of the grey plane. Undefined if all are 0. */
async function toChroma({
  samples,
  channels,
  white,
  width,
  height,
}: Samples): Promise<Float32Array | undefined> {
  if (channels < 3) return undefined;
  const area = width * height;
  const chroma = new Float32Array(2 * area);
  await inSlices(area, (first, end) => {
    for (let pixel = first, i = first * channels; pixel < end; pixel++, i += channels) {
      const redExcess = samples[i] - samples[i + 1];
      const blueExcess = samples[i + 2] - samples[i + 1];
      // The white ground has no colour, so transparency only weakens it.
      const scale = (255 / white) * (channels === 4 ? samples[i + 3] / white : 1);
      chroma[pixel] = (886 * blueExcess - 299 * redExcess) * (scale / 1772);
      chroma[area + pixel] = (701 * redExcess - 114 * blueExcess) * (scale / 1402);
    }
  });
  return (await isAll(chroma, 0)) ? undefined : chroma;
}

async function toAlpha({
  samples,
  channels,
  white,
  width,
  height,
}: Samples): Promise<Float32Array | undefined> {
  if (channels % 2 === 1) return undefined;
  const alpha = new Float32Array(width * height);
  await inSlices(alpha.length, (first, end) => {
    for (let pixel = first; pixel < end; pixel++) alpha[pixel] = samples[(pixel + 1) * channels - 1] / white;
  });
  return (await isAll(alpha, 1)) ? undefined : alpha;
}

async function isAll(values: Float32Array, value: number): Promise<boolean> {
  let same = true;
  await inSlices(values.length, (first, end) => {
    for (let i = first; same && i < end; i++) same = values[i] === value;
  });
  return same;
}

export async function toPlanes(samples: Samples): Promise<Planes> {
  const data = await toGrey(samples);
  const chroma = await toChroma(samples);
  const alpha = await toAlpha(samples);
  return { data, ...(chroma && { chroma }), ...(alpha && { alpha }) };
}
