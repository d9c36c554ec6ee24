// Smooth interpolation: the hidden pixels that minimise the weighted squares of the differences
// between neighbours. A coarser copy of the problem starts conjugate gradients close to the answer.
import { dot } from '../../core/arrays.js';
import { indicesWhere } from '../../core/loops.js';
import { breathe, inSlices } from '../../core/tasks.js';
import type { Size } from '../image.js';

const COARSEST = 16;
const ITERATIONS = 80;

const halved = ({ width, height }: Size): Size => ({ width: (width + 1) >> 1, height: (height + 1) >> 1 });

/** The mean of each square of four, without the pixels that are `skipped`. NaN if all are. */
async function shrunk(values: ArrayLike<number>, size: Size, skipped?: Uint8Array): Promise<Float32Array> {
  const { width, height } = halved(size);
  const [sums, counts] = [new Float32Array(width * height), new Uint8Array(width * height)];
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
    /** For each hidden pixel, its four neighbours and how strongly it is tied to each. */
    private readonly neighbours: Int32Array,
    private readonly ties: Float32Array,
    private readonly coarser?: Membrane,
  ) {}

  /** `across` and `down` tie each pixel to its right and its lower neighbour. Some pixel must be visible. */
  static async of(
    size: Size,
    mask: Uint8Array,
    across: Float32Array = new Float32Array(mask.length).fill(1),
    down = across,
  ): Promise<Membrane> {
    const { width, height } = size;
    const hidden = await indicesWhere(0, mask.length, (i) => mask[i] !== 0);
    const [neighbours, ties] = [new Int32Array(4 * hidden.length), new Float32Array(4 * hidden.length)];
    const tie = (slot: number, neighbour: number, strength: number): void => {
      neighbours[slot] = neighbour;
      ties[slot] = strength;
    };
    const link = (first: number, end: number): void => {
      for (let h = first; h < end; h++) {
        const i = hidden[h];
        neighbours.fill(i, 4 * h, 4 * h + 4);
        if (i % width > 0) tie(4 * h, i - 1, across[i - 1]);
        if (i % width < width - 1) tie(4 * h + 1, i + 1, across[i]);
        if (i >= width) tie(4 * h + 2, i - width, down[i - width]);
        if (i < width * (height - 1)) tie(4 * h + 3, i + width, down[i]);
      }
    };
    await inSlices(hidden.length, link, { cost: 16 });
    if (Math.max(width, height) <= COARSEST || hidden.length === 0)
      return new Membrane(size, mask, hidden, neighbours, ties);
    // Only a square that is hidden throughout has a mean that is not rounded down to 0.
    const coarse = new Uint8Array(await shrunk(mask, size));
    const coarser = await Membrane.of(
      halved(size),
      coarse,
      await shrunk(across, size),
      await shrunk(down, size),
    );
    return new Membrane(size, mask, hidden, neighbours, ties, coarser);
  }

  /** A copy of the image with its hidden pixels replaced. Their own values are not read. */
  async fill(image: Float32Array, signal?: AbortSignal): Promise<Float32Array> {
    const { hidden, size } = this;
    const coarse = await this.coarser?.fill(await shrunk(image, size, this.mask), signal);
    const [filled, pitch] = [image.slice(), halved(size).width];
    for (const i of hidden)
      filled[i] = coarse?.[((i / size.width) >> 1) * pitch + ((i % size.width) >> 1)] ?? 0;

    const [residual, pulled] = [new Float64Array(hidden.length), new Float64Array(hidden.length)];
    const direction = new Float32Array(image.length);
    this.#pull(filled, residual);
    let [squares, keep] = [dot(residual, residual), 0];
    const enough = 1e-8 * squares;
    for (let iteration = 1; iteration <= ITERATIONS && squares > enough; iteration++) {
      await breathe(signal);
      for (let h = 0; h < hidden.length; h++)
        direction[hidden[h]] = residual[h] + keep * direction[hidden[h]];
      const step = -squares / this.#pull(direction, pulled);
      keep = this.#advance(filled, residual, direction, pulled, step) / squares;
      squares *= keep;
    }
    return filled;
  }

  /** Writes the force on each hidden pixel, and returns the sum of force times value. */
  #pull(image: Float32Array, out: Float64Array): number {
    const { hidden, neighbours, ties } = this;
    let work = 0;
    for (let h = 0, n = 0; h < hidden.length; h++, n += 4) {
      const own = image[hidden[h]];
      out[h] =
        ties[n] * (image[neighbours[n]] - own) +
        ties[n + 1] * (image[neighbours[n + 1]] - own) +
        ties[n + 2] * (image[neighbours[n + 2]] - own) +
        ties[n + 3] * (image[neighbours[n + 3]] - own);
      work += own * out[h];
    }
    return work;
  }

  /** Returns the new residual's sum of squares. */
  #advance(
    filled: Float32Array,
    residual: Float64Array,
    direction: Float32Array,
    pulled: Float64Array,
    step: number,
  ): number {
    const { hidden } = this;
    let squares = 0;
    for (let h = 0; h < hidden.length; h++) {
      filled[hidden[h]] += step * direction[hidden[h]];
      residual[h] += step * pulled[h];
      squares += residual[h] * residual[h];
    }
    return squares;
  }
}
