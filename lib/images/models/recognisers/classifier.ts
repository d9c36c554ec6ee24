import * as z from 'zod/mini';
import { range } from '../../../core/arrays.js';
import { limits } from '../../../core/limits.js';
import { mapFew } from '../../../core/map-few.js';
import { checkOptions, flag, whole } from '../../../core/options.js';
import { abortable } from '../../../core/tasks.js';
import { encodeArchive, type Archive } from '../../../files/archive.js';
import { checkImages, nameOf, type ImageSource, type Size } from '../../image.js';
import { openBackend } from '../../kernels/open.js';
import { STRIDE } from '../../kernels/types.js';
import type { Codebook } from '../../recognition/classes/codebook.js';
import { Layers } from '../../recognition/classes/layers.js';
import { judge, linearEntries, readLinear, votesFor, type Linear } from '../../recognition/classes/linear.js';
import { areKnown, noveltyEntries, readNovelty, type Novelty } from '../../recognition/classes/novelty.js';
import { SparseParts } from '../../recognition/classes/pyramid.js';
import { probabilitiesOf, type Classifier } from '../../recognition/classes/ridge.js';
import { Extractor } from '../../recognition/extractor.js';
import { FEATURES } from '../../recognition/features.js';
import type { Matcher } from '../../recognition/matchers.js';
import { mapRuns } from '../../recognition/scenes.js';
import { drawOverlay } from '../../render/overlay.js';
import { drawSketches, strokesOf, type Stroke } from '../../render/sketch.js';
import { SketchedModel } from '../base.js';
import { sceneShape } from './codebook.js';
import { photoOf } from './photo.js';
import { rankShape, type Ranked, type RankOptions } from './ranked.js';

export interface ClassifyOptions extends RankOptions {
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

export interface Classified extends Ranked {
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

/** The strokes of a part's positive terms. */
function strokesOfTerms(terms: Matcher): Stroke[] {
  const marks = terms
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
    private readonly codebook: Codebook,
    private readonly linear: Linear,
    /** A file in format 1 has none, and knows every image but a constant one. */
    private readonly novelty?: Novelty,
  ) {
    super();
  }

  /** @internal */
  static of(
    settings: ClassifierSettings,
    summary: ClassifierSummary,
    codebook: Codebook,
    linear: Linear,
    novelty: Novelty,
  ): ClassifierModel {
    return new ClassifierModel(settings, summary, codebook, linear, novelty);
  }

  /** @internal */
  static read(archive: Archive): ClassifierModel {
    const settings = archive.json('settings', settingsSchema);
    const codebook = (archive.has('partWeights') ? SparseParts : Layers).read(archive, settings.size);
    const linear = readLinear(archive, codebook, settings.labels.length);
    const novelty = codebook instanceof Layers ? readNovelty(archive, codebook) : undefined;
    return new ClassifierModel(settings, archive.json('summary', summarySchema), codebook, linear, novelty);
  }

  describe(): ClassifierSettings &
    ClassifierSummary & { kind: string; formatVersion: number; templates: number } {
    return {
      kind: this.kind,
      formatVersion: this.formatVersion,
      templates: this.codebook.parts,
      ...this.settings,
      ...this.summary,
    };
  }

  async classify(images: readonly ImageSource[], options: ClassifyOptions = {}): Promise<Classified[]> {
    checkOptions({ ...rankShape, explain: whole(0, limits.parts) }, options);
    checkImages(images);
    const { codebook, linear, novelty } = this;
    const { labels, size } = this.settings;
    const { mirrored } = this.summary;
    const { explain = 3, top = 1, signal } = options;
    return abortable(signal, async () => {
      const extractor = await Extractor.on(await openBackend(options), signal);
      return mapRuns(images.length, size, options, async (first, end) => {
        const encoded = await codebook.encode(extractor, images.slice(first, end), first, mirrored);
        const judged = await judge(extractor.backend, codebook, linear, encoded);
        const { contrasts } = encoded;
        const signs = {
          examples: judged.map(({ thin }) => thin),
          scores: judged.map(({ scores }) => scores),
          contrasts,
        };
        const known = novelty
          ? await areKnown(extractor.backend, novelty, signs)
          : contrasts.map((contrast) => contrast > 0);
        return mapFew(judged, async (own, i): Promise<Classified> => {
          const image = images[first + i];
          const probabilities = probabilitiesOf(own.scores);
          const ranked = range(labels.length).sort((a, b) => probabilities[b] - probabilities[a]);
          const votes = votesFor(codebook, linear, own, ranked, explain);
          const spots = await encoded.locate(
            i,
            votes.map(({ template }) => template),
          );
          return {
            file: nameOf(image, first + i),
            label: labels[ranked[0]],
            score: probabilities[ranked[0]],
            runnerUp: labels[ranked[1]],
            known: known[i],
            top: ranked.slice(0, top).map((k) => ({ label: labels[k], score: probabilities[k] })),
            evidence: spots.map(({ x, y, width, height }, v) => ({
              ...votes[v],
              x: x * image.width,
              y: y * image.height,
              width: width * image.width,
              height: height * image.height,
            })),
          };
        });
      });
    });
  }

  /** The image with the templates that decided its label, as a PNG file's bytes. */
  async drawEvidence(image: ImageSource, { evidence }: Pick<Classified, 'evidence'>): Promise<Uint8Array> {
    checkImages([image]);
    const { codebook } = this;
    const marks = evidence.map((box) => ({
      box: { ...box, angle: 0, flipped: false },
      sketch: { size: codebook.sketchSize, strokes: strokesOfTerms(codebook.termsOf(box.template)) },
    }));
    return drawOverlay(await photoOf(image), marks);
  }

  /** The parts that have wavelets, in order, row by row. */
  async sketch(): Promise<Uint8Array> {
    const { codebook } = this;
    const strokes = await mapFew(range(codebook.parts), (part) => strokesOfTerms(codebook.termsOf(part)));
    const drawn = Math.max(1, strokes.findLastIndex(({ length }) => length > 0) + 1);
    return drawSketches(strokes.slice(0, drawn), codebook.sketchSize);
  }

  toBytes(): Promise<Uint8Array> {
    const entries = {
      ...this.codebook.entries(),
      ...linearEntries(this.codebook, this.linear),
      ...(this.novelty && noveltyEntries(this.novelty)),
    };
    return encodeArchive(this.kind, this.settings, this.summary, entries);
  }
}
