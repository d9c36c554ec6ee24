// What every kind of image model can do.
import { rows } from '../../core/arrays.js';
import { limits } from '../../core/limits.js';
import { checkRoom } from '../../core/memory.js';
import { checkOptions, flag, runShape, whole, type RunOptions } from '../../core/options.js';
import { abortable } from '../../core/tasks.js';
import { encodeArchive, entriesOf, type Archive } from '../../files/archive.js';
import type { NdArray } from '../../files/npy.js';
import { Dictionary } from '../frame/dictionary.js';
import { THUMBNAIL } from '../frame/polarity.js';
import type { Schedule } from '../frame/schedule.js';
import type { ImageSource } from '../image.js';
import type { Backend, DeviceArray } from '../kernels/backend.js';
import { openBackend } from '../kernels/open.js';
import type { Morph } from '../morph/morph.js';
import type { Pattern } from '../recognition/pattern.js';
import { drawSketches, type Stroke } from '../render/sketch.js';
import { GenerativeModel, type Sample, type SampleOptions } from './base.js';
import { morphEntries, readMorph } from './morph-file.js';
import { patternEntries, readPattern } from './pattern-file.js';
import type { Checked, CheckOptions } from './recognisers/check.js';
import { finishSamples, morphDrawer, type Drawing, type Drawn } from './samples.js';
import type { Evaluation } from './score.js';
import { settingsSchema, summarySchema, type Run, type Settings, type Summary } from './settings.js';

export const sampleShape = { ...runShape, count: whole(1, limits.samples), pictures: flag, warp: flag };

export interface ModelState {
  settings: Settings;
  summary: Summary;
  weights: Float32Array;
  observed: Float32Array;
  schedule: Schedule;
  thumbnail: Float32Array;
  pattern: Pattern;
  morph?: Morph;
  run?: Run;
}

export interface Description extends Settings, Summary {
  kind: string;
  formatVersion: number;
  wavelets: number;
  weights: number;
  /** Of the appearance. */
  components: number;
  /** The lowest score that `detect` reports by default, if negatives have set it. */
  threshold: number | null;
  /** Whether it can `check` images. */
  checks: boolean;
}

export function readCommon(
  archive: Archive,
  kind: 'sparse' | 'dense',
): Omit<ModelState, 'weights' | 'observed'> {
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
    morph: settings.published ? undefined : readMorph(archive, settings, kind === 'sparse'),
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
  /** @internal */
  readonly morph?: Morph;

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
    this.morph = state.morph;
    this.dictionary = new Dictionary(state.settings);
  }

  protected abstract get waveletCount(): number;
  protected abstract stored(): Record<string, NdArray>;
  /** @internal */
  abstract strokes(): Promise<Stroke[]>;
  /** @internal The sketch as it lies in an image of the template's size. */
  abstract strokesIn(backend: Backend, image: Float32Array): Promise<Stroke[]>;
  protected abstract draw(backend: Backend, options: Drawing): AsyncIterable<Drawn>;
  /** @internal */
  abstract logRatiosOf(backend: Backend, images: DeviceArray): Promise<number[]>;

  describe(): Description {
    const counts = { wavelets: this.waveletCount, weights: this.weights.length };
    return {
      kind: this.kind,
      formatVersion: this.formatVersion,
      ...counts,
      components: this.morph?.appearance?.rank ?? 0,
      ...this.settings,
      ...this.summary,
      threshold: 'threshold' in this.pattern ? this.pattern.threshold : null,
      checks: this.pattern.checks !== undefined,
    };
  }

  /** Draws new images, by annealing from the reference. */
  async sample(options: SampleOptions = {}): Promise<Sample[]> {
    checkOptions(sampleShape, options);
    const { count = 16, pictures = true, seed = 0, onProgress } = options;
    const { size, colour } = this.settings;
    checkRoom(`${count} samples`, count * size.width * size.height, colour ? 6 : 2.5);
    return abortable(options.signal, async () => {
      const backend = await openBackend(options);
      const next = this.morph && morphDrawer(backend, this.morph, size, seed);
      const samples: Sample[] = [];
      for await (const drawn of this.draw(backend, { ...options, count, pictures, next })) {
        for (const sample of await finishSamples(backend, drawn, {
          size,
          thumbnail: this.thumbnail,
          warp: options.warp,
        }))
          samples.push({ name: `sample ${samples.length}`, ...size, ...sample });
        onProgress?.({ stage: 'sample', done: samples.length, total: count });
      }
      return samples;
    });
  }

  /** How well each image matches, in deviations of the score on clutter. Models compare by it. */
  async score(images: readonly ImageSource[], options: RunOptions = {}): Promise<number[]> {
    return (await this.evaluate(images, options)).map(({ score }) => score);
  }

  /** Each image's `score`, and its `logRatio` against the model's own reference. */
  async evaluate(images: readonly ImageSource[], options: RunOptions = {}): Promise<Evaluation[]> {
    const { evaluateWith } = await import('./score.js');
    return (await evaluateWith([this], images, options))[0];
  }

  /** Finds where images depart from the good ones that the model was learned from, with `checks`. */
  async check(images: readonly ImageSource[], options: CheckOptions = {}): Promise<Checked[]> {
    const { checkWith } = await import('./recognisers/check.js');
    return checkWith(this, images, options);
  }

  async sketch({ side }: { side?: number } = {}): Promise<Uint8Array> {
    return drawSketches([await this.strokes()], this.settings.size, side);
  }

  /** @internal */
  entries(): Record<string, NdArray> {
    return entriesOf(this.settings, this.summary, {
      ...this.stored(),
      ...patternEntries(this.pattern),
      ...(this.morph && morphEntries(this.morph, this.settings)),
      schedule: { data: this.schedule, shape: [this.schedule.length / 3, 3] },
      thumbnail: { data: this.thumbnail, shape: [THUMBNAIL, THUMBNAIL] },
    });
  }

  toBytes(): Promise<Uint8Array> {
    return encodeArchive(this.kind, this.settings, this.summary, this.entries());
  }
}
