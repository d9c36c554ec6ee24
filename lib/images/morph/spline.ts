// Warps as cubic B-splines. A warp u says that the template's point x lies at x + u(x) in an image, in shares
// of the width and the height. Its control points run over row x column x (across, down).
import { rows } from '../../core/arrays.js';
import type { Size } from '../image.js';
import type { Separable } from '../kernels/morph.js';

/** A cubic spline has this many more control points than spans. */
const EXTRA = 3;
/** No length may shrink to less than this share of itself. Above zero, a warp cannot fold. */
const LEAST_STRETCH = 0.2;

/** How strongly a warp's first and second derivatives are penalised. */
export interface Stiffness {
  stretching: number;
  bending: number;
}

/** Sample x control point: the basis functions at the centres of `samples` equal cells. */
function basisAlong(samples: number, spans: number): Float32Array {
  const basis = new Float32Array(samples * (spans + EXTRA));
  for (let i = 0; i < samples; i++) {
    const at = ((i + 0.5) * spans) / samples;
    const t = at % 1;
    const sixths = [(1 - t) ** 3, (3 * t - 6) * t * t + 4, ((3 - 3 * t) * t + 3) * t + 1, t ** 3];
    basis.set(
      sixths.map((value) => value / 6),
      i * (spans + EXTRA) + Math.floor(at),
    );
  }
  return basis;
}

/** For each control point of twice as many spans, the old ones that it mixes and their weights. */
function subdivision(index: number): [point: number, weight: number][] {
  const first = index >> 1;
  const weights = index % 2 === 0 ? [1 / 2, 1 / 2] : [1 / 8, 3 / 4, 1 / 8];
  return weights.map((weight, i) => [first + i, weight]);
}

/** The control points of the warps of one frame. */
export class ControlGrid {
  readonly rows: number;
  readonly columns: number;
  /** The numbers in one warp. */
  readonly length: number;

  constructor(
    private readonly shape: Size,
    private readonly spans: { down: number; across: number },
  ) {
    this.rows = spans.down + EXTRA;
    this.columns = spans.across + EXTRA;
    this.length = 2 * this.rows * this.columns;
  }

  /** With `spans` along the longer side, and about square ones. */
  static over(shape: Size, spans: number): ControlGrid {
    const along = (side: number): number =>
      Math.ceil((spans * side) / Math.max(shape.width, shape.height) - 0.25) || 1;
    return new ControlGrid(shape, { down: along(shape.height), across: along(shape.width) });
  }

  basis({ width, height }: Size): Separable {
    return { down: basisAlong(height, this.spans.down), across: basisAlong(width, this.spans.across) };
  }

  /** The grid of twice as many spans. */
  finer(): ControlGrid {
    return new ControlGrid(this.shape, { down: 2 * this.spans.down, across: 2 * this.spans.across });
  }

  /** The same warps, exactly, on the finer grid. */
  refine(warps: Float32Array): Float32Array {
    const finer = this.finer();
    const count = warps.length / this.length;
    const refined = new Float32Array(count * finer.length);
    for (let point = 0; point < finer.rows * finer.columns; point++) {
      for (const [row, down] of subdivision(Math.floor(point / finer.columns))) {
        for (const [column, across] of subdivision(point % finer.columns)) {
          const from = 2 * (row * this.columns + column);
          for (let w = 0; w < count; w++) {
            refined[w * finer.length + 2 * point] += down * across * warps[w * this.length + from];
            refined[w * finer.length + 2 * point + 1] += down * across * warps[w * this.length + from + 1];
          }
        }
      }
    }
    return refined;
  }

  /** R, where u'Ru / 2 is the weighted mean square of a warp's derivatives, on a frame of unit area. */
  penalty({ stretching, bending }: Stiffness): Float32Array {
    const aspect = Math.sqrt(this.shape.width / this.shape.height);
    const perAcross = this.spans.across / aspect;
    const perDown = this.spans.down * aspect;
    const differences = [
      { taps: [[-1, 1]], weight: stretching * perAcross ** 2 },
      { taps: [[-1], [1]], weight: stretching * perDown ** 2 },
      { taps: [[1, -2, 1]], weight: bending * perAcross ** 4 },
      { taps: [[1], [-2], [1]], weight: bending * perDown ** 4 },
      {
        taps: [
          [1, -1],
          [-1, 1],
        ],
        weight: 2 * bending * (perAcross * perDown) ** 2,
      },
    ];
    const matrix = new Float32Array(this.length ** 2);
    for (const { taps, weight } of differences) {
      const terms = taps.flatMap((line, y) =>
        line.map((tap, x) => ({ tap, at: 2 * (y * this.columns + x) })),
      );
      const down = this.rows - taps.length + 1;
      const across = this.columns - taps[0].length + 1;
      for (let place = 0; place < down * across; place++) {
        const first = 2 * (Math.floor(place / across) * this.columns + (place % across));
        for (const a of terms) {
          for (const b of terms) {
            const value = (weight * a.tap * b.tap) / (down * across);
            const entry = (first + a.at) * this.length + first + b.at;
            matrix[entry] += value * aspect ** 2;
            matrix[entry + this.length + 1] += value / aspect ** 2;
          }
        }
      }
    }
    return matrix;
  }

  /**
   * Scales each warp back, in place, until the symmetric part of its Jacobian is at least LEAST_STRETCH. Such a
   * map is one to one. A spline's Jacobian is an average of those at the corners of its control mesh's cells,
   * so it is enough to test those.
   */
  unfold(warps: Float32Array): Float32Array {
    for (const warp of rows(warps, this.length)) {
      const squeeze = this.#greatestSqueeze(warp);
      if (squeeze <= 1 - LEAST_STRETCH) continue;
      for (let i = 0; i < warp.length; i++) warp[i] *= (1 - LEAST_STRETCH) / squeeze;
    }
    return warps;
  }

  #greatestSqueeze(warp: Float32Array): number {
    const { down, across } = this.spans;
    const aspect = this.shape.width / this.shape.height;
    const pitch = 2 * this.columns;
    let greatest = 0;
    for (let row = 0; row + 1 < this.rows; row++) {
      for (let first = row * pitch; first + 2 < (row + 1) * pitch; first += 2) {
        for (let corner = 0; corner < 4; corner++) {
          const level = first + (corner >> 1) * pitch;
          const upright = first + 2 * (corner & 1);
          const xx = (warp[level + 2] - warp[level]) * across;
          const yy = (warp[upright + pitch + 1] - warp[upright + 1]) * down;
          const shear =
            ((warp[level + 3] - warp[level + 1]) * across) / aspect +
            (warp[upright + pitch] - warp[upright]) * down * aspect;
          // Most corners are ruled out without the root.
          if (Math.abs(xx - yy) + Math.abs(shear) - xx - yy <= 2 * greatest) continue;
          greatest = Math.max(greatest, (Math.sqrt((xx - yy) ** 2 + shear ** 2) - xx - yy) / 2);
        }
      }
    }
    return greatest;
  }
}
