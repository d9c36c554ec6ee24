// Smooth interpolation: the hidden pixels that minimise the weighted squares of the differences
// between neighbours. A coarser copy of the problem starts conjugate gradients close to the answer.
import { dot } from '../core/arrays.js';
import type { Size } from '../core/image.js';
import { breathe } from '../core/tasks.js';

const COARSEST = 16;
const ITERATIONS = 80;

export class Membrane {
  readonly #hidden: Int32Array;
  /** For each hidden pixel, its four neighbours and how strongly it is tied to each. */
  readonly #neighbours: Int32Array;
  readonly #ties: Float32Array;
  readonly #coarser?: Membrane;

  /** `across` and `down` tie each pixel to its right and its lower neighbour. Some pixel must be visible. */
  constructor(
    private readonly size: Size,
    private readonly mask: Uint8Array,
    across: Float32Array = new Float32Array(mask.length).fill(1),
    down = across,
  ) {
    const { width, height } = size;
    this.#hidden = new Int32Array(mask.length).map((_, i) => i).filter((i) => mask[i]);
    this.#neighbours = new Int32Array(4 * this.#hidden.length);
    this.#ties = new Float32Array(this.#neighbours.length);
    for (const [h, i] of this.#hidden.entries()) {
      const [left, right, above, below] = [
        i % width > 0,
        i % width < width - 1,
        i >= width,
        i < width * (height - 1),
      ];
      this.#neighbours.set(
        [left ? i - 1 : i, right ? i + 1 : i, above ? i - width : i, below ? i + width : i],
        4 * h,
      );
      this.#ties.set(
        [left ? across[i - 1] : 0, right ? across[i] : 0, above ? down[i - width] : 0, below ? down[i] : 0],
        4 * h,
      );
    }
    if (Math.max(width, height) <= COARSEST || this.#hidden.length === 0) return;
    const half = { width: (width + 1) >> 1, height: (height + 1) >> 1 };
    const hidden = new Uint8Array(half.width * half.height).fill(1);
    mask.forEach((flag, i) => (hidden[this.#parent(i)] &= flag));
    this.#coarser = new Membrane(half, hidden, this.#shrunk(across), this.#shrunk(down));
  }

  /** A copy of the image with its hidden pixels replaced. Their own values are not read. */
  async fill(image: Float32Array, signal?: AbortSignal): Promise<Float32Array> {
    const coarse = await this.#coarser?.fill(this.#shrunk(image, this.mask), signal);
    const filled = image.slice();
    const hidden = this.#hidden;
    for (const i of hidden) filled[i] = coarse?.[this.#parent(i)] ?? 0;

    const [residual, pulled] = [new Float64Array(hidden.length), new Float64Array(hidden.length)];
    const direction = new Float32Array(image.length);
    this.#pull(filled, residual);
    let [squares, keep] = [dot(residual, residual), 0];
    const enough = 1e-8 * squares;
    for (let iteration = 1; iteration <= ITERATIONS && squares > enough; iteration++) {
      for (let h = 0; h < hidden.length; h++)
        direction[hidden[h]] = residual[h] + keep * direction[hidden[h]];
      this.#pull(direction, pulled);
      let curvature = 0;
      for (let h = 0; h < hidden.length; h++) curvature -= direction[hidden[h]] * pulled[h];
      const step = squares / curvature;
      for (let h = 0; h < hidden.length; h++) {
        filled[hidden[h]] += step * direction[hidden[h]];
        residual[h] += step * pulled[h];
      }
      keep = dot(residual, residual) / squares;
      squares *= keep;
      await breathe(signal);
    }
    return filled;
  }

  #pull(image: Float32Array, out: Float64Array): void {
    const [hidden, neighbours, ties] = [this.#hidden, this.#neighbours, this.#ties];
    for (let h = 0; h < hidden.length; h++) {
      let total = 0;
      for (let n = 4 * h; n < 4 * h + 4; n++) total += ties[n] * (image[neighbours[n]] - image[hidden[h]]);
      out[h] = total;
    }
  }

  #parent(pixel: number): number {
    const { width } = this.size;
    return (Math.floor(pixel / width) >> 1) * ((width + 1) >> 1) + ((pixel % width) >> 1);
  }

  /** The mean of each square of four, without the pixels that are `skipped`. */
  #shrunk(values: Float32Array, skipped?: Uint8Array): Float32Array {
    const length = this.#parent(values.length - 1) + 1;
    const [sums, counts] = [new Float32Array(length), new Uint8Array(length)];
    for (let i = 0; i < values.length; i++) {
      if (skipped?.[i]) continue;
      sums[this.#parent(i)] += values[i];
      counts[this.#parent(i)]++;
    }
    return sums.map((sum, i) => sum / (counts[i] || 1));
  }
}
