import { isConstant, rows } from '../../../core/arrays.js';
import { Draws } from '../../../core/draws.js';
import { InputError } from '../../../core/errors.js';
import { limits } from '../../../core/limits.js';
import { checkOptions, warn, whole } from '../../../core/options.js';
import { abortable } from '../../../core/tasks.js';
import type { Archive } from '../../../files/archive.js';
import { medianSize, stackImages } from '../../frame/stack.js';
import { checkImages, named, type ImageSource, type Size } from '../../image.js';
import { openBackend } from '../../kernels/open.js';
import { STRIDE } from '../../kernels/types.js';
import { PART } from '../../recognition/background.js';
import { Extractor } from '../../recognition/extractor.js';
import { cellsOf, workingSize } from '../../recognition/features.js';
import { assign, learnParts } from '../../recognition/groups/parts.js';
import { boxAt, crop } from '../../recognition/warp.js';
import { learnAs, settle, sparseShape, type SparseOptions } from '../learn.js';
import { sizeBetween } from '../settings.js';
import type { SparseModel } from '../sparse.js';
import { readTemplates, TemplateSet } from '../templates.js';

export interface CodebookOptions extends SparseOptions {
  /** The number of parts. */
  k: number;
  /** The size that images are brought to, at which a part is 36 pixels wide. Default: about 100 long. */
  size?: Size;
}

/** A part's cells, and the reach of their filters. */
const PART_SIDE = PART * STRIDE + 16;
/** Of the images that parts are learned from. */
const SAMPLE_CELLS = 2 ** 18;
/** The best windows of a part, from which its model is learned. */
const WINDOWS = 64;

export const sceneShape = { size: sizeBetween(PART * STRIDE, limits.sceneSide) };

/** The size at which parts are sought in some images, in whole cells. */
export function sceneSize(images: readonly Size[], size?: Size): Size {
  const rounded = (side: number): number => STRIDE * Math.round(side / STRIDE);
  return size
    ? { width: rounded(size.width), height: rounded(size.height) }
    : workingSize(medianSize(images));
}

function sampleForParts<T>(images: readonly T[], size: Size, draws: Draws): T[] {
  const cells = cellsOf(size);
  return draws.some(images, Math.ceil(SAMPLE_CELLS / cells.rows / cells.columns));
}

export class CodebookModel extends TemplateSet {
  readonly kind = 'codebook';

  /** @internal */
  static of(templates: readonly SparseModel[], images: number): CodebookModel {
    return new CodebookModel(templates, images);
  }

  /** @internal */
  static async read(archive: Archive): Promise<CodebookModel> {
    return new CodebookModel(...(await readTemplates(archive)));
  }
}

/** Finds `k` patterns that recur anywhere in the images, and learns a small template of each. */
export async function codebook(
  images: readonly ImageSource[],
  options: CodebookOptions,
): Promise<CodebookModel> {
  checkOptions({ ...sparseShape, ...sceneShape, k: whole(1, limits.parts) }, options, ['k']);
  checkImages(images);
  const { k, onProgress, ...rest } = options;
  const size = sceneSize(images, options.size);
  const square = { width: PART_SIDE, height: PART_SIDE };
  const learning = { ...rest, wavelets: options.wavelets ?? 40, size: square, published: true };
  const { sourceSize } = settle(images, learning);
  const side = (own: number, scene: number): number => Math.max(1, Math.round((PART_SIDE * own) / scene));
  const partSize = {
    width: side(sourceSize.width, size.width),
    height: side(sourceSize.height, size.height),
  };

  return abortable(options.signal, async () => {
    const extractor = await Extractor.on(await openBackend(options), options.signal);
    const draws = new Draws(options.seed);
    const sample = sampleForParts(images.map(named), size, draws);
    const stack = await stackImages(sample, { size, normalize: true }, options.signal);
    const pixels = rows(stack, size.width * size.height);
    const maps = await extractor.ofStack(stack, size);
    const parts = await learnParts(extractor.backend, maps, k, draws, options);
    const matches = await assign(extractor.backend, maps, parts, options.signal);

    const inset = (PART_SIDE - PART * STRIDE) / 2;
    const templates: SparseModel[] = [];
    for (const own of matches.toSorted((a, b) => b.length - a.length)) {
      const best = own.toSorted((a, b) => b.score - a.score).slice(0, WINDOWS);
      const cut = best.map(async ({ image, row, column }) => {
        const box = boxAt(column * STRIDE - inset, row * STRIDE - inset, square);
        return {
          name: sample[image].name,
          ...square,
          data: await crop(extractor.backend, { ...size, data: pixels[image] }, [box], square),
        };
      });
      const windows = (await Promise.all(cut)).filter(({ data }) => !isConstant(data));
      if (windows.length > 0) templates.push(await learnAs(windows, learning, partSize));
      onProgress?.({ stage: 'codebook', done: templates.length, total: k });
    }
    if (templates.length === 0) throw new InputError('the images are blank, so they have no parts to learn.');
    if (templates.length < k)
      warn(options, `the images have only ${templates.length} distinct parts, and ${k} were asked for.`);
    return CodebookModel.of(templates, images.length);
  });
}
