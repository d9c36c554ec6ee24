// A whole pattern's template, in two forms. A few of its wavelets are enough to find candidates;
// all of them judge a candidate. Both score in standard deviations of clutter.
import type { Backend } from '../backend/backend.js';
import { STRIDE, type Cells, type Maps, type Matchers } from '../backend/types.js';
import { addTo, dot, range, rows } from '../core/arrays.js';
import type { Size } from '../core/image.js';
import { PART } from './background.js';
import { clutterOn } from './clutter.js';
import { CHANNELS, joinMaps, mirrored, volumeOf, windowsAt, type Place } from './features.js';
import { pack, packDense, type Matcher } from './matchers.js';

export interface Detector {
  /** The size at which it is matched. */
  size: Size;
  sparse: Matcher;
  /** The template, then its mirror image. */
  dense: Matchers;
}

/** About how many wavelets find candidates. */
const TERMS = 1200;

/** Parts at most `step` apart, evenly spread, and none over the edge. */
function partsOf({ rows: down, columns }: Cells, step: number): Place[] {
  const starts = (cells: number): number[] => {
    const gaps = Math.ceil((cells - PART) / step);
    return range(gaps + 1).map((i) => Math.round((i * (cells - PART)) / (gaps || 1)));
  };
  return starts(down).flatMap((row) => starts(columns).map((column) => ({ image: 0, row, column })));
}

/** The gain that gives a matcher's scores on clutter a mean square of 1. */
async function gainOf(backend: Backend, matcher: Matchers, box: Cells): Promise<number> {
  const { maps } = await clutterOn(backend);
  const anchors = {
    top: 0,
    left: 0,
    height: maps.rows - box.rows + 1,
    width: maps.columns - box.columns + 1,
  };
  const scores = await backend.scan(maps, matcher, anchors);
  return Math.sqrt(scores.length / (dot(scores, scores) || 1));
}

export async function standardized(backend: Backend, weights: Maps): Promise<Maps> {
  const gain = await gainOf(backend, packDense(weights), weights);
  return { ...weights, data: weights.data.map((weight) => weight * gain) };
}

/** Weights that tell a mean from clutter: the sum of those of its overlapping parts. */
export async function whitened(backend: Backend, mean: Maps): Promise<Maps> {
  const { background } = await clutterOn(backend);
  const parts = partsOf(mean, 1);
  const data = new Float32Array(volumeOf(mean));
  const lines = rows(await background.weigh(windowsAt(mean, PART, parts)), PART * CHANNELS);
  for (const [i, line] of lines.entries()) {
    const { row, column } = parts[Math.floor(i / PART)];
    const start = ((row + (i % PART)) * mean.columns + column) * CHANNELS;
    addTo(data.subarray(start, start + line.length), line);
  }
  return { ...mean, data };
}

export const weightsFor = async (backend: Backend, mean: Maps): Promise<Maps> =>
  standardized(backend, await whitened(backend, mean));

export async function detectorOf(backend: Backend, weights: Maps): Promise<Detector> {
  const { background } = await clutterOn(backend);
  const parts = partsOf(weights, PART);
  const fitted = await background.select(
    windowsAt(weights, PART, parts),
    Math.min(160, Math.ceil(TERMS / parts.length)),
  );
  const terms = parts.flatMap(({ row, column }, p) =>
    fitted[p].map((term) => ({ ...term, row: row + term.row, column: column + term.column })),
  );
  const gain = await gainOf(backend, pack([terms]), weights);
  return {
    size: { width: STRIDE * weights.columns, height: STRIDE * weights.rows },
    sparse: terms.map((term) => ({ ...term, weight: term.weight * gain })),
    dense: packDense(joinMaps([weights, mirrored(weights)])),
  };
}
