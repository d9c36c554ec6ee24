// What a restored sample needs below the template's resolution. The model's draws say nothing of it, yet in a thin hole
// or a large image it is most of the error. Its size is measured on the visible pixels, an octave at a time.
import { addTo, dot, scale } from '../../core/arrays.js';
import type { Draws } from '../../core/draws.js';
import { breathe, inSlices } from '../../core/tasks.js';
import { boxBlur } from '../blur.js';
import type { Raster, Size } from '../image.js';
import { normals } from '../kernels/algebra.js';
import { resize } from '../kernels/resize.js';

// These were chosen on dots, lines and squares cut from training images of faces, bottles, tiles and clocks.

/** Errors are measured within this many of the longest lag. */
const SURROUNDINGS = 2;
/** The whole image's error counts as much as this share of a pixel's surroundings. */
const POOLING = 0.03;

export interface Grain {
  /** Of the error at each hidden pixel, from these octaves alone. */
  variances: Float32Array;
  /** Noise of unit variance, with each octave at its share. */
  noise: Float32Array;
}

/** Where a pixel and its four neighbours at some lag are visible: a 1, and its squared distance from their mean. */
async function missesAt(
  { width, height, data }: Raster,
  mask: Uint8Array,
  lag: number,
): Promise<{ counted: Float32Array; squares: Float32Array }> {
  const counted = new Float32Array(data.length);
  const squares = new Float32Array(data.length);
  const down = lag * width;
  const measure = (first: number, end: number): void => {
    for (let y = lag + first; y < lag + end; y++) {
      for (let i = y * width + lag; i < (y + 1) * width - lag; i++) {
        if (mask[i] | mask[i - lag] | mask[i + lag] | mask[i - down] | mask[i + down]) continue;
        counted[i] = 1;
        squares[i] = (data[i] - (data[i - lag] + data[i + lag] + data[i - down] + data[i + down]) / 4) ** 2;
      }
    }
  };
  await inSlices(height - 2 * lag, measure, { cost: 4 * width });
  return { counted, squares };
}

/** Normal numbers of unit variance, `cell` pixels apart and smooth between. */
export async function smoothNoise(size: Size, cell: number, draws: Draws): Promise<Float32Array> {
  const coarse = { width: Math.ceil(size.width / cell), height: Math.ceil(size.height / cell) };
  return resize(await normals(draws, coarse.width * coarse.height), coarse, size);
}

/** `residual` is what the model leaves of an image. Lags double from one pixel to `longest`. */
export async function grainOf(
  residual: Raster,
  mask: Uint8Array,
  longest: number,
  draws: Draws,
  signal?: AbortSignal,
): Promise<Grain> {
  const covered = new Float32Array(mask);
  const variances = new Float32Array(mask.length);
  const noise = new Float32Array(mask.length);
  /** Each pixel's expected squared miss at the lags so far. */
  const reached = new Float32Array(mask.length);
  let usual = 0;
  for (let lag = 1; lag <= longest; lag *= 2) {
    const { counted, squares } = await missesAt(residual, mask, lag);
    const before = usual;
    usual = Math.max(usual, dot(counted, squares) / (dot(counted, counted) || 1));
    const near: Float32Array[] = [];
    for (const [plane, radius] of [
      [counted, SURROUNDINGS * longest],
      [squares, SURROUNDINGS * longest],
      [covered, lag / 2],
    ] as const) {
      await breathe(signal);
      near.push(boxBlur(plane, residual, Math.floor(radius)));
    }
    const [count, total, hiddenShare] = near;
    // An octave is lost as far as the hole is as wide as it.
    await inSlices(mask.length, (first, end) => {
      for (let i = first; i < end; i++) {
        const added = Math.max(0, (total[i] + POOLING * usual) / (count[i] + POOLING) - reached[i]);
        reached[i] += added;
        variances[i] += hiddenShare[i] ** 2 * added;
      }
    });
    addTo(noise, await smoothNoise(residual, lag, draws), Math.sqrt(usual - before));
  }
  return {
    variances,
    noise: scale(noise, Math.sqrt(noise.length / (dot(noise, noise) || 1))),
  };
}
