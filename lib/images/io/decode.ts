// From an image file's bytes to its pictures. The format is told by content, not by name.
import { explained, InputError, MemoryError, messageOf } from '../../core/errors.js';
import { makeRoom } from '../../core/memory.js';
import { isStumble, isTiff } from '../../files/files.js';
import { decodeNpy } from '../../files/npy.js';
import { checkSize, sameSize, type Image, type Size } from '../image.js';
import { imagesIn } from './arrays.js';
import { isBmp, openBmp } from './bmp.js';
import { decodePnm, isPnm } from './pnm.js';
import type { Opened, Samples } from './samples.js';
import { openWithSharp } from './sharp.js';

export interface Picture extends Size, Pick<Opened, 'frames'> {
  name: string;
  /** Refuses unless so many planes of floats fit in memory beside the samples. */
  decode: (planes: number) => Promise<Samples>;
}

async function open(bytes: Buffer): Promise<Opened[]> {
  if (isTiff(bytes)) return (await import('./tiff.js')).openTiffPictures(bytes);
  if (isBmp(bytes)) return [openBmp(bytes)];
  if (!isPnm(bytes)) return [await openWithSharp(bytes)];
  const samples = decodePnm(bytes);
  return [{ ...samples, bytesEach: 0, decode: () => samples }];
}

async function naming<T>(name: string, work: () => T | Promise<T>): Promise<T> {
  try {
    return await work();
  } catch (cause) {
    if (cause instanceof MemoryError) throw cause;
    const reason = (isStumble(cause) ? 'it is cut short or damaged' : messageOf(cause))
      .split('\n')[0]
      .replace(/[.:\s]+$/, '');
    throw explained(
      `${name} is not a readable image (${reason}). Replace it or leave it out.`,
      cause,
      'ERR_INPUT',
    );
  }
}

/** Reads the header of a picture, or of each page of a TIFF. */
export async function openPictures(file: string, bytes: Buffer): Promise<Picture[]> {
  const pages = await naming(file, () => open(bytes));
  return pages.map((opened, page) => {
    const { width, height, frames } = opened;
    const name = pages.length > 1 ? `${file}[${page}]` : file;
    checkSize(name, opened);
    const decode: Picture['decode'] = async (planes) => {
      await makeRoom(`decoding ${name}`, width * height * (4 * planes + opened.bytesEach), 'Scale it down');
      return naming(name, async () => {
        const samples = await opened.decode();
        // Two libraries may read a damaged header differently.
        if (!sameSize(samples, opened)) throw new InputError('its header is damaged');
        return samples;
      });
    };
    return { name, width, height, frames, decode };
  });
}

export const decodeStack = async (name: string, bytes: Buffer): Promise<Image[]> =>
  imagesIn(name, await naming(name, () => decodeNpy(bytes)));
