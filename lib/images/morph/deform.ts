// Images to the template's frame and back. Each image may be several planes, which share its warp.
import { rows } from '../../core/arrays.js';
import type { Size } from '../image.js';
import type { Backend } from '../kernels/backend.js';
import { callMorph } from '../kernels/morph.js';
import { gridFor, type Warps } from './correspond.js';

async function deform(
  { host }: Backend,
  from: Float32Array,
  size: Size,
  { warps, flips }: Warps,
  frame: Size,
  inverse: 0 | 1,
): Promise<Float32Array> {
  const to = new Float32Array(from.length);
  const { width, height } = size;
  await callMorph('deform', {
    backend: host,
    width,
    height,
    ...gridFor(frame).basis(size),
    from,
    warps,
    flips,
    inverse,
    to,
  });
  return to;
}

/** What each image shows in the template's frame. The images may have another `size` than that. */
export const unwarp = (
  backend: Backend,
  images: Float32Array,
  size: Size,
  warps: Warps,
  frame = size,
): Promise<Float32Array> => deform(backend, images, size, warps, frame, 0);

/** The inverse of `unwarp`. */
export const bend = (
  backend: Backend,
  images: Float32Array,
  size: Size,
  warps: Warps,
  frame = size,
): Promise<Float32Array> => deform(backend, images, size, warps, frame, 1);

/** For each pixel of the frame, the column and the row where one image shows it. */
export async function placesInImage(backend: Backend, size: Size, warp: Warps): Promise<Float32Array[]> {
  const pixels = size.width * size.height;
  const places = new Float32Array(2 * pixels);
  for (let i = 0; i < pixels; i++) {
    places[i] = i % size.width;
    places[pixels + i] = Math.floor(i / size.width);
  }
  return rows(await unwarp(backend, places, size, warp), pixels);
}
