import { randomKey } from '../../addon/random.js';
import { addTo, dot, mean, rows } from '../../core/arrays.js';
import { limits } from '../../core/limits.js';
import { checkRoom } from '../../core/memory.js';
import type { RunOptions } from '../../core/options.js';
import { runs } from '../../core/tasks.js';
import type { Archive } from '../../files/archive.js';
import type { NdArray } from '../../files/npy.js';
import { anneal, Round } from '../frame/anneal.js';
import { Dictionary } from '../frame/dictionary.js';
import { kernelsOf } from '../frame/kernels.js';
import { meanFrom } from '../frame/polarity.js';
import { basisOf, pooledResponses, type Template } from '../frame/template.js';
import type { ImageSource } from '../image.js';
import type { Backend, DeviceArray } from '../kernels/backend.js';
import type { Basis } from '../kernels/basis.js';
import { openCpu } from '../kernels/open.js';
import { resize } from '../kernels/resize.js';
import { packWavelets, weightCount, type Wavelet } from '../kernels/types.js';
import type { Prior } from '../morph/condition.js';
import { placesInImage } from '../morph/deform.js';
import { warpsTo } from '../morph/morph.js';
import { deformed } from '../recognition/slides.js';
import { exposureOf } from '../render/grey.js';
import { strokesOf, type Stroke } from '../render/sketch.js';
import type { Encoding } from './encoding.js';
import { ImageModel, readCommon, type ModelState } from './model.js';
import { morphEntries } from './morph-file.js';
import type { Restoration, RestoreOptions } from './restore.js';
import { PICTURES_ONLY, type Drawing, type Drawn } from './samples.js';

/** Pixels that are turned to or from responses in one call. */
const RUN_PIXELS = 2 ** 22;

/** In the template's frame, p(A | z) is proportional to exp(sum of weight * |<A, wavelet>| - |A - mean - W z|² / 2). */
export class SparseModel extends ImageModel {
  readonly kind = 'sparse';
  readonly #template: Template;
  #chromaGain?: number;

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
    const common = readCommon(archive, 'sparse');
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

  /** Rebuilds each image at its best warp, by least squares: from the components, and then the wavelets. */
  async encode(images: readonly ImageSource[], options: RunOptions = {}): Promise<Encoding[]> {
    return (await import('./encoding.js')).encodeWith(
      this.#template,
      this.settings,
      this.morph,
      images,
      options,
    );
  }

