import { addTo, dot } from '../../core/arrays.js';
import { mapFew } from '../../core/map-few.js';
import { formatOf, writeBytes } from '../../files/files.js';
import { zipArrays } from '../../files/npz.js';
import { checkImages, type Image, type Size } from '../image.js';
import { stackOf, writeImages, type PicturedImage } from '../io/write-images.js';
import { expose, exposureOf } from '../render/grey.js';

/** An image as a model rebuilds it, at the model's size and contrast. */
export interface Encoding extends Image {
  /** One for each weight. */
  coefficients: Float32Array;
  /** The image minus `data`. */
  residual: Float32Array;
  /** The share of the image's energy that was rebuilt. */
  explained: number;
}

export function encodingOf(
  name: string,
  size: Size,
  image: Float32Array,
  data: Float32Array,
  coefficients: Float32Array,
): Encoding {
  const residual = image.slice();
  addTo(residual, data, -1);
  const energy = dot(image, image);
  return {
    name,
    ...size,
    data,
    coefficients,
    residual,
    explained: energy > 0 ? 1 - dot(residual, residual) / energy : 0,
  };
}

async function triptych(encoding: Encoding): Promise<PicturedImage[]> {
  const image = encoding.data.slice();
  addTo(image, encoding.residual);
  const exposure = exposureOf(image);
  const pictures = [
    await expose(image, exposure),
    await expose(encoding.data, exposure),
    await expose(encoding.residual, { ...exposure, centre: 0 }),
  ];
  return pictures.map((picture) => ({ ...encoding, picture }));
}

/**
 * A .png shows each image, its rebuilding and the residual side by side. A .npy holds the rebuilt
 * images, and a .npz `rebuilt`, `residual` and `coefficients`.
 */
export async function writeEncodings(encodings: readonly Encoding[], path: string): Promise<void> {
  checkImages(encodings);
  const format = formatOf(path, ['.png', '.npy', '.npz']);
  if (format === '.npy') return writeImages(encodings, path);
  if (format === '.png') {
    return writeImages((await mapFew(encodings, triptych, undefined, 1)).flat(), path, {
      columns: 3 * Math.ceil(Math.sqrt(encodings.length / 3)),
    });
  }
  const size = encodings[0].coefficients.length;
  const coefficients = await stackOf(
    encodings.map(({ name, coefficients: data }) => ({ name, data, width: size, height: 1 })),
  );
  const arrays = {
    rebuilt: await stackOf(encodings),
    residual: await stackOf(encodings.map((encoding) => ({ ...encoding, data: encoding.residual }))),
    coefficients: { ...coefficients, shape: [encodings.length, size] },
  };
  return writeBytes(path, await zipArrays(arrays));
}
