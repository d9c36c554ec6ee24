// Fills hidden pixels. Against its white-noise reference, a model alone would paint the hole at the
// mean grey, with seams, and often in negative. So its conditional samples say what structure to
// expect, and a membrane carries the rest of the image into the hole.
import { addTo, clamp, dot, mean, range, rows, scale } from '../../core/arrays.js';
import type { Draws } from '../../core/draws.js';
import { indicesWhere } from '../../core/loops.js';
import { mapFew } from '../../core/map-few.js';
import type { RunOptions } from '../../core/options.js';
import { statsOf } from '../../core/stats.js';
import { breathe, inSlices } from '../../core/tasks.js';
import { blurred } from '../frame/contrast.js';
import { VARIANCE } from '../frame/stack.js';
import type { Raster, Size } from '../image.js';
import { meanRow, normals, rowProducts, times } from '../kernels/algebra.js';
import type { Backend } from '../kernels/backend.js';
import { resize } from '../kernels/resize.js';
import { Membrane } from './membrane.js';

const SWEEPS = 30;
/** The share of the weights that the chains end at. They start from a smooth image, which has the rest. */
const BETA = 0.5;
/**
 * How much of each guess is believed: a share in any case, plus a share of how well it fits the
 * visible detail. The samples were drawn to fit, so theirs says nothing.
 */
const TRUST = { samples: 0.05, mean: [0.4, 0.3], mirror: [0.1, 0.6] } as const;
/** Of a sample's two departures from the mean, against the image's own roughness. */
const SHARE = { structure: 0.85, cloud: 0.7 };
/** Two pixels this share of the image apart show how much it varies. */
const LAG = 0.1;

export interface Prior {
  size: Size;
  /** Weight x pixel. */
  basis: Float32Array;
  weights: Float32Array;
  /** A coarse mean of the normalised training images. */
  mean: Raster;
}

/**
 * Chain x weight: weight * sign, by annealed Gibbs sampling. With |r| softened to log cosh, the hidden pixels
 * given the signs are white noise about their sum of wavelets, and the signs given the pixels are independent.
 */
export async function conditionalSigns(
  backend: Backend,
  { basis, weights }: Pick<Prior, 'basis' | 'weights'>,
  start: Float32Array,
  hidden: ArrayLike<number>,
  {
    count,
    betas,
    draws,
    signal,
  }: { count: number; betas: readonly number[]; draws: Draws; signal?: AbortSignal },
): Promise<Float32Array> {
  const fixed = await rowProducts(backend, start, basis, start.length);
  const cut = new Float32Array(weights.length * hidden.length);
  await inSlices(
    weights.length,
    (first, end) => {
      for (let w = first; w < end; w++)
        for (let h = 0; h < hidden.length; h++)
          cut[w * hidden.length + h] = basis[w * start.length + hidden[h]];
    },
    { cost: hidden.length },
  );
  let signed: Float32Array = new Float32Array(count * weights.length);
  for (const beta of betas) {
    signal?.throwIfAborted();
    const pixels = await normals(draws, count * hidden.length);
    addTo(pixels, await times(backend, signed, cut, weights.length), beta);
    signed = (await rowProducts(backend, pixels, cut, hidden.length)).map((response, i) => {
      const weight = weights[i % weights.length];
      const lean = Math.tanh(beta * weight * (response + fixed[i % weights.length]));
      return 2 * draws.uniform() - 1 < lean ? weight : -weight;
    });
  }
  return signed;
}

/** Neighbours are tied loosely where the samples have edges between them. */
async function tiesOf(samples: readonly Float32Array[], size: Size, step: number): Promise<Float32Array> {
  const energy = new Float32Array(size.width * size.height);
  for (const sample of samples) {
    await breathe();
    for (let i = 0; i < energy.length; i++) {
      const last = step === 1 ? i % size.width === size.width - 1 : i + step >= energy.length;
      energy[i] += (sample[i] - sample[last ? i - step : i + step]) ** 2;
    }
  }
  await breathe();
  const radius = Math.ceil(Math.max(size.width, size.height) / 35);
  const smooth = blurred(blurred(energy, size, radius), size, radius);
  await breathe();
  const typical = mean(smooth) || 1;
  return smooth.map((value) => (value / typical + 0.05) ** -0.5);
}

/** The mean square of the differences between pixels some way apart, where neither is `skipped`. */
function roughness(image: Float32Array, { width, height }: Size, skipped: Uint8Array): number {
  const lag = Math.ceil(LAG * Math.min(width, height));
  let [squares, count] = [0, 0];
  for (const step of [lag, lag * width]) {
    for (let i = 0; i + step < image.length; i++) {
      if (skipped[i] || skipped[i + step] || (step === lag && (i % width) + lag >= width)) continue;
      squares += (image[i] - image[i + step]) ** 2;
      count++;
    }
  }
  return squares / (count || 1);
}

