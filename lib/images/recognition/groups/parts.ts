// A codebook of parts by hard EM. Each patch of each image goes to the part and position that score
// best there, and each part is then fitted to the mean of the windows that it won.
import { addTo, range, rows } from '../../../core/arrays.js';
import type { Draws } from '../../../core/draws.js';
import { mapFew } from '../../../core/map-few.js';
import type { RunOptions } from '../../../core/options.js';
import { breathe, runs } from '../../../core/tasks.js';
import type { Size } from '../../image.js';
import type { Backend } from '../../kernels/backend.js';
import type { Maps } from '../../kernels/types.js';
import { Background, PART, PART_SIZE, randomPlaces } from '../background.js';
import { countOf, mapsOf, windowsAt, type Place } from '../features.js';
import { pack, type Matcher } from '../matchers.js';

const ROUNDS = 3;
const TERMS = 80;
/** A patch's side, in anchors. */
const PATCH = 4;
const RIDGE = 1;
/** Scores that are held at once. */
const RUN_SCORES = 2 ** 20;

export interface Match extends Place {
  score: number;
}

/** The anchor in a patch where a part scores best. */
function bestIn(maps: Maps, part: Matcher, patch: Place, anchors: Size): Match {
  const offsets = part.map(
    ({ channel, row, column }) => (row * maps.columns + column) * maps.channels + channel,
  );
  let best = { ...patch, score: -Infinity };
  for (let row = patch.row; row < Math.min(patch.row + PATCH, anchors.height); row++) {
    for (let column = patch.column; column < Math.min(patch.column + PATCH, anchors.width); column++) {
      const first = ((patch.image * maps.rows + row) * maps.columns + column) * maps.channels;
      let score = 0;
      for (let i = 0; i < part.length; i++) score += part[i].weight * maps.data[first + offsets[i]];
      if (score > best.score) best = { image: patch.image, row, column, score };
    }
  }
  return best;
}

/** For each part, the windows that it wins. */
export async function assign(
  backend: Backend,
  maps: Maps,
  matchers: readonly Matcher[],
  signal?: AbortSignal,
): Promise<Match[][]> {
  const anchors = { top: 0, left: 0, height: maps.rows - PART + 1, width: maps.columns - PART + 1 };
  const across = Math.ceil(anchors.width / PATCH);
  const patches = across * Math.ceil(anchors.height / PATCH);
  const packed = pack(matchers);
  const matches = matchers.map((): Match[] => []);
  for (const [first, end] of runs(countOf(maps), RUN_SCORES / patches / matchers.length, signal)) {
    const all = await backend.scan(mapsOf(maps, first, end), packed, anchors, PATCH);
    for (const [i, scores] of rows(all, patches * matchers.length).entries()) {
      await breathe(signal);
      for (let patch = 0; patch < patches; patch++) {
        let winner = 0;
        for (let part = 1; part < matchers.length; part++)
          if (scores[part * patches + patch] > scores[winner * patches + patch]) winner = part;
        const corner = {
          image: first + i,
          row: PATCH * Math.floor(patch / across),
          column: PATCH * (patch % across),
        };
        matches[winner].push(bestIn(maps, matchers[winner], corner, anchors));
      }
    }
  }
  return matches;
}

/** Each scores about 1 in deviation on any window. */
export async function learnParts(
  backend: Backend,
  maps: Maps,
  count: number,
  draws: Draws,
  { signal, onProgress }: RunOptions,
): Promise<Matcher[]> {
  const background = await Background.of(backend, maps, draws, { ridge: RIDGE, level: 0 });
  let matches = range(count).map((): Match[] => []);
  for (let round = 1; ; round++) {
    // A part that won nothing starts again from one window.
    const means = new Float32Array(count * PART_SIZE);
    for (const [part, mean] of rows(means, PART_SIZE).entries()) {
      const places = matches[part].length > 0 ? matches[part] : randomPlaces(maps, PART, 1, draws);
      for (const [first, end] of runs(places.length, 64, signal)) {
        for (const window of rows(await windowsAt(maps, PART, places.slice(first, end)), PART_SIZE))
          addTo(mean, window, 1 / places.length);
      }
    }
    const matchers = await mapFew(
      await background.select(await background.weigh(means), TERMS),
      (matcher) => {
        const gain = 1 / (Math.sqrt(background.varianceOf(matcher)) || 1);
        return matcher.map((term) => ({ ...term, weight: Math.fround(term.weight * gain) }));
      },
      signal,
    );
    onProgress?.({ stage: 'parts', done: round, total: ROUNDS });
    if (round === ROUNDS) return matchers;
    matches = await assign(backend, maps, matchers, signal);
  }
}
