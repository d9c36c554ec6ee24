// Learns how good images vary, and how much of an anomaly a good one has when it is left out.
import { addTo, dot, extent, joined, mean, range } from '../../../core/arrays.js';
import { Draws } from '../../../core/draws.js';
import { mapFew } from '../../../core/map-few.js';
import { checkMemory } from '../../../core/memory.js';
import type { RunOptions } from '../../../core/options.js';
import { fewOf, type ImageSource, type Raster, type Size } from '../../image.js';
import type { Backend } from '../../kernels/backend.js';
import type { Maps } from '../../kernels/types.js';
import { unwarp } from '../../morph/deform.js';
import { findWarps } from '../../morph/morph.js';
import { Extractor } from '../extractor.js';
import { measure } from './cells.js';
import { anomalyMap, BLOCK, blocksOf, exposed, framed, warpOf, type Checks, type Fitted } from './checker.js';
import { fitGaussians, type Gaussians } from './gaussians.js';
import { learnPoser, thumbnailSize, UNMOVED, type Placement } from './pose.js';

/** Images that are learned from, and the groups of them that are left out in turn. */
const MOST_IMAGES = 200;
const FOLDS = 6;
/** Parts have a layout if their mean thumbnail explains this share of each one's variance, once they are posed. */
const LAYOUT = 0.75;
/** They are warped if that leaves no more than this share of their cells' variance. Fewer images would fit by chance. */
const WARP = { share: 0.85, images: 8 };
/** For each pixel of the frame and each image: its planes as read, posed and warped, and its cells. */
const BYTES = 100;

/** The frame has the area of a square of this side, or else of the images if they are smaller. */
export function frameFor({ width, height }: Size, side: number): Size {
  const zoom = Math.min(1, side / Math.sqrt(width * height));
  const blocks = (pixels: number): number => BLOCK * Math.max(2, Math.round((zoom * pixels) / BLOCK));
  return { width: blocks(width), height: blocks(height) };
}

/** The mean variance of a value, between examples. */
function varianceOf(examples: readonly Float32Array[]): number {
  const centre = new Float32Array(examples[0].length);
  for (const example of examples) addTo(centre, example, 1 / examples.length);
  const squares =
    examples.reduce((total, example) => total + dot(example, example), 0) -
    examples.length * dot(centre, centre);
  return squares / (examples.length - 1) / centre.length;
}

/** The images in a common pose, unless they are of a surface that has no layout. */
async function posesOf(
  backend: Backend,
  images: readonly Raster[],
  frame: Size,
  signal?: AbortSignal,
): Promise<{ poseTemplate?: Raster; placements: Placement[] }> {
  const { poser, placements } = await learnPoser(backend, images, thumbnailSize(frame), signal);
  const views = await mapFew(images, (image, i) => poser.view(image, placements[i]), signal);
  const explained = 1 - varianceOf(views) / mean(views.map((view) => dot(view, view) / view.length));
  return explained > LAYOUT
    ? { poseTemplate: poser.template, placements }
    : { placements: images.map(() => UNMOVED) };
}

/** The images warped to their mean, if that makes them clearly more alike. */
async function warpsOf(
  extractor: Extractor,
  posed: readonly Float32Array[],
  rigid: readonly Fitted[],
  frame: Size,
): Promise<{ warpTemplate: Float32Array; fitted: Fitted[] } | undefined> {
  const { backend, signal } = extractor;
  const greys = joined(posed.map((planes) => planes.subarray(0, frame.width * frame.height)));
  const { template } = await findWarps(backend, greys, frame, { flip: false, signal });
  // Each is warped again, just as an image that is checked will be.
  const fitted = await mapFew(
    posed,
    async (planes, i): Promise<Fitted> => {
      const warp = await warpOf(backend, planes, frame, template);
      return {
        ...rigid[i],
        warp,
        cells: await measure(extractor, await unwarp(backend, planes, frame, warp), frame),
      };
    },
    signal,
  );
  const [before, after] = [rigid, fitted].map((all) =>
    varianceOf(all.map(({ cells }) => cells[cells.length - 1].data)),
  );
  return after <= WARP.share * before ? { warpTemplate: template, fitted } : undefined;
}

/** From at least two images. */
export async function learnChecks(
  backend: Backend,
  given: readonly ImageSource[],
  frame: Size,
  { grey = false, seed, signal, onProgress }: RunOptions & { grey?: boolean },
): Promise<Checks> {
  const chosen =
    given.length > MOST_IMAGES ? new Draws(seed).some(range(given.length), MOST_IMAGES) : range(given.length);
  checkMemory(
    'learning checks',
    BYTES * chosen.length * frame.width * frame.height,
    'Use a smaller check size',
  );
  const extractor = await Extractor.ofAmplitudes(backend, signal);
  const images = await mapFew(chosen, (i) => exposed(given[i], i, frame, !grey), signal, fewOf(given));
  const colour = images.some((planes) => planes.length > 1);

  const { poseTemplate, placements } = await posesOf(
    backend,
    images.map(([plane]) => plane),
    frame,
    signal,
  );
  const posed = await mapFew(
    images,
    (planes, i) => framed(backend, planes, placements[i], { frame, colour }),
    signal,
  );
  const rigid = await mapFew(
    posed,
    async (planes, i) => ({ placement: placements[i], cells: await measure(extractor, planes, frame) }),
    signal,
  );
  const warped = images.length >= WARP.images ? await warpsOf(extractor, posed, rigid, frame) : undefined;
  const fitted: Fitted[] = warped?.fitted ?? rigid;

  const fit = (some: readonly Fitted[]): Promise<Gaussians[]> =>
    mapFew(some[0].cells, (_, level) =>
      fitGaussians(
        backend,
        some.map(({ cells }): Maps => cells[level]),
        blocksOf(frame),
        !poseTemplate && !warped,
        signal,
      ),
    );
  const folds = Math.min(FOLDS, fitted.length);
  const anomalies: number[] = [];
  for (const fold of range(folds)) {
    const gaussians = await fit(fitted.filter((_, i) => i % folds !== fold));
    const leftOut = fitted.filter((_, i) => i % folds === fold);
    anomalies.push(
      ...(await mapFew(
        leftOut,
        async (own) => extent((await anomalyMap(backend, frame, gaussians, own)).data)[1],
        signal,
      )),
    );
    onProgress?.({ stage: 'checks', done: fold + 1, total: folds });
  }
  return {
    frame,
    colour,
    poseTemplate,
    warpTemplate: warped?.warpTemplate,
    gaussians: await fit(fitted),
    anomalies: Float32Array.from(anomalies).sort(),
  };
}
