// The template given the visible part of an image. A warp is fitted, and then z. The residual is a smooth random
// field that is correlated with its own mirror image. A hole leaves the warp unsure, so a few are averaged.
import { addTo, joined, mean, range, rows, scale, sum } from '../../core/arrays.js';
import type { Draws } from '../../core/draws.js';
import { mapFew } from '../../core/map-few.js';
import { statsOf } from '../../core/stats.js';
import { breathe } from '../../core/tasks.js';
import { boxBlur, tentBlur } from '../blur.js';
import type { Size } from '../image.js';
import { normals, times } from '../kernels/algebra.js';
import type { Backend } from '../kernels/backend.js';
import { resize } from '../kernels/resize.js';
import type { Components } from './components.js';
import { coarsestGrid, fitWarps, gridFor, refined, repeated, type Warps } from './correspond.js';
import { bend, unwarp } from './deform.js';
import { Differences } from './differences.js';
import { smoothNoise } from './grain.js';
import { cellsFor } from './maps.js';
import { Membrane, ROUGH_SOLVER } from './membrane.js';
import { featureMapsOf, planesFrom } from './morph.js';

// These were chosen on holes cut from training images of eight classes of animal faces.

/** The priors on the shares of the mean, of each component, and of the mirrored residual. */
const PRIORS = {
  mean: { mean: 0.8, deviation: 0.1 },
  component: { mean: 0, deviation: 0.7 },
  mirror: { mean: 0.25, deviation: 0.15 },
};
/** The warps that are averaged: the noise that each assumes, where more is stiffer, and whether it takes the view that fits less well. */
const FITS = [
  { noise: 3, otherView: false },
  { noise: 20, otherView: false },
  { noise: 4, otherView: true },
];
/** A warp's weight in the average is its misfit to this power. */
const WEIGHT_POWER = -3;
/** Features smaller than about this share of the image are fine detail. */
const DETAIL = 0.03;
/** Where the mean's detail has this many times its average energy, times the misfit, half of the picture's detail is kept. */
const HALF_KEPT = 1.7;
/** Two pixels this share of the image apart show how much the residual varies. */
const ROUGHNESS_LAG = 0.1;
/** A draw's residual is this many times as rough as the visible one, to which the model was fitted. */
const UNSEEN_ROUGHNESS = 1.1;
/** Hidden features are not just where the warp puts them. A draw's coarse control points move by this share of the side. */
const SLIP = 0.03;
/** The wavelets may make up this share of that residual's variance. */
const MOST_WAVELET_SHARE = 0.5;
/** The cells along the longer side of the coarsest octave of the rest, and the pixels in a cell of the finest. */
const CLOUD = { fewestCells: 4, finestCell: 3 };

export interface Prior {
  size: Size;
  normalize: boolean;
  appearance: Pick<Components, 'rank' | 'loadings'>;
  /** Without it, there is no warp. */
  template?: Float32Array;
  /** For each of some references' means, the sum of wavelets that the weights add to it. */
  tilt(means: Float32Array): Promise<Float32Array>;
}

/** An image's warp, and that of its mirror image. */
type Pose = readonly [own: Warps, opposite: Warps];

async function posesOf(
  backend: Backend,
  { size, template }: Prior,
  grey: Float32Array,
  covered: Float32Array,
  signal?: AbortSignal,
): Promise<Pose[]> {
  const warps = new Float32Array(gridFor(size).length);
  if (!template)
    return [
      [
        { warps, flips: Int32Array.of(0) },
        { warps, flips: Int32Array.of(1) },
      ],
    ];
  const { rows: height, columns: width } = cellsFor(size);
  // A cell beside the hole has some of it under its filters.
  const near = boxBlur(await resize(covered, size, { width, height }), { width, height }, 1);
  using maps = await featureMapsOf(
    backend,
    grey,
    size,
    2,
    near.map((share) => Math.max(0, 1 - 2 * Math.abs(share))),
  );
  return await mapFew(FITS, async ({ noise, otherView }): Promise<Pose> => {
    const fitted = await fitWarps(backend, maps, template, { size, views: 2, signal, noise });
    return otherView ? [fitted.opposite, fitted] : [fitted, fitted.opposite];
  });
}

