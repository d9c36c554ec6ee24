import * as z from 'zod/mini';
import { addTo, argmax, range, rows, scale } from '../../core/arrays.js';
import { limits } from '../../core/limits.js';
import { mapFew } from '../../core/map-few.js';
import { checkOptions, flag, runShape, whole, type RunOptions } from '../../core/options.js';
import { abortable } from '../../core/tasks.js';
import { encodeArchive, type Archive } from '../../files/archive.js';
import { checkImages, nameOf, type ImageSource, type Size } from '../image.js';
import { rowProducts } from '../kernels/algebra.js';
import type { Backend } from '../kernels/backend.js';
import { openBackend } from '../kernels/open.js';
import { STRIDE, type Maps, type Matchers } from '../kernels/types.js';
import { PART } from '../recognition/background.js';
import { Extractor } from '../recognition/extractor.js';
import { CHANNELS, FEATURES, mapsOf, mirrored } from '../recognition/features.js';
import { probabilitiesOf, type Classifier } from '../recognition/groups/classifier.js';
import { pack, unpack, type Matcher } from '../recognition/matchers.js';
import { layoutOf, pyramidsOf, REGIONS } from '../recognition/pyramid.js';
import { mapFeatures } from '../recognition/scenes.js';
import { drawOverlay } from '../render/overlay.js';
import { drawSketches, strokesOf, type Stroke } from '../render/sketch.js';
import { SketchedModel, type Labelled } from './base.js';
import { sceneShape } from './codebook.js';

export interface ClassifyOptions extends RunOptions {
  /** How many templates to list as evidence. Default 3. */
  explain?: number;
}

/** A template that spoke for a label, and its best place, in the image's pixels. */
export interface Evidence extends Size {
  template: number;
  /** What it added to the log odds of the label against the runner-up, beyond an average image. */
  weight: number;
  x: number;
  y: number;
}

export interface Classified extends Labelled {
  /** The label's probability. */
  score: number;
  runnerUp: string;
  evidence: Evidence[];
}

export interface ClassifierSettings {
  labels: string[];
  size: Size;
  seed: number;
}

export interface ClassifierSummary extends Pick<Classifier, 'mirrored' | 'validationAccuracy'> {
  images: number;
}

const SIDE = PART * STRIDE;
const SQUARE = { width: SIDE, height: SIDE };

const settingsSchema = z.object({
  labels: z.array(z.string()).check(z.minLength(2)),
  size: sceneShape.size.check(z.refine(({ width, height }) => width % STRIDE === 0 && height % STRIDE === 0)),
  seed: z.number(),
});
const summarySchema = z.object({
  images: z.number(),
  mirrored: flag,
  validationAccuracy: z.nullable(z.number()),
});

/** The wavelets that a part wants to see. */
function strokesOfPart(part: Matcher): Stroke[] {
  const marks = part
    .filter(({ weight }) => weight > 0)
    .map(({ channel, row, column, weight }) => ({
      filter: channel,
      y: (row + 0.5) * STRIDE - 0.5,
      x: (column + 0.5) * STRIDE - 0.5,
      amplitude: weight * FEATURES.bandOf(channel).half ** 1.5,
    }));
  return strokesOf(marks, FEATURES);
}

export class ClassifierModel extends SketchedModel {
  readonly kind = 'classifier';

  private constructor(
    readonly settings: Readonly<ClassifierSettings>,
    readonly summary: Readonly<ClassifierSummary>,
    /** Packed, since so many objects would slow every garbage collection. Each has as many terms. */
    private readonly parts: Matchers,
    private readonly linear: Pick<Classifier, 'weights' | 'biases' | 'centre'>,
  ) {
    super();
  }

  /** @internal */
  static of(
    settings: ClassifierSettings,
    summary: ClassifierSummary,
    parts: Matchers,
    linear: Pick<Classifier, 'weights' | 'biases' | 'centre'>,
  ): ClassifierModel {
    return new ClassifierModel(settings, summary, parts, linear);
  }

  /** @internal */
  static read(archive: Archive): ClassifierModel {
    const settings = archive.json('settings', settingsSchema);
    const classes = settings.labels.length;
    const centre = archive.floats('centre', [-1, REGIONS]);
    const count = centre.length / REGIONS;
    const weights = archive.floats('partWeights', [count, -1]);
    const terms = weights.length / count;
    const places = archive.integers('partWavelets', [count, terms, 3]);
    if (places.some((value, i) => value < 0 || value >= (i % 3 === 0 ? CHANNELS : PART)))
      throw archive.damaged('partWavelets is not valid');
    const starts = Int32Array.from(range(count + 1), (part) => part * terms);
    const parts = { terms: Int32Array.from(places), weights, starts };
    const linear = {
      centre,
      weights: archive.floats('weights', [classes, count, REGIONS]),
      biases: archive.floats('biases', [classes]),
    };
    return new ClassifierModel(settings, archive.json('summary', summarySchema), parts, linear);
  }

