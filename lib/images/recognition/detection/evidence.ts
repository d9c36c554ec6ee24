// Two matches may overlap, as two parts in a heap do, but an edge in the scene speaks for only one of them.
// A match's evidence is what the edges at each place and orientation add to its score.
import { ORIENTATIONS } from '../../frame/taps.js';
import type { Raster } from '../../image.js';
import { STRIDE, type Maps } from '../../kernels/types.js';
import type { Detector } from '../detector.js';
import type { Extractor } from '../extractor.js';
import { CHANNELS, turnedChannel } from '../features.js';
import { TURN } from '../matchers.js';
import { turn, turnBy, type Box } from '../warp.js';
import { BoxIndex, overlap, type ScoredBox } from './overlap.js';

export interface Match extends ScoredBox {
  detector: Detector;
}

/** A quarter of each value goes to either neighbour, `step` away in a run of `length` values. */
function spreadAlong(from: Float32Array, step: number, length: number): Float32Array {
  const values = new Float32Array(from.length);
  for (let first = 0; first < from.length; first += length) {
    for (let i = first; i < first + length; i++) values[i] = from[i] / 2;
    for (let i = first + step; i < first + length; i++) values[i] += from[i - step] / 4;
    for (let i = first + step; i < first + length; i++) values[i - step] += from[i] / 4;
  }
  return values;
}

/** Row x column x orientation, in the template's frame. It is blurred, since two matches of an edge differ a little. */
async function evidenceOf(extractor: Extractor, image: Raster, match: Match): Promise<Maps> {
  const { size, dense } = match.detector;
  const { rows, columns, data: features } = await extractor.ofBoxes([{ image, boxes: [match] }], size);
  const { weights } = dense;
  const last = ORIENTATIONS - 1;
  const sums = new Float32Array(rows * columns * ORIENTATIONS);
  const own = new Float32Array(ORIENTATIONS);
  for (let at = 0, i = 0; at < sums.length; at += ORIENTATIONS) {
    own.fill(0);
    // Twice the positive part, without a branch that the processor would mispredict.
    for (const end = i + CHANNELS; i < end; i++)
      own[i & last] += (features[i] + Math.abs(features[i])) * weights[i];
    for (let k = 0; k <= last; k++) sums[at + k] = 2 * own[k] + own[(k + 1) & last] + own[(k - 1) & last];
  }
  const line = columns * ORIENTATIONS;
  const data = spreadAlong(spreadAlong(sums, ORIENTATIONS, line), line, sums.length);
  return { rows, columns, channels: ORIENTATIONS, data };
}

/** Raises `claimed`, which is laid out as the evidence of `match`, to a rival's evidence at the same edges. */
function claim(claimed: Maps, match: Match, rival: Box, evidence: Maps): void {
  const steps = Math.round((match.angle - rival.angle) / TURN);
  const orientations = Int32Array.from({ length: ORIENTATIONS }, (_, own) =>
    turnedChannel(turnedChannel(own, match.flipped, steps), rival.flipped),
  );
  /** A step in the scene, as the rival's cells see it. */
  const inRival = (x: number, y: number): [right: number, down: number] => {
    const [right, down] = turnBy(-rival.angle, x, y);
    return [
      ((rival.flipped ? -right : right) * evidence.columns) / rival.width,
      (down * evidence.rows) / rival.height,
    ];
  };
  const cell = (STRIDE * match.width) / match.detector.size.width;
  const centre = inRival(match.x - rival.x, match.y - rival.y);
  const right = inRival(...turn(match, cell, 0));
  const down = inRival(...turn(match, 0, match.height / claimed.rows));
  for (let row = 0, at = 0; row < claimed.rows; row++) {
    const v = row + 0.5 - claimed.rows / 2;
    for (let column = 0; column < claimed.columns; column++, at += ORIENTATIONS) {
      const u = column + 0.5 - claimed.columns / 2;
      const x = Math.floor(centre[0] + u * right[0] + v * down[0] + evidence.columns / 2);
      const y = Math.floor(centre[1] + u * right[1] + v * down[1] + evidence.rows / 2);
      if (x < 0 || y < 0 || x >= evidence.columns || y >= evidence.rows) continue;
      const from = (y * evidence.columns + x) * ORIENTATIONS;
      for (let k = 0; k < ORIENTATIONS; k++)
        claimed.data[at + k] = Math.max(claimed.data[at + k], evidence.data[from + orientations[k]]);
    }
  }
}

/** The matches that have been accepted in one scene, and the evidence that they have used. */
export class Accepted<T extends Match> {
  readonly matches: T[] = [];
  readonly #index: BoxIndex<T>;
  readonly #evidence = new WeakMap<Match, Promise<Maps>>();

  constructor(
    private readonly extractor: Extractor,
    private readonly image: Raster,
    candidates: readonly Box[],
  ) {
    this.#index = new BoxIndex(candidates);
  }

  add(match: T): void {
    this.matches.push(match);
    this.#index.add(match);
  }

  /** The most that an accepted box with at least some score overlaps this one. */
  overlapOf(box: Box, leastScore = -Infinity): number {
    return Math.max(0, ...this.#rivalsOf(box, leastScore).map((rival) => overlap(rival, box)));
  }

  /** The share of a match's evidence that accepted matches with at least some score have used already. */
  async sharedBy(match: Match, leastScore = -Infinity): Promise<number> {
    const rivals = this.#rivalsOf(match, leastScore);
    if (rivals.length === 0) return 0;
    const own = await this.#evidenceOf(match);
    const claimed = { ...own, data: new Float32Array(own.data.length) };
    for (const rival of rivals) claim(claimed, match, rival, await this.#evidenceOf(rival));
    let total = 0;
    let shared = 0;
    for (let i = 0; i < own.data.length; i++) {
      if (own.data[i] <= 0) continue;
      total += own.data[i];
      shared += Math.min(own.data[i], claimed.data[i]);
    }
    return total > 0 ? shared / total : 1;
  }

  #rivalsOf(box: Box, leastScore: number): T[] {
    return this.#index.overlapping(box).filter(({ score }) => score >= leastScore);
  }

  #evidenceOf(match: Match): Promise<Maps> {
    const evidence = this.#evidence.get(match) ?? evidenceOf(this.extractor, this.image, match);
    this.#evidence.set(match, evidence);
    return evidence;
  }
}
