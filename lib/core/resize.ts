import { extent } from './arrays.js';
import { sameSize, type Size } from './image.js';
import { loadSharp } from './sharp.js';

/** Lanczos resampling. sharp takes at most 16 bits, so the image's own range is spread over them. */
export async function resize(data: Float32Array, from: Size, to: Size): Promise<Float32Array> {
  if (sameSize(from, to)) return data;
  const [least, most] = extent(data);
  const resized = new Float32Array(to.width * to.height).fill(least);
  if (least === most) return resized;

  const step = (most - least) / 65535;
  const levels = new Uint16Array(data.length);
  for (let i = 0; i < data.length; i++) levels[i] = (data[i] - least) / step + 0.5;
  const sharp = loadSharp();
  const bytes = await sharp(levels, { raw: { width: from.width, height: from.height, channels: 1 } })
    .resize(to.width, to.height, { fit: 'fill' })
    .toColourspace('grey16')
    .raw({ depth: 'ushort' })
    .toBuffer();
  for (let i = 0; i < resized.length; i++) resized[i] += bytes.readUInt16LE(2 * i) * step;
  return resized;
}
