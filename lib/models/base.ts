// What can be asked of any model file. Each kind answers what it can, and refuses the rest by name.
import { describe, UsageError } from '../core/errors.js';
import type { Image, ImageSource } from '../core/image.js';
import { isList, type RunOptions } from '../core/options.js';
import { writeBytes } from '../io/files.js';
import type { NdArray } from '../io/npy.js';
import { zipArrays } from '../io/npz.js';
import type { DetectOptions, Found } from './detect.js';
import type { Encoding } from './encoding.js';
import type { Restoration, RestoreOptions } from './restore.js';

export interface SampleOptions extends RunOptions {
  /** Default 16. A sample does not depend on how many are drawn with it. */
  count?: number;
  /** Default true. False saves the time and memory of each sample's `picture`. */
  pictures?: boolean;
}

export interface Sample extends Image {
  /** The sample without its white noise, in the polarity of the training images. */
  picture?: Uint8ClampedArray;
  /** The mean probability with which its chain's proposals were accepted. */
  acceptance: number;
}

export interface Labelled {
  file: string;
  label: string;
  score: number;
}

export abstract class BaseModel {
  abstract readonly kind: string;

  abstract describe(): { kind: string; formatVersion: number };
  abstract toBytes(): Promise<Uint8Array>;

  sample(_options?: SampleOptions): Promise<Sample[]> {
    return this.#refuse('sample', 'learn, cluster or codebook');
  }

  score(_images: readonly ImageSource[], _options?: RunOptions): Promise<number[]> {
    return this.#refuse('score', 'learn');
  }

  detect(_images: readonly ImageSource[], _options?: DetectOptions): Promise<Found[]> {
    return this.#refuse('detect', 'learn, cluster or codebook');
  }

  encode(_images: readonly ImageSource[], _options?: RunOptions): Promise<Encoding[]> {
    return this.#refuse('encode', 'learn, without the dense option');
  }

  restore(_image: ImageSource, _mask: ImageSource, _options?: RestoreOptions): Promise<Restoration> {
    return this.#refuse('restore', 'learn, without the dense option');
  }

  classify(_images: readonly ImageSource[], _options?: RunOptions): Promise<Labelled[]> {
    return this.#refuse('classify', 'train or cluster');
  }

  /** A line drawing of the wavelets, as a PNG file's bytes. One template is about `side` pixels long, 512 by default. */
  sketch(_options?: { side?: number }): Promise<Uint8Array> {
    return this.#refuse('a sketch', 'learn, cluster, codebook or train');
  }

  /** The model spelled out, for use elsewhere. */
  arrays(): Promise<Record<string, NdArray>> {
    return this.#refuse('writing arrays', 'learn, cluster or codebook');
  }

  async save(path: string): Promise<void> {
    await writeBytes(path, await this.toBytes());
  }

  async saveSketch(path: string): Promise<void> {
    await writeBytes(path, await this.sketch());
  }

  async saveArrays(path: string): Promise<void> {
    await writeBytes(path, await zipArrays(await this.arrays()));
  }

  #refuse(task: string, makers: string): Promise<never> {
    return Promise.reject(
      new UsageError(`${task} needs a model from ${makers}, but this is a ${this.kind} model.`),
    );
  }
}

/** `check` returns true for a model that is of use, and otherwise lets it refuse. */
export async function checkModels(
  models: readonly BaseModel[],
  check: (model: BaseModel) => true | Promise<unknown>,
): Promise<void> {
  if (!isList(models) || !models.every((model) => model instanceof BaseModel))
    throw new UsageError(`models: expected a list of models, but got ${describe(models)}`);
  for (const model of models) await check(model);
}
