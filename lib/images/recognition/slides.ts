// A template's wavelets as they lie in one image, each in the pose where it responds most.
import { argmax, clamp, range, rows } from '../../core/arrays.js';
import { ORIENTATIONS } from '../frame/taps.js';
import type { Template } from '../frame/template.js';
import type { Backend } from '../kernels/backend.js';
import type { Wavelet } from '../kernels/types.js';
import { turnedChannel } from './features.js';

/** So that even a rigid template is seen to bend. */
const LEAST_SHIFT = 2;

/** The Gabors, in an image of the template's size. */
export async function deformed(
  backend: Backend,
  template: Template,
  image: Float32Array,
): Promise<(Wavelet & { amplitude: number })[]> {
  const { dictionary, size } = template;
  const shift = Math.max(template.shift, LEAST_SHIFT);
  const poses = template.wavelets
    .filter(({ filter }) => dictionary.partsOf(filter) === 2)
    .map(({ filter, y, x }) => {
      const normal = (Math.PI * (filter % ORIENTATIONS)) / ORIENTATIONS;
      return range(2 * shift + 1).flatMap((slide) =>
        [-1, 0, 1].map((steps) => ({
          filter: turnedChannel(filter, false, steps),
          y: clamp(y + Math.round((slide - shift) * Math.cos(normal)), 0, size.height - 1),
          x: clamp(x + Math.round((slide - shift) * Math.sin(normal)), 0, size.width - 1),
        })),
      );
    });
  if (poses.length === 0) return [];
  using borrowed = await backend.borrowBank(dictionary, size);
  const { bank } = borrowed;
  using images = await backend.upload(image);
  const pairs = await bank.pool(images, 0, poses.flat());
  return rows(pairs, 2 * poses[0].length).map((own, w) => {
    const amplitudes = rows(own, 2).map(([cos, sin]) => Math.hypot(cos, sin));
    const best = argmax(amplitudes);
    return { ...poses[w][best], amplitude: amplitudes[best] };
  });
}
