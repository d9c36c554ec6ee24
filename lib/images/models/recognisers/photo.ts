import { nameOf, planesOf, type ImageSource } from '../../image.js';
import { levelsOf } from '../../io/write-images.js';
import type { Photo } from '../../render/overlay.js';

/** An image as it is shown under an overlay. */
export async function photoOf(image: ImageSource): Promise<Photo> {
  const { width, height } = image;
  const { data, chroma } = await planesOf(image, 0);
  return {
    width,
    height,
    chroma,
    levels: await levelsOf({ name: nameOf(image, 0), width, height, data }, 0),
  };
}
