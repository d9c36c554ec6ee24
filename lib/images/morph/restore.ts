// Fills hidden pixels. The model gives its picture, and a membrane carries what that misses into the hole.
import { addTo, clamp, columnMeans, joined, rows, scale } from '../../core/arrays.js';
import type { Draws } from '../../core/draws.js';
import { forEach, indicesWhere } from '../../core/loops.js';
import { mapFew } from '../../core/map-few.js';
import type { RunOptions } from '../../core/options.js';
import { statsOf, type Stats } from '../../core/stats.js';
import { inSlices } from '../../core/tasks.js';
import { gainOf } from '../frame/stack.js';
import type { Planes, Raster, Size } from '../image.js';
import type { Backend } from '../kernels/backend.js';
import { resize, resizePlanes } from '../kernels/resize.js';
import { condition, type Prior } from './condition.js';
import { grainOf, type Grain } from './grain.js';
import { Membrane, ROUGH_SOLVER } from './membrane.js';

export interface Restored {
  mean: Planes;
  /** Their grey planes. */
  samples: Float32Array[];
  spread: Float32Array;
}

/** In the template's pixels: features up to this size are grain, and larger ones are the model's. */
const LONGEST_GRAIN = 3;

async function visibleStats(image: Float32Array, mask: Uint8Array): Promise<Stats> {
  const visible = new Float32Array(image.length);
  let count = 0;
  await inSlices(image.length, (first, end) => {
    for (let i = first; i < end; i++) if (!mask[i]) visible[count++] = image[i];
  });
  return statsOf(visible.subarray(0, count));
}

/** Black and white, if the visible pixels lie between such levels. */
function boundsOf({ least, most }: Stats): [least: number, most: number] {
  return least < 0 ? [-Infinity, Infinity] : [0, [1, 255].find((white) => most <= white) ?? Infinity];
}

interface Drawing extends RunOptions {
  count: number;
  draws: Draws;
}

/** The grey plane with its hole filled, and what its samples are made of. */
interface Filled {
  mean: Raster;
  hidden: Int32Array;
  /** In grey levels, at the template's `size`. */
  departures: Float32Array[];
  size: Size;
  grain: Grain;
  bounds: [least: number, most: number];
}

async function drawSamples(
  { mean, hidden, departures, size, grain, bounds: [least, most] }: Filled,
  { count, draws, signal, onProgress }: Drawing,
): Promise<Omit<Restored, 'mean'>> {
  const { data } = mean;
  // The grain makes up what the model's draws lack.
  const drawn = columnMeans(
    joined(departures).map((value) => value * value),
    size.width * size.height,
  );
  const lacking = addTo(grain.variances.slice(), await resize(drawn, size, mean), -1);
  const deviations = Float32Array.from(hidden, (i) => Math.sqrt(Math.max(0, lacking[i])));
  const spread = new Float32Array(data.length);
  const samples: Float32Array[] = [];
  for (const departure of departures) {
    const coarse = await resize(departure, size, mean);
    const shift = draws.below(data.length);
    const sample = data.slice();
    const draw = (first: number, end: number): void => {
      for (let h = first; h < end; h++) {
        const i = hidden[h];
        const change = coarse[i] + deviations[h] * grain.noise[(i + shift) % data.length];
        sample[i] = clamp(data[i] + change, least, most);
        spread[i] += change ** 2;
      }
    };
    await inSlices(hidden.length, draw, { signal });
    samples.push(sample);
    onProgress?.({ stage: 'restore', done: samples.length, total: count });
  }
  await forEach(hidden.length, (h) => (spread[hidden[h]] = Math.sqrt(spread[hidden[h]] / count)));
  return { samples, spread };
}

export async function restore(
  backend: Backend,
  prior: Prior,
  image: Size & Planes,
  mask: Uint8Array,
  drawing: Drawing,
): Promise<Restored> {
  const { size } = prior;
  const { draws, signal } = drawing;
  const membrane = await Membrane.of(image, mask);
  const hidden = await indicesWhere(0, mask.length, (i) => mask[i] !== 0);
  const stats = await visibleStats(image.data, mask);
  const gain = prior.normalize ? gainOf(stats) : 1;
  const inLevels = (values: Float32Array): Float32Array => scale(values, gain > 0 ? 1 / gain : 0);

  const given = [image.data, ...rows(image.chroma ?? new Float32Array(), mask.length)];
  const planes = await mapFew(given, (plane) => membrane.fill(plane, signal, ROUGH_SOLVER), signal, 1);
  const small = scale(await resizePlanes(joined(planes), image, size), gain);
  const covered = await resize(new Float32Array(mask), image, size);
  const { expected, departures } = await condition(backend, prior, small, covered, drawing);

  const pictures = rows(await resizePlanes(inLevels(expected), size, image), mask.length);
  /** Fills a plane's hole afresh, and returns what the picture leaves of it. */
  const refill = async (plane: Float32Array, k: number): Promise<Float32Array> => {
    // A model without colour has no picture of the image's.
    const picture = pictures.at(k) ?? new Float32Array(plane.length);
    const residual = await membrane.fill(addTo(plane.slice(), picture, -1), signal);
    await forEach(hidden.length, (h) => (plane[hidden[h]] = picture[hidden[h]] + residual[hidden[h]]));
    return residual;
  };
  const [residual] = await mapFew(planes, refill, signal, 1);
  const [data, ...chroma] = planes;

  const zoom = Math.max(1, Math.sqrt(mask.length / covered.length));
  const grain = await grainOf({ ...image, data: residual }, mask, LONGEST_GRAIN * zoom, draws, signal);
  const bounds = boundsOf(stats);
  const filled = {
    mean: { ...image, data },
    hidden,
    departures: departures.map(inLevels),
    size,
    grain,
    bounds,
  };
  const drawn = await drawSamples(filled, drawing);
  await forEach(hidden.length, (h) => (data[hidden[h]] = clamp(data[hidden[h]], ...bounds)));
  return { mean: { data, ...(image.chroma && { chroma: joined(chroma) }) }, ...drawn };
}
