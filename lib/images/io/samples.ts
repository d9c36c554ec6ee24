import { inSlices } from '../../core/tasks.js';
import type { Size } from '../image.js';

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
