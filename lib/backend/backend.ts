// One processor's kernels. native/core/backend.h says what each computes.
import type { Raster, Size } from '../core/image.js';
import type { NativeHandle } from './addon.js';
import { Basis } from './basis.js';
import { call, create, Handle } from './handle.js';
import type { Anchors, CellFilters, Filters, Maps, Matchers, RandomKey, Wavelet, Windows } from './types.js';
import { packFilters, packWavelets, weightCount } from './types.js';

/** The pursuit proposes one wavelet for each filter and each square cell of this side. */
const CELL = 8;

/** Floats that stay in the back end's memory between calls. */
export class DeviceArray extends Handle {
  /** @internal */
  constructor(
    native: NativeHandle,
    private readonly backend: Backend,
    readonly length: number,
  ) {
    super(native);
  }

  async write(from: Floats): Promise<void> {
    await call('copy', { backend: this.backend, from, to: this });
  }

  async read(to: Float32Array = new Float32Array(this.length)): Promise<Float32Array> {
    await call('copy', { backend: this.backend, from: this, to });
    return to;
  }
}

export type Floats = Float32Array | DeviceArray;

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

  /** Local maxima of the summed, pooled energy that reach `share` of the highest, best first. */
  async survey(images: DeviceArray, shift: number, share: number): Promise<Candidate[]> {
    const { width, height } = this.size;
    const cells = Math.ceil(width / CELL) * Math.ceil(height / CELL);
    const peaks = new Float32Array(2 * cells * this.filters.count);
    await call('survey', { ...this.#self(), images, shift, peaks });

    const pixels = new Int32Array(peaks.buffer);
    let highest = 0;
    for (let i = 0; i < peaks.length; i += 2) highest = Math.max(highest, peaks[i]);
    const candidates: Candidate[] = [];
    for (let i = 0; i < peaks.length; i += 2) {
      if (peaks[i] === 0 || peaks[i] < share * highest) continue;
      const pixel = pixels[i + 1];
      candidates.push({
        filter: Math.floor(i / 2 / cells),
        y: Math.floor(pixel / width),
        x: pixel % width,
        score: peaks[i],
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

  #self(): object {
    return { backend: this.backend, bank: this };
  }
}

export interface Chains {
  /** Chain x weight. */
  responses: Float32Array;
  /** Chain x stage: the probability with which each proposal was accepted. */
  acceptance: Float32Array;
  logWeights: Float64Array;
}

/** A sparse model's couplings, where the chains run. */
export class Sampler extends Handle {
  constructor(
    native: NativeHandle,
    readonly backend: Backend,
    readonly size: number,
  ) {
    super(native);
  }

  /** `schedule` holds beta, step angle and step count for each stage. */
  anneal(
    weights: Float32Array,
    schedule: Float32Array,
    key: RandomKey,
    firstChain: number,
    out: Chains,
  ): Promise<void> {
    return call('anneal', {
      backend: this.backend,
      sampler: this,
      weights,
      schedule,
      key,
      firstChain,
      ...out,
    });
  }
}

export class Backend extends Handle {
  /** The CPU back end that does the float64 algebra: this one, unless this is a GPU. */
  readonly host: Backend;

  constructor(
    native: NativeHandle,
    readonly name: 'cpu' | 'cuda',
    /** About how many chains or images keep the processor busy. */
    readonly width: number,
    host?: Backend,
  ) {
    super(native);
    this.host = host ?? this;
  }

  /** Starts as zeros. */
  async createArray(length: number): Promise<DeviceArray> {
    return new DeviceArray(await create('createArray', { backend: this, length }), this, length);
  }

  async upload(values: Float32Array): Promise<DeviceArray> {
    const array = await this.createArray(values.length);
    await array.write(values);
    return array;
  }

  async createBank(filters: Filters, size: Size): Promise<Bank> {
    return new Bank(
      await create('createBank', { backend: this, ...(await packFilters(filters, size)) }),
      this,
      filters,
      size,
    );
  }

  /**
   * Writes the features of images that are some cells, with the filters' inset all round. Each band's
   * energies are set against their mean within the radius, plus that band's floor.
   */
  extract(
    images: Floats,
    filters: CellFilters<DeviceArray>,
    { data, ...cells }: Maps<Floats>,
  ): Promise<void> {
    return call('extract', { backend: this, images, ...filters, ...cells, maps: data });
  }

  /** Image x template x row x column: each template's best score in each square of `pool` anchors. */
  async scan(
    { data, ...shape }: Maps<Floats>,
    templates: Matchers | Windows<Floats>,
    anchors: Anchors,
    pool = 1,
  ): Promise<Float32Array> {
    const images = Math.floor(data.length / (shape.rows * shape.columns * shape.channels));
    const squares = Math.ceil(anchors.height / pool) * Math.ceil(anchors.width / pool);
    const sparse = 'terms' in templates;
    const count = sparse ? templates.starts.length - 1 : templates.origins.length >> 1;
    const scores = new Float32Array(images * count * squares);
    const named = { ...shape, ...templates, ...anchors, backend: this, maps: data, pool, scores };
    await call(sparse ? 'scan' : 'correlate', named);
    return scores;
  }

  /** On the host. Each view is a window's centre, and the steps in the image for one right and one down in it. */
  warp(image: Raster, views: Float64Array, { width, height, data }: Raster): Promise<void> {
    const source = { image: image.data, imageWidth: image.width, imageHeight: image.height };
    return call('warp', { backend: this.host, ...source, views, width, height, windows: data });
  }

  createBasis(filters: Filters, size: Size, wavelets: readonly Wavelet[]): Promise<Basis> {
    return Basis.create(this.host, filters, size, wavelets);
  }

  async createSampler(basis: Basis): Promise<Sampler> {
    return new Sampler(await create('createSampler', { backend: this, basis }), this, basis.size);
  }
}
