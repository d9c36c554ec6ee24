// How good images vary: a Gaussian for each cell of a map (as in Defard and others, 2021). Few images cannot fix
// so many numbers, so means and covariances borrow from their neighbours. A surface with no layout then gets
// about the same Gaussian everywhere.
import { addTo, clamp, columnMeans, joined, median, range, rows, scale } from '../../../core/arrays.js';
import { mapFew } from '../../../core/map-few.js';
import { breathe } from '../../../core/tasks.js';
import { gaussianBlur } from '../../blur.js';
import { columnProducts, invert } from '../../kernels/algebra.js';
import type { Backend } from '../../kernels/backend.js';
import type { Cells, Maps } from '../../kernels/types.js';
import { mirrorEvenChannel } from '../coarse.js';
import { WAVELET_CHANNELS } from './cells.js';

// These were chosen on defects that were painted into good images of bottles and tiles.

/** In blocks: the blur of the covariances, and that of the mean which each cell's own is shrunk towards. A surface has its mirror images to borrow from too. */
const COVARIANCE_BLUR = { part: 0.7, surface: 0.4 };
const MEAN_BLUR = 1;
/** The share of each covariance that is the mean one. */
const SHRINKAGE = 0.05;
/** What is added to each variance: a share of the mean one, and a floor for images that have no noise. */
const RIDGE = 0.03;
const LEAST_VARIANCE = 0.003 ** 2;
/** In cells. An excess counts from the median cell's distance, or from this where most cells are flat. */
const EXCESS_BLUR = 1.5;
const LEAST_BAR = 0.7;

export interface Gaussians {
  means: Maps;
  /** The blocks of cells that share a covariance. */
  blocks: Cells;
  /** Block x channel x channel: the inverse of its covariance's lower Cholesky factor. */
  whiteners: Float32Array;
  /** For each cell, at least 1: how much more it varies than its block's covariance says, as cells on an edge do. */
  excesses: Float32Array;
}

/** Each channel's mean square. */
const meanSquares = (values: Float32Array, channels: number): Float32Array =>
  columnMeans(
    values.map((value) => value * value),
    channels,
  );

const less = (a: Float32Array, b: Float32Array): Float32Array => addTo(a.slice(), b, -1);

/** Each cell's mean keeps the share of its departure from its surroundings that is not chance (James and Stein, 1961). */
async function meansOf(backend: Backend, examples: readonly Maps[], side: number): Promise<Maps> {
  const [{ channels, data: first }] = examples;
  const own = new Float32Array(first.length);
  for (const { data } of examples) addTo(own, data, 1 / examples.length);
  if (examples.length === 1) return { ...examples[0], data: own };
  const chance = new Float32Array(channels);
  for (const { data } of examples) {
    await breathe();
    addTo(chance, meanSquares(less(data, own), channels), 1 / (examples.length * (examples.length - 1)));
  }
  const { data: around } = await gaussianBlur(backend, { ...examples[0], data: own }, MEAN_BLUR * side);
  const kept = meanSquares(less(own, around), channels).map((square, k) =>
    clamp(1 - chance[k] / (square || 1), 0, 1),
  );
  return { ...examples[0], data: around.map((value, i) => value + kept[i % channels] * (own[i] - value)) };
}

/** The first value of each row of cells in a block. */
function linesOf(
  { columns, channels }: Maps,
  blocks: Cells,
  block: number,
): { starts: number[]; length: number } {
  const side = columns / blocks.columns;
  const top = side * Math.floor(block / blocks.columns);
  const left = side * (block % blocks.columns);
  return {
    starts: range(side).map((row) => ((top + row) * columns + left) * channels),
    length: side * channels,
  };
}

