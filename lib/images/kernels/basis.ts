import type { NativeHandle } from '../../addon/addon.js';
import { Handle } from '../../addon/handle.js';
import type { RandomKey } from '../../addon/random.js';
import type { Size } from '../image.js';
import { call, create } from './operations.js';
import { packFilters, packWavelets, weightCount, type Filters, type Wavelet } from './types.js';

/** A sparse model's wavelets B, each cut to the image and scaled to unit norm. It lives on the host. */
export class Basis extends Handle {
  private constructor(
    native: NativeHandle,
    readonly pixels: number,
    readonly size: number,
  ) {
    super(native);
  }

  static async create(
    backend: Handle,
    filters: Filters,
    size: Size,
    wavelets: readonly Wavelet[],
  ): Promise<Basis> {
    const named = { backend, ...(await packFilters(filters, size)), wavelets: packWavelets(wavelets) };
    return new Basis(
      await create('createBasis', named),
      size.width * size.height,
      weightCount(filters, wavelets),
    );
  }

  /** Weight x pixel. */
  async draw(): Promise<Float32Array> {
    const images = new Float32Array(this.size * this.pixels);
    await call('draw', { basis: this, images });
    return images;
  }

  /** Image x weight: B'I. */
  async analyze(images: Float32Array): Promise<Float32Array> {
    const responses = new Float32Array((images.length / this.pixels) * this.size);
    await call('analyze', { basis: this, images, responses });
    return responses;
  }

  /** The adjoint of `analyze`: each row's sum of wavelets. */
  async combine(coefficients: Float32Array): Promise<Float32Array> {
    const images = new Float32Array((coefficients.length / this.size) * this.pixels);
    await call('combine', { basis: this, coefficients, images });
    return images;
  }

  /** Least squares. */
  async project(images: Float32Array): Promise<{ coefficients: Float32Array; rebuilt: Float32Array }> {
    const coefficients = new Float32Array((images.length / this.pixels) * this.size);
    const rebuilt = new Float32Array(images.length);
    await call('project', { basis: this, images, coefficients, rebuilt });
    return { coefficients, rebuilt };
  }

  /** Writes the images that have these responses. With `noise`, white noise fills the rest of the space. */
  synthesize(
    responses: Float32Array,
    images: Float32Array,
    noise?: { key: RandomKey; firstChain: number },
  ): Promise<void> {
    return call('synthesize', { basis: this, responses, images, ...noise });
  }
}
