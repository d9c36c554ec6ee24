// The kernels that filter images. native/core/backend.h says what each computes.
import type { NativeHandle } from '../../addon/addon.js';
import { Handle } from '../../addon/handle.js';
import type { RandomKey } from '../../addon/random.js';
import type { Size } from '../image.js';
import type { Backend, DeviceArray, Floats } from './backend.js';
import { call, type OnBank } from './operations.js';
import { packWavelets, weightCount, type Filters, type Wavelet } from './types.js';

/** The pursuit proposes one wavelet for each filter and each square cell of this side. */
const CELL = 8;
/** The bits of a peak that hold its place in its cell. The rest are its score. */
const PLACE_BITS = CELL * CELL - 1;

export interface Leapfrog {
  stepSize: number;
  steps: number;
  mass: number;
}

export interface Candidate extends Wavelet {
  score: number;
}

/** A dictionary, prepared for images of one size. */
export class Bank extends Handle {
  readonly pixels: number;

  constructor(
    native: NativeHandle,
    readonly backend: Backend,
    readonly filters: Filters,
    readonly size: Size,
  ) {
    super(native);
    this.pixels = size.width * size.height;
  }

  respond(images: Floats, responses: Floats): Promise<void> {
    return call('respond', { ...this.#self(), images, responses });
  }

  superpose(coefficients: Floats, images: Floats): Promise<void> {
    return call('superpose', { ...this.#self(), coefficients, images });
  }

  /** Writes the sum of weight * sign(response) * wavelet, and returns each image's sum of weight * |response|. */
  async pull(images: Floats, weights: Floats, pulls: Floats): Promise<Float64Array> {
    const potentials = new Float64Array(Math.floor(images.length / this.pixels));
    await call('pull', { ...this.#self(), images, weights, pulls, potentials });
    return potentials;
  }

  leapfrog(positions: Floats, momenta: Floats, weights: Floats, settings: Leapfrog): Promise<void> {
    return call('leapfrog', { ...settings, ...this.#self(), positions, momenta, weights });
  }

  randomize(positions: DeviceArray, key: RandomKey, firstChain: number): Promise<void> {
    return call('randomize', { ...this.#self(), positions, key, firstChain });
  }

  /** One HMC transition at the weights times `beta`. The potentials are those before it. `step` counts from 1. */
  async transition(
    positions: DeviceArray,
    weights: DeviceArray,
    settings: Leapfrog & { beta: number; key: RandomKey; firstChain: number; step: number },
  ): Promise<{ acceptance: Float32Array; potentials: Float64Array }> {
    const count = Math.floor(positions.length / this.pixels);
    const out = { acceptance: new Float32Array(count), potentials: new Float64Array(count) };
    await call('transition', { ...settings, ...this.#self(), positions, weights, ...out });
    return out;
  }

  /** Sets moments to keep * moments + share * the sum over images of |response|. */
  measure(images: DeviceArray, keep: number, share: number, moments: DeviceArray): Promise<void> {
    return call('measure', { ...this.#self(), images, keep, share, moments });
  }

  /** Moves the weights up the gradient, with a floor for each channel's steps. Returns |observed - modelled|². */
  async ascend(
    weights: DeviceArray,
    observed: DeviceArray,
    modelled: DeviceArray,
    floors: Float32Array,
    rate: number,
  ): Promise<number> {
    const squaredGaps = new Float64Array(this.filters.channels);
    await call('ascend', { ...this.#self(), weights, observed, modelled, floors, rate, squaredGaps });
    return squaredGaps.reduce((a, b) => a + b);
  }

  /**
   * Local maxima of the summed, pooled energy that reach `share` of the highest, best first.
   * With a `step`, they are estimated from every such image, from the `first`.
   */
  async survey(
    images: DeviceArray,
    shift: number,
    share: number,
    { step = 1, first = 0 } = {},
  ): Promise<Candidate[]> {
    const { width, height } = this.size;
    const across = Math.ceil(width / CELL);
    const cells = across * Math.ceil(height / CELL);
    const peaks = new Uint32Array(cells * this.filters.count);
    await call('survey', { ...this.#self(), images, shift, step, first, peaks });
    const count = images.length / this.pixels;
    const gain = count / Math.ceil((count - first) / step);

    const places = new Uint8Array(peaks.length);
    const scores = new Float32Array(peaks.buffer);
    let highest = 0;
    for (let i = 0; i < peaks.length; i++) {
      places[i] = peaks[i] & PLACE_BITS;
      peaks[i] -= places[i];
      highest = Math.max(highest, scores[i]);
    }
    const candidates: Candidate[] = [];
    for (let i = 0; i < peaks.length; i++) {
      if (scores[i] === 0 || scores[i] < share * highest) continue;
      const cell = i % cells;
      candidates.push({
        filter: Math.floor(i / cells),
        y: CELL * Math.floor(cell / across) + Math.floor(places[i] / CELL),
        x: CELL * (cell % across) + (places[i] % CELL),
        score: gain * scores[i],
      });
    }
    return candidates.sort((a, b) => b.score - a.score);
  }

  /** Scores each wavelet in turn, subtracting from the images up to `limit` that reach `threshold`. */
  async sweep(
    images: DeviceArray,
    shift: number,
    wavelets: readonly Wavelet[],
    threshold: number,
    limit: number,
  ): Promise<Float32Array> {
    const scores = new Float32Array(wavelets.length);
    await call('sweep', {
      ...this.#self(),
      images,
      shift,
      wavelets: packWavelets(wavelets),
      threshold,
      limit,
      scores,
    });
    return scores;
  }

  /** Image x wavelet x (cos, sin): the largest absolute response of any pose. */
  async pool(images: DeviceArray, shift: number, wavelets: readonly Wavelet[]): Promise<Float32Array> {
    const pooled = new Float32Array((2 * wavelets.length * images.length) / this.pixels);
    await call('pool', { ...this.#self(), images, shift, wavelets: packWavelets(wavelets), pooled });
    return pooled;
  }

  /** For each weight, what gives its wavelet unit norm: 1, unless it overhangs the image. */
  async gains(wavelets: readonly Wavelet[]): Promise<Float32Array> {
    const gains = new Float32Array(weightCount(this.filters, wavelets));
    await call('gains', { bank: this, wavelets: packWavelets(wavelets), gains });
    return gains;
  }

  #self(): OnBank {
    return { backend: this.backend, bank: this };
  }
}
