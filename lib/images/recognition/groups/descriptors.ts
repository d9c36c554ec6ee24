// Windows of features in a few whitened coordinates, at unit length. A part's template is then a
// direction, and even one example makes a fair one.
import { range, rows } from '../../../core/arrays.js';
import type { Draws } from '../../../core/draws.js';
import { mapFew } from '../../../core/map-few.js';
import { Scratch } from '../../../core/scratch.js';
import type { Backend } from '../../kernels/backend.js';
import type { Cells, Maps } from '../../kernels/types.js';
import { randomPlaces } from '../background.js';
import { evenOrientations, mirrorEvenChannel } from '../coarse.js';
import { CHANNELS, countOf, mapsOf, turnedChannel, volumeOf, windowsAt } from '../features.js';
import { descriptorsOf, mirrorWindows, whitening, windowSize, type WindowShape } from '../whitening.js';

/** How a mixture describes an image, and how its parts lie on that. */
export interface Recipe extends WindowShape {
  /** Cells from one window to the next. */
  stride: number;
  /** In windows: how far a part may slide, and the least distance between the parts' homes. */
  slide: number;
  spacing: number;
}

/** Chosen on random groups of the animal faces' training half. */
export const RECIPE: Recipe = {
  side: 7,
  channels: CHANNELS / 2,
  dimensions: 96,
  mirrorChannel: mirrorEvenChannel,
  stride: 2,
  slide: 1,
  spacing: 1,
};

/** That of files in format 1. */
export const FIRST_RECIPE: Recipe = {
  side: 7,
  channels: CHANNELS,
  dimensions: 128,
  mirrorChannel: (channel) => turnedChannel(channel, true),
  stride: 1,
  slide: 3,
  spacing: 3,
};

const SAMPLES = 3000;

const channelsFor = ({ channels }: Recipe, maps: Maps): Maps =>
  channels === CHANNELS ? maps : evenOrientations(maps);

/** Dimension x window. */
export async function learnProjection(
  backend: Backend,
  recipe: Recipe,
  maps: Maps,
  draws: Draws,
): Promise<Float32Array> {
  const places = randomPlaces(maps, recipe.side, SAMPLES, draws);
  return whitening(backend, recipe, await windowsAt(channelsFor(recipe, maps), recipe.side, places), draws);
}

/** The windows that an image of some cells has. */
export const gridOf = ({ stride }: Recipe, { rows: down, columns }: Cells): Cells => ({
  rows: Math.ceil(down / stride),
  columns: Math.ceil(columns / stride),
});

/** Maps of the windows' descriptors: for each image, and then for its mirror image. */
export async function describe(
  backend: Backend,
  recipe: Recipe,
  maps: Maps,
  projection: Float32Array,
  signal?: AbortSignal,
): Promise<Maps> {
  const { side, stride, dimensions } = recipe;
  const grid = { ...gridOf(recipe, maps), channels: dimensions };
  const places = range(grid.rows * grid.columns).map((cell) => ({
    image: 0,
    row: stride * Math.floor(cell / grid.columns) - (side >> 1),
    column: stride * (cell % grid.columns) - (side >> 1),
  }));
  const data = new Float32Array(2 * countOf(maps) * volumeOf(grid));
  // A mirror image's windows are the image's own at the opposite places, seen through a mirrored projection.
  const opposite = places.map((place) => ({ ...place, column: maps.columns - side - place.column }));
  // Each view has its own arrays, so that the places where its windows overhang the maps stay 0.
  const views = [
    { places, projection, scratch: new Scratch() },
    { places: opposite, projection: mirrorWindows(recipe, projection), scratch: new Scratch() },
  ];
  const describeImage = async (out: Float32Array, image: number): Promise<void> => {
    const own = channelsFor(recipe, mapsOf(maps, image));
    for (const [i, view] of views.entries()) {
      await view.scratch.lend(places.length * windowSize(recipe), async (windows) => {
        await windowsAt(own, side, view.places, windows);
        out.set(await descriptorsOf(backend, recipe, view.projection, windows), i * volumeOf(grid));
      });
    }
  };
  await mapFew(rows(data, 2 * volumeOf(grid)), describeImage, signal, 4);
  return { ...grid, data };
}
