// Windows of features in a few whitened coordinates, at unit length. A part's template is then a
// direction, and even one example makes a fair one.
import { addTo, range, rows, spreadOf, toUnit } from '../../../core/arrays.js';
import type { Draws } from '../../../core/draws.js';
import { statsOf } from '../../../core/stats.js';
import { breathe } from '../../../core/tasks.js';
import { normals, orthonormal, rowProducts, times } from '../../kernels/algebra.js';
import type { Backend } from '../../kernels/backend.js';
import type { Maps } from '../../kernels/types.js';
import { randomPlaces } from '../background.js';
import { CHANNELS, countOf, windowsAt } from '../features.js';

/** A window's side, in cells. */
const WINDOW = 7;
export const WINDOW_SIZE = WINDOW * WINDOW * CHANNELS;
export const DIMENSIONS = 128;
const SAMPLES = 6000;

/** Dimension x window: whitens the leading subspace of random windows, found by power iteration. */
export async function learnProjection(backend: Backend, maps: Maps, draws: Draws): Promise<Float32Array> {
  const windows = await windowsAt(maps, WINDOW, randomPlaces(maps, WINDOW, SAMPLES, draws));
  const ridge = (await statsOf(windows)).energy / WINDOW_SIZE + 1;
  const spread = async (vectors: Float32Array): Promise<Float32Array> => {
    const product = await times(
      backend,
      await rowProducts(backend, vectors, windows, WINDOW_SIZE),
      windows,
      SAMPLES,
    );
    addTo(product, vectors, ridge);
    return product;
  };
  let vectors = await normals(draws, DIMENSIONS * WINDOW_SIZE);
  for (let round = 0; round < 5; round++)
    vectors = await orthonormal(backend, await spread(vectors), WINDOW_SIZE);
  const projection = await orthonormal(backend, vectors, WINDOW_SIZE, await spread(vectors));
  // It is most of a mixture's file, and packs to a quarter once it is rounded.
  const step = 2 ** Math.round(Math.log2(spreadOf(projection)[1] / 16));
  return projection.map((value) => step * Math.round(value / step));
}

/** Maps of the window that is centred on each cell. */
export async function describe(
  backend: Backend,
  maps: Maps,
  projection: Float32Array,
  signal?: AbortSignal,
): Promise<Maps> {
  const volume = maps.rows * maps.columns * DIMENSIONS;
  const data = new Float32Array(countOf(maps) * volume);
  const windows = new Float32Array(maps.rows * maps.columns * WINDOW_SIZE);
  for (const image of range(countOf(maps))) {
    await breathe(signal);
    const places = range(maps.rows * maps.columns).map((cell) => ({
      image,
      row: Math.floor(cell / maps.columns) - (WINDOW >> 1),
      column: (cell % maps.columns) - (WINDOW >> 1),
    }));
    const vectors = await rowProducts(
      backend,
      await windowsAt(maps, WINDOW, places, windows),
      projection,
      WINDOW_SIZE,
    );
    rows(vectors, DIMENSIONS).forEach(toUnit);
    data.set(vectors, image * volume);
  }
  return { ...maps, channels: DIMENSIONS, data };
}
