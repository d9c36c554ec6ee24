import { sameSize, type Size } from './image.js';
import { loadSharp } from './sharp.js';
import { statsOf } from './stats.js';
import { inSlices } from './tasks.js';

/** Lanczos resampling. sharp takes at most 16 bits, so the image's own range is spread over them. */
export async function resize(data: Float32Array, from: Size, to: Size): Promise<Float32Array> {
  if (sameSize(from, to)) return data;
  const { least, most } = await statsOf(data);
  const resized = new Float32Array(to.width * to.height);
  if (least === most) return resized.fill(least);

  const step = (most - least) / 65535;
  const levels = new Uint16Array(data.length);
  await inSlices(data.length, (first, end) => {
    for (let i = first; i < end; i++) levels[i] = (data[i] - least) / step + 0.5;
  });
  const sharp = loadSharp();
  const bytes = await sharp(levels, { raw: { width: from.width, height: from.height, channels: 1 } })
    .resize(to.width, to.height, { fit: 'fill' })
    .toColourspace('grey16')
    .raw({ depth: 'ushort' })
    .toBuffer();
  const output = new Uint16Array(bytes.buffer, bytes.byteOffset, resized.length);
  await inSlices(resized.length, (first, end) => {
    for (let i = first; i < end; i++) resized[i] = least + output[i] * step;
  });
  return resized;
}
