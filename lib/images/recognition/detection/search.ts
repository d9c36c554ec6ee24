// Tries detectors at every position, size, angle and flip. The image is filtered once for each size,
// a tile at a time, whatever the number of detectors; turns and flips only rearrange their terms.
import { clamp } from '../../../core/arrays.js';
import { runs } from '../../../core/tasks.js';
import type { Raster, Size } from '../../image.js';
import { STRIDE, type Anchors } from '../../kernels/types.js';
import type { Extractor } from '../extractor.js';
import { RADIUS } from '../features.js';
import { TURN } from '../matchers.js';
import { boxAt } from '../warp.js';
import type { ScoredBox } from './overlap.js';
import { isCoarse, isFullTurn, lowered, OCTAVE, type Query } from './query.js';

/** Cells on a tile's side. */
const TILE = 160;
/** A coarse template may confuse the turns of a round pattern, so those with this share of the best are all kept. */
const CLOSE_TURN = 0.8;
const MOST_TURNS = 3;

/** The anchors along one axis of a level. A box may overhang by a quarter, or be twice the image. */
function spanOf({ reach }: Query, cells: number, box: number): [first: number, end: number] {
  const border = Math.min(Math.max(box / 4, cells / 2 - reach * box), cells / 2 - 1);
  const centre = (box % 2) / 2;
  return 2 * cells < box ? [0, 0] : [Math.ceil(border - centre), Math.floor(cells - border - centre) + 1];
}

/** Where a parabola through three evenly spaced scores peaks, and how high, from the middle one. */
export function vertex(before: number, middle: number, after: number): { place: number; rise: number } {
  const slope = (after - before) / 2;
  const bend = before + after - 2 * middle;
  const place = bend < 0 ? clamp(-slope / bend, -1, 1) : Math.sign(slope);
  return { place, rise: place * (slope + (place * bend) / 2) };
}

/** Whether the search ends on each side of a tile, or goes on in another. */
type Closed = Record<'top' | 'bottom' | 'left' | 'right', boolean>;

/** The anchors where the best turn's score has a local maximum, inside a rim of one anchor. The highest is always one. */
function maximaOf(scores: Float32Array, { width, height }: Size, least: number, closed: Closed): number[] {
  const size = width * height;
  const best = scores.slice(0, size);
  for (let first = size; first < scores.length; first += size) {
    for (let i = 0; i < size; i++) if (scores[first + i] > best[i]) best[i] = scores[first + i];
  }
  // Where the search ends, the rim only helps to interpolate.
  if (closed.top) best.fill(-Infinity, 0, width);
  if (closed.bottom) best.fill(-Infinity, size - width);
  for (let i = 0; i < size; i += width) {
    if (closed.left) best[i] = -Infinity;
    if (closed.right) best[i + width - 1] = -Infinity;
  }
  const around = [-width - 1, -width, -width + 1, -1, 1, width - 1, width, width + 1];
  const maxima: number[] = [];
  let highest = width + 1;
  for (let row = 1; row < height - 1; row++) {
    for (let i = row * width + 1; i < (row + 1) * width - 1; i++) {
      const score = best[i];
      if (score > best[highest]) highest = i;
      if (score >= least && !around.some((step) => best[i + step] > score)) maxima.push(i);
    }
  }
  return best[highest] < least ? [highest] : maxima;
}

/** The turns to try at an anchor, best first, each with the degrees that its peak lies beyond it. */
function turnsAt(query: Query, scoreOf: (turn: number) => number): { turn: number; beyond: number }[] {
  const all = query.turns.map((_, turn) => turn).sort((a, b) => scoreOf(b) - scoreOf(a));
  if (!isCoarse(query)) return [{ turn: all[0], beyond: 0 }];
  const angles = query.turns.length / (query.poses.flip ? 2 : 1);
  const neighbour = (turn: number, way: number): number => {
    const angle = (turn % angles) + way;
    const inside = isFullTurn(query.poses) || (angle >= 0 && angle < angles);
    return inside ? scoreOf(turn - (turn % angles) + ((angle + angles) % angles)) : -Infinity;
  };
  return (
    all
      .filter((turn, rank) => rank === 0 || scoreOf(turn) > CLOSE_TURN * scoreOf(all[0]))
      .map((turn) => ({ turn, before: neighbour(turn, -1), after: neighbour(turn, 1) }))
      .filter(({ turn, before, after }) => scoreOf(turn) >= Math.max(before, after))
      // The dense template tries each angle both mirrored and not.
      .filter(({ turn }, i, peaks) => peaks.findIndex((peak) => peak.turn % angles === turn % angles) === i)
      .slice(0, MOST_TURNS)
      .map(({ turn, before, after }) => ({
        turn,
        beyond: Number.isFinite(before + after) ? TURN * vertex(before, scoreOf(turn), after).place : 0,
      }))
  );
}

interface Peak extends Pick<ScoredBox, 'angle' | 'flipped' | 'score'> {
  /** In anchors, and between them. */
  row: number;
  column: number;
}

