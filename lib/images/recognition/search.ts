// Tries detectors at every position, size, angle and flip. The image is filtered once for each size,
// a tile at a time, whatever the number of detectors; turns and flips only rearrange their terms.
import { clamp, range } from '../../core/arrays.js';
import { runs } from '../../core/tasks.js';
import type { Raster, Size } from '../image.js';
import { STRIDE, type Anchors, type Cells, type Matchers } from '../kernels/types.js';
import type { Detector } from './detector.js';
import type { Extractor } from './extractor.js';
import { cellsOf, RADIUS } from './features.js';
import { pack, posed, TURN } from './matchers.js';
import { boxAt, turn, type Box } from './warp.js';

export interface Detection extends Box {
  score: number;
}

export interface Poses {
  /** Of the box, in the image's pixels. */
  widths: readonly [least: number, most: number];
  angles: readonly [least: number, most: number];
  flip: boolean;
}

/** Sizes come from one ladder, with so many rungs to an octave, so that detectors share them. */
const OCTAVE = 6;
/** A rough score this high is worth a closer look, however high the threshold. */
const CLEAR = 14;
/** Anchors on a tile's side. */
const TILE = 160;

const steps = (least: number, most: number): number[] =>
  range(Math.round(most) - Math.round(least) + 1).map((i) => Math.round(least) + i);

/** A detector in all its poses, ready to be scanned. */
export class Query {
  readonly cells: Cells;
  readonly levels: number[];
  readonly turns: { angle: number; flipped: boolean }[];
  readonly matchers: Matchers;

  constructor(
    readonly detector: Detector,
    readonly poses: Poses,
    /** Of the detections that are wanted. */
    readonly threshold: number,
    /** How far a box's centre may be from the image's, as a share of the box. */
    readonly reach = Infinity,
  ) {
    const [{ size, sparse, rungs }, { widths, angles, flip }] = [detector, poses];
    this.cells = cellsOf(size);
    const [least, most] = widths.map((width) => (OCTAVE / rungs) * Math.log2(width / size.width));
    this.levels = steps(least, most).map((step) => step * rungs);
    const turns = steps(angles[0] / TURN, angles[1] / TURN).slice(0, 360 / TURN);
    this.turns = (flip ? [false, true] : [false]).flatMap((flipped) =>
      turns.map((step) => ({ angle: step * TURN, flipped })),
    );
    this.matchers = pack(
      this.turns.map(({ angle, flipped }) => posed(sparse, this.cells, angle / TURN, flipped)),
    );
  }

  /** A lower bar, for scores that may yet rise. */
  within(share: number): number {
    return Math.min(this.threshold, share * Math.min(this.threshold, CLEAR));
  }

  /** Whether the image can show half of the smallest box, each way. */
  fits({ width, height }: Size): boolean {
    const least = this.poses.widths[0] / 2;
    return width >= least && height >= (least * this.cells.rows) / this.cells.columns;
  }

  /** The anchors along one axis of a level. A box may overhang by a quarter, or be twice the image. */
  span(cells: number, box: number): [first: number, end: number] {
    const border = Math.min(Math.max(box / 4, cells / 2 - this.reach * box), cells / 2 - 1);
    const centre = (box % 2) / 2;
    return 2 * cells < box ? [0, 0] : [Math.ceil(border - centre), Math.floor(cells - border - centre) + 1];
  }
}

/** Where a parabola through three evenly spaced scores peaks, and how high, from the middle one. */
export function vertex(before: number, middle: number, after: number): { place: number; rise: number } {
  const [slope, bend] = [(after - before) / 2, before + after - 2 * middle];
  const place = bend < 0 ? clamp(-slope / bend, -1, 1) : Math.sign(slope);
  return { place, rise: place * (slope + (place * bend) / 2) };
}

interface Peak {
  /** In anchors, and between them. */
  row: number;
  column: number;
  pose: number;
  score: number;
}

/** The local maxima of the best pose's score, inside a rim of one anchor. */
function peaksOf(scores: Float32Array, { width, height }: Size, least: number, closed: boolean[]): Peak[] {
  const size = width * height;
  const best = scores.slice(0, size);
  for (let first = size; first < scores.length; first += size) {
    for (let i = 0; i < size; i++) if (scores[first + i] > best[i]) best[i] = scores[first + i];
  }
  // Where the search ends, the rim only helps to interpolate.
  if (closed[0]) best.fill(-Infinity, 0, width);
  if (closed[1]) best.fill(-Infinity, size - width);
  for (let i = 0; i < size; i += width) {
    if (closed[2]) best[i] = -Infinity;
    if (closed[3]) best[i + width - 1] = -Infinity;
  }
  const around = [-width - 1, -width, -width + 1, -1, 1, width - 1, width, width + 1];
  const peaks: Peak[] = [];
  for (let row = 1; row < height - 1; row++) {
    for (let i = row * width + 1; i < (row + 1) * width - 1; i++) {
      const score = best[i];
      if (score < least || around.some((step) => best[i + step] > score)) continue;
      let at = i;
      while (scores[at] !== score) at += size;
      peaks.push({
        row: row + vertex(scores[at - width], score, scores[at + width]).place,
        column: (i % width) + vertex(scores[at - 1], score, scores[at + 1]).place,
        pose: (at - i) / size,
        score,
      });
    }
  }
  return peaks;
}

