// BMP, which sharp does not read. bmp-ts reads palettes, runs and 24 bits. It dims pixels of 16 bits and
// misreads the masks of 32, so those two depths are read here.
import { InputError } from '../../core/errors.js';
import { inSlices } from '../../core/tasks.js';
import type { Opened, Samples } from './samples.js';

/** Where the header has each field. */
const At = { pixels: 10, headerBytes: 14, width: 18, height: 22, bits: 28, compression: 30, masks: 54 };
const Compression = { none: 0, masks: 3, masksWithAlpha: 6 };
/** The shortest header that has a mask for alpha. */
const HEADER_WITH_ALPHA = 56;
const USUAL_MASKS: Record<number, number[]> = { 16: [0x7c00, 0x3e0, 0x1f], 32: [0xff0000, 0xff00, 0xff] };

export const isBmp = (bytes: Buffer): boolean => bytes.toString('latin1', 0, 2) === 'BM';

/** Of red, green, blue and, if there is one, alpha. A header's masks count only if its compression says so. */
function masksOf(bytes: Buffer, bits: number): number[] {
  const compression = bytes.readUInt32LE(At.compression);
  if (compression === Compression.none) return USUAL_MASKS[bits];
  if (compression !== Compression.masks && compression !== Compression.masksWithAlpha)
    throw new InputError(`its compression, number ${compression}, is not read`);
  const hasAlpha =
    compression === Compression.masksWithAlpha || bytes.readUInt32LE(At.headerBytes) >= HEADER_WITH_ALPHA;
  const masks = (hasAlpha ? [0, 1, 2, 3] : [0, 1, 2]).map((i) => bytes.readUInt32LE(At.masks + 4 * i));
  if (masks.slice(0, 3).includes(0)) throw new InputError('it has no mask for one of its colours');
  return masks.filter(Boolean);
}

async function decodeMasked(
  bytes: Buffer,
  width: number,
  signedHeight: number,
  bits: number,
): Promise<Samples> {
  const height = Math.abs(signedHeight);
  const start = bytes.readUInt32LE(At.pixels);
  const rowBytes = 4 * Math.ceil((width * bits) / 32);
  if (start + rowBytes * (height - 1) + (width * bits) / 8 > bytes.length)
    throw new InputError('it is cut short');
  const masks = masksOf(bytes, bits);
  const channels = masks.length;
  const samples = new Uint8Array(width * height * channels);
  let anyAlpha = 0;
  const readRows = (first: number, end: number): void => {
    for (let y = first, i = first * width * channels; y < end; y++) {
      const row = start + rowBytes * (signedHeight < 0 ? y : height - 1 - y);
      for (let x = 0; x < width; x++) {
        const pixel = bits === 16 ? bytes.readUInt16LE(row + 2 * x) : bytes.readUInt32LE(row + 4 * x);
        for (const mask of masks) samples[i++] = (255 * ((pixel & mask) >>> 0)) / mask;
        anyAlpha |= samples[i - 1];
      }
    }
  };
  await inSlices(height, readRows, { cost: width * channels });
  // Some writers declare alpha and leave it at zero.
  if (channels === 4 && anyAlpha === 0) makeOpaque(samples);
  return { width, height, channels, white: 255, samples };
}

function makeOpaque(rgba: Uint8Array): void {
  for (let i = 3; i < rgba.length; i += 4) rgba[i] = 255;
}

async function decodeWithLibrary(bytes: Buffer): Promise<Samples> {
  const { decode } = await import('bmp-ts');
  const { width, height, data } = decode(bytes, { toRGBA: true });
  makeOpaque(data);
  return { width, height, channels: 4, white: 255, samples: data };
}

export function openBmp(bytes: Buffer): Opened {
  if (bytes.length < At.masks) throw new InputError('it is cut short');
  const width = bytes.readInt32LE(At.width);
  const height = bytes.readInt32LE(At.height);
  const bits = bytes.readUInt16LE(At.bits);
  if (bytes.readUInt32LE(At.headerBytes) < At.masks - At.headerBytes)
    throw new InputError("its header is OS/2's, which is not read");
  const decode = (): Promise<Samples> =>
    bits in USUAL_MASKS ? decodeMasked(bytes, width, height, bits) : decodeWithLibrary(bytes);
  return { width, height: Math.abs(height), bytesEach: 4, decode };
}