/** Noise that is strongest in its coarse octaves, as what a template misses is. */
async function cloud(size: Size, draws: Draws): Promise<Float32Array> {
  const total = new Float32Array(size.width * size.height);
  const side = Math.max(size.width, size.height);
  for (
    let cells = CLOUD.fewestCells;
    cells <= Math.max(CLOUD.fewestCells, side / CLOUD.finestCell);
    cells *= 2
  ) {
    addTo(total, await smoothNoise(size, side / cells, draws), 1 / Math.sqrt(cells));
  }
  return total;
}

export interface Conditional {
  /** The model's picture of the image, in as many planes as both have. */
  expected: Float32Array;
  /** How far each draw of the grey plane is from that, beyond what the hole's edge tells. */
  departures: Float32Array[];
}

interface Drawing {
  count: number;
  draws: Draws;
  signal?: AbortSignal;
}

/** An image of the template's size, and how much of each pixel is hidden. */
interface Masked {
  image: Float32Array;
  covered: Float32Array;
  hidden: Uint8Array;
  membrane: Membrane;
  /** From this share on, a pixel counts as hidden. */
  threshold: number;
}

/** What the template leaves of the image, and as much of its mirror image as the visible pixels bear out. */
async function residualOf(
  backend: Backend,
  size: Size,
  { image, covered, hidden, membrane, threshold }: Masked,
  fitted: Float32Array,
  [own, opposite]: Pose,
): Promise<{ residual: Float32Array; mirrored: Float32Array }> {
  let residual: Float32Array = addTo(image.slice(), fitted, -1);
  if (hidden.includes(0))
    residual = joined(await mapFew(rows(residual, hidden.length), (plane) => membrane.fill(plane)));
  const mirror = async (picture: Float32Array): Promise<Float32Array> =>
    bend(backend, await unwarp(backend, picture, size, opposite), size, own);
  const mirrored = await mirror(residual);
  const mirroredHole = await mirror(covered);
  const paired = await Differences.among(size, (i) => !hidden[i] && mirroredHole[i] < threshold);
  const { shares } = await paired.regress(backend, residual, [mirrored], [PRIORS.mirror]);
  return { residual, mirrored: scale(mirrored, shares[0]) };
}

/** The conditional at one warp. */
interface Fitted {
  expected: Float32Array;
  /** The template's mean grey plane, at this warp. */
  typical: Float32Array;
  misfit: number;
  draw: (drawing: Drawing) => Promise<Float32Array[]>;
}

async function conditionAt(backend: Backend, prior: Prior, masked: Masked, pose: Pose): Promise<Fitted> {
  const { size, appearance } = prior;
  const { image, hidden } = masked;
  const pixels = hidden.length;
  const terms = appearance.rank + 1;
  const planes = image.length / pixels;
  const inFrame = (wanted: number): Float32Array =>
    planesFrom(appearance.loadings, pixels, appearance.loadings.length / terms / pixels, 0, wanted);
  const isVisible = (pixel: number): boolean => !hidden[pixel];

  const loadings = await bend(backend, inFrame(planes), size, pose[0]);
  const priors = range(terms).map((k) => (k === 0 ? PRIORS.mean : PRIORS.component));
  const { shares, misfit, deviations } = await (
    await Differences.among(size, isVisible)
  ).regress(backend, image, rows(loadings, image.length), priors);
  const expected = await times(backend, shares, loadings, terms);
  const { residual, mirrored } = await residualOf(backend, size, masked, expected, pose);
  addTo(expected, mirrored);

  const draw = async ({ count, draws, signal }: Drawing): Promise<Float32Array[]> => {
    const changes = await deviations(await normals(draws, count * terms));
    const drawn = rows(
      await times(backend, changes, planesFrom(loadings, pixels, planes, 0, 1), terms),
      pixels,
    );
    // A model with no warp has only a thumbnail for a mean, so the image itself must give its wavelets their signs.
    const means = prior.template
      ? await times(
          backend,
          changes.map((change, i) => shares[i % terms] + change),
          inFrame(1),
          terms,
        )
      : joined(drawn.map(() => image.subarray(0, pixels)));
    const wavelets = rows(
      await bend(backend, await prior.tilt(means), size, repeated(pose[0], count)),
      pixels,
    );

    const everywhere = await Differences.among(size, () => true, ROUGHNESS_LAG);
    const wanted =
      UNSEEN_ROUGHNESS ** 2 *
      (await Differences.among(size, isVisible, ROUGHNESS_LAG)).meanSquare(residual.subarray(0, pixels));
    for (const [i, picture] of drawn.entries()) {
      await breathe(signal);
      const own = everywhere.meanSquare(wavelets[i]);
      const kept = Math.min(own, MOST_WAVELET_SHARE * wanted);
      const noise = await cloud(size, draws);
      addTo(picture, expected);
      addTo(picture, wavelets[i], Math.sqrt(kept / (own || 1)));
      addTo(picture, noise, Math.sqrt((wanted - kept) / (everywhere.meanSquare(noise) || 1)));
    }
    const slips = refined(size, scale(await normals(draws, count * coarsestGrid(size).length), SLIP));
    return rows(
      await unwarp(backend, joined(drawn), size, {
        warps: gridFor(size).unfold(slips),
        flips: new Int32Array(count),
      }),
      pixels,
    );
  };
  return { expected, typical: loadings.subarray(0, pixels), misfit, draw };
}

