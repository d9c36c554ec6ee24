// From an image file's bytes to its samples. The format is told by content, not by name.
import type { Metadata, Sharp } from 'sharp';
import { explained, InputError, messageOf } from '../../core/errors.js';
import { loadSharp } from '../../core/libraries.js';
import { checkMemory, checkRoom } from '../../core/memory.js';
import { inSlices } from '../../core/tasks.js';
import { decodeNpy } from '../../files/npy.js';
import { checkSize, type Image, type Size } from '../image.js';
import { decodePnm, isPnm } from './pnm.js';
import type { Samples } from './samples.js';

interface Opened extends Size {
  /** What decoding takes for each pixel. */
  bytesEach: number;
  decode(): Samples | Promise<Samples>;
}

async function decodeWithSharp(
  image: Sharp,
  { depth, space, channels, hasAlpha }: Metadata,
): Promise<Samples> {
  // Staying in the file's own colour space is what keeps its depth.
  const own =
    ['grey16', 'rgb16', 'scrgb'].includes(space) || (channels === 1 && !hasAlpha && space === 'b-w');
  const narrow = depth === 'uchar';
  if (own) image.pipelineColourspace(space);
  const { data, info } = await image
    .toColourspace(own ? space : 'srgb')
    .raw({ depth: narrow ? 'uchar' : 'float' })
    .toBuffer({ resolveWithObject: true });
  const samples = narrow ? data : new Float32Array(data.buffer, data.byteOffset, data.length / 4);
  const white = space === 'scrgb' ? 1 : space.endsWith('16') ? 65535 : 255;
  return { width: info.width, height: info.height, channels: info.channels, samples, white };
}

async function openBmp(bytes: Buffer): Promise<Samples> {
  const { decode } = await import('bmp-ts');
  const { width, height, data } = decode(bytes, { toRGBA: true });
  // Most writers leave the fourth byte at zero, so it is not taken as alpha.
  for (let i = 3; i < data.length; i += 4) data[i] = 255;
  return { width, height, channels: 4, white: 255, samples: data };
}

async function open(bytes: Buffer): Promise<Opened> {
  if (isPnm(bytes) || bytes.toString('latin1', 0, 2) === 'BM') {
    const raster = isPnm(bytes) ? decodePnm(bytes) : await openBmp(bytes);
    return { ...raster, bytesEach: 0, decode: () => raster };
  }
  const sharp = loadSharp();
  const image = sharp(bytes, {
    autoOrient: true,
    ignoreIcc: true,
    failOn: 'warning',
    limitInputPixels: false,
  });
  const metadata = await image.metadata();
  const bytesEach = metadata.channels * (metadata.depth === 'uchar' ? 1 : 4);
  return { ...metadata.autoOrient, bytesEach, decode: () => decodeWithSharp(image, metadata) };
}

async function naming<T>(name: string, work: () => T | Promise<T>): Promise<T> {
  try {
    return await work();
  } catch (cause) {
    const reason = messageOf(cause)
      .split('\n')[0]
      .replace(/[.:\s]+$/, '');
    throw explained(
      `${name} is not a readable image (${reason}). Replace it or leave it out.`,
      cause,
      'ERR_INPUT',
    );
  }
}

/** Reads the header. The pixels are decoded only if asked for, and if `planes` planes of floats fit beside them. */
export async function openImage(
  name: string,
  bytes: Buffer,
): Promise<Size & { decode: (planes: number) => Promise<Samples> }> {
  const opened = await naming(name, () => open(bytes));
  checkSize(name, opened);
  return {
    width: opened.width,
    height: opened.height,
    async decode(planes) {
      checkMemory(
        `decoding ${name}`,
        opened.width * opened.height * (4 * planes + opened.bytesEach),
        'Scale it down',
      );
      return naming(name, () => opened.decode());
    },
  };
}

/** The images in a .npy of shape count x height x width, or height x width. */
export async function decodeStack(name: string, bytes: Buffer): Promise<Image[]> {
  const { shape, data, dtype } = await naming(name, () => decodeNpy(bytes));
  if (shape.length < 2 || shape.length > 3 || data.length === 0 || dtype.startsWith('U')) {
    throw new InputError(
      `${name}: expected numbers of shape count x height x width, but got ${dtype} of shape (${shape.join(', ')}).`,
    );
  }
  const [height, width] = shape.slice(-2);
  checkSize(name, { width, height });
  checkRoom(name, data.length);
  const values = data instanceof Float32Array ? data : new Float32Array(data.length);
  if (values !== data)
    await inSlices(data.length, (first, end) => {
      for (let i = first; i < end; i++) values[i] = Number(data[i]);
    });
  return Array.from({ length: data.length / (width * height) }, (_, i) => ({
    name: `${name}[${i}]`,
    width,
    height,
    data: values.subarray(i * width * height, (i + 1) * width * height),
  }));
}
