// Fills hidden pixels. The model gives its picture, and a membrane carries what that misses into the hole.
import { addTo, clamp, columnMeans, joined, rows, scale } from '../../core/arrays.js';
import type { Draws } from '../../core/draws.js';
import { forEach, indicesWhere } from '../../core/loops.js';
import { mapFew } from '../../core/map-few.js';
import type { RunOptions } from '../../core/options.js';
import { statsOf, type Stats } from '../../core/stats.js';
import { inSlices } from '../../core/tasks.js';
import { gainOf } from '../frame/stack.js';
import type { Planes, Size } from '../image.js';
import type { Backend } from '../kernels/backend.js';
import { resize, resizePlanes } from '../kernels/resize.js';
import { condition, type Prior } from './condition.js';
import { grainOf } from './grain.js';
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

export async function restore(
  backend: Backend,
  prior: Prior,
  image: Size & Planes,
  mask: Uint8Array,
  { count, draws, signal, onProgress }: RunOptions & { count: number; draws: Draws },
): Promise<Restored> {
  const { size } = prior;
  const membrane = await Membrane.of(image, mask);
  const hidden = await indicesWhere(0, mask.length, (i) => mask[i] !== 0);
  const stats = await visibleStats(image.data, mask);
  const gain = prior.normalize ? gainOf(stats) : 1;
  const toLevels = gain > 0 ? 1 / gain : 0;
  const given = [image.data, ...rows(image.chroma ?? new Float32Array(), mask.length)];
  const rough = await mapFew(given, (plane) => membrane.fill(plane, signal, ROUGH_SOLVER), signal, 1);
  const planes = scale(await resizePlanes(joined(rough), image, size), gain);
  const covered = await resize(new Float32Array(mask), image, size);
  const { expected, departures } = await condition(backend, prior, planes, covered, { count, draws, signal });

  const pictures = rows(scale(await resizePlanes(expected, size, image), toLevels), mask.length);
  const residuals: Float32Array[] = [];
  for (const [k, plane] of rough.entries()) {
    // A model without colour has no picture of the image's.
    const picture = pictures.at(k) ?? new Float32Array(plane.length);
    const residual = await membrane.fill(addTo(plane.slice(), picture, -1), signal);
    await forEach(hidden.length, (h) => (plane[hidden[h]] = picture[hidden[h]] + residual[hidden[h]]));
    residuals.push(residual);
  }
  const [data, ...chroma] = rough;

  const zoom = Math.max(1, Math.sqrt(mask.length / covered.length));
  const grain = await grainOf({ ...image, data: residuals[0] }, mask, LONGEST_GRAIN * zoom, draws, signal);
  // The grain makes up what the model's draws lack.
  const drawn = columnMeans(
    joined(departures).map((value) => (value * toLevels) ** 2),
    covered.length,
  );
  const lacking = addTo(grain.variances, await resize(drawn, size, image), -1);
  const deviations = Float32Array.from(hidden, (i) => Math.sqrt(Math.max(0, lacking[i])));
  const [least, most] = boundsOf(stats);
  const spread = new Float32Array(data.length);
  const samples: Float32Array[] = [];
  for (const departure of departures) {
    const coarse = await resize(departure, size, image);
    const shift = draws.below(data.length);
    const sample = data.slice();
    const draw = (first: number, end: number): void => {
      for (let h = first; h < end; h++) {
        const i = hidden[h];
        const change = toLevels * coarse[i] + deviations[h] * grain.noise[(i + shift) % data.length];
        sample[i] = clamp(data[i] + change, least, most);
        spread[i] += change ** 2;
      }
    };
    await inSlices(hidden.length, draw, { signal });
    samples.push(sample);
    onProgress?.({ stage: 'restore', done: samples.length, total: count });
  }
  await forEach(hidden.length, (h) => {
    data[hidden[h]] = clamp(data[hidden[h]], least, most);
    spread[hidden[h]] = Math.sqrt(spread[hidden[h]] / count);
  });
  return { mean: { data, ...(image.chroma && { chroma: joined(chroma) }) }, samples, spread };
}
