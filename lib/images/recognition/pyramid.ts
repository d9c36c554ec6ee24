// An image as a classifier sees it: each part's best score in the whole, in each quarter, and in
// each sixteenth.
import type { Backend } from '../kernels/backend.js';
import type { Anchors, Cells, Maps, Matchers } from '../kernels/types.js';
import { PART } from './background.js';

const FINEST = 4;
export const REGIONS = 1 + 4 + 16;

/** Anchors for a part at every cell, the size of the squares that they are pooled in, and each square's sixteenth. */
export function layoutOf({ rows, columns }: Cells): {
  anchors: Anchors;
  pool: number;
  sixteenths: Int32Array;
} {
  const pool = Math.max(1, Math.round(Math.min(rows, columns) / FINEST));
  const [down, across] = [rows, columns].map((cells) => Math.max(FINEST, Math.round(cells / pool)));
  const start = (cells: number, squares: number): number => ((cells - squares * pool) >> 1) - (PART >> 1);
  const sixteenths = new Int32Array(down * across).map(
    (_, i) =>
      FINEST * Math.floor((FINEST * (Math.floor(i / across) + 0.5)) / down) +
      Math.floor((FINEST * ((i % across) + 0.5)) / across),
  );
  return {
    anchors: {
      top: start(rows, down),
      left: start(columns, across),
      height: down * pool,
      width: across * pool,
    },
    pool,
    sixteenths,
  };
}

/** Image x part x region. */
export async function pyramidsOf(backend: Backend, maps: Maps, parts: Matchers): Promise<Float32Array> {
  const { anchors, pool, sixteenths } = layoutOf(maps);
  const quarters = sixteenths.map((cell) => 1 + 2 * (cell >> 3) + ((cell >> 1) & 1));
  const squares = await backend.scan(maps, parts, anchors, pool);
  const pyramids = new Float32Array((squares.length / sixteenths.length) * REGIONS).fill(-Infinity);
  for (let first = 0, at = 0; first < pyramids.length; first += REGIONS) {
    for (let i = 0; i < sixteenths.length; i++) {
      const score = squares[at++];
      if (score > pyramids[first]) pyramids[first] = score;
      if (score > pyramids[first + quarters[i]]) pyramids[first + quarters[i]] = score;
      if (score > pyramids[first + 5 + sixteenths[i]]) pyramids[first + 5 + sixteenths[i]] = score;
    }
  }
  return pyramids;
}
