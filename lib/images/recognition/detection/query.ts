// What a search looks for: a detector in all its poses, and the score that a match needs.
import { range } from '../../../core/arrays.js';
import type { Size } from '../../image.js';
import type { Matchers } from '../../kernels/types.js';
import type { Detector } from '../detector.js';
import { packTurned, TURN } from '../matchers.js';

export interface Poses {
  /** Of the box, in the image's pixels. */
  widths: readonly [least: number, most: number];
  angles: readonly [least: number, most: number];
  flip: boolean;
}

export interface Query {
  detector: Detector;
  poses: Poses;
  /** Of the detections that are wanted. */
  threshold: number;
  /** If given, what the threshold rises to once the search has measured the spread of scores in the scene. */
  raised?: (spread: number) => number;
  /** How far a box's centre may be from the image's, as a share of the box. */
  reach: number;
  /** The rungs of the ladder at which the image is scanned. At rung 0 it has its own size. */
  levels: number[];
  /** Each angle in order, and then each again for the mirror image. */
  turns: { angle: number; flipped: boolean }[];
  /** The detector's sparse template in each of those turns. */
  matchers: Matchers;
}

/** Sizes come from one ladder, with so many rungs to an octave, so that detectors share them. */
export const OCTAVE = 6;

const steps = (least: number, most: number): number[] =>
  range(Math.round(most) - Math.round(least) + 1).map((i) => Math.round(least) + i);

export const isFullTurn = ({ angles }: Poses): boolean => angles[1] - angles[0] >= 360;

export const isCoarse = ({ detector }: Query): boolean => detector.sparse.shrink > 1;

export function queryOf(detector: Detector, poses: Poses, threshold: number, reach = Infinity): Query {
  const { size, sparse, rungs } = detector;
  const ends = poses.widths.map((width) => OCTAVE * Math.log2(width / size.width));
  // A coarse search always tries the middle size, which is the likeliest.
  const middle = sparse.shrink > 1 ? Math.round((ends[0] + ends[1]) / 2) : 0;
  const [least, most] = ends.map((level) => (level - middle) / rungs);
  const angles = steps(poses.angles[0] / TURN, poses.angles[1] / TURN).slice(0, 360 / TURN);
  const turns = (poses.flip ? [false, true] : [false]).flatMap((flipped) =>
    angles.map((step) => ({ angle: step * TURN, flipped })),
  );
  return {
    detector,
    poses,
    threshold,
    reach,
    levels: steps(least, most).map((step) => middle + step * rungs),
    turns,
    matchers: packTurned(sparse.terms, sparse, turns),
  };
}

/** A rough score this high is worth a closer look, however high the threshold. */
export const CLEAR = 14;

/** A share of the threshold: the bar for scores that may yet rise. */
export const lowered = ({ threshold }: Query, share: number): number =>
  Math.min(threshold, share * Math.min(threshold, CLEAR));

/** Whether an image can show half of the smallest box, each way. */
export function canShow({ width, height }: Size, { poses, detector }: Query): boolean {
  const least = poses.widths[0] / 2;
  return width >= least && height >= (least * detector.size.height) / detector.size.width;
}
