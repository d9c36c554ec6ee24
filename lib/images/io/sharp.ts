// The formats that sharp reads: PNG, JPEG, WebP, GIF, AVIF and ordinary TIFFs.
import type { Metadata, Sharp, SharpOptions } from 'sharp';
import { InputError, messageOf } from '../../core/errors.js';
import { loadSharp } from '../../core/libraries.js';
import { isJpeg, withPlainHeader } from './jpeg.js';
import type { Opened, Samples } from './samples.js';

/** What sharp says when a call beside this one has cleared libvips' message. */
const NO_REASON = /^(Warning treated as error|Unknown error)/;

function withReason(cause: unknown): never {
  throw NO_REASON.test(messageOf(cause)) ? new InputError('it is cut short or damaged', { cause }) : cause;
}

async function decode(image: Sharp, { depth, space, channels, hasAlpha }: Metadata): Promise<Samples> {
  // Staying in the file's own colour space is what keeps its depth.
  const own = ['grey16', 'rgb16'].includes(space) || (channels === 1 && !hasAlpha && space === 'b-w');
  const narrow = depth === 'uchar';
  if (own) image.pipelineColourspace(space);
  const { data, info } = await image
    .toColourspace(own ? space : 'srgb')
    .raw({ depth: narrow ? 'uchar' : 'float' })
    .toBuffer({ resolveWithObject: true });
  const samples = narrow ? data : new Float32Array(data.buffer, data.byteOffset, data.length / 4);
  const white = space.endsWith('16') ? 65535 : 255;
  return { width: info.width, height: info.height, channels: info.channels, samples, white };
}

export async function openWithSharp(bytes: Buffer, options: SharpOptions = {}): Promise<Opened> {
  const image = loadSharp()(isJpeg(bytes) ? withPlainHeader(bytes) : bytes, {
    autoOrient: true,
    ignoreIcc: true,
    failOn: 'warning',
    limitInputPixels: false,
    ...options,
  });
  const metadata = await image.metadata();
  return {
    ...metadata.autoOrient,
    bytesEach: metadata.channels * (metadata.depth === 'uchar' ? 1 : 4),
    frames: metadata.format === 'tiff' ? undefined : metadata.pages,
    decode: () => decode(image, metadata).catch(withReason),
  };
}
