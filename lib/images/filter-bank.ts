// `sparse-frame/kernels`: the convolutions and the dense integrator, for use in other algorithms.
import { describe, UsageError } from '../core/errors.js';
import { limits } from '../core/limits.js';
import { checkRoom } from '../core/memory.js';
import { between, checkOptions, machineShape, whole, type MachineOptions } from '../core/options.js';
import { chooseSpec, Dictionary, dictionaryShape, type DictionarySpec } from './frame/dictionary.js';
import { checkSize, type Size } from './image.js';
import { DeviceArray, type Floats } from './kernels/backend.js';
import type { Bank } from './kernels/bank.js';
import { openBackend } from './kernels/open.js';

export type { DeviceArray, Floats };

export interface FilterBankOptions extends Size, Partial<DictionarySpec>, MachineOptions {}

export interface LeapfrogSettings {
  /** Default 0.03. A negative step runs the trajectory backwards. */
  stepSize?: number;
  /** Default 10. */
  steps?: number;
  /** Default 0.1. */
  mass?: number;
}

/**
 * Filters for images of one size. Every array may be a Float32Array or a DeviceArray, and may hold
 * any number of images. Do not touch an array until the call that uses it has settled.
 */
export class FilterBank implements Disposable {
  readonly backend: 'cpu' | 'cuda';
  readonly width: number;
  readonly height: number;
  /** Over scale, orientation, then cos and sin; DoGs come last. */
  readonly channels: number;
  readonly #bank: Bank;

  private constructor(bank: Bank) {
    this.#bank = bank;
    this.backend = bank.backend.name;
    this.width = bank.size.width;
    this.height = bank.size.height;
    this.channels = bank.filters.channels;
  }

  static async create(options: FilterBankOptions): Promise<FilterBank> {
    const side = whole(1, limits.imageSide);
    checkOptions({ ...machineShape, ...dictionaryShape, width: side, height: side }, options, [
      'width',
      'height',
    ]);
    const size = { width: options.width, height: options.height };
    checkSize('the filter bank', size);
    const backend = await openBackend(options);
    return new FilterBank(await backend.createBank(new Dictionary(chooseSpec(options, size)), size));
  }

  /** An array of zeros that stays on the device. */
  async allocate(length: number): Promise<DeviceArray> {
    checkOptions({ length: whole(1, 2 ** 40) }, { length }, ['length']);
    if (this.backend === 'cpu') checkRoom('the array', length);
    return this.#bank.backend.createArray(length);
  }

  /** A copy of `values` that stays on the device. */
  async upload(values: Float32Array): Promise<DeviceArray> {
    this.#count('values', values, 1);
    return this.#bank.backend.upload(values);
  }

  /** Bottom-up: count x height x width to count x channels x height x width. Images are zero outside. */
  respond<T extends Floats>(pixels: T): Promise<T extends DeviceArray ? DeviceArray : Float32Array>;
  respond<T extends Floats>(pixels: Floats, responses: T): Promise<T>;
  async respond(pixels: Floats, responses?: Floats): Promise<Floats> {
    const length = this.#count('pixels', pixels, this.#bank.pixels) * this.#bank.pixels * this.channels;
    responses ??= await this.#like(pixels, length);
    await this.#bank.respond(pixels, responses);
    return responses;
  }

  /** Top-down, the adjoint of `respond`. */
  superpose<T extends Floats>(coefficients: T): Promise<T extends DeviceArray ? DeviceArray : Float32Array>;
  superpose<T extends Floats>(coefficients: Floats, pixels: T): Promise<T>;
  async superpose(coefficients: Floats, pixels?: Floats): Promise<Floats> {
    const length =
      this.#count('coefficients', coefficients, this.#bank.pixels * this.channels) * this.#bank.pixels;
    pixels ??= await this.#like(coefficients, length);
    await this.#bank.superpose(coefficients, pixels);
    return pixels;
  }

  /**
   * Moves each chain, in place, under the energy |I|² / 2 - sum of weight * |response|.
   * `weights` is channels x height x width, shared by all chains.
   */
  async leapfrog(
    positions: Floats,
    momenta: Floats,
    weights: Floats,
    settings: LeapfrogSettings = {},
  ): Promise<void> {
    checkOptions(
      { stepSize: between(-1e3, 1e3), steps: whole(1, limits.leapfrogSteps), mass: between(1e-6, 1e6) },
      settings,
    );
    const { stepSize = 0.03, steps = 10, mass = 0.1 } = settings;
    await this.#bank.leapfrog(positions, momenta, weights, { stepSize, steps, mass });
  }

  /** Frees the filters. Arrays are disposed on their own. */
  dispose(): void {
    this.#bank.dispose();
  }

  [Symbol.dispose](): void {
    this.dispose();
  }

  #count(name: string, array: Floats, each: number): number {
    const typed = array instanceof Float32Array || array instanceof DeviceArray;
    if (!typed)
      throw new UsageError(`${name}: expected a Float32Array or a DeviceArray, but got ${describe(array)}`);
    if (array.length === 0 || array.length % each !== 0) {
      throw new UsageError(`${name}: expected a multiple of ${each} values, but got ${array.length}`);
    }
    return array.length / each;
  }

  async #like(input: Floats, length: number): Promise<Floats> {
    if (input instanceof DeviceArray) return this.allocate(length);
    checkRoom('the result', length);
    return new Float32Array(length);
  }
}