/** `scores` is turn x row x column. */
function peaksOf(query: Query, scores: Float32Array, anchors: Size, closed: Closed): Peak[] {
  const { width, height } = anchors;
  return maximaOf(scores, anchors, lowered(query, query.detector.proposal), closed).flatMap((anchor) =>
    turnsAt(query, (turn) => scores[turn * width * height + anchor]).map(({ turn, beyond }) => {
      const at = turn * width * height + anchor;
      return {
        row: Math.floor(anchor / width) + vertex(scores[at - width], scores[at], scores[at + width]).place,
        column: (anchor % width) + vertex(scores[at - 1], scores[at], scores[at + 1]).place,
        angle: query.turns[turn].angle + beyond,
        flipped: query.turns[turn].flipped,
        score: scores[at],
      };
    }),
  );
}

export interface Searched {
  /** The local maxima of the sparse score. */
  peaks: ScoredBox[];
  /** The root mean square of that score over the scene. On the made-up clutter it is 1. */
  spread: number;
}

interface Tally extends Pick<Searched, 'peaks'> {
  squares: number;
  count: number;
}

/** One score in so many counts towards the spread. It is prime, so that it falls on every column. */
const SPREAD_STEP = 13;

function addSquares(tally: Tally, scores: Float32Array): void {
  let squares = 0;
  for (let i = 0; i < scores.length; i += SPREAD_STEP) squares += scores[i] * scores[i];
  tally.squares += squares;
  tally.count += Math.ceil(scores.length / SPREAD_STEP);
}

async function searchLevel(
  extractor: Extractor,
  image: Raster,
  level: number,
  queries: readonly Query[],
  shrink: number,
  tallies: readonly Tally[],
): Promise<void> {
  const step = 2 ** (level / OCTAVE);
  const stride = STRIDE * shrink;
  const cell = stride * step;
  const [rows, columns] = [image.height, image.width].map((side) => Math.max(1, Math.round(side / cell)));
  const x0 = (image.width - columns * cell) / 2;
  const y0 = (image.height - rows * cell) / 2;
  const active = queries.flatMap((query, q) => {
    const { sparse } = query.detector;
    const down = spanOf(query, rows, sparse.rows);
    const across = spanOf(query, columns, sparse.columns);
    return query.levels.includes(level) &&
      sparse.shrink === shrink &&
      down[1] > down[0] &&
      across[1] > across[0]
      ? [{ query, sparse, q, down, across }]
      : [];
  });
  if (active.length === 0) return;
  const context =
    Math.ceil(RADIUS / shrink) +
    2 +
    Math.ceil(Math.max(...active.map(({ sparse }) => Math.hypot(sparse.rows, sparse.columns))) / 2);

  for (const [top, bottom] of runs(rows + 1, TILE / shrink)) {
    for (const [left, right] of runs(columns + 1, TILE / shrink)) {
      const row = Math.max(0, top - context);
      const column = Math.max(0, left - context);
      const size = {
        width: stride * (Math.min(columns, right + context) - column),
        height: stride * (Math.min(rows, bottom + context) - row),
      };
      const tile = boxAt(x0 + column * cell, y0 + row * cell, {
        width: size.width * step,
        height: size.height * step,
      });
      const cutting = { image, boxes: [tile] };
      using fine = shrink === 1 ? await extractor.hold(cutting, size) : undefined;
      const maps = fine ?? (await extractor.coarse(cutting, size));
      for (const { query, sparse, q, down, across } of active) {
        const y = Math.max(top, down[0]) - 1;
        const x = Math.max(left, across[0]) - 1;
        const height = Math.min(bottom, down[1]) + 1 - y;
        const width = Math.min(right, across[1]) + 1 - x;
        if (height < 3 || width < 3) continue;
        extractor.signal?.throwIfAborted();
        const anchors: Anchors = { top: y - row, left: x - column, height, width };
        const scores = await extractor.backend.scan(maps, query.matchers, anchors);
        addSquares(tallies[q], scores);
        const closed = {
          top: top <= down[0],
          bottom: bottom >= down[1],
          left: left <= across[0],
          right: right >= across[1],
        };
        for (const { row: peakRow, column: peakColumn, ...peak } of peaksOf(query, scores, anchors, closed)) {
          tallies[q].peaks.push({
            x: x0 + (x + peakColumn + (sparse.columns % 2) / 2) * cell,
            y: y0 + (y + peakRow + (sparse.rows % 2) / 2) * cell,
            width: query.detector.size.width * step,
            height: query.detector.size.height * step,
            ...peak,
          });
        }
      }
    }
  }
}

/** For each query, in a standardised image. */
export async function search(
  extractor: Extractor,
  image: Raster,
  queries: readonly Query[],
): Promise<Searched[]> {
  const tallies = queries.map((): Tally => ({ peaks: [], squares: 0, count: 0 }));
  for (const level of new Set(queries.flatMap(({ levels }) => levels))) {
    for (const shrink of [1, 2]) await searchLevel(extractor, image, level, queries, shrink, tallies);
  }
  return tallies.map(({ peaks, squares, count }) => ({ peaks, spread: Math.sqrt(squares / (count || 1)) }));
}
