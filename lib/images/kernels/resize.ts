import { isConstant, joined, rows } from '../../core/arrays.js';
import { sameSize, type Size } from '../image.js';
import { openCpu } from './open.js';

/** Cubic resampling, widened when it shrinks. sharp would round the pixels to 16 bits. */
export async function resize(data: Float32Array, from: Size, to: Size): Promise<Float32Array> {
  if (sameSize(from, to)) return data;
  const resized = new Float32Array(to.width * to.height);
  // Rounding would give it a texture.
  if (isConstant(data)) return resized.fill(data[0]);
  const view = Float64Array.of(
    from.width / 2,
    from.height / 2,
    from.width / to.width,
    0,
    0,
    from.height / to.height,
  );
  await (await openCpu(1)).warp({ ...from, data }, view, { ...to, data: resized });
  return resized;
}

/** The same for each of several planes, into a new array. */
export async function resizePlanes(data: Float32Array, from: Size, to: Size): Promise<Float32Array> {
  return joined(
    await Promise.all(rows(data, from.width * from.height).map((plane) => resize(plane, from, to))),
  );
}
