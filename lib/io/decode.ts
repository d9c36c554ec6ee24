// From an image file's bytes to grey pixels. The format is told by content, not by name.
import type { Metadata, Sharp } from 'sharp';
import { messageOf } from '../core/errors.js';
import { checkSize, type Image, type Size } from '../core/image.js';
import { checkRoom } from '../core/memory.js';
import { loadSharp } from '../core/sharp.js';
import { decodeNpy } from './npy.js';
import { decodePnm, isPnm } from './pnm.js';
import { toGrey, type Raster } from './raster.js';

interface Opened extends Size {
  decode(): Raster | Promise<Raster>;
}

async function decodeWithSharp(
  image: Sharp,
  { depth, space, channels, hasAlpha }: Metadata,
): Promise<Raster> {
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

async function openBmp(bytes: Buffer): Promise<Raster> {
  const { decode } = await import('bmp-ts');
  const { width, height, data } = decode(bytes, { toRGBA: true });
  // Most writers leave the fourth byte at zero, so it is not taken as alpha.
  return { width, height, channels: 3, white: 255, samples: data.filter((_, i) => i % 4 !== 3) };
}

async function open(bytes: Buffer): Promise<Opened> {
  if (isPnm(bytes) || bytes.toString('latin1', 0, 2) === 'BM') {
    const raster = isPnm(bytes) ? decodePnm(bytes) : await openBmp(bytes);
    return { ...raster, decode: () => raster };
  }
  const sharp = loadSharp();
  const image = sharp(bytes, {
    autoOrient: true,
    ignoreIcc: true,
    failOn: 'warning',
    limitInputPixels: false,
  });
  const metadata = await image.metadata();
  return { ...metadata.autoOrient, decode: () => decodeWithSharp(image, metadata) };
}

async function naming<T>(name: string, work: () => T | Promise<T>): Promise<T> {
  try {
    return await work();
  } catch (cause) {
    const reason = messageOf(cause)
      .split('\n')[0]
      .replace(/[.:\s]+$/, '');
    throw new Error(`${name} is not a readable image (${reason}). Replace it or leave it out.`, { cause });
  }
}

/** Reads the header. The pixels are decoded only if asked for. */
export async function openImage(
  name: string,
  bytes: Buffer,
): Promise<Size & { pixels: () => Promise<Float32Array> }> {
  const opened = await naming(name, () => open(bytes));
  checkSize(name, opened);
  return {
    width: opened.width,
    height: opened.height,
    pixels: () => naming(name, async () => toGrey(await opened.decode())),
  };
}

/** The images in a .npy of shape count x height x width, or height x width. */
export async function decodeStack(name: string, bytes: Buffer): Promise<Image[]> {
  const { shape, data, dtype } = await naming(name, () => decodeNpy(bytes));
  if (shape.length < 2 || shape.length > 3 || data.length === 0 || dtype.startsWith('U')) {
    throw new Error(
      `${name}: expected numbers of shape count x height x width, but got ${dtype} of shape (${shape.join(', ')}).`,
    );
  }
  const [height, width] = shape.slice(-2);
  checkSize(name, { width, height });
  checkRoom(name, data.length);
  const values = /^[iu]8|^b1/.test(dtype)
    ? Float32Array.from(data, Number)
    : new Float32Array(data as ArrayLike<number>);
  return Array.from({ length: data.length / (width * height) }, (_, i) => ({
    name: `${name}[${i}]`,
    width,
    height,
    data: values.subarray(i * width * height, (i + 1) * width * height),
  }));
}
