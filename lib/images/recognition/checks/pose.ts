// Where a part lies in an image that should show just that part: a shift and a turn. Thumbnails are matched
// at every angle, and then brought into line by Gauss-Newton steps (Lucas and Kanade, 1981).
import { argmax, columnMeans, dot, joined, median, range, rows, toUnit } from '../../../core/arrays.js';
import { mapFew } from '../../../core/map-few.js';
import { standardize, VARIANCE } from '../../frame/stack.js';
import type { Raster, Size } from '../../image.js';
import { solve } from '../../kernels/algebra.js';
import type { Backend } from '../../kernels/backend.js';
import type { Windows } from '../../kernels/types.js';
import { crop, turnBy, type Box } from '../warp.js';

/** The shift is in shares of the image's sides, and the angle in degrees, anticlockwise. */
export interface Placement {
  right: number;
  down: number;
  angle: number;
}

export const UNMOVED: Placement = { right: 0, down: 0, angle: 0 };

/** The frame, as it lies in an image of any size. */
export const boxOf = ({ right, down, angle }: Placement, { width, height }: Size): Box => ({
  x: (0.5 + right) * width,
  y: (0.5 + down) * height,
  width,
  height,
  angle,
  flipped: false,
});

/** The side of a square with the thumbnail's area. The wide search is at half of that. */
const THUMBNAIL = 64;
/** How far the wide search shifts, as a share of each side. */
const REACH = 0.2;
const ANGLES = range(24).map((step) => 15 * step);
/** A turned part must match better by these shares, in the wide search and then in what is left unexplained. */
const TURN_MARGIN = { wide: 0.02, close: 0.1 };
const STEPS = 10;
/** A step this short, in the thumbnail's pixels, is the last. */
const SETTLED = 0.02;
/** Of the template's energy. It holds a part where it is along any direction that it says nothing of. */
const DAMPING = 1e-4;
/** Residuals past this many of their deviations count for less, as they may be the defect. */
const OUTLIER = 2;
const RADIAN = 180 / Math.PI;

export function thumbnailSize({ width, height }: Size): Size {
  const side = (pixels: number): number =>
    2 * Math.max(2, Math.round((THUMBNAIL * pixels) / Math.sqrt(width * height) / 2));
  return { width: side(width), height: side(height) };
}

/** How the template changes as it moves right, moves down, and turns by a radian about its centre. */
function slopesOf({ width, height, data }: Raster): Float32Array[] {
  const [right, down, turned] = range(3).map(() => new Float32Array(data.length));
  for (let y = 1; y < height - 1; y++) {
    for (let x = 1, i = y * width + 1; x < width - 1; x++, i++) {
      right[i] = (data[i + 1] - data[i - 1]) / 2;
      down[i] = (data[i + width] - data[i - width]) / 2;
      turned[i] = right[i] * (y + 0.5 - height / 2) - down[i] * (x + 0.5 - width / 2);
    }
  }
  return [right, down, turned];
}

export class Poser {
  private constructor(
    private readonly backend: Backend,
    readonly template: Raster,
    private readonly slopes: Float32Array[],
    /** The point about which a turn changes the template least, from its centre. */
    private readonly pivot: Float32Array,
    /** The template at each angle: at half the size about its centre, and whole about the pivot. */
    private readonly small: Windows,
    private readonly turned: Float32Array[],
  ) {}

  static async of(backend: Backend, template: Raster): Promise<Poser> {
    const { width, height } = template;
    const slopes = slopesOf(template);
    const [right, down, about] = slopes;
    const damping = DAMPING * VARIANCE * right.length;
    const shifts = Float32Array.of(
      dot(right, right) + damping,
      dot(right, down),
      dot(right, down),
      dot(down, down) + damping,
    );
    const [y, x] = await solve(backend, shifts, Float32Array.of(dot(right, about), dot(down, about)), 2);
    const pivot = Float32Array.of(-x, y);

    const half = { width: width / 2, height: height / 2 };
    const centred = ANGLES.map((angle) => boxOf({ ...UNMOVED, angle: -angle }, template));
    const weights = await crop(backend, template, centred, half);
    for (const own of rows(weights, half.width * half.height)) toUnit(await standardize(own));
    const small = {
      windowRows: half.height,
      windowColumns: half.width,
      weights,
      origins: new Int32Array(2 * ANGLES.length),
    };
    const pivoted = ANGLES.map((angle) => boxOf(turnedAbout(pivot, template, UNMOVED, -angle), template));
    const turned = await mapFew(
      rows(await crop(backend, template, pivoted, template), width * height),
      (own) => standardize(own),
    );
    return new Poser(backend, template, slopes, pivot, small, turned);
  }

  /** What the frame holds in an image, at the template's size and contrast. */
  async view(image: Raster, placement: Placement): Promise<Float32Array> {
    return standardize(await crop(this.backend, image, [boxOf(placement, image)], this.template));
  }

  async place(image: Raster): Promise<Placement> {
    const placed = await this.#refine(image, await this.#search(image));
    // A nearly round part tells its angle only once it is centred.
    const view = await this.view(image, placed);
    const misfits = this.turned.map((own, step) => {
      const isUpright = Math.abs(wrapped(placed.angle + ANGLES[step])) < ANGLES[1] / 2;
      return (VARIANCE * view.length - dot(own, view)) * (isUpright ? 1 - TURN_MARGIN.close : 1);
    });
    const best = ANGLES[argmax(misfits.map((misfit) => -misfit))];
    return best === 0 ? placed : this.#refine(image, turnedAbout(this.pivot, this.template, placed, best));
  }

