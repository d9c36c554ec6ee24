// The codebook that `train` learns. It has three layers, whose mistakes differ: Gabor features at
// two sizes, and the pixels of a thumbnail, which bring the polarity and colour that the features are blind to.
import { addTo, argmax, dot, range, rows, spreadOf } from '../../../core/arrays.js';
import { Draws } from '../../../core/draws.js';
import { mapFew } from '../../../core/map-few.js';
import type { Archive } from '../../../files/archive.js';
import type { NdArray } from '../../../files/npy.js';
import { standardize, VARIANCE } from '../../frame/stack.js';
import { fewOf, planesOf, type ImageSource, type Raster, type Size } from '../../image.js';
import { resize } from '../../kernels/resize.js';
import { STRIDE, type Cells, type Maps } from '../../kernels/types.js';
import { evenOrientations, mirrorEvenChannel } from '../coarse.js';
import type { Extractor } from '../extractor.js';
import { CHANNELS } from '../features.js';
import { termAt, type Matcher } from '../matchers.js';
import { boxAt } from '../warp.js';
import { windowSize, type WindowShape } from '../whitening.js';
import type { Codebook, Encoded, Spot } from './codebook.js';
import { Layer, placesOf, REGIONS } from './layer.js';

// These were chosen on the training half of the animal faces, each image left out in turn.
const WAVELETS: WindowShape = {
  side: 6,
  channels: CHANNELS / 2,
  dimensions: 80,
  mirrorChannel: mirrorEvenChannel,
};
const GREY: WindowShape = { side: 10, channels: 1, dimensions: 40, mirrorChannel: (channel) => channel };
const COLOUR: WindowShape = { ...GREY, channels: 3, dimensions: 48 };
/** The sizes of the second layer's image and of the thumbnail, as shares of the first's. */
const MEDIUM = 0.64;
const THUMBNAIL = 0.32;
/** A block has one window each way for so many pixels of the image's longer side, and at least two. */
const PIXELS_A_WINDOW = 50;
/** The wavelets in a part's sketch. */
const STROKES = 40;
const LAYERS = 3;

const shapesOf = (colour: boolean): WindowShape[] => [WAVELETS, WAVELETS, colour ? COLOUR : GREY];

function scaled({ width, height }: Size, share: number, step: number): Size {
  const side = (pixels: number): number => step * Math.round((share * pixels) / step);
  return { width: side(width), height: side(height) };
}

/** An image as the layers take it. */
export interface Prepared {
  /** Standardised, at the codebook's size. */
  grey: Raster;
  /** The grey plane, and then Cb and Cr if there are any. */
  thumbnail: Float32Array[];
}

export function prepare(
  images: readonly ImageSource[],
  size: Size,
  first: number,
  signal?: AbortSignal,
): Promise<Prepared[]> {
  const small = scaled(size, THUMBNAIL, 1);
  const one = async (image: ImageSource, i: number): Promise<Prepared> => {
    const { data, chroma } = await planesOf(image, first + i);
    const resized = await resize(data, image, size);
    const grey = { ...size, data: await standardize(resized, new Float32Array(resized.length)) };
    const thumbnail = [await resize(grey.data, size, small)];
    if (!chroma) return { grey, thumbnail };
    const colours = await Promise.all(rows(chroma, data.length).map((plane) => resize(plane, image, small)));
    // Colour is scaled with the grey, unless that is so flat that the colour would swamp it.
    const strength = Math.sqrt(Math.max(...colours.map((plane) => dot(plane, plane) / plane.length)));
    const gain = Math.sqrt(VARIANCE) / (Math.max(spreadOf(resized)[1], strength) || 1);
    return { grey, thumbnail: [...thumbnail, ...colours.map((plane) => plane.map((value) => value * gain))] };
  };
  return mapFew(images, one, signal, fewOf(images));
}

export const contrastOf = ({ thumbnail }: Prepared): number =>
  thumbnail.reduce((total, plane) => total + spreadOf(plane)[1] ** 2, 0) / VARIANCE;

/** The maps that a layer's windows are cut from. */
async function mapsFor(
  extractor: Extractor,
  layer: number,
  { channels }: WindowShape,
  images: readonly Prepared[],
): Promise<Maps> {
  const { width, height } = images[0].grey;
  const size = { width, height };
  if (layer < LAYERS - 1) {
    const cuttings = images.map(({ grey }) => ({ image: grey, boxes: [boxAt(0, 0, size)] }));
    return evenOrientations(
      await extractor.ofBoxes(cuttings, layer === 0 ? size : scaled(size, MEDIUM, STRIDE)),
    );
  }
  const small = scaled(size, THUMBNAIL, 1);
  const data = new Float32Array(images.length * small.width * small.height * channels);
  for (const [i, own] of rows(data, data.length / images.length).entries()) {
    for (const [channel, plane] of images[i].thumbnail.slice(0, channels).entries()) {
      for (let pixel = 0; pixel < plane.length; pixel++) own[pixel * channels + channel] = plane[pixel];
    }
  }
  return { rows: small.height, columns: small.width, channels, data };
}

export class Layers implements Codebook {
  readonly parts: number;
  readonly regions = REGIONS;
  readonly isUnit = true;
  readonly sketchSize = { width: WAVELETS.side * STRIDE, height: WAVELETS.side * STRIDE };
  readonly #pool: number;

