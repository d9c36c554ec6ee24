// Local contrast normalisation. It is done to the pixels, an octave at a time, so that the pursuit,
// the moments and the scores all see responses that are divided by their local amplitude.
import { addTo, clamp, extent, mean } from '../../core/arrays.js';
import { breathe } from '../../core/tasks.js';
import { boxBlur, tentBlur } from '../blur.js';
import type { Size } from '../image.js';

/** Half the side of the square in which an octave's energy is measured, in its own radii. */
const WINDOW = 8;
/** Of an octave's highest local amplitude. */
const FLOOR = 0.01;
/** A saturated spot covers less than this share of the image, and is clipped at so many spans of the other pixels. */
const SPOT = { share: 0.02, spans: 8 };
/** A prime, so that the sampled pixels do not fall in a few columns. */
const SAMPLE = 4093;

/** Evenly spaced pixels, rising, without the share `tail` of them at either end. */
export function ordinaryPixels(image: Float32Array, tail: number): Float32Array {
  const sample = new Float32Array(SAMPLE)
    .map((_, i) => image[Math.floor((i * image.length) / SAMPLE)])
    .sort();
  const cut = Math.floor(tail * SAMPLE);
  return sample.subarray(cut, SAMPLE - cut);
}

/** A glint would otherwise raise the floor above the contrast of all the rest. */
function withoutSpots(image: Float32Array): Float32Array {
  const [least, most] = extent(ordinaryPixels(image, SPOT.share));
  const reach = SPOT.spans * (most - least);
  return reach > 0 ? image.map((value) => clamp(value, least - reach, most + reach)) : image;
}

/** Evens out each octave's energy over the image, and keeps its total. */
export async function evenContrast(image: Float32Array, size: Size): Promise<Float32Array> {
  const even = new Float32Array(image.length);
  let rest = withoutSpots(image);
  for (let radius = 1; WINDOW * radius < Math.max(size.width, size.height); radius *= 2) {
    await breathe();
    const coarser = tentBlur(rest, size, radius);
    await breathe();
    const octave = rest.map((value, i) => value - coarser[i]);
    const energy = boxBlur(
      octave.map((value) => value * value),
      size,
      WINDOW * radius,
    );
    await breathe();
    const floor = FLOOR ** 2 * extent(energy)[1];
    if (floor > 0)
      addTo(
        even,
        octave.map((value, i) => value / Math.sqrt(Math.max(energy[i], floor))),
        Math.sqrt(mean(energy)),
      );
    rest = coarser;
  }
  addTo(even, rest);
  return even;
}
