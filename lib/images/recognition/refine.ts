// The search rounds sizes, angles and the places of turned wavelets. Here each of its candidates is
// cut out upright, scored by the dense template, and moved to where that score peaks.
import { argmax, bestOf, clamp, range, rows } from '../../core/arrays.js';
import { runs } from '../../core/tasks.js';
import type { Raster } from '../image.js';
import { STRIDE } from '../kernels/types.js';
import type { Extractor } from './extractor.js';
import { overlap, search, suppress, vertex, type Detection, type Query } from './search.js';
import { turn, type Box } from './warp.js';

/** Steps in degrees, in size, and in the template's pixels. */
const ANGLE = 5.5;
const ZOOM = 1.06;
const NUDGE = 1.3;
const CLIMBS = 4;
/** Cells that a box may move at one look. */
const REACH = 3;
const SIDE = 2 * REACH + 3;
/** A candidate with less than this share of a rival's score would not overtake it. */
const RIVAL = 0.7;
/** After its leaps, a candidate with less than this share of the threshold would not reach it. */
const CLOSE = 0.88;
/** A score this low is clutter's, and its pose is not worth refining. */
const FAINT = 4.5;
/** A box is dropped if a better one covers more of it than this. */
export const OVERLAP = 0.35;

/** Turned and zoomed by some steps, within the poses that are allowed. */
function moved({ poses }: Query, box: Box, turns: number, zooms: number): Box {
  const width = clamp(box.width * ZOOM ** zooms, ...poses.widths);
  return {
    ...box,
    width,
    height: (box.height * width) / box.width,
    angle: clamp(box.angle + turns * ANGLE, ...poses.angles),
  };
}

/** Slides each box to its best place nearby, mirrored or not. */
async function look(
  extractor: Extractor,
  image: Raster,
  query: Query,
  boxes: readonly Box[],
): Promise<Detection[]> {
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

/** Moves a box by small steps: across, down, in angle and in size. */
function nudged(query: Query, box: Box, [across, down, turns, zooms]: readonly number[]): Box {
  const pixel = (NUDGE * box.width) / query.detector.size.width;
  const [dx, dy] = turn(box, across * pixel, down * pixel);
  return moved(query, { ...box, x: box.x + dx, y: box.y + dy }, turns / 2, zooms / 2);
}

async function climb(
  extractor: Extractor,
  image: Raster,
  query: Query,
  start: Detection,
  precise: boolean,
): Promise<Detection> {
  const { size, dense } = query.detector;
  const judge = async (boxes: readonly Box[]): Promise<Detection[]> => {
    using maps = await extractor.hold({ image, boxes }, size);
    const scores = await extractor.backend.scan(maps, dense, { top: 0, left: 0, height: 1, width: 1 });
    return boxes.map((box, i) => ({ ...box, score: scores[2 * i] }));
  };
  const leaps = [
    [0, -3],
    [0, -1.5],
    [0, 1.5],
    [0, 3],
    [-1.3, 0],
    [1.3, 0],
  ].map(([turns, zooms]) => moved(query, start, turns, zooms));
  const rough = bestOf([start, ...(await look(extractor, image, query, leaps))]);
  if (!precise || rough.score < query.within(CLOSE)) return rough;
  let [best] = await judge([rough]);
  const axes = range(4);
  for (let round = 0; round < CLIMBS; round++) {
    const from = best;
    const near = await judge(
      axes.flatMap((axis) =>
        [-1, 1].map((way) =>
          nudged(
            query,
            from,
            axes.map((i) => (i === axis ? way : 0)),
          ),
        ),
      ),
    );
    const steps = axes.map(
      (axis) => vertex(near[2 * axis].score, from.score, near[2 * axis + 1].score).place,
    );
    best = bestOf([from, ...near, ...(await judge([nudged(query, from, steps)]))]);
    if (steps.every((step) => Math.abs(step) < 1) || best.score < 1.02 * from.score) break;
  }
  return best;
}

/**
 * For each query, up to `most` detections in a standardised image, best first. `most` also cuts the search
 * short, so it may find fewer than there are. Unless `precise`, they are left a pixel or two from their peaks.
 */
export async function find(
  extractor: Extractor,
  image: Raster,
  queries: readonly Query[],
  { most = Infinity, precise = true } = {},
): Promise<Detection[][]> {
  const found: Detection[][] = [];
  for (const [q, peaks] of (await search(extractor, image, queries)).entries()) {
    const query = queries[q];
    const candidates = suppress(peaks, 2 * OVERLAP, 3 * most + (precise ? 8 : 2)).map((box) =>
      moved(query, box, 0, 0),
    );
    const judged: Detection[] = [];
    for (const [first, end] of runs(candidates.length, 32))
      judged.push(...(await look(extractor, image, query, candidates.slice(first, end))));
    const promising = judged.filter(({ score }) => score >= query.within(query.detector.promise));
    const settled: Detection[] = [];
    for (const box of suppress(promising, 2 * OVERLAP, most + 1)) {
      const beaten = settled.some(
        (rival) => box.score < RIVAL * rival.score && (most === 1 || overlap(rival, box) > OVERLAP),
      );
      if (beaten) continue;
      const faint = most === Infinity && box.score < FAINT;
      settled.push(faint ? box : await climb(extractor, image, query, box, precise));
    }
    found.push(
      suppress(
        settled.filter(({ score }) => score >= query.threshold),
        OVERLAP,
        most,
      ),
    );
  }
  return found;
}
