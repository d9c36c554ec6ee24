// Fills hidden pixels by conditioning the model. The warp is fitted to what is visible, and then z. The residual
// is a smooth random field, which a membrane carries into the hole, and is correlated with its mirror image.
import { addTo, joined, range, rows, scale } from '../../core/arrays.js';
import type { Draws } from '../../core/draws.js';
import { mapFew } from '../../core/map-few.js';
import type { RunOptions } from '../../core/options.js';
import { statsOf } from '../../core/stats.js';
import { breathe, inSlices } from '../../core/tasks.js';
import { blurred } from '../frame/contrast.js';
import { gainOf } from '../frame/stack.js';
import type { Planes, Size } from '../image.js';
import { normals, times } from '../kernels/algebra.js';
import type { Backend } from '../kernels/backend.js';
import { resize, resizePlanes } from '../kernels/resize.js';
import type { Components } from './components.js';
import { Differences } from './condition.js';
import { fitWarps, gridFor, repeated, type Warps } from './correspond.js';
import { bend, unwarp } from './deform.js';
import { cellsFor, E } from './maps.js';
import { Membrane } from './membrane.js';
import { mapsOf, planesFrom } from './morph.js';

// These were chosen on holes cut from training images of eight classes of animal faces.

/** The priors on the shares of the mean, of each component, and of the mirrored residual. */
const PRIORS = {
  mean: { mean: E('PM', 0.7), deviation: E('PD', 0.2) },
  component: { mean: 0, deviation: E('PZ', 0.7) },
  mirror: { mean: E('PR', 0.2), deviation: E('PRD', 0.15) },
};
/** Two pixels this share of the image apart show how much the residual varies. */
const ROUGHNESS_LAG = 0.1;
/** A sample's residual is this many times as rough as the visible one, to which the model was fitted. */
const UNSEEN_ROUGHNESS = E('ROUGH', 1.2);
/** The wavelets may make up this share of that residual's variance. */
const MOST_WAVELET_SHARE = 0.5;

export interface Prior {
  size: Size;
  normalize: boolean;
  appearance: Pick<Components, 'rank' | 'loadings'>;
  /** Without it, there is no warp. */
  template?: Float32Array;
  /** For each of some references' means, the sum of wavelets that the weights add to it. */
  tilt(means: Float32Array): Promise<Float32Array>;
}

export interface Restored {
  mean: Planes;
  /** Their grey planes. */
  samples: Float32Array[];
}

export async function visibleOf(image: Float32Array, mask: Uint8Array): Promise<Float32Array> {
  const visible = new Float32Array(image.length);
  let count = 0;
  await inSlices(image.length, (first, end) => {
    for (let i = first; i < end; i++) if (!mask[i]) visible[count++] = image[i];
  });
  return visible.subarray(0, count);
}

/** The warp that fits the visible part best, and that of the image's other view. */
async function poseOf(
  backend: Backend,
  { size, template }: Prior,
  grey: Float32Array,
  covered: Float32Array,
  signal?: AbortSignal,
): Promise<[own: Warps, opposite: Warps]> {
  const warps = new Float32Array(gridFor(size).length);
  if (!template)
    return [
      { warps, flips: Int32Array.of(0) },
      { warps, flips: Int32Array.of(1) },
    ];
  const { rows: height, columns: width } = cellsFor(size);
  // A cell beside the hole has some of it under its filters.
  const near = blurred(await resize(covered, size, { width, height }), { width, height }, 1);
  using maps = await mapsOf(
    backend,
    grey,
    size,
    2,
    near.map((share) => Math.max(0, 1 - 2 * Math.abs(share))),
  );
  const fitted = await fitWarps(backend, maps, template, { size, views: 2, signal });
  return [fitted, fitted.opposite];
}

/** Noise with the same energy in each octave, as photographs have. */
async function cloud(size: Size, draws: Draws): Promise<Float32Array> {
  const total = new Float32Array(size.width * size.height);
  const side = Math.max(size.width, size.height);
  for (let cells = 4; cells <= Math.max(4, side / 3); cells *= 2) {
    const coarse = {
      width: Math.ceil((cells * size.width) / side),
      height: Math.ceil((cells * size.height) / side),
    };
    addTo(total, await resize(await normals(draws, coarse.width * coarse.height), coarse, size));
  }
  return total;
}

