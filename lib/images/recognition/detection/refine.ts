// The search rounds sizes, angles and the places of turned wavelets. Here each of its candidates is
// cut out upright, scored by the dense template, and moved to where that score peaks.
import { argmax, bestOf, clamp, rows } from '../../../core/arrays.js';
import type { Raster } from '../../image.js';
import { STRIDE } from '../../kernels/types.js';
import type { Extractor } from '../extractor.js';
import { turn, type Box } from '../warp.js';
import type { ScoredBox } from './overlap.js';
import { CLEAR, isCoarse, isFullTurn, type Query } from './query.js';
import { vertex } from './search.js';

/** Steps in degrees, in size, and in the template's pixels. */
const ANGLE = 5.5;
const ZOOM = 1.06;
const NUDGE = 1.3;
const CLIMBS = 4;
/** A climb stops once a round raises the score by less than this. */
const SLOW_GAIN = 1.02;
/** In steps: the moves at which angle and size, and then position, have settled. `dip` is the share of its score that a move must keep. */
const BALANCE = { rounds: 8, pose: 0.06, position: 0.015, dip: 0.96 };
/** The shares of a mirrored match's score at which the plain one is refined too, and at which it is preferred. */
const SYMMETRY = { doubt: 0.75, tie: 0.95 };
/** Cells that a box may move at one look. */
const REACH = 3;
const SIDE = 2 * REACH + 3;
/** A leap that raises the score by less than this was about the last that would. */
const LEAP_GAIN = 1.1;
/** A score of so many thresholds is on the slope of its peak already. */
const SURE = 2.5;
/** From a rough pose, in steps of angle and of size. */
const LEAPS = [
  { turns: 0, zooms: -3 },
  { turns: 0, zooms: -1.5 },
  { turns: 0, zooms: 1.5 },
  { turns: 0, zooms: 3 },
  { turns: -1.3, zooms: 0 },
  { turns: 1.3, zooms: 0 },
];

/** Turned and zoomed by some steps, within the poses that are allowed. */
export function moved({ poses }: Query, box: Box, turns: number, zooms: number): Box {
  const width = clamp(box.width * ZOOM ** zooms, ...poses.widths);
  const angle = box.angle + turns * ANGLE;
  const rounds = isFullTurn(poses) ? Math.floor((angle - poses.angles[0]) / 360) : 0;
  return {
    ...box,
    width,
    height: (box.height * width) / box.width,
    angle: clamp(angle - 360 * rounds, ...poses.angles),
  };
}

/** Slides each box to its best place nearby, mirrored or not. */
export async function look(
  extractor: Extractor,
  image: Raster,
  query: Query,
  boxes: readonly Box[],
): Promise<ScoredBox[]> {
  const { size, dense } = query.detector;
  using maps = await extractor.hold({ image, boxes }, size);
  const all = await extractor.backend.scan(maps, dense, {
    top: -REACH - 1,
    left: -REACH - 1,
    height: SIDE,
    width: SIDE,
  });
  return rows(all, 2 * SIDE * SIDE).map((scores, b) => {
    const inner = (cell: number): boolean => cell % SIDE > 0 && cell % SIDE < SIDE - 1;
    const allowed = (i: number): boolean =>
      inner(i) && inner(Math.floor(i / SIDE)) && (query.poses.flip || i < SIDE * SIDE);
    const best = argmax(scores.map((score, i) => (allowed(i) ? score : -Infinity)));
    const [across, down] = [1, SIDE].map((step) =>
      vertex(scores[best - step], scores[best], scores[best + step]),
    );
    const box = boxes[b];
    const cell = (STRIDE * box.width) / size.width;
    const [dx, dy] = turn(
      box,
      cell * ((best % SIDE) - REACH - 1 + across.place),
      cell * ((Math.floor(best / SIDE) % SIDE) - REACH - 1 + down.place),
    );
    const flipped = box.flipped !== best >= SIDE * SIDE;
    return { ...box, x: box.x + dx, y: box.y + dy, flipped, score: scores[best] + across.rise + down.rise };
  });
}

/** Steps across, down, in angle and in size. */
type Steps = readonly number[];
const POSITION = [0, 1];
const EVERY_AXIS = [0, 1, 2, 3];

function nudged(query: Query, box: Box, [across, down, turns, zooms]: Steps): Box {
  const exact = (NUDGE * box.width) / query.detector.size.width;
  // Steps either way that are whole pixels apart are resampled alike, which a balance needs.
  const pixel = isCoarse(query) ? Math.max(1, Math.round(2 * exact)) / 2 : exact;
  const [dx, dy] = turn(box, across * pixel, down * pixel);
  return moved(query, { ...box, x: box.x + dx, y: box.y + dy }, turns / 2, zooms / 2);
}

