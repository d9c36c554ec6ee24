import { basename, extname } from 'node:path';
import { describe, InputError, UsageError } from '../../core/errors.js';
import { mapFew } from '../../core/map-few.js';
import { checkOptions, runShape, warn, type RunOptions } from '../../core/options.js';
import { abortable } from '../../core/tasks.js';
import { asBuffer, listFolder, readBytes } from '../../files/files.js';
import { isNpy } from '../../files/npy.js';
import type { Image, ImageSource, LazyImage } from '../image.js';
import { decodeStack, openPictures, type Picture } from './decode.js';
import { toGrey, toPlanes } from './samples.js';

/** A file, a folder, a .npy stack, or the bytes of a file. */
export type ImageInput = string | Uint8Array;
export type ReadOptions = Pick<RunOptions, 'signal' | 'onWarning'>;

const READ = /^\.(png|jpe?g|jpe|jfif|tiff?|webp|gif|avif|bmp|pgm|ppm|pnm)$/i;
/** Pictures that a folder's owner would expect to be used, so skipping them is worth a warning. */
const UNREAD = /^\.(hei[cf]|jp2|jxl|psd|svg|pbm|tga|exr|dcm|dng|cr[23]|nef|arw|raw|npy)$/i;

/** Holding an image of up to this many pixels costs less than opening it twice. */
const SMALL_PIXELS = 2 ** 15;
/** Grey, two of colour, and transparency. */
const ALL_PLANES = 4;

/** The image files that a path stands for. A folder's come in order of name, without its hidden files. */
export async function listImages(path: string, options: ReadOptions = {}): Promise<string[]> {
  const folder = await listFolder(path);
  if (!folder) return [path];
  const images = folder.files.filter((file) => READ.test(extname(file)));
  const unread = folder.files.filter((file) => UNREAD.test(extname(file)));
  if (unread.length > 0) {
    warn(
      options,
      `skipped ${unread.length} file(s) of a kind that is not read from folders, such as ${unread[0]}.`,
    );
  }
  if (images.length === 0) {
    const remedy =
      folder.folders.length > 0
        ? `Name one of its folders, such as ${folder.folders[0]}.`
        : 'Check the path.';
    throw new InputError(`${path} holds no PNG, JPEG, TIFF, WebP, GIF, AVIF, BMP or PGM files. ${remedy}`);
  }
  return images;
}

function lazily({ name, width, height }: Picture, decode: Picture['decode']): LazyImage {
  return {
    name,
    width,
    height,
    load: async () => toGrey(await decode(1)),
    loadPlanes: async () => toPlanes(await decode(ALL_PLANES)),
  };
}

/** Opens the file anew each time, so that its bytes are not held. */
function reopening(name: string, input: ImageInput): Picture['decode'] {
  return async (planes) => (await openPictures(name, await bytesOf(input)))[0].decode(planes);
}

async function decoded(picture: Picture, lazy: boolean): Promise<ImageSource> {
  const { name, width, height } = picture;
  const samples = await picture.decode(ALL_PLANES);
  // Colour is held as the file has it, which takes less than its planes would, and is converted if wanted.
  if (lazy && samples.channels > 1) return lazily(picture, () => Promise.resolve(samples));
  return { name, width, height, ...(await toPlanes(samples)) };
}

async function openInput(
  input: ImageInput,
  index: number,
  lazy: boolean,
  options: ReadOptions,
): Promise<ImageSource[]> {
  const name = typeof input === 'string' ? input : `image ${index}`;
  const bytes = await bytesOf(input);
  // The caller's bytes stay the caller's.
  if (isNpy(bytes)) return decodeStack(name, typeof input === 'string' ? bytes : Buffer.from(bytes));
  const pictures = await openPictures(name, bytes);
  const { frames = 1 } = pictures[0];
  if (frames > 1)
    warn(
      options,
      `${name} has ${frames} frames, and only the first is read. Save each as a file to use them all.`,
    );
  const images: ImageSource[] = [];
  for (const picture of pictures) {
    options.signal?.throwIfAborted();
    if (!lazy || picture.width * picture.height <= SMALL_PIXELS) images.push(await decoded(picture, lazy));
    else images.push(lazily(picture, pictures.length > 1 ? picture.decode : reopening(name, input)));
  }
  return images;
}

const bytesOf = async (input: ImageInput): Promise<Buffer> =>
  typeof input === 'string' ? readBytes(input) : asBuffer(input);

async function openAll(
  inputs: ImageInput | readonly ImageInput[],
  options: ReadOptions,
  lazy: boolean,
): Promise<ImageSource[]> {
  checkOptions({ signal: runShape.signal, onWarning: runShape.onWarning }, options);
  const list: readonly unknown[] = Array.isArray(inputs) ? inputs : [inputs];
  if (list.length === 0 || !list.every((input) => typeof input === 'string' || input instanceof Uint8Array)) {
    throw new UsageError(`images: expected paths or the bytes of image files, but got ${describe(inputs)}`);
  }
  return abortable(options.signal, async () => {
    const files = await mapFew<ImageInput, ImageInput[]>(list, async (input) =>
      typeof input === 'string' ? listImages(input, options) : [input],
    );
    return (
      await mapFew(files.flat(), (input, index) => openInput(input, index, lazy, options), options.signal)
    ).flat();
  });
}

/** Reads images upright, with grey from 0 to 255. Float files and .npy stacks keep their values. */
export function readImages(
  inputs: ImageInput | readonly ImageInput[],
  options: ReadOptions = {},
): Promise<Image[]> {
  return openAll(inputs, options, false) as Promise<Image[]>;
}

/** Like readImages, but large images are decoded only when used, a few at a time. */
export function openImages(
  inputs: ImageInput | readonly ImageInput[],
  options: ReadOptions = {},
): Promise<ImageSource[]> {
  return openAll(inputs, options, true);
}

/** Opens a folder that holds one folder of images for each class, named by its label. */
export async function openClasses(
  path: string,
  options: ReadOptions = {},
): Promise<Record<string, ImageSource[]>> {
  const classes = (await listFolder(path))?.folders ?? [];
  if (classes.length === 0)
    throw new UsageError(`${path} holds no folders. Give it one folder of images for each class.`);
  const opened = await mapFew(classes, (folder) => openImages(folder, options), options.signal, 1);
  return Object.fromEntries(classes.map((folder, i) => [basename(folder), opened[i]]));
}