function withoutDetail(picture: Float32Array, size: Size): Float32Array {
  const radius = Math.ceil(DETAIL * Math.min(size.width, size.height));
  return joined(rows(picture, size.width * size.height).map((plane) => tentBlur(plane, size, radius)));
}

/** The detail, in place, kept where the training images agree on some, as at the eyes. Elsewhere it is one image's texture. */
function agreed(detail: Float32Array, { typical, misfit }: Fitted, size: Size): Float32Array {
  const energy = withoutDetail(
    addTo(withoutDetail(typical, size), typical, -1).map((value) => value * value),
    size,
  );
  const half = HALF_KEPT * misfit * mean(energy) || 1;
  for (let i = 0; i < detail.length; i++)
    detail[i] *= energy[i % energy.length] / (energy[i % energy.length] + half);
  return detail;
}

/** `planes` are of the template's size and contrast. `covered` is how much of each pixel is hidden. */
export async function condition(
  backend: Backend,
  prior: Prior,
  planes: Float32Array,
  covered: Float32Array,
  drawing: Drawing,
): Promise<Conditional> {
  const { rank, loadings } = prior.appearance;
  const image = planes.subarray(0, loadings.length / (rank + 1));
  const threshold = (await statsOf(covered)).most / 2;
  const hidden = Uint8Array.from(covered, (share) => Number(share >= threshold));
  const masked = { image, covered, threshold, hidden, membrane: await Membrane.of(prior.size, hidden) };
  const poses = await posesOf(backend, prior, image.subarray(0, covered.length), covered, drawing.signal);
  const average = new Float32Array(image.length);
  const drawn: Float32Array[] = [];
  const fits = await mapFew(poses, (pose) => conditionAt(backend, prior, masked, pose), drawing.signal, 1);
  const odds = fits.map(({ misfit }) => misfit ** WEIGHT_POWER);
  const weights = odds.map((own) => own / sum(odds));
  let reached = 0;
  for (const [i, { expected, draw }] of fits.entries()) {
    const coarse = withoutDetail(expected, prior.size);
    const detail = addTo(expected.slice(), coarse, -1);
    addTo(average, coarse, weights[i]);
    // Fine detail would cancel in an average, so it all comes from the first warp.
    if (i === 0) addTo(average, prior.template ? agreed(detail, fits[0], prior.size) : detail);
    reached += weights[i];
    const count = Math.round(reached * drawing.count) - drawn.length;
    if (count > 0) drawn.push(...(await draw({ ...drawing, count })));
  }
  const departures = await mapFew(
    drawn,
    async (picture) => {
      addTo(picture, average, -1);
      const told = await masked.membrane.fill(picture, drawing.signal, ROUGH_SOLVER);
      // A pixel that is partly visible can depart only by its hidden share.
      return picture.map((value, i) => (value - told[i]) * covered[i]);
    },
    drawing.signal,
    1,
  );
  return { expected: average, departures };
}