/** The dense score of each box where it lies. */
async function scored(
  extractor: Extractor,
  image: Raster,
  { detector }: Query,
  boxes: readonly Box[],
): Promise<ScoredBox[]> {
  using maps = await extractor.hold({ image, boxes }, detector.size);
  const scores = await extractor.backend.scan(maps, detector.dense, { top: 0, left: 0, height: 1, width: 1 });
  return boxes.map((box, i) => ({ ...box, score: scores[2 * i] }));
}

/** Tries a step either way along some axes, and then the place where parabolas through those scores peak. */
async function stepFrom(
  extractor: Extractor,
  image: Raster,
  query: Query,
  from: ScoredBox,
  axes: readonly number[],
): Promise<{ steps: Steps; near: ScoredBox[]; peak: ScoredBox }> {
  const along = (axis: number, way: number): Steps => EVERY_AXIS.map((i) => (i === axis ? way : 0));
  const boxes = axes.flatMap((axis) => [-1, 1].map((way) => nudged(query, from, along(axis, way))));
  const near = await scored(extractor, image, query, boxes);
  const steps = EVERY_AXIS.map((axis) =>
    axis < axes.length ? vertex(near[2 * axis].score, from.score, near[2 * axis + 1].score).place : 0,
  );
  const [peak] = await scored(extractor, image, query, [nudged(query, from, steps)]);
  return { steps, near, peak };
}

/** To the best of some other angles and sizes, or none. */
async function leap(extractor: Extractor, image: Raster, query: Query, from: ScoredBox): Promise<ScoredBox> {
  const leaps = LEAPS.map(({ turns, zooms }) => moved(query, from, turns, zooms));
  return bestOf([from, ...(await look(extractor, image, query, leaps))]);
}

/** Uphill by small steps, until the peak is within a step. */
async function ascend(extractor: Extractor, image: Raster, query: Query, start: Box): Promise<ScoredBox> {
  let [best] = await scored(extractor, image, query, [start]);
  for (let round = 0; round < CLIMBS; round++) {
    const from = best;
    const { steps, near, peak } = await stepFrom(extractor, image, query, from, EVERY_AXIS);
    best = bestOf([from, ...near, peak]);
    if (steps.every((step) => Math.abs(step) < 1) || best.score < SLOW_GAIN * from.score) break;
  }
  return best;
}

/**
 * To the pose whose neighbours a step away on either side score alike. Resampling ripples the score, so its very
 * highest point wanders by tenths of a pixel, but this one does not.
 */
async function balance(extractor: Extractor, image: Raster, query: Query, start: Box): Promise<ScoredBox> {
  let [box] = await scored(extractor, image, query, [start]);
  let axes = EVERY_AXIS;
  for (let round = 0; round < BALANCE.rounds; round++) {
    const { steps, near, peak } = await stepFrom(extractor, image, query, box, axes);
    const highest = bestOf([box, ...near]);
    // Where the score has several peaks, the parabolas mislead.
    if (peak.score < BALANCE.dip * highest.score && highest === box) break;
    const from = box;
    box = peak.score < BALANCE.dip * highest.score ? highest : peak;
    const [across, down] = steps.map(Math.abs);
    const turned = Math.abs(box.angle - from.angle) / (ANGLE / 2);
    const zoomed = Math.abs(Math.log(box.width / from.width)) / (Math.log(ZOOM) / 2);
    axes = Math.max(turned, zoomed) < BALANCE.pose ? POSITION : EVERY_AXIS;
    if (axes === POSITION && Math.max(across, down) < BALANCE.position) break;
  }
  return box;
}

/** To within a pixel or two of the nearest peak of the dense score. */
export async function approach(
  extractor: Extractor,
  image: Raster,
  query: Query,
  start: ScoredBox,
): Promise<ScoredBox> {
  if (!isCoarse(query)) return leap(extractor, image, query, start);
  if (start.score > SURE * Math.max(query.threshold, CLEAR)) return start;
  // A coarse search may leave it two leaps off.
  const rough = await leap(extractor, image, query, start);
  return rough.score > LEAP_GAIN * start.score ? leap(extractor, image, query, rough) : rough;
}

/** From there to the peak. Balancing is for the sharp peaks of large templates, which are those searched coarsely. */
export async function pinpoint(
  extractor: Extractor,
  image: Raster,
  query: Query,
  rough: ScoredBox,
): Promise<ScoredBox> {
  if (!isCoarse(query)) return ascend(extractor, image, query, rough);
  if (!rough.flipped) return balance(extractor, image, query, rough);

  // A symmetrical pattern would be mirrored or not by chance, and its centre would jump.
  const unflipped = { ...query, poses: { ...query.poses, flip: false } };
  const [plain] = await look(extractor, image, unflipped, [{ ...rough, flipped: false }]);
  if (plain.score > SYMMETRY.tie * rough.score) return balance(extractor, image, query, plain);
  const found = await balance(extractor, image, query, rough);
  if (plain.score < SYMMETRY.doubt * rough.score) return found;
  const other = await balance(extractor, image, query, plain);
  return other.score > SYMMETRY.tie * found.score ? other : found;
}
