// The formats that sharp reads: PNG, JPEG, WebP, GIF, AVIF and ordinary TIFFs.
import type { Metadata, Sharp, SharpOptions } from 'sharp';
import { messageOf } from '../../core/errors.js';
import { loadSharp } from '../../core/libraries.js';
import type { Opened, Samples } from './samples.js';

/**
 * What libjpeg says of files that cameras write and that decode whole. Its other warnings mean that it has made
 * pixels up. Stray bytes before a restart marker (0xd0 to 0xd7) lie within the picture's own data.
 */
const HARMLESS =
  /Invalid SOS parameters|extraneous bytes before marker 0x(?!d[0-7])|unknown JFIF revision|bad ICC marker/;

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
  // sharp has no level between failing on every warning and on none, so a harmless one means a second try.
  async function withImage<T>(work: (image: Sharp) => Promise<T>): Promise<T> {
    const settings: SharpOptions = {
      autoOrient: true,
      ignoreIcc: true,
      failOn: 'warning',
      limitInputPixels: false,
      ...options,
    };
    return work(loadSharp()(bytes, settings)).catch((error: unknown) => {
      const warnings = messageOf(error).trim().split('\n');
      if (!warnings.every((line) => HARMLESS.test(line))) throw error;
      return work(loadSharp()(bytes, { ...settings, failOn: 'error' }));
    });
  }
  const metadata = await withImage((image) => image.metadata());
  return {
    ...metadata.autoOrient,
    bytesEach: metadata.channels * (metadata.depth === 'uchar' ? 1 : 4),
    frames: metadata.format === 'tiff' ? undefined : metadata.pages,
    decode: () => withImage((image) => decode(image, metadata)),
  };
}
