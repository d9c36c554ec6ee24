// The filters' values. Saved models name their filters by these formulas, so the formulas are part
// of the file format. Each filter is cut to a disc and has zero mean and unit norm.
import { breathe } from '../../core/tasks.js';

export const ORIENTATIONS = 16;

export const gaborHalf = (scale: number): number => Math.floor(12 * scale + 0.5);
export const dogHalf = (width: number): number => Math.floor(width / 2);

/** The last column of a disc's row, both from its centre. A filter of even side is centred between pixels, so its offsets all end in a half. */
export function spanOf(half: number, row: number): number {
  const odd = half % 1;
  return Math.floor(Math.sqrt(half * half - row * row + odd) - odd) + odd;
}

/** Writes `shaped`, less as much of the envelope as gives zero mean, at unit norm. */
function standardize(shaped: Float64Array, envelope: Float64Array, out: Float32Array): void {
  let total = 0;
  let mass = 0;
  for (let i = 0; i < shaped.length; i++) {
    total += shaped[i];
    mass += envelope[i];
  }
  const offset = total / mass;
  let energy = 0;
  for (let i = 0; i < shaped.length; i++) energy += (shaped[i] - offset * envelope[i]) ** 2;
  const gain = 1 / Math.sqrt(energy);
  for (let i = 0; i < shaped.length; i++) out[i] = (shaped[i] - offset * envelope[i]) * gain;
}

/** The outer Gaussian is cut at three deviations, and the inner one is half as wide. */
export async function writeDog(width: number, out: Float32Array): Promise<void> {
  await breathe();
  const half = dogHalf(width);
  const side = 2 * half + 1;
  const profile = Float64Array.from({ length: side }, (_, i) => Math.exp(-18 * ((i - half) / width) ** 2));
  const [outer, inner] = [0, 1].map(() => new Float64Array(side * side));
  for (let y = 0; y < side; y++) {
    for (let span = spanOf(half, y - half), x = half - span; x <= half + span; x++) {
      const value = (outer[y * side + x] = profile[y] * profile[x]);
      inner[y * side + x] = value * value * value * value;
    }
  }
  await breathe();
  standardize(inner, outer, out);
}

/**
 * exp(-(4u² + v²) / 100) times cos u and sin u, where u runs across the stripes and v along them.
 * Along a row the wave turns by a fixed angle and the envelope's ratio changes by a fixed factor.
 */
function shapeGabor(scale: number, half: number, angle: number, [envelope, even, odd]: Float64Array[]): void {
  const cos = Math.cos(angle) / scale;
  const sin = Math.sin(angle) / scale;
  const exponent = (row: number, column: number): number =>
    -(4 * (row * cos + column * sin) ** 2 + (column * cos - row * sin) ** 2) / 100;
  const turnCos = Math.cos(sin);
  const turnSin = Math.sin(sin);
  const bend = Math.exp(2 * exponent(0, 1));
  for (let row = -half; row <= half; row++) {
    const span = spanOf(half, row);
    let height = Math.exp(exponent(row, -span));
    let ratio = Math.exp(exponent(row, 1 - span)) / height;
    let real = Math.cos(row * cos - span * sin);
    let imaginary = Math.sin(row * cos - span * sin);
    for (let i = (row + half) * (2 * half + 1) + half - span, last = i + 2 * span; i <= last; i++) {
      envelope[i] = height;
      even[i] = height * real;
      odd[i] = height * imaginary;
      height *= ratio;
      ratio *= bend;
      const turned = real * turnCos - imaginary * turnSin;
      imaginary = imaginary * turnCos + real * turnSin;
      real = turned;
    }
  }
}

/** Orientation x (cos, sin) x side x side. */
export async function writeGabors(scale: number, out: Float32Array, half = gaborHalf(scale)): Promise<void> {
  const side = 2 * half + 1;
  const shapes = [0, 1, 2].map(() => new Float64Array(side * side));
  const channel = (k: number, part: number): Float32Array => out.subarray((2 * k + part) * side * side);
  for (let k = 0; k <= ORIENTATIONS / 2; k++) {
    await breathe();
    shapeGabor(scale, half, (Math.PI * k) / ORIENTATIONS, shapes);
    for (const part of [0, 1]) {
      const taps = channel(k, part);
      standardize(shapes[1 + part], shapes[0], taps);
      if (k % (ORIENTATIONS / 2) === 0) continue;
      const mirrored = channel(ORIENTATIONS - k, part);
      for (let y = 0; y < side; y++)
        mirrored.set(taps.subarray(y * side, (y + 1) * side), (side - 1 - y) * side);
    }
  }
}
