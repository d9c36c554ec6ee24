// The distribution that the weights tilt: white noise about an image. In the published model that image is
// zero. In a morphable template it is mean + W z, which gives each chain an offset to its responses.
import { addTo } from '../../core/arrays.js';
import { times } from '../kernels/algebra.js';
import type { Backend } from '../kernels/backend.js';
import type { Basis } from '../kernels/basis.js';

export interface Reference {
  /** The mean and each column of W, as rows of pixels. */
  loadings: Float32Array;
  /** New rows of a 1 and then z. */
  draw(count: number): Float32Array;
}

/**
 * E|r + n| for a standard normal n, to within 0.003. A sample is a picture plus that noise, so these are the
 * moments at which its picture matches the images. Clean images would otherwise need weights that cancel the noise.
 */
export function withUnitNoise(size: number): number {
  const CURVATURE = 0.32;
  return size + Math.sqrt(2 / Math.PI) * Math.exp(-size * (Math.sqrt(Math.PI / 2) + CURVATURE * size));
}

/** Enough to know each mean |offset| to about 1%. */
const SURVEYED = 2048;
const SURVEYED_AT_ONCE = 256;

/** The reference as a model's wavelets see it. */
export class Offsets {
  private constructor(
    private readonly backend: Backend,
    private readonly reference: Reference,
    private readonly responses: Float32Array,
    /** The mean of each |offset|. */
    readonly means: Float32Array,
  ) {}

  static async of(backend: Backend, basis: Basis, reference: Reference): Promise<Offsets> {
    const responses = await basis.analyze(reference.loadings);
    const offsets = new Offsets(backend, reference, responses, new Float32Array(basis.size));
    const some = new Float32Array(SURVEYED_AT_ONCE * basis.size);
    for (let done = 0; done < SURVEYED; done += SURVEYED_AT_ONCE) {
      await offsets.draw(SURVEYED_AT_ONCE, some);
      addTo(offsets.means, await backend.host.sumRows(some, basis.size, { absolute: true }), 1 / SURVEYED);
    }
    return offsets;
  }

  /** Chain x weight. */
  draw(count: number, out?: Float32Array): Promise<Float32Array> {
    return times(
      this.backend,
      this.reference.draw(count),
      this.responses,
      this.responses.length / this.means.length,
      out,
    );
  }
}
