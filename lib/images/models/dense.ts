import { randomKey } from '../../addon/random.js';
import { mean, rows } from '../../core/arrays.js';
import { checkRoom } from '../../core/memory.js';
import { breathe, inSlices, runs } from '../../core/tasks.js';
import type { Archive } from '../../files/archive.js';
import type { NdArray } from '../../files/npy.js';
import { Round } from '../frame/anneal.js';
import { annealPixels } from '../frame/dense.js';
import { Dictionary } from '../frame/dictionary.js';
import type { Backend, DeviceArray } from '../kernels/backend.js';
import type { Wavelet } from '../kernels/types.js';
import { strokesOf, type Stroke } from '../render/sketch.js';
import { ImageModel, readCommon, type ModelState } from './model.js';
import type { Drawing, Drawn } from './samples.js';

/** Pixels of chains that run at once, for each slot of the processor. */
const SLOT_PIXELS = 2 ** 11;

/** The inhomogeneous FRAME model. `weights` and `observed` are channel x height x width. */
export class DenseModel extends ImageModel {
  readonly kind = 'dense';

  /** @internal */
  static of(state: ModelState): DenseModel {
    return new DenseModel(state);
  }

  /** @internal */
  static read(archive: Archive): DenseModel {
    const common = readCommon(archive, 'dense');
    const shape = [
      new Dictionary(common.settings).channels,
      common.settings.size.height,
      common.settings.size.width,
    ];
    return new DenseModel({
      ...common,
      weights: archive.floats('weights', shape),
      observed: archive.floats('observed', shape),
    });
  }

  /** `filters` (channel x side x side, each centred), `weights` and `observed`. */
  async arrays(): Promise<Record<string, NdArray>> {
    const { bands, channels } = this.dictionary;
    const taps = await this.dictionary.taps();
    const reach = Math.max(...bands.map(({ half }) => half));
    const side = 2 * reach + 1;
    checkRoom('the filters', channels * side * side, 4);
    const filters = new Float32Array(channels * side * side);
    let channel = 0;
    let tap = 0;
    for (const { half, channels: own } of bands) {
      for (const end = channel + own; channel < end; channel++) {
        await breathe();
        for (let y = reach - half; y <= reach + half; y++) {
          filters.set(taps.subarray(tap, (tap += 2 * half + 1)), (channel * side + y) * side + reach - half);
        }
      }
    }
    return { filters: { data: filters, shape: [channels, side, side] }, ...this.stored() };
  }

  /** @internal */
  async logRatiosOf(backend: Backend, images: DeviceArray): Promise<number[]> {
    using bank = await backend.createBank(this.dictionary, this.settings.size);
    using pulls = await backend.createArray(images.length);
    return Array.from(
      await bank.pull(images, this.weights, pulls),
      (potential) => potential - this.summary.logZ,
    );
  }

  protected get waveletCount(): number {
    return this.dictionary.count * this.settings.size.width * this.settings.size.height;
  }

  protected stored(): Record<string, NdArray> {
    const shape = [this.dictionary.channels, this.settings.size.height, this.settings.size.width];
    return { weights: { data: this.weights, shape }, observed: { data: this.observed, shape } };
  }

  /** @internal It is rigid. */
  strokesIn(): Promise<Stroke[]> {
    return this.strokes();
  }

  /** @internal Of each scale, the strongest Gabor in each cell. */
  async strokes(): Promise<Stroke[]> {
    const { width, height } = this.settings.size;
    const maps = rows(this.observed, width * height);
    const strongest = new Map<number, Wavelet & { amplitude: number }>();
    for (let filter = 0; filter < this.dictionary.count && this.dictionary.partsOf(filter) === 2; filter++) {
      await breathe();
      const band = this.dictionary.bandOf(filter);
      const first = this.dictionary.bands.indexOf(band) * width * height;
      const cell = Math.ceil(band.half / 2);
      for (let pixel = 0; pixel < width * height; pixel++) {
        const y = Math.floor(pixel / width);
        const x = pixel % width;
        const amplitude = Math.sqrt(maps[2 * filter][pixel] ** 2 + maps[2 * filter + 1][pixel] ** 2);
        const key = first + pixel - (y % cell) * width - (x % cell);
        const clear = Math.min(y, x, height - 1 - y, width - 1 - x) >= band.margin;
        if (clear && amplitude > (strongest.get(key)?.amplitude ?? 0))
          strongest.set(key, { filter, y, x, amplitude });
      }
    }
    return strokesOf([...strongest.values()], this.dictionary);
  }

  protected async *draw(backend: Backend, options: Drawing): AsyncIterable<Drawn> {
    using bank = await backend.createBank(this.dictionary, this.settings.size);
    using weights = await backend.upload(this.weights);
    // Given its signs, a sample is its pull plus white noise. The pull of negative weights mostly
    // cancels that noise, so a picture would show the noise's negative.
    const positive = options.pictures ? new Float32Array(this.weights.length) : undefined;
    if (positive)
      await inSlices(positive.length, (first, end) => {
        for (let i = first; i < end; i++) positive[i] = Math.max(this.weights[i], 0);
      });
    const { signal, seed = 0 } = options;
    const key = randomKey(seed, Round.sample);
    for (const [firstChain, end] of runs(
      options.count,
      Math.max(16, (backend.width * SLOT_PIXELS) / bank.pixels),
      signal,
    )) {
      using positions = await backend.createArray((end - firstChain) * bank.pixels);
      const { acceptance } = await annealPixels(bank, positions, weights, this.schedule, {
        key,
        firstChain,
        signal,
      });
      const structure = positive && new Float32Array(positions.length);
      if (positive && structure) await bank.pull(positions, positive, structure);
      yield {
        images: await positions.read(),
        structure,
        morphs: await options.next?.(end - firstChain),
        acceptance: rows(acceptance, this.schedule.length / 3).map(mean),
      };
    }
  }
}
