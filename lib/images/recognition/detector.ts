// A whole pattern's template, in two forms. A few of its wavelets are enough to find candidates;
// all of them judge a candidate. Both score in standard deviations of clutter.
import { addTo, dot, range, rows } from '../../core/arrays.js';
import type { Size } from '../image.js';
import type { Backend } from '../kernels/backend.js';
import { STRIDE, type Cells, type Maps, type Matchers, type Windows } from '../kernels/types.js';
import { PART } from './background.js';
import { clutterOn, type Clutter } from './clutter.js';
import { evenOrientations, halved } from './coarse.js';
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
/** Chosen on cats, clocks and cars that were pasted among the cars' negatives. */
const COARSE: Effort = { rungs: 1.5, terms: 1000, proposal: 0.37, promise: 0.5 };
const COARSE_CELLS = 240;
/** Of one part. They cost the cube of their number to refit. */
const MOST_TERMS = 160;

/** A template of few images keeps their fine detail, so its peaks are narrow, and easy to step over. */
export const effortFor = (images: number): Effort => (images < 100 ? THOROUGH : QUICK);

export interface Detector extends Pick<Effort, 'rungs' | 'proposal' | 'promise'> {
  /** The size at which it is matched. */
  size: Size;
  /** The terms that find candidates, the cells that they lie on, and how many times smaller that is than `size`. */
  sparse: Cells & { terms: Matcher; shrink: 1 | 2 };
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
async function gainOf(
  backend: Backend,
  maps: Maps,
  matcher: Matchers | Windows,
  box: Cells,
): Promise<number> {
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
  const gain = await gainOf(backend, (await clutterOn(backend)).maps, windowsOf(weights), weights);
  return { ...weights, data: weights.data.map((weight) => weight * gain) };
}

/** With no weight in the cells that are off the mask. */
const masked = (maps: Maps, mask?: Float32Array): Maps =>
  mask ? { ...maps, data: maps.data.map((value, i) => value * mask[Math.floor(i / CHANNELS)]) } : maps;

/** The sum of a map's overlapping parts, each passed through `change`. */
async function throughParts(
  maps: Maps,
  change: (parts: Float32Array) => Promise<Float32Array>,
): Promise<Maps> {
  const parts = partsOf(maps, 1);
  const data = new Float32Array(volumeOf(maps));
  const lines = rows(await change(await windowsAt(maps, PART, parts)), PART * CHANNELS);
  for (const [i, line] of lines.entries()) {
    const { row, column } = parts[Math.floor(i / PART)];
    const start = ((row + (i % PART)) * maps.columns + column) * CHANNELS;
    addTo(data.subarray(start, start + line.length), line);
  }
  return { ...maps, data };
}

/** Weights that tell a mean from clutter: the sum of those of its overlapping parts. */
export async function whitened(backend: Backend, mean: Maps, mask?: Float32Array): Promise<Maps> {
  const { background } = await clutterOn(backend);
  return masked(await throughParts(mean, (parts) => background.weigh(parts)), mask);
}

/** Roughly the reverse: the mean, up to a factor, that some weights would tell from clutter. */
export async function unwhitened(backend: Backend, weights: Maps): Promise<Maps> {
  const { background } = await clutterOn(backend);
  return throughParts(weights, (parts) => background.meansOf(parts));
}

export const weightsFor = async (backend: Backend, mean: Maps, mask?: Float32Array): Promise<Maps> =>
  standardized(backend, await whitened(backend, mean, mask));

/** The strongest of each part's weights, fitted afresh. `dense` gives the weights of the parts at some places. */
async function termsOf(
  backend: Backend,
  { maps, background }: Omit<Clutter, 'coarse'>,
  cells: Cells,
  dense: (parts: Place[]) => Promise<Float32Array>,
  wanted: number,
): Promise<Matcher> {
  const parts = partsOf(cells, PART);
  const count = Math.min(MOST_TERMS, Math.ceil(wanted / parts.length));
  const fitted = await background.select(await dense(parts), count);
  const terms = parts.flatMap(({ row, column }, p) =>
    fitted[p].map((term) => ({ ...term, row: row + term.row, column: column + term.column })),
  );
  const gain = await gainOf(backend, maps, pack([terms]), cells);
  return terms.map((term) => ({ ...term, weight: term.weight * gain }));
}

async function denseOf(weights: Maps): Promise<Pick<Detector, 'size' | 'dense'>> {
  return {
    size: { width: STRIDE * weights.columns, height: STRIDE * weights.rows },
    dense: windowsOf(await joinMaps([weights, mirrored(weights)])),
  };
}

export async function detectorOf(backend: Backend, weights: Maps, effort: Effort): Promise<Detector> {
  const { terms: wanted, ...shares } = effort;
  const dense = (parts: Place[]): Promise<Float32Array> => windowsAt(weights, PART, parts);
  const terms = await termsOf(backend, await clutterOn(backend), weights, dense, wanted);
  const sparse = { rows: weights.rows, columns: weights.columns, terms, shrink: 1 } as const;
  return { ...shares, ...(await denseOf(weights)), sparse };
}

/** A smaller template would lose too much by being halved. */
export const canHalve = ({ rows: down, columns }: Cells): boolean =>
  down * columns >= COARSE_CELLS && Math.min(down, columns) >= 2 * PART;

/** A detector that seeks its candidates on coarse features. `mean` is the pattern's features. */
export async function coarseDetectorOf(backend: Backend, weights: Maps, mean: Maps): Promise<Detector> {
  const clutter = await (await clutterOn(backend)).coarse();
  const { terms: wanted, ...shares } = COARSE;
  const half = evenOrientations(await halved(mean));
  const dense = async (parts: Place[]): Promise<Float32Array> =>
    clutter.background.weigh(await windowsAt(half, PART, parts));
  const even = await termsOf(backend, clutter, half, dense, wanted);
  const terms = even.map((term) => ({ ...term, channel: 2 * term.channel }));
  const sparse = { rows: half.rows, columns: half.columns, terms, shrink: 2 } as const;
  return { ...shares, ...(await denseOf(weights)), sparse };
}
