// What the kinds of image model have in common.
import type { RunOptions } from '../../core/options.js';
import { writeBytes } from '../../files/files.js';
import type { NdArray } from '../../files/npy.js';
import { zipArrays } from '../../files/npz.js';
import { StoredModel } from '../../files/stored-model.js';
import type { Image, ImageSource } from '../image.js';
import type { DetectOptions, Found } from './recognisers/detect.js';

export interface SampleOptions extends RunOptions {
  /** Default 16. A sample does not depend on how many are drawn with it. */
  count?: number;
  /** Default true. False saves the time and memory of each sample's `picture`. */
  pictures?: boolean;
  /** Default true. False leaves each sample in the template's frame, where the wavelets lie. */
  warp?: boolean;
}

export interface Sample extends Image {
  /** The sample without its white noise, in the polarity of the training images. */
  picture?: Uint8ClampedArray;
  /** From a model that has colour, the same as red, green and blue for each pixel. */
  colourPicture?: Uint8ClampedArray;
  /** The mean probability with which its chain's proposals were accepted. */
  acceptance: number;
}

export interface Labelled {
  file: string;
  label: string;
  score: number;
}

/** A model whose wavelets can be drawn. */
export abstract class SketchedModel extends StoredModel {
  /** A line drawing of the wavelets, as a PNG file's bytes. One template is about `side` pixels long, 512 by default. */
  abstract sketch(options?: { side?: number }): Promise<Uint8Array>;

  async saveSketch(path: string): Promise<void> {
    await writeBytes(path, await this.sketch());
  }
}

/** A model that draws new images and finds its pattern in others. */
export abstract class GenerativeModel extends SketchedModel {
  abstract sample(options?: SampleOptions): Promise<Sample[]>;

  /** The model spelled out, for use elsewhere. */
  abstract arrays(): Promise<Record<string, NdArray>>;

  /** Finds the pattern at any position, and at the sizes and angles that the options allow. */
  async detect(images: readonly ImageSource[], options: DetectOptions = {}): Promise<Found[]> {
    const { detectWith } = await import('./recognisers/detect.js');
    return (await detectWith([this], images, options))[0];
  }

  async saveArrays(path: string): Promise<void> {
    await writeBytes(path, await zipArrays(await this.arrays()));
  }
}
