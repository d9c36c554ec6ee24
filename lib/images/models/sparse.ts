import { randomKey } from '../../addon/random.js';
import { dot, mean, rows } from '../../core/arrays.js';
import { limits } from '../../core/limits.js';
import { checkRoom } from '../../core/memory.js';
import { checkOptions, runShape, type RunOptions } from '../../core/options.js';
import { abortable, breathe, runs } from '../../core/tasks.js';
import type { Archive } from '../../files/archive.js';
import type { NdArray } from '../../files/npy.js';
import { anneal, Round } from '../frame/anneal.js';
import { Dictionary } from '../frame/dictionary.js';
import { meanFrom } from '../frame/polarity.js';
import { stackImages } from '../frame/stack.js';
import { basisOf, pooledResponses, type Template } from '../frame/template.js';
import { checkImages, nameOf, type ImageSource } from '../image.js';
import type { Backend, DeviceArray } from '../kernels/backend.js';
import { openBackend, openCpu } from '../kernels/open.js';
import { packWavelets, weightCount, type Wavelet } from '../kernels/types.js';
import { deformed } from '../recognition/deform.js';
import type { Prior } from '../recognition/restore.js';
import { strokesOf, type Stroke } from '../render/sketch.js';
import type { SampleOptions } from './base.js';
import { encodingOf, type Encoding } from './encoding.js';
import { ImageModel, readCommon, type Drawn, type ModelState } from './model.js';
import type { Restoration, RestoreOptions } from './restore.js';

/** Pixels that are turned to or from responses in one call. */
const RUN_PIXELS = 2 ** 22;

/** p(I) is proportional to exp(sum of weight * |<I, wavelet>| - |I|² / 2), over a few chosen wavelets. */
export class SparseModel extends ImageModel {
  readonly kind = 'sparse';
  readonly #template: Template;

  private constructor(
    state: ModelState,
    /** `filter` counts over scales, then 16 orientations; the DoGs come last. */
    readonly wavelets: readonly Wavelet[],
  ) {
    super(state);
    this.#template = { ...state.settings, dictionary: this.dictionary, wavelets };
  }

  /** @internal */
  static of(state: ModelState, wavelets: readonly Wavelet[]): SparseModel {
    return new SparseModel(state, wavelets);
  }

  /** @internal */
  static read(archive: Archive): SparseModel {
    const common = readCommon(archive);
    const dictionary = new Dictionary(common.settings);
    const table = archive.integers('wavelets', [-1, 3]);
    const bounds = [dictionary.count, common.settings.size.height, common.settings.size.width];
    if (table.length > 3 * limits.wavelets || table.some((value, i) => value < 0 || value >= bounds[i % 3])) {
      throw archive.damaged('wavelets is not valid');
    }
    const wavelets = rows(new Float32Array(table), 3).map(([filter, y, x]) => ({ filter, y, x }));
    const shape = [weightCount(dictionary, wavelets)];
    const state = {
      ...common,
      weights: archive.floats('weights', shape),
      observed: archive.floats('observed', shape),
    };
    return new SparseModel(state, wavelets);
  }

  /** Rebuilds each image from the wavelets in their own poses, by least squares. */
  async encode(images: readonly ImageSource[], options: RunOptions = {}): Promise<Encoding[]> {
    checkOptions(runShape, options);
    checkImages(images);
    const { size } = this.settings;
    checkRoom(`${images.length} encoded images`, images.length * size.width * size.height, 4);
    return abortable(options.signal, async () => {
      using basis = await basisOf(await openBackend(options), this.#template);
      const encodings: Encoding[] = [];
      for (const [first, end] of runs(images.length, RUN_PIXELS / basis.pixels, options.signal)) {
        const stack = await stackImages(images.slice(first, end), this.settings, options.signal, first);
        const fitted = await basis.project(stack);
        const [rebuilt, coefficients] = [
          rows(fitted.rebuilt, basis.pixels),
          rows(fitted.coefficients, basis.size),
        ];
        for (const [i, image] of rows(stack, basis.pixels).entries()) {
          await breathe(options.signal);
          encodings.push(
            encodingOf(nameOf(images[first + i], first + i), size, image, rebuilt[i], coefficients[i]),
          );
        }
        options.onProgress?.({ stage: 'encode', done: end, total: images.length });
      }
      return encodings;
    });
  }

  /** Fills the pixels where the mask is white. The image should frame the pattern as the training images did. */
  async restore(image: ImageSource, mask: ImageSource, options: RestoreOptions = {}): Promise<Restoration> {
    const { size } = this.settings;
    const prior = async (): Promise<Prior> => ({
      size,
      basis: await this.#basis(),
      weights: this.weights,
      mean: meanFrom(this.thumbnail, size),
    });
    return (await import('./restore.js')).restoreWith(prior, image, mask, options);
  }

  /** `basis` (n x height x width), `weights` and `observed`. */
  async arrays(): Promise<Record<string, NdArray>> {
    const { width, height } = this.settings.size;
    return {
      basis: { data: await this.#basis(), shape: [this.weights.length, height, width] },
      ...this.stored(),
    };
  }

  async #basis(): Promise<Float32Array> {
    const { width, height } = this.settings.size;
    checkRoom('the basis', this.weights.length * width * height, 2);
    using basis = await basisOf(await openCpu(), this.#template);
    return await basis.draw();
  }

  /** @internal */
  async scoreStack(backend: Backend, images: DeviceArray): Promise<number[]> {
    using bank = await backend.createBank(this.dictionary, this.settings.size);
    const pooled = await pooledResponses(bank, images, this.#template);
    return rows(pooled, this.weights.length).map(
      (responses) => dot(this.weights, responses) - this.summary.logZ,
    );
  }

  protected get waveletCount(): number {
    return this.wavelets.length;
  }

  protected stored(): Record<string, NdArray> {
    return {
      wavelets: { data: packWavelets(this.wavelets), shape: [this.wavelets.length, 3] },
      weights: { data: this.weights, shape: [this.weights.length] },
      observed: { data: this.observed, shape: [this.weights.length] },
    };
  }

  /** @internal */
  async strokesIn(backend: Backend, image: Float32Array): Promise<Stroke[]> {
    return strokesOf((await deformed(backend, this.#template, image))[0], this.dictionary);
  }

  /** @internal */
  strokes(): Promise<Stroke[]> {
    let next = 0;
    const marks = this.wavelets.map((wavelet) => {
      const parts = this.observed.subarray(next, (next += this.dictionary.partsOf(wavelet.filter)));
      return { ...wavelet, amplitude: Math.hypot(...parts) };
    });
    return Promise.resolve(strokesOf(marks, this.dictionary));
  }

  protected async *draw(backend: Backend, options: SampleOptions & { count: number }): AsyncIterable<Drawn> {
    using basis = await basisOf(backend, this.#template);
    using sampler = await backend.createSampler(basis);
    const { signal, seed = 0 } = options;
    const key = randomKey(seed, Round.sample);
    for (const [firstChain, end] of runs(
      options.count,
      Math.min(backend.width, (4 * RUN_PIXELS) / basis.pixels),
      signal,
    )) {
      const count = end - firstChain;
      const { responses, acceptance } = await anneal(sampler, this.weights, this.schedule, {
        key,
        count,
        firstChain,
        signal,
      });
      const images = new Float32Array(count * basis.pixels);
      await basis.synthesize(responses, images, { key, firstChain });
      const structure = options.pictures ? new Float32Array(images.length) : undefined;
      if (structure) await basis.synthesize(responses, structure);
      yield { images, structure, acceptance: rows(acceptance, this.schedule.length / 3).map(mean) };
    }
  }
}
