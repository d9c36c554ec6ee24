// Boxes in an image, and what they hold. Over the edge, the last pixels go on for ever.
import { joined, rows } from '../../core/arrays.js';
import type { Planes, Raster, Size } from '../image.js';
import type { Backend } from '../kernels/backend.js';

/** A place in an image, whose first pixel spans 0 to 1. */
export interface Box extends Size {
  /** The centre. */
  x: number;
  y: number;
  /** In degrees, anticlockwise. */
  angle: number;
  /** Whether the pattern is mirrored, left to right, before it is turned. */
  flipped: boolean;
}

export function boxAt(left: number, top: number, { width, height }: Size): Box {
  return { x: left + width / 2, y: top + height / 2, width, height, angle: 0, flipped: false };
}

/** Where a step right and down leads, once it is turned anticlockwise. */
export function turnBy(degrees: number, right: number, down: number): [x: number, y: number] {
  const cos = Math.cos((degrees * Math.PI) / 180);
  const sin = Math.sin((degrees * Math.PI) / 180);
  return [right * cos + down * sin, down * cos - right * sin];
}

/** The same for a step in a pattern's own frame, which may be mirrored first. */
export function turn(
  { angle, flipped }: Pick<Box, 'angle' | 'flipped'>,
  right: number,
  down: number,
): [x: number, y: number] {
  return turnBy(angle, flipped ? -right : right, down);
}

/** What each box holds, upright and unmirrored, at `size`. `out` may be that of a larger `canvas`, with the same centre. */
export async function crop(
  backend: Backend,
  image: Raster,
  boxes: readonly Box[],
  size: Size,
  canvas = size,
  out: Float32Array = new Float32Array(boxes.length * canvas.width * canvas.height),
): Promise<Float32Array> {
  const views = boxes.flatMap((box) => [
    box.x,
    box.y,
    ...turn(box, box.width / size.width, 0),
    ...turn(box, 0, box.height / size.height),
  ]);
  await backend.warp(image, Float64Array.from(views), { ...canvas, data: out });
  return out;
}

/** The same for one box, and every plane of the image. */
export async function cropPlanes(
  backend: Backend,
  { width, height, data, chroma, alpha }: Planes & Size,
  box: Box,
  size: Size,
): Promise<Planes> {
  const cut = (plane: Float32Array): Promise<Float32Array> =>
    crop(backend, { width, height, data: plane }, [box], size);
  return {
    data: await cut(data),
    ...(chroma && { chroma: joined(await Promise.all(rows(chroma, width * height).map(cut))) }),
    ...(alpha && { alpha: await cut(alpha) }),
  };
}
