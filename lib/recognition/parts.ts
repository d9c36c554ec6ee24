// A codebook of parts by hard EM. Each patch of each image goes to the part and position that score
// best there, and each part is then fitted to the mean of the windows that it won.
import type { Backend } from '../backend/backend.js';
import type { Maps } from '../backend/types.js';
import { addTo, range, rows } from '../core/arrays.js';
import type { Draws } from '../core/draws.js';
import type { RunOptions } from '../core/options.js';
import { runs } from '../core/tasks.js';
import { Background, PART, PART_SIZE, randomPlaces } from './background.js';
import { countOf, mapsOf, windowsAt, type Place } from './features.js';
import { pack, type Matcher } from './matchers.js';

const ROUNDS = 3;
const TERMS = 80;
/** A patch's side, in anchors. */
const PATCH = 4;
const RIDGE = 1;
/** Scores that are held at once. */
const RUN_SCORES = 2 ** 22;

export interface Match extends Place {
  score: number;
}

export interface Parts {
  /** Each scores about 1 in deviation on any window. */
  matchers: Matcher[];
  /** For each part, the windows that it won. */
  matches: Match[][];
}

async function assign(
  backend: Backend,
  maps: Maps,
  matchers: readonly Matcher[],
  signal?: AbortSignal,
): Promise<Match[][]> {
  const [height, width] = [maps.rows - PART + 1, maps.columns - PART + 1];
  const [size, across] = [height * width, Math.ceil(width / PATCH)];
  const packed = pack(matchers);
  const matches = matchers.map((): Match[] => []);
  for (const [first, end] of runs(countOf(maps), RUN_SCORES / size / matchers.length, signal)) {
    const all = await backend.scan(mapsOf(maps, first, end), packed, { top: 0, left: 0, height, width });
    for (const [i, scores] of rows(all, size * matchers.length).entries()) {
      const [best, winners] = [scores.slice(0, size), new Int32Array(size)];
      for (let part = 1, at = size; part < matchers.length; part++) {
        for (let anchor = 0; anchor < size; anchor++, at++) {
          if (scores[at] <= best[anchor]) continue;
          best[anchor] = scores[at];
          winners[anchor] = part;
        }
      }
      const peaks = new Map<number, number>();
      for (let anchor = 0; anchor < size; anchor++) {
        const patch = Math.floor(anchor / width / PATCH) * across + Math.floor((anchor % width) / PATCH);
        if (best[anchor] >= best[peaks.get(patch) ?? anchor]) peaks.set(patch, anchor);
      }
      for (const anchor of peaks.values()) {
        matches[winners[anchor]].push({
          image: first + i,
          row: Math.floor(anchor / width),
          column: anchor % width,
          score: best[anchor],
        });
      }
    }
  }
  return matches;
}

export async function learnParts(
  backend: Backend,
  maps: Maps,
  count: number,
  draws: Draws,
  { signal, onProgress }: RunOptions,
): Promise<Parts> {
  const background = await Background.of(backend, maps, draws, { ridge: RIDGE, level: 0 });
  let parts: Parts = { matchers: [], matches: range(count).map(() => []) };
  for (let round = 0; round < ROUNDS; round++) {
    // A part that won nothing starts again from one window.
    const means = new Float32Array(count * PART_SIZE);
    for (const [part, mean] of rows(means, PART_SIZE).entries()) {
      const places =
        parts.matches[part].length > 0 ? parts.matches[part] : randomPlaces(maps, PART, 1, draws);
      for (const place of places) addTo(mean, windowsAt(maps, PART, [place]), 1 / places.length);
    }
    const matchers = (await background.select(await background.weigh(means), TERMS)).map((matcher) => {
      const gain = 1 / (Math.sqrt(background.varianceOf(matcher)) || 1);
      return matcher.map((term) => ({ ...term, weight: Math.fround(term.weight * gain) }));
    });
    parts = { matchers, matches: await assign(backend, maps, matchers, signal) };
    onProgress?.({ stage: 'parts', done: round + 1, total: ROUNDS });
  }
  return parts;
}
