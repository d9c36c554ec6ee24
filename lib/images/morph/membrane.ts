// Harmonic interpolation: the hidden pixels that minimise the squares of the differences between neighbours.
// A coarser copy of the problem starts conjugate gradients close to the answer.
import { conjugateGradients } from '../../core/conjugate-gradients.js';
import { indicesWhere } from '../../core/loops.js';
import { breathe, inSlices } from '../../core/tasks.js';
import type { Size } from '../image.js';

const COARSEST = 16;
/** From the coarser answer, these leave an error far below a grey level. */
const SOLVER = { iterations: 80, tolerance: 1e-4 };
/** Enough for a first guess, or for a random draw, of which there are many. */
export const ROUGH_SOLVER = { ...SOLVER, iterations: 12 };

const halved = ({ width, height }: Size): Size => ({ width: (width + 1) >> 1, height: (height + 1) >> 1 });

/** The mean of each square of four, without the pixels that are `skipped`. NaN if all are. */
async function shrunk(values: ArrayLike<number>, size: Size, skipped?: Uint8Array): Promise<Float32Array> {
  const { width, height } = halved(size);
  const sums = new Float32Array(width * height);
  const counts = new Uint8Array(width * height);
  const add = (top: number, bottom: number): void => {
    for (let y = top; y < bottom; y++) {
      for (let x = 0, i = y * size.width; x < size.width; x++, i++) {
        if (skipped?.[i]) continue;
        sums[(y >> 1) * width + (x >> 1)] += values[i];
        counts[(y >> 1) * width + (x >> 1)]++;
      }
    }
  };
  await inSlices(size.height, add, { cost: size.width });
  for (let i = 0; i < sums.length; i++) sums[i] /= counts[i];
  return sums;
}

export class Membrane {
  private constructor(
    private readonly size: Size,
    private readonly mask: Uint8Array,
    private readonly hidden: Int32Array,
    /** For each hidden pixel, its four neighbours. It stands in for any that is beyond the border. */
    private readonly neighbours: Int32Array,
    private readonly coarser?: Membrane,
  ) {}

  /** If no pixel is visible, it fills with zeros. */
  static async of(size: Size, mask: Uint8Array): Promise<Membrane> {
    const { width, height } = size;
    const hidden = await indicesWhere(0, mask.length, (i) => mask[i] !== 0);
    const neighbours = new Int32Array(4 * hidden.length);
    const link = (first: number, end: number): void => {
      for (let h = first; h < end; h++) {
        const i = hidden[h];
        neighbours[4 * h] = i % width > 0 ? i - 1 : i;
        neighbours[4 * h + 1] = i % width < width - 1 ? i + 1 : i;
        neighbours[4 * h + 2] = i >= width ? i - width : i;
        neighbours[4 * h + 3] = i < width * (height - 1) ? i + width : i;
      }
    };
    await inSlices(hidden.length, link, { cost: 16 });
    if (Math.max(width, height) <= COARSEST || hidden.length === 0)
      return new Membrane(size, mask, hidden, neighbours);
    // Only a square that is hidden throughout has a mean that is not rounded down to 0.
    const coarser = await Membrane.of(halved(size), new Uint8Array(await shrunk(mask, size)));
    return new Membrane(size, mask, hidden, neighbours, coarser);
  }

  /** A copy of the image with its hidden pixels replaced. Their own values are not read. */
  async fill(image: Float32Array, signal?: AbortSignal, solver = SOLVER): Promise<Float32Array> {
    const { hidden, size } = this;
    const coarse = await this.coarser?.fill(await shrunk(image, size, this.mask), signal, solver);
    const filled = image.slice();
    const pitch = halved(size).width;
    for (const i of hidden)
      filled[i] = coarse?.[((i / size.width) >> 1) * pitch + ((i % size.width) >> 1)] ?? 0;

    const scattered = new Float32Array(image.length);
    const multiply = async (vector: Float64Array, out: Float64Array): Promise<void> => {
      await breathe(signal);
      for (let h = 0; h < hidden.length; h++) scattered[hidden[h]] = vector[h];
      this.#laplacian(scattered, out);
    };
    const excess = await conjugateGradients(
      { ...solver, multiply },
      this.#laplacian(filled, new Float64Array(hidden.length)),
    );
    for (let h = 0; h < hidden.length; h++) filled[hidden[h]] -= excess[h];
    return filled;
  }

  /** How far each hidden pixel is above its neighbours, in all. */
  #laplacian(image: Float32Array, out: Float64Array): Float64Array {
    const { hidden, neighbours } = this;
    for (let h = 0, n = 0; h < hidden.length; h++, n += 4) {
      out[h] =
        4 * image[hidden[h]] -
        image[neighbours[n]] -
        image[neighbours[n + 1]] -
        image[neighbours[n + 2]] -
        image[neighbours[n + 3]];
    }
    return out;
  }
}
