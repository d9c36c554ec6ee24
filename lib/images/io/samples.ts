// From the samples that a file holds to grey, colour and transparency.
import { inSlices } from '../../core/tasks.js';
import type { Planes, Size } from '../image.js';

/** Decoded pixels: grey or RGB, with or without alpha, interleaved. */
export interface Samples extends Size {
  samples: ArrayLike<number>;
  channels: number;
  /** The sample that becomes the grey level 255. */
  white: number;
  /** The sample of the ground that shows through transparent pixels, and the alpha of opaque ones. Default: `white`. */
  ground?: number;
  opaque?: number;
  /** 0 for a pixel that has no data, and whose samples are made up. */
  known?: Uint8Array;
}

/** The usual top of a channel whose type does not set one: 1, 255 or 65535, or else its greatest sample. */
export async function topOf(samples: ArrayLike<number>, channels: number, channel: number): Promise<number> {
  let most = -Infinity;
  await inSlices(samples.length / channels, (first, end) => {
    for (let pixel = first; pixel < end; pixel++) most = Math.max(most, samples[pixel * channels + channel]);
  });
  return [1, 255, 65535].find((top) => most <= top) ?? most;
}

/** For floats and other samples of no set range, which only their own values can tell. */
export async function withOwnRange(decoded: Samples): Promise<Samples> {
  const { samples, channels } = decoded;
  if (channels % 2 === 1) return decoded;
  return {
    ...decoded,
    ground: await topOf(samples, channels, 0),
    opaque: await topOf(samples, channels, channels - 1),
  };
}

/** Grey from 0 to 255 at full depth, by the Rec. 601 luma, with transparency flattened onto white. */
export async function toGrey(decoded: Samples): Promise<Float32Array> {
  const { samples, channels, white, ground = white, opaque = white, width, height } = decoded;
  const grey = new Float32Array(width * height);
  await inSlices(grey.length, (first, end) => {
    for (let pixel = first, i = first * channels; pixel < end; pixel++, i += channels) {
      let value =
        channels < 3 ? samples[i] : (299 * samples[i] + 587 * samples[i + 1] + 114 * samples[i + 2]) / 1000;
      if (channels % 2 === 0) value = ground + ((value - ground) * samples[i + channels - 1]) / opaque;
      grey[pixel] = (value * 255) / white;
    }
  });
  return grey;
}

async function isAll(values: Float32Array, value: number): Promise<boolean> {
  let same = true;
  await inSlices(values.length, (first, end) => {
    for (let i = first; same && i < end; i++) same = values[i] === value;
  });
  return same;
}

/** Cb = (B - Y) / 1.772 and Cr = (R - Y) / 1.402, in the units of the grey plane. Undefined if all are 0. */
async function toChroma(decoded: Samples): Promise<Float32Array | undefined> {
  const { samples, channels, white, opaque = white, width, height } = decoded;
  if (channels < 3) return undefined;
  const area = width * height;
  const chroma = new Float32Array(2 * area);
  await inSlices(area, (first, end) => {
    for (let pixel = first, i = first * channels; pixel < end; pixel++, i += channels) {
      const redExcess = samples[i] - samples[i + 1];
      const blueExcess = samples[i + 2] - samples[i + 1];
      // The white ground has no colour, so transparency only weakens it.
      const scale = (255 / white) * (channels === 4 ? samples[i + 3] / opaque : 1);
      chroma[pixel] = (886 * blueExcess - 299 * redExcess) * (scale / 1772);
      chroma[area + pixel] = (701 * redExcess - 114 * blueExcess) * (scale / 1402);
    }
  });
  return (await isAll(chroma, 0)) ? undefined : chroma;
}

async function toAlpha(decoded: Samples): Promise<Float32Array | undefined> {
  const { samples, channels, white, opaque = white, known, width, height } = decoded;
  const hasAlpha = channels % 2 === 0;
  if (!hasAlpha && !known) return undefined;
  const alpha = new Float32Array(width * height);
  await inSlices(alpha.length, (first, end) => {
    for (let pixel = first; pixel < end; pixel++)
      alpha[pixel] =
        (hasAlpha ? samples[(pixel + 1) * channels - 1] / opaque : 1) * (known ? known[pixel] : 1);
  });
  return (await isAll(alpha, 1)) ? undefined : alpha;
}

export async function toPlanes(decoded: Samples): Promise<Planes> {
  const data = await toGrey(decoded);
  const chroma = await toChroma(decoded);
  const alpha = await toAlpha(decoded);
  return { data, ...(chroma && { chroma }), ...(alpha && { alpha }) };
}

/** A picture in a file, of which only the header need have been read. */
export interface Opened extends Size {
  /** What decoding takes for each pixel. */
  bytesEach: number;
  decode(): Samples | Promise<Samples>;
  /** Of an animation, of which this is the first frame. */
  frames?: number;
}
