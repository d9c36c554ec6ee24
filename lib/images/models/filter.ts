import { limits } from '../../core/limits.js';
import { checkRoom } from '../../core/memory.js';
import { checkOptions, runShape, type RunOptions } from '../../core/options.js';
import { abortable, runs, stopwatch } from '../../core/tasks.js';
import { chooseSpec, Dictionary, dictionaryShape, type DictionarySpec } from '../frame/dictionary.js';
import { stackImages } from '../frame/stack.js';
import { checkImages, commonSize, type ImageSource, type Size } from '../image.js';
import { openBackend } from '../kernels/open.js';
import { sizeBetween } from './settings.js';

export interface FilterOptions extends Partial<DictionarySpec>, RunOptions {
  /** Resize the images first. Without it they must all have one size. */
  size?: Size;
}

export interface Responses extends DictionarySpec {
  /** Count, channels, height, width. Channels run over scale, orientation, then cos and sin; DoGs come last. */
  shape: [number, number, number, number];
  data: Float32Array;
  seconds: number;
}

/** Responses that one call writes, between checks of the signal. */
const RUN_VALUES = 2 ** 26;

/** The responses of the pixels as they are, taken as zero outside the image. */
export async function filterImages(
  images: readonly ImageSource[],
  options: FilterOptions = {},
): Promise<Responses> {
  checkOptions({ ...runShape, ...dictionaryShape, size: sizeBetween(1, limits.imageSide) }, options);
  checkImages(images);
  const size = options.size ?? commonSize(images, 'Give a size to resize them to.');
  const spec = chooseSpec(options, size);
  const dictionary = new Dictionary(spec);
  const pixels = size.width * size.height;
  const volume = dictionary.channels * pixels;
  checkRoom(
    `${dictionary.channels} response maps for each of ${images.length} image(s)`,
    images.length * volume,
    1.1,
  );

  return abortable(options.signal, async () => {
    const backend = await openBackend(options);
    const stack = await stackImages(images, { size, normalize: false }, options.signal);
    const lap = stopwatch();
    const data = new Float32Array(images.length * volume);
    using bank = await backend.createBank(dictionary, size);
    for (const [first, end] of runs(images.length, RUN_VALUES / volume, options.signal)) {
      await bank.respond(
        stack.subarray(first * pixels, end * pixels),
        data.subarray(first * volume, end * volume),
      );
      options.onProgress?.({ stage: 'filter', done: end, total: images.length });
    }
    return {
      ...spec,
      shape: [images.length, dictionary.channels, size.height, size.width],
      data,
      seconds: lap(),
    };
  });
}