/** Each block's covariance, averaged with those of its three mirror images. */
function symmetrical(
  covariances: Float32Array,
  { rows: down, columns }: Cells,
  channels: number,
): Float32Array {
  const square = channels * channels;
  const mirror = (channel: number): number =>
    channel < WAVELET_CHANNELS ? mirrorEvenChannel(channel) : channel;
  const mirrors = range(square).map(
    (i) => mirror(Math.floor(i / channels)) * channels + mirror(i % channels),
  );
  const own = rows(covariances, square);
  return joined(
    own.map((covariance, block) => {
      const across = own[block + columns - 1 - 2 * (block % columns)];
      const below = own[(down - 1 - Math.floor(block / columns)) * columns + (block % columns)];
      const opposite = own[own.length - 1 - block];
      return covariance.map((value, i) => (value + opposite[i] + across[mirrors[i]] + below[mirrors[i]]) / 4);
    }),
  );
}

/** A surface has no layout, so what one of its edges shows may be seen at the opposite one. */
export async function fitGaussians(
  backend: Backend,
  examples: readonly Maps[],
  blocks: Cells,
  isSurface: boolean,
  signal?: AbortSignal,
): Promise<Gaussians> {
  const { channels, columns } = examples[0];
  const means = await meansOf(backend, examples, columns / blocks.columns);
  const covarianceOf = async (block: number): Promise<Float32Array> => {
    const { starts, length } = linesOf(means, blocks, block);
    const residuals = new Float32Array(examples.length * starts.length * length);
    let at = 0;
    for (const { data } of examples) {
      for (const start of starts)
        for (let i = start; i < start + length; i++) residuals[at++] = data[i] - means.data[i];
    }
    const count = residuals.length / channels;
    return scale(await columnProducts(backend, residuals, residuals, count), 1 / count);
  };
  const square = channels * channels;
  const own = joined(await mapFew(range(blocks.rows * blocks.columns), covarianceOf, signal));
  const { data: covariances } = await gaussianBlur(
    backend,
    { ...blocks, channels: square, data: isSurface ? symmetrical(own, blocks, channels) : own },
    isSurface ? COVARIANCE_BLUR.surface : COVARIANCE_BLUR.part,
  );
  const usual = columnMeans(covariances, square);
  for (const covariance of rows(covariances, square)) {
    addTo(scale(covariance, 1 - SHRINKAGE), usual, SHRINKAGE);
    for (let i = 0; i < square; i += channels + 1) covariance[i] += RIDGE * usual[i] + LEAST_VARIANCE;
  }
  const whiteners = await invert(backend, covariances, channels, { half: true });

  const plain = { means, blocks, whiteners, excesses: new Float32Array(means.rows * means.columns).fill(1) };
  const distances = await mapFew(examples, (example) => distancesOf(plain, example).data, signal);
  const { data } = await gaussianBlur(
    backend,
    { ...means, channels: 1, data: columnMeans(joined(distances), plain.excesses.length) },
    EXCESS_BLUR,
  );
  const bar = Math.max(median([...data]), LEAST_BAR);
  return { ...plain, excesses: data.map((distance) => Math.max(1, distance / bar)) };
}

/** Each cell's squared Mahalanobis distance, over the channels. It is about 1 in a good image. */
export function distancesOf({ means, blocks, whiteners, excesses }: Gaussians, { data }: Maps): Maps {
  const { channels } = means;
  const distances = new Float32Array(means.rows * means.columns);
  const residual = new Float32Array(channels);
  for (let block = 0; block < blocks.rows * blocks.columns; block++) {
    const { starts, length } = linesOf(means, blocks, block);
    for (const start of starts) {
      for (let first = start; first < start + length; first += channels) {
        let squares = 0;
        for (let k = 0, row = block * channels * channels; k < channels; k++, row += channels) {
          residual[k] = data[first + k] - means.data[first + k];
          let whitened = 0;
          for (let j = 0; j <= k; j++) whitened += whiteners[row + j] * residual[j];
          squares += whitened * whitened;
        }
        distances[first / channels] = squares / channels / excesses[first / channels];
      }
    }
  }
  return { ...means, channels: 1, data: distances };
}
