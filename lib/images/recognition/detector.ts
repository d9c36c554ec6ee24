// A whole pattern's template, in two forms. A few of its wavelets are enough to find candidates;
// all of them judge a candidate. Both score in standard deviations of clutter.
import { addTo, dot, range, rows } from '../../core/arrays.js';
import type { Size } from '../image.js';
import type { Backend } from '../kernels/backend.js';
import { STRIDE, type Cells, type Maps, type Matchers, type Windows } from '../kernels/types.js';
import { PART } from './background.js';
import { clutterOn } from './clutter.js';
import { CHANNELS, joinMaps, mirrored, volumeOf, windowsAt, type Place } from './features.js';
import { pack, windowsOf, type Matcher } from './matchers.js';

export interface Effort {
  /** About how many wavelets find candidates. */
  terms: number;
  /** Rungs of the ladder of sizes from one that is tried to the next. */
  rungs: number;
  /** Shares of the threshold that a candidate needs: by its sparse score, then by its first dense one. */
  proposal: number;
  promise: number;
}

export const QUICK: Effort = { terms: 1200, rungs: 2, proposal: 0.5, promise: 0.7 };
export const THOROUGH: Effort = { terms: 4000, rungs: 1, proposal: 0.4, promise: 0.6 };

/** A template of few images keeps their fine detail, so its peaks are narrow, and easy to step over. */
export const effortFor = (images: number): Effort => (images < 100 ? THOROUGH : QUICK);

export interface Detector extends Effort {
  /** The size at which it is matched. */
  size: Size;
  sparse: Matcher;
  /** The template, then its mirror image. */
  dense: Windows;
}

/** Parts at most `step` apart, evenly spread, and none over the edge. */
function partsOf({ rows: down, columns }: Cells, step: number): Place[] {
  const starts = (cells: number): number[] => {
    const gaps = Math.ceil((cells - PART) / step);
    return range(gaps + 1).map((i) => Math.round((i * (cells - PART)) / (gaps || 1)));
  };
  return starts(down).flatMap((row) => starts(columns).map((column) => ({ image: 0, row, column })));
}

/** The gain that gives a matcher's scores on clutter a mean square of 1. */
async function gainOf(backend: Backend, matcher: Matchers | Windows, box: Cells): Promise<number> {
  const { maps } = await clutterOn(backend);
  const anchors = {
    top: 0,
    left: 0,
    height: maps.rows - box.rows + 1,
    width: maps.columns - box.columns + 1,
  };
  const scores = await backend.host.scan(maps, matcher, anchors);
  return Math.sqrt(scores.length / (dot(scores, scores) || 1));
}

export async function standardized(backend: Backend, weights: Maps): Promise<Maps> {
  const gain = await gainOf(backend, windowsOf(weights), weights);
  return { ...weights, data: weights.data.map((weight) => weight * gain) };
}

/** Weights that tell a mean from clutter: the sum of those of its overlapping parts. */
export async function whitened(backend: Backend, mean: Maps): Promise<Maps> {
  const { background } = await clutterOn(backend);
  const parts = partsOf(mean, 1);
  const data = new Float32Array(volumeOf(mean));
  const lines = rows(await background.weigh(await windowsAt(mean, PART, parts)), PART * CHANNELS);
  for (const [i, line] of lines.entries()) {
    const { row, column } = parts[Math.floor(i / PART)];
    const start = ((row + (i % PART)) * mean.columns + column) * CHANNELS;
    addTo(data.subarray(start, start + line.length), line);
  }
  return { ...mean, data };
}

export const weightsFor = async (backend: Backend, mean: Maps): Promise<Maps> =>
  standardized(backend, await whitened(backend, mean));

export async function detectorOf(backend: Backend, weights: Maps, effort: Effort): Promise<Detector> {
  const { background } = await clutterOn(backend);
  const parts = partsOf(weights, PART);
  const fitted = await background.select(
    await windowsAt(weights, PART, parts),
    Math.min(160, Math.ceil(effort.terms / parts.length)),
  );
  const terms = parts.flatMap(({ row, column }, p) =>
    fitted[p].map((term) => ({ ...term, row: row + term.row, column: column + term.column })),
  );
  const gain = await gainOf(backend, pack([terms]), weights);
  return {
    ...effort,
    size: { width: STRIDE * weights.columns, height: STRIDE * weights.rows },
    sparse: terms.map((term) => ({ ...term, weight: term.weight * gain })),
    dense: windowsOf(await joinMaps([weights, mirrored(weights)])),
  };
}
