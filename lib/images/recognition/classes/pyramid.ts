// The codebook of a classifier in format 1: sparse parts, and each one's best score in the whole image, in each
// quarter, and in each sixteenth.
import { argmax, isConstant, range, rows } from '../../../core/arrays.js';
import type { Archive } from '../../../files/archive.js';
import type { NdArray } from '../../../files/npy.js';
import type { ImageSource, Size } from '../../image.js';
import type { Backend } from '../../kernels/backend.js';
import { STRIDE, type Anchors, type Cells, type Maps, type Matchers } from '../../kernels/types.js';
import { PART } from '../background.js';
import type { Extractor } from '../extractor.js';
import { CHANNELS, mapsOf, mirrored, volumeOf } from '../features.js';
import { pack, unpack, type Matcher } from '../matchers.js';
import { featuresOf } from '../scenes.js';
import type { Codebook, Encoded, Spot } from './codebook.js';

const FINEST = 4;
const REGIONS = 1 + 4 + 16;

/** Anchors for a part at every cell, the size of the squares that they are pooled in, and each square's sixteenth. */
function layoutOf({ rows, columns }: Cells): {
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
async function pyramidsOf(backend: Backend, maps: Maps, parts: Matchers): Promise<Float32Array> {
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

export class SparseParts implements Codebook {
  readonly parts: number;
  readonly regions = REGIONS;
  readonly isUnit = false;
  readonly sketchSize = { width: PART * STRIDE, height: PART * STRIDE };

  private constructor(
    private readonly size: Size,
    /** Packed, since so many objects would slow every garbage collection. Each has as many terms. */
    private readonly matchers: Matchers,
  ) {
    this.parts = matchers.starts.length - 1;
  }

  static read(archive: Archive, size: Size): SparseParts {
    const count = archive.floats('centre', [-1, REGIONS]).length / REGIONS;
    const weights = archive.floats('partWeights', [count, -1]);
    const terms = weights.length / count;
    const places = archive.integers('partWavelets', [count, terms, 3]);
    if (places.some((value, i) => value < 0 || value >= (i % 3 === 0 ? CHANNELS : PART)))
      throw archive.damaged('partWavelets is not valid');
    const starts = Int32Array.from(range(count + 1), (part) => part * terms);
    return new SparseParts(size, { terms: Int32Array.from(places), weights, starts });
  }

  entries(): Record<string, NdArray> {
    const { terms, weights, starts } = this.matchers;
    return {
      partWavelets: { data: terms, shape: [this.parts, starts[1], 3] },
      partWeights: { data: weights, shape: [this.parts, starts[1]] },
    };
  }

  async encode(
    extractor: Extractor,
    images: readonly ImageSource[],
    first: number,
    mirror: boolean,
  ): Promise<Encoded> {
    const { backend } = extractor;
    const maps = await featuresOf(extractor, images, this.size, first);
    return {
      plain: await pyramidsOf(backend, maps, this.matchers),
      mirror: mirror ? await pyramidsOf(backend, mirrored(maps), this.matchers) : undefined,
      contrasts: rows(maps.data, volumeOf(maps)).map((own) => Number(!isConstant(own))),
      locate: (image, parts) => this.#locate(backend, mapsOf(maps, image), parts),
    };
  }

  termsOf(part: number): Matcher {
    return unpack(this.matchers, part);
  }

  async #locate(backend: Backend, maps: Maps, parts: readonly number[]): Promise<Spot[]> {
    if (parts.length === 0) return [];
    const { anchors } = layoutOf(maps);
    const scores = await backend.scan(maps, pack(parts.map((part) => unpack(this.matchers, part))), anchors);
    return rows(scores, anchors.width * anchors.height)
      .map(argmax)
      .map((place) => ({
        x: (anchors.left + (place % anchors.width) + PART / 2) / maps.columns,
        y: (anchors.top + Math.floor(place / anchors.width) + PART / 2) / maps.rows,
        width: PART / maps.columns,
        height: PART / maps.rows,
      }));
  }
}