  describe(): ClassifierSettings &
    ClassifierSummary & { kind: string; formatVersion: number; templates: number } {
    return {
      kind: this.kind,
      formatVersion: this.formatVersion,
      templates: this.#count,
      ...this.settings,
      ...this.summary,
    };
  }

  async classify(images: readonly ImageSource[], options: ClassifyOptions = {}): Promise<Classified[]> {
    checkOptions({ ...runShape, explain: whole(0, limits.parts) }, options);
    checkImages(images);
    const [{ labels, size }, { weights, biases, centre }] = [this.settings, this.linear];
    const { parts } = this;
    return abortable(options.signal, async () => {
      const extractor = await Extractor.on(await openBackend(options), options.signal);
      const { backend } = extractor;
      return await mapFeatures(extractor, images, size, options, async (maps, first) => {
        const pyramids = await pyramidsOf(backend, maps, parts);
        for (const pyramid of rows(pyramids, centre.length)) addTo(pyramid, centre, -1);
        let both = pyramids;
        if (this.summary.mirrored) {
          both = await pyramidsOf(backend, mirrored(maps), parts);
          for (const pyramid of rows(both, centre.length)) addTo(pyramid, centre, -1);
          addTo(both, pyramids);
          scale(both, 1 / 2);
        }
        const scores = rows(await rowProducts(backend, both, weights, centre.length), labels.length);
        return Promise.all(
          rows(pyramids, centre.length).map(async (pyramid, i) => {
            const probabilities = probabilitiesOf(scores[i].map((score, k) => score + biases[k]));
            const [best, second] = range(labels.length).sort((a, b) => probabilities[b] - probabilities[a]);
            const image = images[first + i];
            const votes = this.#votes(pyramid, best, second, options.explain ?? 3);
            const evidence = await this.#locate(backend, mapsOf(maps, i), votes, image);
            return {
              file: nameOf(image, first + i),
              label: labels[best],
              score: probabilities[best],
              runnerUp: labels[second],
              evidence,
            };
          }),
        );
      });
    });
  }

  /** The image with the templates that decided its label, as a PNG file's bytes. */
  async drawEvidence(image: ImageSource, { evidence }: Pick<Classified, 'evidence'>): Promise<Uint8Array> {
    checkImages([image]);
    const marks = evidence.map((box) => ({
      box: { ...box, angle: 0, flipped: false },
      sketch: { size: SQUARE, strokes: strokesOfPart(unpack(this.parts, box.template)) },
    }));
    return drawOverlay(image, marks);
  }

  /** The parts in order, row by row. */
  async sketch(): Promise<Uint8Array> {
    const strokes = await mapFew(range(this.#count), (part) => strokesOfPart(unpack(this.parts, part)));
    return drawSketches(strokes, SQUARE);
  }

  toBytes(): Promise<Uint8Array> {
    const { terms, weights } = this.parts;
    const [count, each, classes] = [this.#count, this.parts.starts[1], this.settings.labels.length];
    return encodeArchive(this.kind, this.settings, this.summary, {
      partWavelets: { data: terms, shape: [count, each, 3] },
      partWeights: { data: weights, shape: [count, each] },
      centre: { data: this.linear.centre, shape: [count, REGIONS] },
      weights: { data: this.linear.weights, shape: [classes, count, REGIONS] },
      biases: { data: this.linear.biases, shape: [classes] },
    });
  }

  get #count(): number {
    return this.parts.starts.length - 1;
  }

  /** The parts that most favour one class over another by being present. */
  #votes(
    pyramid: Float32Array,
    best: number,
    second: number,
    count: number,
  ): Pick<Evidence, 'template' | 'weight'>[] {
    const [own, other] = [best, second].map((label) => this.linear.weights.subarray(label * pyramid.length));
    const totals = new Float32Array(this.#count);
    for (let part = 0; part < totals.length; part++) {
      for (let i = part * REGIONS; i < (part + 1) * REGIONS; i++)
        totals[part] += (own[i] - other[i]) * pyramid[i];
    }
    return range(totals.length)
      .filter((part) => totals[part] > 0 && pyramid[part * REGIONS] > 0)
      .sort((a, b) => totals[b] - totals[a])
      .slice(0, count)
      .map((template) => ({ template, weight: totals[template] }));
  }

  async #locate(
    backend: Backend,
    maps: Maps,
    votes: readonly Pick<Evidence, 'template' | 'weight'>[],
    image: Size,
  ): Promise<Evidence[]> {
    if (votes.length === 0) return [];
    const { anchors } = layoutOf(maps);
    const scores = await backend.scan(
      maps,
      pack(votes.map(({ template }) => unpack(this.parts, template))),
      anchors,
    );
    const [across, down] = [image.width / maps.columns, image.height / maps.rows];
    return rows(scores, anchors.width * anchors.height).map((own, v) => {
      const place = argmax(own);
      return {
        ...votes[v],
        x: (anchors.left + (place % anchors.width) + PART / 2) * across,
        y: (anchors.top + Math.floor(place / anchors.width) + PART / 2) * down,
        width: PART * across,
        height: PART * down,
      };
    });
  }
}