async function searchLevel(
  extractor: Extractor,
  image: Raster,
  level: number,
  queries: readonly Query[],
  found: Detection[][],
): Promise<void> {
  const step = 2 ** (level / OCTAVE);
  const cell = STRIDE * step;
  const [rows, columns] = [image.height, image.width].map((side) => Math.max(1, Math.round(side / cell)));
  const [x0, y0] = [(image.width - columns * cell) / 2, (image.height - rows * cell) / 2];
  const active = queries.flatMap((query, q) => {
    const [down, across] = [query.span(rows, query.cells.rows), query.span(columns, query.cells.columns)];
    return query.levels.includes(level) && down[1] > down[0] && across[1] > across[0]
      ? [{ query, q, down, across }]
      : [];
  });
  if (active.length === 0) return;
  const context =
    RADIUS +
    2 +
    Math.ceil(Math.max(...active.map(({ query }) => Math.hypot(query.cells.rows, query.cells.columns))) / 2);

  for (const [top, bottom] of runs(rows + 1, TILE)) {
    for (const [left, right] of runs(columns + 1, TILE)) {
      const [row, column] = [Math.max(0, top - context), Math.max(0, left - context)];
      const size = {
        width: STRIDE * (Math.min(columns, right + context) - column),
        height: STRIDE * (Math.min(rows, bottom + context) - row),
      };
      const tile = boxAt(x0 + column * cell, y0 + row * cell, {
        width: size.width * step,
        height: size.height * step,
      });
      using maps = await extractor.hold({ image, boxes: [tile] }, size);
      for (const { query, q, down, across } of active) {
        const [y, x] = [Math.max(top, down[0]) - 1, Math.max(left, across[0]) - 1];
        const [height, width] = [Math.min(bottom, down[1]) + 1 - y, Math.min(right, across[1]) + 1 - x];
        if (height < 3 || width < 3) continue;
        extractor.signal?.throwIfAborted();
        const anchors: Anchors = { top: y - row, left: x - column, height, width };
        const scores = await extractor.backend.scan(maps, query.matchers, anchors);
        const closed = [top <= down[0], bottom >= down[1], left <= across[0], right >= across[1]];
        for (const peak of peaksOf(scores, anchors, query.within(query.detector.proposal), closed)) {
          found[q].push({
            x: x0 + (x + peak.column + (query.cells.columns % 2) / 2) * cell,
            y: y0 + (y + peak.row + (query.cells.rows % 2) / 2) * cell,
            width: query.detector.size.width * step,
            height: query.detector.size.height * step,
            ...query.turns[peak.pose],
            score: peak.score,
          });
        }
      }
    }
  }
}

/** For each query, every local maximum of its score in a standardised image. */
export async function search(
  extractor: Extractor,
  image: Raster,
  queries: readonly Query[],
): Promise<Detection[][]> {
  const found = queries.map((): Detection[] => []);
  for (const level of new Set(queries.flatMap(({ levels }) => levels))) {
    await searchLevel(extractor, image, level, queries, found);
  }
  return found;
}

/** The share of the smaller box that the other covers, as if both had the first's angle. */
export function overlap(a: Box, b: Box): number {
  const apart = Math.max(Math.abs(b.x - a.x), Math.abs(b.y - a.y));
  if (2 * apart > a.width + a.height + b.width + b.height) return 0;
  const [dx, dy] = turn({ angle: -a.angle, flipped: false }, b.x - a.x, b.y - a.y);
  const along = (distance: number, one: number, other: number): number =>
    clamp(((one + other) / 2 - Math.abs(distance)) / Math.min(one, other), 0, 1);
  return along(dx, a.width, b.width) * along(dy, a.height, b.height);
}

const PITCH = 2 ** 16;
const AROUND = [0, -PITCH, PITCH].flatMap((row) => [row, row - 1, row + 1]);

/** Best first, without those that a better one covers by more than `allowed`. */
export function suppress<T extends Detection>(
  detections: readonly T[],
  allowed: number,
  most = Infinity,
): T[] {
  // Boxes that overlap are in the same square of this side or in neighbouring ones, so a large scene costs no more for each.
  const side = detections.reduce((longest, { width, height }) => Math.max(longest, width + height), 1);
  const squares = new Map<number, T[]>();
  const kept: T[] = [];
  for (const detection of detections.toSorted((a, b) => b.score - a.score)) {
    if (kept.length === most) break;
    const own = Math.floor(detection.y / side) * PITCH + Math.floor(detection.x / side);
    const covers = (better: T): boolean => overlap(better, detection) > allowed;
    if (AROUND.some((step) => squares.get(own + step)?.some(covers))) continue;
    squares.set(own, [...(squares.get(own) ?? []), detection]);
    kept.push(detection);
  }
  return kept;
}
