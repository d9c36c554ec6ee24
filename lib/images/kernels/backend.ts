// One processor's kernels. native/core/backend.h says what each computes.
import type { NativeHandle } from '../../addon/addon.js';
import { Handle } from '../../addon/handle.js';
import { sizeText, type Raster, type Size } from '../image.js';
import { Bank } from './bank.js';
import { Basis } from './basis.js';
import { call, create } from './operations.js';
import { Sampler } from './sampler.js';
import {
  packFilters,
  type Anchors,
  type CellFilters,
  type Filters,
  type Maps,
  type Matchers,
  type Wavelet,
  type Windows,
} from './types.js';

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

  /** The sum of its squares. */
  async energy(): Promise<number> {
    const total = new Float64Array(1);
    await call('sumSquares', { backend: this.backend, values: this, total });
    return total[0];
  }
}

export type Floats = Float32Array | DeviceArray;

/** Of one image. The spectra of a bank of this size take some tens of megabytes. */
const MOST_KEPT_RESPONSES = 2 ** 22;

export class Backend extends Handle {
  /** The CPU back end that does the float64 algebra: this one, unless this is a GPU. */
  readonly host: Backend;
  #latestBank?: { key: string; taps: Float32Array; bank: Promise<Bank> };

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

  /** Without `values`, it starts as zeros. */
  async createArray(length: number, values?: Float32Array): Promise<DeviceArray> {
    return new DeviceArray(await create('createArray', { backend: this, length, values }), this, length);
  }

  upload(values: Float32Array): Promise<DeviceArray> {
    return this.createArray(values.length, values);
  }

  /** Group x column. The rows, or their absolute values, go to the groups in turn. */
  async sumRows(values: Floats, width: number, { groups = 1, absolute = false } = {}): Promise<Float32Array> {
    const sums = new Float32Array(groups * width);
    await call('sumRows', { backend: this, values, width, absolute: Number(absolute), sums });
    return sums;
  }

  async createBank(filters: Filters, size: Size): Promise<Bank> {
    return new Bank(
      await create('createBank', { backend: this, ...(await packFilters(filters, size)) }),
      this,
      filters,
      size,
    );
  }

  /** A bank that other jobs may be using too. A small one is kept for the next job, which usually wants the same. */
  async borrowBank(filters: Filters, size: Size): Promise<{ bank: Bank } & Disposable> {
    if (filters.channels * size.width * size.height > MOST_KEPT_RESPONSES) {
      const bank = await this.createBank(filters, size);
      return { bank, [Symbol.dispose]: bank.dispose.bind(bank) };
    }
    const taps = await filters.taps();
    const key = sizeText(size);
    if (this.#latestBank?.key !== key || this.#latestBank.taps !== taps) {
      // The one before is left to the garbage collector.
      this.#latestBank = { key, taps, bank: this.createBank(filters, size) };
      this.#latestBank.bank.catch(() => (this.#latestBank = undefined));
    }
    return { bank: await this.#latestBank.bank, [Symbol.dispose]: () => undefined };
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
    const named = { ...shape, ...anchors, backend: this, maps: data, pool, scores };
    await (sparse ? call('scan', { ...named, ...templates }) : call('correlate', { ...named, ...templates }));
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
