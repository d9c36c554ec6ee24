// A template as recognition uses it: weights on the features of a few wavelets.
import { ORIENTATIONS } from '../frame/taps.js';
import type { Cells, Maps, Matchers, Windows } from '../kernels/types.js';
import { countOf, turnedChannel } from './features.js';
import { turn } from './warp.js';

export interface Term {
  channel: number;
  row: number;
  column: number;
  weight: number;
}

export type Matcher = readonly Term[];

/** In degrees: the angle between the filters' orientations. */
export const TURN = 180 / ORIENTATIONS;

export function pack(matchers: readonly Matcher[]): Matchers {
  const starts = new Int32Array(matchers.length + 1);
  matchers.forEach(({ length }, i) => (starts[i + 1] = starts[i] + length));
  const count = starts[matchers.length];
  const terms = new Int32Array(3 * count);
  const weights = new Float32Array(count);
  let i = 0;
  for (const matcher of matchers) {
    for (const { channel, row, column, weight } of matcher) {
      terms[3 * i] = channel;
      terms[3 * i + 1] = row;
      terms[3 * i + 2] = column;
      weights[i++] = weight;
    }
  }
  return { terms, weights, starts };
}

export function unpack({ terms, weights, starts }: Matchers, index: number): Matcher {
  return Array.from(weights.subarray(starts[index], starts[index + 1]), (weight, t) => {
    const [channel, row, column] = terms.subarray(3 * (starts[index] + t));
    return { channel, row, column, weight };
  });
}

/** The matcher in each of some turns, which are whole steps, about the centre of its box. The anchor is the box's middle cell. */
export function packTurned(
  matcher: Matcher,
  { rows, columns }: Cells,
  turns: readonly { angle: number; flipped: boolean }[],
): Matchers {
  const { terms: upright, weights: own } = pack([matcher]);
  const terms = new Int32Array(turns.length * upright.length);
  const weights = new Float32Array(turns.length * own.length);
  const top = (rows - 1) / 2;
  const left = (columns - 1) / 2;
  for (const [t, pose] of turns.entries()) {
    const right = turn(pose, 1, 0);
    const down = turn(pose, 0, 1);
    weights.set(own, t * own.length);
    for (let i = 0, at = t * upright.length; i < upright.length; i += 3) {
      const y = upright[i + 1] - top;
      const x = upright[i + 2] - left;
      terms[at++] = turnedChannel(upright[i], pose.flipped, pose.angle / TURN);
      terms[at++] = Math.round(x * right[1] + y * down[1] + top) - (rows >> 1);
      terms[at++] = Math.round(x * right[0] + y * down[0] + left) - (columns >> 1);
    }
  }
  return { terms, weights, starts: new Int32Array(turns.length + 1).map((_, t) => t * own.length) };
}

/** The term at a place in a window of features that is `columns` wide. */
export function termAt(place: number, columns: number, channels: number, weight: number): Term {
  const cell = Math.floor(place / channels);
  return { channel: place % channels, row: Math.floor(cell / columns), column: cell % columns, weight };
}

/** Each of the maps as a template, with its top left cell on the anchor. */
export const windowsOf = (weights: Maps): Windows => ({
  windowRows: weights.rows,
  windowColumns: weights.columns,
  weights: weights.data,
  origins: new Int32Array(2 * countOf(weights)),
});
