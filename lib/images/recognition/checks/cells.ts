// What a check measures in each cell of 4x4 pixels: the logarithms of Gabor amplitudes, the grey level, and any
// colour. Unlike the features for detection they keep their contrast, since a dull or worn patch is a defect.
import { rows } from '../../../core/arrays.js';
import { breathe } from '../../../core/tasks.js';
import { gaussianBlur } from '../../blur.js';
import type { Size } from '../../image.js';
import { STRIDE, type Maps } from '../../kernels/types.js';
import { rootOf, type Extractor } from '../extractor.js';
import { CHANNELS } from '../features.js';
import { boxAt, crop } from '../warp.js';

/** The root mean square that an image's grey plane is scaled to. */
export const EXPOSURE = 10;
/** Each level's share of the frame's sides, and the blur of its features, in cells. */
export const LEVELS = [
  { share: 1, blur: 1 },
  { share: 0.5, blur: 0.6 },
];
/** About the amplitude of half a grey level of noise. It is added so that the logarithm does not magnify less. */
const LEAST_AMPLITUDE = 0.3;
/** The grey level is taken on a logarithmic scale too, above this share of the exposure. */
const DARK = 0.2;
export const WAVELET_CHANNELS = CHANNELS / 2;

/** A map for each level. `planes` is the grey plane in the frame, and then any two of chroma. */
export function measure(extractor: Extractor, planes: Float32Array, frame: Size): Promise<Maps[]> {
  const images = rows(planes, frame.width * frame.height).map((data) => ({ ...frame, data }));
  const boxes = [boxAt(0, 0, frame)];
  const channels = WAVELET_CHANNELS + images.length;
  const measureAt = async ({ share, blur }: (typeof LEVELS)[number]): Promise<Maps> => {
    const size = { width: share * frame.width, height: share * frame.height };
    const cells = { width: size.width / STRIDE, height: size.height / STRIDE };
    const [wavelets, grey, ...colours] = await Promise.all([
      extractor.ofBoxes([{ image: images[0], boxes }], size).then(({ data }) => data),
      ...images.map((image) => crop(extractor.backend, image, boxes, cells)),
    ]);
    await breathe();
    const data = new Float32Array(cells.width * cells.height * channels);
    for (let cell = 0, at = 0; at < data.length; cell++) {
      for (let k = 0; k < CHANNELS; k += 2)
        data[at++] = Math.log(rootOf(wavelets[cell * CHANNELS + k]) ** 2 + LEAST_AMPLITUDE) / 2;
      data[at++] = Math.asinh(grey[cell] / (DARK * EXPOSURE));
      for (const colour of colours) data[at++] = colour[cell] / EXPOSURE;
    }
    return gaussianBlur(
      extractor.backend,
      { rows: cells.height, columns: cells.width, channels, data },
      blur,
    );
  };
  return Promise.all(LEVELS.map(measureAt));
}
