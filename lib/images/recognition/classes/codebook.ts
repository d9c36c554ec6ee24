// How a classifier sees an image: by how well each of many small parts matches, in each of a few regions.
import type { NdArray } from '../../../files/npy.js';
import type { ImageSource, Size } from '../../image.js';
import type { Extractor } from '../extractor.js';
import type { Matcher } from '../matchers.js';

/** A box's centre and sides, as shares of the image's sides. */
export interface Spot extends Size {
  x: number;
  y: number;
}

export interface Encoded {
  /** Image x part x region: the best scores in the images, and in their mirror images if those were asked for. */
  plain: Float32Array;
  mirror?: Float32Array;
  /** The share of each image's variance that a thumbnail keeps: little for noise, and 0 for a constant image. */
  contrasts: number[];
  /** Where some parts match best in one of the images. */
  locate(image: number, parts: readonly number[]): Promise<Spot[]>;
}

export interface Codebook {
  readonly parts: number;
  readonly regions: number;
  /** Whether the scores, once centred, are scaled to unit length. */
  readonly isUnit: boolean;
  /** The frame of a part's sketch. */
  readonly sketchSize: Size;
  /** `first` is the place of images[0] in the caller's list, for naming it. */
  encode(
    extractor: Extractor,
    images: readonly ImageSource[],
    first: number,
    mirror: boolean,
  ): Promise<Encoded>;
  /** A part's strongest wavelets, for its sketch. A part of plain pixels has none. */
  termsOf(part: number): Matcher;
  entries(): Record<string, NdArray>;
}