/** The model's picture of an image of its own size, and some draws of how the truth may depart from that. */
async function condition(
  backend: Backend,
  prior: Prior,
  planes: Float32Array,
  covered: Float32Array,
  { count, draws, signal }: { count: number; draws: Draws; signal?: AbortSignal },
): Promise<{ expected: Float32Array; departures: Float32Array[] }> {
  const { size, appearance } = prior;
  const pixels = size.width * size.height;
  const terms = appearance.rank + 1;
  const modelPlanes = appearance.loadings.length / terms / pixels;
  const shared = Math.min(modelPlanes, planes.length / pixels);
  const image = planes.subarray(0, shared * pixels);
  const [pose, opposite] = await poseOf(backend, prior, image.subarray(0, pixels), covered, signal);
  const { most } = await statsOf(covered);
  const hidden = Uint8Array.from(covered, (share) => Number(share >= most / 2));
  const visible = await Differences.among(size, (i) => !hidden[i]);

  const loadings = await bend(
    backend,
    planesFrom(appearance.loadings, pixels, modelPlanes, 0, shared),
    size,
    pose,
  );
  const priors = range(terms).map((k) => (k === 0 ? PRIORS.mean : PRIORS.component));
  const { shares, deviations } = await visible.regress(backend, image, rows(loadings, image.length), priors);
  const expected = await times(backend, shares, loadings, terms);

  let residual: Float32Array = addTo(image.slice(), expected, -1);
  if (hidden.includes(0)) {
    const membrane = await Membrane.of(size, hidden);
    residual = joined(await mapFew(rows(residual, pixels), (plane) => membrane.fill(plane, signal)));
  }
  const mirror = (picture: Float32Array): Promise<Float32Array> =>
    unwarp(backend, picture, size, opposite).then((framed) => bend(backend, framed, size, pose));
  const mirrored = await mirror(residual);
  const mirroredHole = await mirror(covered);
  const paired = await Differences.among(size, (i) => !hidden[i] && mirroredHole[i] < most / 2);
  addTo(expected, mirrored, (await paired.regress(backend, residual, [mirrored], [PRIORS.mirror])).shares[0]);

  const greyOf = (all: Float32Array, own: number): Float32Array => planesFrom(all, pixels, own, 0, 1);
  const changes = await deviations(await normals(draws, count * terms));
  const departures = rows(await times(backend, changes, greyOf(loadings, shared), terms), pixels);
  const latents = changes.map((change, i) => shares[i % terms] + change);
  // A model with no warp has only a thumbnail for a mean, so the image itself must give its wavelets their signs.
  const means = prior.template
    ? await times(backend, latents, greyOf(appearance.loadings, modelPlanes), terms)
    : joined(departures.map(() => image.subarray(0, pixels)));
  const wavelets = rows(await bend(backend, await prior.tilt(means), size, repeated(pose, count)), pixels);

  const everywhere = await Differences.among(size, () => true, ROUGHNESS_LAG);
  const wanted =
    UNSEEN_ROUGHNESS ** 2 *
    (await Differences.among(size, (i) => !hidden[i], ROUGHNESS_LAG)).meanSquare(
      residual.subarray(0, pixels),
    );
  for (const [i, departure] of departures.entries()) {
    await breathe(signal);
    const own = everywhere.meanSquare(wavelets[i]);
    const kept = Math.min(own, MOST_WAVELET_SHARE * wanted);
    addTo(departure, wavelets[i], Math.sqrt(kept / (own || 1)));
    const noise = await cloud(size, draws);
    addTo(departure, noise, Math.sqrt((wanted - kept) / (everywhere.meanSquare(noise) || 1)));
  }
  return { expected, departures };
}

export async function restore(
  backend: Backend,
  prior: Prior,
  image: Size & Planes,
  mask: Uint8Array,
  { count, draws, signal, onProgress }: RunOptions & { count: number; draws: Draws },
): Promise<Restored> {
  const { size } = prior;
  const pixels = size.width * size.height;
  const membrane = await Membrane.of(image, mask);
  const given = [image.data, ...rows(image.chroma ?? new Float32Array(), mask.length)];
  const filled = await mapFew(given, (plane) => membrane.fill(plane, signal), signal, 1);
  const stats = await statsOf(await visibleOf(image.data, mask));
  const gain = prior.normalize ? gainOf(stats) : 1;
  const planes = joined(await mapFew(filled, (plane) => resizePlanes(plane, image, size)));
  const covered = await resize(new Float32Array(mask), image, size);
  const { expected, departures } = await condition(backend, prior, scale(planes, gain), covered, {
    count,
    draws,
    signal,
  });

  /** Adds what a picture has in the hole that its surroundings do not tell. */
  const addSurprise = async (to: Float32Array, picture: Float32Array): Promise<Float32Array> => {
    const resized = await resize(picture, size, image);
    return addTo(to, addTo(await membrane.fill(resized, signal), resized, -1), gain > 0 ? -1 / gain : 0);
  };
  await mapFew(rows(expected, pixels), (plane, i) => addSurprise(filled[i], plane), signal, 1);
  const [data, ...chroma] = filled;
  const samples: Float32Array[] = [];
  for (const departure of departures) {
    samples.push(await addSurprise(data.slice(), departure));
    onProgress?.({ stage: 'restore', done: samples.length, total: count });
  }
  return { mean: { data, ...(image.chroma && { chroma: joined(chroma) }) }, samples };
}
