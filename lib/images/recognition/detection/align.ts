// Finds each image's pose by EM. No image is posed by a template that it helped to make, since it
// would only find itself where it already is.
import { argmax, median, range } from '../../../core/arrays.js';
import type { Draws } from '../../../core/draws.js';
import { mapFew } from '../../../core/map-few.js';
import type { RunOptions } from '../../../core/options.js';
import type { Raster, Size } from '../../image.js';
import { detectorOf, QUICK, THOROUGH, weightsFor } from '../detector.js';
import type { Extractor } from '../extractor.js';
import { meanOf } from '../features.js';
import { boxAt, turn, turnBy, type Box } from '../warp.js';
import { findBest } from './find.js';
import type { ScoredBox } from './overlap.js';
import { queryOf, type Poses } from './query.js';

/** Images that the template is learned from. The rest are posed once, at the end. */
const SAMPLE = 48;
/** A template of fewer images needs the thorough search. */
const FEW = 30;
const FOLDS = 4;
const ROUNDS = 2;
const ZOOM = 1.42;
/** How far the pattern's centre may be from the image's, as a share of its size. */
const REACH = 0.25;

/** Moves the template's own frame to the images' median position, size and angle. */
function recentred(
  boxes: readonly ScoredBox[],
  images: readonly Raster[],
  size: Size,
  { flip }: Poses,
): ScoredBox[] {
  const offsets = boxes.map((box, i) => {
    const [x, y] = turnBy(-box.angle, images[i].width / 2 - box.x, images[i].height / 2 - box.y);
    return [(box.flipped ? -x : x) / box.width, y / box.width];
  });
  const [right, down] = [0, 1].map((axis) => median(offsets.map((offset) => offset[axis])));
  const angle = median(boxes.map((box) => (box.flipped ? -box.angle : box.angle)));
  const zoom = size.width / median(boxes.map(({ width }) => width));
  const mirror = flip && 2 * boxes.filter(({ flipped }) => flipped).length > boxes.length;
  return boxes.map((box) => {
    const [dx, dy] = turn(box, right * box.width, down * box.width);
    return {
      x: box.x + dx,
      y: box.y + dy,
      width: box.width * zoom,
      height: box.height * zoom,
      angle: box.angle - (box.flipped ? -angle : angle),
      flipped: box.flipped !== mirror,
      score: box.score,
    };
  });
}

/** The images are standardised, and each has about the area of `size`. */
export async function align(
  extractor: Extractor,
  images: readonly Raster[],
  size: Size,
  turns: Omit<Poses, 'widths'>,
  draws: Draws,
  { onProgress }: RunOptions,
): Promise<Box[]> {
  const { backend } = extractor;
  const poses: Poses = { ...turns, widths: [size.width / ZOOM, size.width * ZOOM] };
  const unposed = (image: Raster): ScoredBox => ({ ...boxAt(0, 0, image), ...size, score: 0 });
  const boxes = images.map(unposed);
  if (images.length === 1) return boxes;
  const order = draws.some(range(images.length));
  const sample = order.slice(0, SAMPLE);
  const growth = Math.ceil(Math.log(sample.length) / Math.log(3));
  const total = sample.length * (1 + growth + ROUNDS) + images.length;
  let done = 0;

  /** Poses some images by the template of others. */
  const pose = async (posed: readonly number[], by: readonly number[], precise = false): Promise<void> => {
    const maps = await extractor.ofBoxes(
      by.map((i) => ({ image: images[i], boxes: [boxes[i]] })),
      size,
    );
    const detector = await detectorOf(
      backend,
      await weightsFor(backend, meanOf(maps)),
      by.length < FEW ? THOROUGH : QUICK,
    );
    const query = queryOf(detector, poses, -Infinity, REACH);
    await mapFew(posed, async (i) => {
      const found = await findBest(extractor, images[i], query, { precise });
      onProgress?.({ stage: 'align', done: ++done, total });
      boxes[i] = found.at(0) ?? boxes[i];
    });
  };
  const inFolds = async (precise: boolean): Promise<void> => {
    const folds = Math.min(FOLDS, sample.length);
    for (const fold of range(folds)) {
      const [inside, outside] = [true, false].map((wanted) =>
        sample.filter((_, i) => (i % folds === fold) === wanted),
      );
      // Each fold moves before the next is posed, or two halves could swap places for ever.
      await pose(inside, outside, precise);
    }
  };
  const recentre = (some: readonly number[]): void => {
    const moved = recentred(
      some.map((i) => boxes[i]),
      some.map((i) => images[i]),
      size,
      poses,
    );
    some.forEach((i, j) => (boxes[i] = moved[j]));
  };

  // The template grows from the most typical image, taking the surest matches first.
  await inFolds(false);
  const seed = sample[argmax(sample.map((i) => boxes[i].score))];
  boxes[seed] = unposed(images[seed]);
  let members = [seed];
  while (members.length < sample.length) {
    const rest = sample.filter((i) => !members.includes(i));
    await pose(rest, members);
    members = [
      ...members,
      ...rest.sort((a, b) => boxes[b].score - boxes[a].score).slice(0, 2 * members.length),
    ];
    recentre(sample);
  }
  for (let round = 1; round <= ROUNDS; round++) {
    await inFolds(round === ROUNDS);
    recentre(sample);
  }
  const rest = order.slice(SAMPLE);
  if (rest.length > 0) await pose(rest, sample, true);
  return boxes;
}
