import { addTo, dot, rows } from '../../core/arrays.js';
import { mapFew } from '../../core/map-few.js';
import { checkRoom } from '../../core/memory.js';
import { checkOptions, runShape, type RunOptions } from '../../core/options.js';
import { abortable, breathe, runs } from '../../core/tasks.js';
import { formatOf, writeBytes } from '../../files/files.js';
import { zipArrays } from '../../files/npz.js';
import { stackPlanes, withChroma } from '../frame/stack.js';
import { basisOf, type Template } from '../frame/template.js';
import { checkImages, nameOf, type Image, type ImageSource, type Size } from '../image.js';
import { stackOf, writeImages, type PicturedImage } from '../io/write-images.js';
import type { Backend } from '../kernels/backend.js';
import type { Basis } from '../kernels/basis.js';
import { openBackend } from '../kernels/open.js';
import { projected, type Components } from '../morph/components.js';
import { bend, unwarp } from '../morph/deform.js';
import { MAPS_AT_ONCE, warpsTo, planesFrom, type Morph } from '../morph/morph.js';
import { exposureOf, picturesOf } from '../render/grey.js';
import type { Settings } from './settings.js';

/** An image as a model rebuilds it, at the model's size and contrast. */
export interface Encoding extends Image {
  /** One for each weight. */
  coefficients: Float32Array;
  /** The image minus `data`. */
  residual: Float32Array;
  /** The same for its colour, if it and the model have any. */
  residualChroma?: Float32Array;
  /** The share of the grey plane's energy that was rebuilt. */
  explained: number;
}

/** Pixels that are rebuilt at once. */
const RUN_PIXELS = 2 ** 22;

/** `image` and `rebuilt` are the grey plane, and then any chroma. */
function encodingOf(
  name: string,
  size: Size,
  image: Float32Array,
  rebuilt: Float32Array,
  coefficients: Float32Array,
): Encoding {
  const pixels = size.width * size.height;
  const left = addTo(image.slice(), rebuilt, -1);
  const residual = left.subarray(0, pixels);
  const energy = dot(image.subarray(0, pixels), image);
  const colour = image.length > pixels && {
    chroma: rebuilt.subarray(pixels),
    residualChroma: left.subarray(pixels),
  };
  const explained = energy > 0 ? 1 - dot(residual, residual) / energy : 0;
  return { name, ...size, data: rebuilt.subarray(0, pixels), ...colour, coefficients, residual, explained };
}

/** Each image, of `planes` planes, as the components and then the wavelets give it in the template's frame. */
async function rebuildInFrame(
  backend: Backend,
  basis: Basis,
  { rank, loadings }: Components,
  framed: Float32Array,
  planes: number,
): Promise<{ coefficients: Float32Array; rebuilt: Float32Array }> {
  const { pixels } = basis;
  const own = planesFrom(loadings, pixels, loadings.length / (rank + 1) / pixels, 0, planes);
  const rebuilt = await projected(backend, { rank, loadings: own }, framed);
  const left = planesFrom(addTo(framed, rebuilt, -1), pixels, planes, 0, 1);
  const { coefficients, rebuilt: detail } = await basis.project(left);
  rows(rebuilt, planes * pixels).forEach((image, i) =>
    addTo(image, detail.subarray(i * pixels, (i + 1) * pixels)),
  );
  return { coefficients, rebuilt };
}

/** @internal */
export async function encodeWith(
  template: Template,
  settings: Settings,
  morph: Morph | undefined,
  images: readonly ImageSource[],
  options: RunOptions,
): Promise<Encoding[]> {
  checkOptions(runShape, options);
  checkImages(images);
  const { size } = settings;
  const { signal } = options;
  checkRoom(
    `${images.length} encoded images`,
    images.length * size.width * size.height,
    settings.colour ? 8 : 4,
  );
  return abortable(signal, async () => {
    const backend = await openBackend(options);
    using basis = await basisOf(backend, template);
    const rebuild = async (planes: Float32Array, grey: Float32Array): ReturnType<Basis['project']> => {
      if (!morph?.appearance) return basis.project(planes);
      const warps = await warpsTo(backend, grey, morph.template, { size, views: 2, signal });
      const framed = await unwarp(backend, planes, size, warps);
      const { coefficients, rebuilt } = await rebuildInFrame(
        backend,
        basis,
        morph.appearance,
        framed,
        planes.length / grey.length,
      );
      return { coefficients, rebuilt: await bend(backend, rebuilt, size, warps) };
    };

    const encodings: Encoding[] = [];
    for (const [first, end] of runs(
      images.length,
      Math.min(MAPS_AT_ONCE, RUN_PIXELS / basis.pixels),
      signal,
    )) {
      const stack = await stackPlanes(images.slice(first, end), settings, signal, first);
      const planes = settings.colour ? withChroma(stack) : stack.grey;
      const fitted = await rebuild(planes, stack.grey);
      const length = planes.length / (end - first);
      const rebuilt = rows(fitted.rebuilt, length);
      const coefficients = rows(fitted.coefficients, basis.size);
      for (const [i, image] of rows(planes, length).entries()) {
        await breathe(signal);
        encodings.push(
          encodingOf(nameOf(images[first + i], first + i), size, image, rebuilt[i], coefficients[i]),
        );
      }
      options.onProgress?.({ stage: 'encode', done: end, total: images.length });
    }
    return encodings;
  });
}

async function triptych(encoding: Encoding): Promise<PicturedImage[]> {
  const { data, chroma, residual, residualChroma } = encoding;
  const image = {
    data: addTo(data.slice(), residual),
    chroma: chroma && addTo(chroma.slice(), residualChroma ?? []),
  };
  const exposure = exposureOf(image.data);
  const pictures = [
    await picturesOf(image, exposure),
    await picturesOf(encoding, exposure),
    await picturesOf({ data: residual, chroma: residualChroma }, { ...exposure, centre: 0 }),
  ];
  return pictures.map((shown) => ({ ...encoding, ...shown }));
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