  /** Fills the pixels where the mask is white. The image should frame the pattern as the training images did. */
  async restore(image: ImageSource, mask: ImageSource, options: RestoreOptions = {}): Promise<Restoration> {
    const { size, normalize } = this.settings;
    const prior = async (backend: Backend): Promise<Prior> => {
      const thumbnail = meanFrom(this.thumbnail, size);
      return {
        size,
        normalize,
        appearance: this.morph?.appearance ?? {
          rank: 0,
          loadings: await resize(thumbnail.data, thumbnail, size),
        },
        template: this.morph?.template,
        tilt: async (means) => {
          using basis = await basisOf(backend, this.#template);
          using sampler = await backend.createSampler(basis);
          const run = {
            key: randomKey(options.seed ?? 0, Round.sample),
            count: means.length / basis.pixels,
            signal: options.signal,
          };
          const { responses } = await anneal(sampler, this.weights, this.schedule, {
            ...run,
            offsets: await basis.analyze(means),
          });
          return await this.#tilt(basis, responses);
        },
      };
    };
    return (await import('./restore.js')).restoreWith(prior, image, mask, options);
  }

  /** `basis` (n x height x width), `weights` and `observed`, and any `appearance`: the mean, then each component. */
  async arrays(): Promise<Record<string, NdArray>> {
    const { width, height } = this.settings.size;
    return {
      basis: { data: await this.#basis(), shape: [this.weights.length, height, width] },
      ...this.stored(),
      ...(this.morph && { appearance: morphEntries(this.morph, this.settings).appearance }),
    };
  }

  /** Given its signs, a sample is its reference's mean, plus this sum of wavelets, plus white noise. */
  #tilt(basis: Basis, responses: Float32Array): Promise<Float32Array> {
    return basis.combine(responses.map((response, i) => Math.sign(response) * this.weights[i % basis.size]));
  }

  async #basis(): Promise<Float32Array> {
    const { width, height } = this.settings.size;
    checkRoom('the basis', this.weights.length * width * height, 2);
    using basis = await basisOf(await openCpu(), this.#template);
    return await basis.draw();
  }

  /** @internal */
  async logRatiosOf(backend: Backend, images: DeviceArray): Promise<number[]> {
    using borrowed = await backend.borrowBank(this.dictionary, this.settings.size);
    const { bank } = borrowed;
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
    if (!this.morph) return strokesOf(await deformed(backend, this.#template, image), this.dictionary);
    const { size } = this.settings;
    const warp = await warpsTo(backend, image, this.morph.template, { size, views: 2 });
    const [across, down] = await placesInImage(backend, size, warp);
    return (await this.strokes()).map(({ x, y, angle, reach, darkness }) => ({
      x: across[y * size.width + x],
      y: down[y * size.width + x],
      angle: angle && warp.flips[0] ? -angle : angle,
      reach,
      darkness,
    }));
  }

  /** @internal */
  strokes(): Promise<Stroke[]> {
    let next = 0;
    const marks = this.wavelets.map((wavelet) => {
      const parts = this.observed.subarray(next, (next += this.dictionary.partsOf(wavelet.filter)));
      return { ...wavelet, amplitude: Math.hypot(...parts), chroma: this.#chromaAt(wavelet) };
    });
    return Promise.resolve(strokesOf(marks, this.dictionary));
  }

  /** Of the mean image, in the levels of a picture. */
  #chromaAt({ x, y }: Wavelet): [blue: number, red: number] | undefined {
    const { size, colour } = this.settings;
    if (!colour || !this.morph?.appearance) return undefined;
    const [grey, blue, red] = rows(this.morph.appearance.loadings, size.width * size.height);
    const gain = (this.#chromaGain ??= exposureOf(grey).gain);
    return [gain * blue[y * size.width + x], gain * red[y * size.width + x]];
  }

  protected async *draw(backend: Backend, options: Drawing): AsyncIterable<Drawn> {
    using kernels = await kernelsOf(backend, this.#template, options);
    const { basis, sampler } = kernels;
    const { signal, seed = 0 } = options;
    const key = randomKey(seed, Round.sample);
    for (const [firstChain, end] of runs(
      options.count,
      Math.min(backend.width, (4 * RUN_PIXELS) / basis.pixels),
      signal,
    )) {
      const count = end - firstChain;
      const morphs = await options.next?.(count);
      const offsets = morphs?.means && (await basis.analyze(morphs.means));
      const { responses, acceptance } = await anneal(sampler, this.weights, this.schedule, {
        key,
        count,
        firstChain,
        offsets,
        signal,
      });
      const accepted = rows(acceptance, this.schedule.length / 3).map(mean);
      if (options[PICTURES_ONLY]) {
        const shown = await this.#tilt(basis, responses);
        if (morphs?.means) addTo(shown, morphs.means);
        yield { images: shown, structure: shown, morphs, acceptance: accepted };
        continue;
      }
      let structure = offsets && options.pictures ? await this.#tilt(basis, responses) : undefined;
      if (offsets) addTo(responses, offsets, -1);
      const images = new Float32Array(count * basis.pixels);
      await basis.synthesize(responses, images, { key, firstChain });
      if (morphs?.means) {
        addTo(images, morphs.means);
        if (structure) addTo(structure, morphs.means);
      } else if (options.pictures) {
        structure = new Float32Array(images.length);
        await basis.synthesize(responses, structure);
      }
      yield { images, structure, morphs, acceptance: accepted };
    }
  }
}