  private constructor(
    readonly size: Size,
    /** With fewer parts than layers, the last are left out. */
    private readonly layers: readonly Layer[],
  ) {
    this.parts = layers.reduce((total, { count }) => total + count, 0);
    this.#pool = Math.max(2, Math.round(Math.max(size.width, size.height) / PIXELS_A_WINDOW));
  }

  /** On a codebook that was just learned: the image of the sample that each part was cut from. */
  get sources(): number[] {
    return this.layers.flatMap(({ sources }) => sources);
  }

  /** From a sample of the images. It uses colour if any of them has some. */
  static async learn(
    extractor: Extractor,
    sample: readonly Prepared[],
    parts: number,
    draws: Draws,
  ): Promise<Layers> {
    const shapes = shapesOf(sample.some(({ thumbnail }) => thumbnail.length > 1)).slice(0, parts);
    const learned = shapes.map(async (shape, i) => {
      const own = new Draws(draws.below(2 ** 32));
      const count = Math.floor((parts + LAYERS - 1 - i) / LAYERS);
      return Layer.learn(extractor.backend, shape, await mapsFor(extractor, i, shape, sample), count, own);
    });
    const { width, height } = sample[0].grey;
    return new Layers({ width, height }, await Promise.all(learned));
  }

  static read(archive: Archive, size: Size): Layers {
    const last = `projection${LAYERS - 1}`;
    const colour =
      archive.has(last) && archive.floats(last, [-1, -1]).length > GREY.dimensions * windowSize(GREY);
    const present = shapesOf(colour).filter((_, i) => i === 0 || archive.has(`projection${i}`));
    const layers = present.map(
      (shape, i) =>
        new Layer(
          shape,
          archive.floats(`projection${i}`, [shape.dimensions, windowSize(shape)]),
          archive.floats(`parts${i}`, [2, -1, shape.dimensions]),
        ),
    );
    return new Layers(size, layers);
  }

  entries(): Record<string, NdArray> {
    return Object.fromEntries(
      this.layers.flatMap(({ shape, projection, parts, count }, i) => [
        [`projection${i}`, { data: projection, shape: [shape.dimensions, windowSize(shape)] }],
        [`parts${i}`, { data: parts, shape: [2, count, shape.dimensions] }],
      ]),
    );
  }

  async encode(
    extractor: Extractor,
    images: readonly ImageSource[],
    first: number,
    mirror: boolean,
  ): Promise<Encoded> {
    const length = images.length * this.parts * REGIONS;
    const views = range(mirror ? 2 : 1).map(() => new Float32Array(length));
    const prepared = await prepare(images, this.size, first, extractor.signal);
    const locate = await this.encodeInto(extractor, prepared, views);
    return { plain: views[0], mirror: views.at(1), contrasts: prepared.map(contrastOf), locate };
  }

  /** Fills one array of image x part x region for the images, and perhaps a second for their mirror images. */
  async encodeInto(
    extractor: Extractor,
    images: readonly Prepared[],
    views: readonly Float32Array[],
  ): Promise<Encoded['locate']> {
    const { backend } = extractor;
    const described: { cells: Cells; descriptors: Float32Array[] }[] = [];
    let start = 0;
    for (const [i, layer] of this.layers.entries()) {
      const maps = await mapsFor(extractor, i, layer.shape, images);
      const descriptors = await layer.describe(backend, maps, this.#pool);
      const outs = views.map((view) => rows(view, this.parts * REGIONS).map((row) => row.subarray(start)));
      await layer.pool(backend, descriptors, this.#pool, outs);
      start += layer.count * REGIONS;
      described.push({ cells: maps, descriptors: rows(descriptors, descriptors.length / images.length) });
    }
    const spotOf = (image: number, part: number): Spot => {
      const { layer, direction } = this.#find(part);
      const { side, dimensions } = this.layers[layer].shape;
      const { cells, descriptors } = described[layer];
      const best = argmax(rows(descriptors[image], dimensions).map((window) => dot(window, direction)));
      const { row, column } = placesOf(cells, side, this.#pool)[best];
      return {
        x: (column + side / 2) / cells.columns,
        y: (row + side / 2) / cells.rows,
        width: side / cells.columns,
        height: side / cells.rows,
      };
    };
    return (image, parts) => Promise.resolve(parts.map((part) => spotOf(image, part)));
  }

  termsOf(part: number): Matcher {
    const { layer, direction } = this.#find(part);
    const { shape, projection } = this.layers[layer];
    if (shape !== WAVELETS) return [];
    const weights = new Float32Array(windowSize(shape));
    for (const [k, line] of rows(projection, weights.length).entries()) addTo(weights, line, direction[k]);
    const strongest = range(weights.length)
      .sort((a, b) => weights[b] - weights[a])
      .slice(0, STROKES);
    return strongest
      .map((place) => termAt(place, shape.side, shape.channels, weights[place]))
      .map((term) => ({ ...term, channel: 2 * term.channel }));
  }

  #find(part: number): { layer: number; direction: Float32Array } {
    let layer = 0;
    while (part >= this.layers[layer].count) part -= this.layers[layer++].count;
    const { parts, shape } = this.layers[layer];
    return { layer, direction: parts.subarray(part * shape.dimensions, (part + 1) * shape.dimensions) };
  }
}
