// How much boxes cover one another, and which boxes are near enough to do so.
import { clamp } from '../../../core/arrays.js';
import { turnBy, type Box } from '../warp.js';

export interface ScoredBox extends Box {
  score: number;
}

export const bestFirst = <T extends ScoredBox>(boxes: readonly T[]): T[] =>
  boxes.toSorted((a, b) => b.score - a.score);

/** The share of the smaller box that the other covers, as if both had the first's angle. */
export function overlap(a: Box, b: Box): number {
  const apart = Math.max(Math.abs(b.x - a.x), Math.abs(b.y - a.y));
  if (2 * apart > a.width + a.height + b.width + b.height) return 0;
  const [dx, dy] = turnBy(-a.angle, b.x - a.x, b.y - a.y);
  const along = (distance: number, one: number, other: number): number =>
    clamp(((one + other) / 2 - Math.abs(distance)) / Math.min(one, other), 0, 1);
  return along(dx, a.width, b.width) * along(dy, a.height, b.height);
}

/** In degrees, from 0 to 180. */
export const angleBetween = (a: Box, b: Box): number =>
  Math.abs(((((a.angle - b.angle) % 360) + 540) % 360) - 180);

const PITCH = 2 ** 16;
const AROUND = [0, -PITCH, PITCH].flatMap((row) => [row, row - 1, row + 1]);

/** Boxes filed by squares of the scene, so that finding a box's neighbours costs no more in a large one. */
export class BoxIndex<T extends Box> {
  readonly #squares = new Map<number, T[]>();
  readonly #side: number;

  /** It starts empty, and is for boxes about as large as these. */
  constructor(boxes: readonly Box[]) {
    this.#side = boxes.reduce((longest, { width, height }) => Math.max(longest, width + height), 1);
  }

  add(box: T): void {
    const square = this.#squares.get(this.#squareOf(box));
    if (square) square.push(box);
    else this.#squares.set(this.#squareOf(box), [box]);
  }

  overlapping(box: Box): T[] {
    const own = this.#squareOf(box);
    return AROUND.flatMap((step) => this.#squares.get(own + step) ?? []).filter(
      (other) => overlap(other, box) > 0,
    );
  }

  #squareOf({ x, y }: Box): number {
    return Math.floor(y / this.#side) * PITCH + Math.floor(x / this.#side);
  }
}

/** Best first, without those that `repeat` a better box which they overlap. */
export function distinct<T extends ScoredBox>(
  boxes: readonly T[],
  repeats: (box: T, better: T) => boolean,
  most = Infinity,
): T[] {
  const index = new BoxIndex<T>(boxes);
  const kept: T[] = [];
  for (const box of bestFirst(boxes)) {
    if (kept.length === most) break;
    if (index.overlapping(box).some((better) => repeats(box, better))) continue;
    index.add(box);
    kept.push(box);
  }
  return kept;
}