/** Grows as a guess's detail predicts the image's, on the pixels that are not `skipped`. */
async function trustIn(
  guess: Float32Array,
  image: Float32Array,
  size: Size,
  skipped: (pixel: number) => boolean,
  [base, share]: readonly number[],
): Promise<number> {
  const radius = Math.ceil(Math.max(size.width, size.height) / 25);
  const [own, other] = await mapFew([image, guess], async (picture) => {
    const coarse = blurred(blurred(picture, size, radius), size, radius);
    await breathe();
    return blurred(picture, size, 1).map((value, i) => (skipped(i) ? 0 : value - coarse[i]));
  });
  return clamp(base + (share * dot(own, other)) / (dot(other, other) || 1), 0, 1);
}

/** Noise with the same energy in each of the coarse octaves, as photographs have. */
async function cloud(size: Size, draws: Draws): Promise<Float32Array> {
  const [total, side] = [new Float32Array(size.width * size.height), Math.max(size.width, size.height)];
  for (let radius = Math.ceil(side / 32); 4 * radius <= side; radius *= 2)
    addTo(total, blurred(blurred(await normals(draws, total.length), size, radius), size, radius), radius);
  return total;
}

export async function visibleOf(image: Float32Array, mask: Uint8Array): Promise<Float32Array> {
  const visible = new Float32Array(image.length);
  let count = 0;
  await inSlices(image.length, (first, end) => {
    for (let i = first; i < end; i++) if (!mask[i]) visible[count++] = image[i];
  });
  return visible.subarray(0, count);
}

export interface Restored {
  mean: Float32Array;
  samples: Float32Array[];
}

export async function restore(
  backend: Backend,
  prior: Prior,
  image: Raster,
  mask: Uint8Array,
  count: number,
  draws: Draws,
  { signal, onProgress }: RunOptions,
): Promise<Restored> {
  const { size } = prior;
  const smooth = await (await Membrane.of(image, mask)).fill(image.data, signal);
  const { mean: centre, variance } = await statsOf(await visibleOf(image.data, mask));
  const unit = Math.sqrt(variance / VARIANCE);
  const start = (await resize(smooth, image, size)).map((value) => (value - centre) / (unit || 1));
  const covered = await resize(new Float32Array(mask), image, size);
  const { most } = await statsOf(covered);
  const isHidden = (i: number): boolean => covered[i] >= most / 2;
  const hidden = await indicesWhere(0, covered.length, isHidden);
  const betas = range(SWEEPS).map((t) => BETA * 0.1 ** (1 - t / (SWEEPS - 1)));
  const signed = await conditionalSigns(backend, prior, start, hidden, { count, betas, draws, signal });
  const structures = await times(backend, signed, prior.basis, prior.weights.length);
  const typical = await meanRow(backend, structures, start.length);

  const [across, down] = await mapFew([1, size.width], async (step) => {
    const ties = await resize(await tiesOf(rows(structures, start.length), size, step), size, image);
    await inSlices(ties.length, (first, end) => {
      for (let i = first; i < end; i++) ties[i] = Math.max(ties[i], 0.01);
    });
    return ties;
  });
  const membrane = await Membrane.of(image, mask, across, down);
  /** What a picture has in the hole that its surroundings do not tell. It is zero outside. */
  const surprise = async (picture: Float32Array): Promise<Float32Array> => {
    const filled = await membrane.fill(picture, signal);
    addTo(filled, picture, -1);
    return scale(filled, -1);
  };

  const opposite = (i: number): number => i + size.width - 1 - 2 * (i % size.width);
  const [average, mirror] = [
    await resize(prior.mean.data, prior.mean, size),
    start.map((_, i) => start[opposite(i)]),
  ];
  const trend = typical.map((value) => TRUST.samples * value);
  addTo(trend, average, await trustIn(average, start, size, isHidden, TRUST.mean));
  addTo(
    trend,
    mirror,
    await trustIn(mirror, start, size, (i) => isHidden(i) || isHidden(opposite(i)), TRUST.mirror),
  );
  const expected = await membrane.fill(image.data, signal);
  addTo(expected, await surprise(await resize(trend, size, image)), unit);

  // A sample departs from that by its structure, in either polarity, and by shading that no wavelet has.
  const wanted = roughness(image.data, image, mask);
  const [none, samples] = [new Uint8Array(start.length), [] as Float32Array[]];
  for (const [i, structure] of rows(structures, start.length).entries()) {
    await breathe(signal);
    const departure = new Float32Array(start.length);
    for (const [part, share] of [
      [structure, i % 2 === 0 ? SHARE.structure : -SHARE.structure],
      [await cloud(size, draws), SHARE.cloud],
    ] as const)
      addTo(departure, part, share * Math.sqrt(wanted / (roughness(part, size, none) || 1)));
    samples.push(expected.slice());
    addTo(samples[i], await surprise(await resize(departure, size, image)));
    onProgress?.({ stage: 'restore', done: i + 1, total: count });
  }
  return { mean: expected, samples };
}
