// What every kind of image model can do.
import { rows } from '../../core/arrays.js';
import { limits } from '../../core/limits.js';
import { checkRoom } from '../../core/memory.js';
import { checkOptions, flag, runShape, whole, type RunOptions } from '../../core/options.js';
import { abortable } from '../../core/tasks.js';
import { encodeArchive, entriesOf, type Archive } from '../../files/archive.js';
import type { NdArray } from '../../files/npy.js';
import { Dictionary } from '../frame/dictionary.js';
import { polarityOf, THUMBNAIL } from '../frame/polarity.js';
import type { Schedule } from '../frame/schedule.js';
import type { ImageSource } from '../image.js';
import type { Backend, DeviceArray } from '../kernels/backend.js';
import { openBackend } from '../kernels/open.js';
import type { Pattern } from '../recognition/pattern.js';
import { expose, exposureOf } from '../render/grey.js';
import { drawSketches, type Stroke } from '../render/sketch.js';
import { GenerativeModel, type Sample, type SampleOptions } from './base.js';
import { patternEntries, readPattern } from './pattern-file.js';
import { scoreWith } from './score.js';
import { settingsSchema, summarySchema, type Run, type Settings, type Summary } from './settings.js';

export const sampleShape = { ...runShape, count: whole(1, limits.samples), pictures: flag };

/** Some samples, each as a row. `structure` is what is left without white noise. */
export interface Drawn {
  images: Float32Array;
  structure?: Float32Array;
  acceptance: number[];
}

export interface ModelState {
  settings: Settings;
  summary: Summary;
  weights: Float32Array;
  observed: Float32Array;
  schedule: Schedule;
  thumbnail: Float32Array;
  pattern: Pattern;
  run?: Run;
}

export interface Description extends Settings, Summary {
  kind: string;
  formatVersion: number;
  wavelets: number;
  weights: number;
  /** The lowest score that `detect` reports by default, if negatives have set it. */
  threshold: number | null;
}

export function readCommon(archive: Archive): Omit<ModelState, 'weights' | 'observed'> {
  const schedule = archive.floats('schedule', [-1, 3]);
  const valid = ([beta, angle, steps]: Float32Array): boolean =>
    beta >= 0 &&
    beta <= 1 &&
    angle > 0 &&
    angle < 2 &&
    Number.isInteger(steps) &&
    steps >= 1 &&
    steps <= limits.leapfrogSteps;
  if (schedule.length > 3 * limits.iterations || !rows(schedule, 3).every(valid))
    throw archive.damaged('schedule is not valid');
  const settings = archive.json('settings', settingsSchema);
  return {
    settings,
    pattern: readPattern(archive, settings.sourceSize),
    summary: archive.json('summary', summarySchema),
    thumbnail: archive.floats('thumbnail', [THUMBNAIL, THUMBNAIL]),
    schedule,
  };
}

export abstract class ImageModel extends GenerativeModel {
  readonly settings: Readonly<Settings>;
  readonly summary: Readonly<Summary>;
  /** Lambda. */
  readonly weights: Float32Array;
  /** The training images' mean absolute responses. */
  readonly observed: Float32Array;
  /** Present on a model that was just learned. */
  readonly run?: Run;
  protected readonly dictionary: Dictionary;
  protected readonly schedule: Schedule;
  protected readonly thumbnail: Float32Array;
  /** @internal */
  readonly pattern: Pattern;

  protected constructor(state: ModelState) {
    super();
    this.settings = state.settings;
    this.summary = state.summary;
    this.weights = state.weights;
    this.observed = state.observed;
    this.run = state.run;
    this.schedule = state.schedule;
    this.thumbnail = state.thumbnail;
    this.pattern = state.pattern;
    this.dictionary = new Dictionary(state.settings);
  }

  protected abstract get waveletCount(): number;
  protected abstract stored(): Record<string, NdArray>;
  /** @internal */
  abstract strokes(): Promise<Stroke[]>;
  /** @internal The sketch as it lies in an image of the template's size. */
  abstract strokesIn(backend: Backend, image: Float32Array): Promise<Stroke[]>;
  protected abstract draw(backend: Backend, options: SampleOptions & { count: number }): AsyncIterable<Drawn>;
  /** @internal */
  abstract scoreStack(backend: Backend, images: DeviceArray): Promise<number[]>;

  describe(): Description {
    const counts = { wavelets: this.waveletCount, weights: this.weights.length };
    return {
      kind: this.kind,
      formatVersion: this.formatVersion,
      ...counts,
      ...this.settings,
      ...this.summary,
      threshold: 'threshold' in this.pattern ? this.pattern.threshold : null,
    };
  }

  /** Draws new images, by annealing from white noise. */
  async sample(options: SampleOptions = {}): Promise<Sample[]> {
    checkOptions(sampleShape, options);
    const { count = 16, pictures = true, onProgress } = options;
    const { size } = this.settings;
    const pixels = size.width * size.height;
    checkRoom(`${count} samples`, count * pixels, 2.5);
    return abortable(options.signal, async () => {
      const samples: Sample[] = [];
      for await (const drawn of this.draw(await openBackend(options), { ...options, count, pictures })) {
        const structures = drawn.structure && rows(drawn.structure, pixels);
        for (const [i, data] of rows(drawn.images, pixels).entries()) {
          const picture = structures && { picture: await this.#picture(structures[i]) };
          samples.push({
            name: `sample ${samples.length}`,
            ...size,
            data,
            acceptance: drawn.acceptance[i],
            ...picture,
          });
        }
        onProgress?.({ stage: 'sample', done: samples.length, total: count });
      }
      return samples;
    });
  }

  /** Weighted pooled responses minus log Z. With a shift of 0, the log-likelihood ratio against white noise. */
  async score(images: readonly ImageSource[], options: RunOptions = {}): Promise<number[]> {
    return (await scoreWith([this], images, options))[0];
  }

  async sketch({ side }: { side?: number } = {}): Promise<Uint8Array> {
    return drawSketches([await this.strokes()], this.settings.size, side);
  }

  /** @internal */
  entries(): Record<string, NdArray> {
    return entriesOf(this.settings, this.summary, {
      ...this.stored(),
      ...patternEntries(this.pattern),
      schedule: { data: this.schedule, shape: [this.schedule.length / 3, 3] },
      thumbnail: { data: this.thumbnail, shape: [THUMBNAIL, THUMBNAIL] },
    });
  }

  toBytes(): Promise<Uint8Array> {
    return encodeArchive(this.kind, this.settings, this.summary, this.entries());
  }

  #picture(structure: Float32Array): Promise<Uint8ClampedArray> {
    const { centre, gain } = exposureOf(structure);
    return expose(structure, {
      centre,
      gain: gain * polarityOf(structure, this.settings.size, this.thumbnail),
    });
  }
}