  async #search(image: Raster): Promise<Placement> {
    const { windowRows: height, windowColumns: width } = this.small;
    const across = Math.ceil(REACH * width);
    const down = Math.ceil(REACH * height);
    const canvas = { width: width + 2 * across, height: height + 2 * down };
    const data = await crop(this.backend, image, [boxOf(UNMOVED, image)], { width, height }, canvas);
    const anchors = { top: 0, left: 0, height: 2 * down + 1, width: 2 * across + 1 };
    const maps = { rows: canvas.height, columns: canvas.width, channels: 1, data: await standardize(data) };
    const scores = await this.backend.scan(maps, this.small, anchors);
    const places = anchors.width * anchors.height;
    for (let i = 0; i < places; i++) scores[i] *= 1 + TURN_MARGIN.wide;
    const best = argmax(scores);
    if (!(scores[best] > 0)) return UNMOVED;
    return {
      right: ((best % anchors.width) - across) / width,
      down: (Math.floor((best % places) / anchors.width) - down) / height,
      angle: wrapped(ANGLES[Math.floor(best / places)]),
    };
  }

  async #refine(image: Raster, start: Placement): Promise<Placement> {
    const { width, height, data } = this.template;
    const radius = Math.hypot(width, height) / 4;
    let placement = start;
    for (let step = 0; step < STEPS; step++) {
      const residuals = await this.view(image, placement);
      for (let i = 0; i < data.length; i++) residuals[i] = data[i] - residuals[i];
      const { hessian, gradient } = normalEquations(this.slopes, residuals);
      [1, 1, radius ** 2].forEach((lever, k) => (hessian[4 * k] += lever * DAMPING * VARIANCE * data.length));
      const [right, down, radians] = await solve(this.backend, hessian, gradient, 3);
      placement = movedBy(this.template, placement, right, down, radians * RADIAN);
      if (Math.hypot(right, down, radius * radians) < SETTLED) break;
    }
    // An image that is nothing like the template may lead anywhere.
    return Math.max(Math.abs(placement.right), Math.abs(placement.down)) > 2 * REACH ? start : placement;
  }
}

/** From -180 to 180. */
const wrapped = (angle: number): number => angle - 360 * Math.round(angle / 360);

/** By some of the frame's own pixels, and then turned about its centre. */
function movedBy(frame: Size, from: Placement, right: number, down: number, degrees: number): Placement {
  const [x, y] = turnBy(from.angle, right, down);
  return {
    right: from.right + x / frame.width,
    down: from.down + y / frame.height,
    angle: wrapped(from.angle + degrees),
  };
}

function turnedAbout([x, y]: Float32Array, frame: Size, from: Placement, degrees: number): Placement {
  const [right, down] = turnBy(degrees, x, y);
  return movedBy(frame, from, x - right, y - down, degrees);
}

/** Of least squares with Cauchy weights. */
function normalEquations(
  [a, b, c]: readonly Float32Array[],
  residuals: Float32Array,
): Record<'hessian' | 'gradient', Float32Array> {
  const spread = (OUTLIER ** 2 * dot(residuals, residuals)) / residuals.length || 1;
  const sums = new Float64Array(9);
  for (let i = 0; i < residuals.length; i++) {
    const weight = spread / (spread + residuals[i] * residuals[i]);
    sums[0] += weight * a[i] * a[i];
    sums[1] += weight * a[i] * b[i];
    sums[2] += weight * a[i] * c[i];
    sums[3] += weight * b[i] * b[i];
    sums[4] += weight * b[i] * c[i];
    sums[5] += weight * c[i] * c[i];
    sums[6] += weight * a[i] * residuals[i];
    sums[7] += weight * b[i] * residuals[i];
    sums[8] += weight * c[i] * residuals[i];
  }
  return {
    hessian: Float32Array.from([0, 1, 2, 1, 3, 4, 2, 4, 5], (k) => sums[k]),
    gradient: Float32Array.from(sums.subarray(6)),
  };
}

/** Rounds of placing the images and taking their mean. */
const ROUNDS = 2;

/** A template of the images, grown from the first, and where it lies in each. */
export async function learnPoser(
  backend: Backend,
  images: readonly Raster[],
  size: Size,
  signal?: AbortSignal,
): Promise<{ poser: Poser; placements: Placement[] }> {
  const first = await standardize(await crop(backend, images[0], [boxOf(UNMOVED, images[0])], size));
  let poser = await Poser.of(backend, { ...size, data: first });
  for (let round = 0; ; round++) {
    const from = poser;
    const placements = await mapFew(images, (image) => from.place(image), signal);
    if (round === ROUNDS) return { poser, placements };
    // The frame moves to where the part usually is.
    const [right, down] = [0, 1].map((axis) =>
      median(
        placements.map((own) => turnBy(-own.angle, own.right * size.width, own.down * size.height)[axis]),
      ),
    );
    const angle = median(placements.map((own) => own.angle));
    const views = await mapFew(
      images,
      (image, i) => from.view(image, movedBy(size, placements[i], -right, -down, -angle)),
      signal,
    );
    const data = await standardize(columnMeans(joined(views), first.length));
    poser = await Poser.of(backend, { ...size, data });
  }
}
