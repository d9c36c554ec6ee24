// Regression on part of an image. The image is taken to be a mix of some pictures, with a Gaussian prior on
// their shares, plus a smooth residual. Differences between nearby pixels make that residual about white, so
// the shares' posterior comes from a regression on the differences that are visible.
import { addTo, dot, joined, rows } from '../../core/arrays.js';
import { indicesWhere } from '../../core/loops.js';
import { mapFew } from '../../core/map-few.js';
import { boxBlur } from '../blur.js';
import type { Size } from '../image.js';
import { invert, rowProducts, solve, times } from '../kernels/algebra.js';
import type { Backend } from '../kernels/backend.js';

/** The two pixels of a difference are this share of the image apart. */
const LAG = 0.05;
/** Neighbouring differences share their errors, so that a whole image counts as only this many. */
const INDEPENDENT = 100;

/** The pixels are first blurred over this fraction of the lag, since finer detail is seldom in register. */
const LAGS_PER_BLUR = 4;

/** The shares and the residual's variance are estimated in turn. */
const ROUNDS = 3;
const LEAST_MISFIT = 1e-3;

export interface SharePrior {
  mean: number;
  deviation: number;
}

export interface Regression {
  shares: Float32Array;
  /** The part of the image's differences that is left, by energy. */
  misfit: number;
  /** Turns rows of normal numbers into draws of how far the shares are from their mean. */
  deviations: (normals: Float32Array) => Promise<Float32Array>;
}

export class Differences {
  private constructor(
    private readonly size: Size,
    private readonly lag: number,
    /** The first pixels of the pairs that lie across, and of those that lie down. */
    private readonly firsts: readonly Int32Array[],
  ) {}

  static async among(size: Size, isVisible: (pixel: number) => boolean, share = LAG): Promise<Differences> {
    const { width, height } = size;
    const lag = Math.ceil(share * Math.min(width, height));
    return new Differences(size, lag, [
      await indicesWhere(
        0,
        width * height,
        (i) => (i % width) + lag < width && isVisible(i) && isVisible(i + lag),
      ),
      await indicesWhere(0, width * (height - lag), (i) => isVisible(i) && isVisible(i + lag * width)),
    ]);
  }

  get count(): number {
    return this.firsts[0].length + this.firsts[1].length;
  }

  /** Of each plane of a picture, end to end. */
  of(picture: Float32Array): Float32Array {
    const planes = rows(picture, this.size.width * this.size.height);
    const differences = new Float32Array(planes.length * this.count);
    let next = 0;
    for (const plane of planes) {
      const smooth = boxBlur(plane, this.size, Math.floor(this.lag / LAGS_PER_BLUR));
      for (const [axis, step] of [this.lag, this.lag * this.size.width].entries()) {
        for (const i of this.firsts[axis]) differences[next++] = smooth[i + step] - smooth[i];
      }
    }
    return differences;
  }

  meanSquare(plane: Float32Array): number {
    const differences = this.of(plane);
    return dot(differences, differences) / (differences.length || 1);
  }

  /** The posterior of each picture's share of the image. */
  async regress(
    backend: Backend,
    image: Float32Array,
    pictures: readonly Float32Array[],
    priors: readonly SharePrior[],
  ): Promise<Regression> {
    const size = pictures.length;
    const target = this.of(image);
    const precision = new Float32Array(size * size);
    let shares: Float32Array = Float32Array.from(priors, ({ mean }) => mean);
    const setPrior = (): Float32Array => {
      precision.fill(0);
      priors.forEach(({ deviation }, i) => (precision[i * (size + 1)] = deviation ** -2));
      return Float32Array.from(priors, ({ mean, deviation }) => mean / deviation ** 2);
    };
    setPrior();

    const whole = dot(target, target) / this.count;
    let misfit = 1;
    if (whole > 0) {
      const design = joined(await mapFew(pictures, (picture) => this.of(picture)));
      const gram = await rowProducts(backend, design, design, target.length);
      const products = await rowProducts(backend, design, target, target.length);
      for (let round = 0; round < ROUNDS; round++) {
        const weight = INDEPENDENT / (2 * this.size.width * this.size.height * whole * misfit);
        const evidence = addTo(setPrior(), products, weight);
        shares = await solve(backend, addTo(precision, gram, weight), evidence, size);
        const residual = addTo(await times(backend, shares, design, size), target, -1);
        misfit = Math.max(LEAST_MISFIT, dot(residual, residual) / this.count / whole);
      }
    }
    const root = await invert(backend, precision, size, { half: true });
    return { shares, misfit, deviations: (normals) => times(backend, normals, root, size) };
  }
}
