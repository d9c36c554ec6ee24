import { range } from '../../../core/arrays.js';
import { OptionError } from '../../../core/errors.js';
import { limits } from '../../../core/limits.js';
import { mapFew } from '../../../core/map-few.js';
import {
  between,
  checkOptions,
  interval,
  runShape,
  warn,
  whole,
  type RunOptions,
} from '../../../core/options.js';
import { abortable } from '../../../core/tasks.js';
import { checkModels, type StoredModel } from '../../../files/stored-model.js';
import { checkImages, nameOf, sizeText, type ImageSource, type Size } from '../../image.js';
import type { Backend } from '../../kernels/backend.js';
import { openBackend } from '../../kernels/open.js';
import { findAll, type Finding } from '../../recognition/detection/find.js';
import type { ScoredBox } from '../../recognition/detection/overlap.js';
import { canShow, isFullTurn, queryOf, type Query } from '../../recognition/detection/query.js';
import { withDefaultThreshold } from '../../recognition/detection/threshold.js';
import type { Detector } from '../../recognition/detector.js';
import { Extractor } from '../../recognition/extractor.js';
import { workingSize } from '../../recognition/features.js';
import { detectorFor, unseenScore, type Pattern } from '../../recognition/pattern.js';
import { eachScene } from '../../recognition/scenes.js';
import type { ImageModel } from '../model.js';
import { posesFor, turnShape, type TurnOptions } from '../pattern.js';

export interface DetectOptions extends TurnOptions, RunOptions {
  /** The lowest score that counts. Default: set by the negatives, or else by clutter and the size of the search. */
  threshold?: number;
  /** The box's width in pixels. Default: half an octave either way from the training images'. */
  objectSize?: readonly [least: number, most: number];
  /** The most detections in an image, for each model. */
  max?: number;
  /** The share of the smaller of two boxes that the other may cover. Default 1: only shared evidence drops a match. */
  overlap?: number;
}

export interface Detection extends ScoredBox {
  /** Of a mixture or a codebook: which of its templates. */
  template?: number;
}

export interface Found {
  file: string;
  /** Best first. */
  detections: Detection[];
  /** The score that a detection needed in this image. Of several templates, the lowest. */
  threshold: number;
  /** The best score that fell short of it, or null if no other match was seen. */
  bestRejected: number | null;
}

const detectShape = {
  ...runShape,
  ...turnShape,
  threshold: between(-Infinity, Infinity),
  objectSize: interval(1, 2 * limits.imageSide),
  max: whole(1, Number.MAX_SAFE_INTEGER),
  overlap: between(0, 1),
};

/** @internal A model's own template, or those of a mixture or a codebook. */
export function templatesOf(model: StoredModel): readonly ImageModel[] {
  if ('templates' in model) return model.templates as ImageModel[];
  return 'pattern' in model ? [model as ImageModel] : [];
}

/** @internal */
export function checkDetectors(models: readonly StoredModel[]): void {
  checkModels(models, 'detect', (model) => templatesOf(model).length > 0);
}

function checkEnlargement({ width }: Size, least: number): void {
  const smallest = Math.ceil(width / limits.enlargement);
  if (least < smallest) {
    throw new OptionError(
      'objectSize',
      `this model cannot match a box under ${smallest} pixels wide, but got ${least}`,
    );
  }
}

/** Degrees. A search over more angles is a wide one. */
const NARROW = 90;

interface Weighed {
  detector: Detector;
  /** The score that an unseen example should have. NaN if negatives have set the threshold. */
  unseen: number;
}

/** For narrow searches and for wide ones. Weighing takes as long as searching a small scene, and suits any back end. */
const weighed = [new WeakMap<Pattern, Weighed>(), new WeakMap<Pattern, Weighed>()];

async function weigh(backend: Backend, { pattern, summary }: ImageModel, wide: boolean): Promise<Weighed> {
  const known = weighed[Number(wide)].get(pattern);
  if (known) return known;
  const [detector, unseen] = await Promise.all([
    detectorFor(backend, pattern, summary.images, wide),
    'halves' in pattern ? unseenScore(backend, pattern) : NaN,
  ]);
  weighed[Number(wide)].set(pattern, { detector, unseen });
  return { detector, unseen };
}

/** A template's query, whose threshold may depend on the scene's size. */
async function queriesOf(
  backend: Backend,
  template: ImageModel,
  options: DetectOptions,
): Promise<(scene: Size) => Query> {
  const { pattern, settings } = template;
  const poses = posesFor(settings.sourceSize, options);
  const { detector, unseen } = await weigh(backend, template, poses.angles[1] - poses.angles[0] > NARROW);
  const query = queryOf(detector, { ...poses, widths: options.objectSize ?? poses.widths }, NaN);
  const { threshold } = options;
  if (threshold !== undefined) return () => ({ ...query, threshold });
  if ('threshold' in pattern) return () => ({ ...query, threshold: pattern.threshold });
  return (scene) => withDefaultThreshold(query, scene, unseen);
}

/** A rejected score with this share of the threshold is a near miss. */
const NEAR_MISS = 0.8;

/** What a user should know about one search: its kind, and the sentence that tells of it. */
function remarksOn({ accepted, rejected }: Finding): [kind: string, text: string][] {
  const near = rejected && rejected.score >= NEAR_MISS * rejected.query.threshold ? rejected : undefined;
  const best = accepted.at(0) ?? near;
  if (!best) return [];
  const { poses, threshold } = best.query;
  const isEnd = (value: number, [least, most]: readonly number[]): boolean =>
    least < most && (value <= least || value >= most);
  const remarks: [string, string][] = [];
  if (best === near) {
    const scores = `scored ${best.score.toFixed(1)}, just under the threshold of ${threshold.toFixed(1)}`;
    remarks.push(['short', `${scores}. Lower the threshold, or learn from more examples`]);
  }
  if (isEnd(best.width, poses.widths))
    remarks.push([
      'size',
      `is ${best.width.toFixed(0)} wide, at the edge of the sizes searched. Widen the object size`,
    ]);
  if (!isFullTurn(poses) && isEnd(best.angle, poses.angles))
    remarks.push([
      'angle',
      `is turned ${best.angle.toFixed(0)}°, at the edge of the angles searched. Widen the angles`,
    ]);
  return remarks;
}

/** One warning of each kind, however many images it is about. `findings` is image x model. */
function warnOfRemarks(findings: Finding[][], images: readonly ImageSource[], options: RunOptions): void {
  const kinds = new Map<string, { text: string; images: Set<number> }>();
  for (const [i, own] of findings.entries()) {
    for (const [kind, text] of own.flatMap(remarksOn)) {
      const first = kinds.get(kind) ?? {
        text: `in ${nameOf(images[i], i)} the best match ${text}`,
        images: new Set(),
      };
      first.images.add(i);
      kinds.set(kind, first);
    }
  }
  for (const { text, images: all } of kinds.values())
    warn(options, `${text}.${all.size > 1 ? ` The same holds in ${all.size - 1} more of the images.` : ''}`);
}

/** Model x image. Each image is filtered once for all the models. */
export async function detectWith(
  models: readonly StoredModel[],
  images: readonly ImageSource[],
  options: DetectOptions = {},
): Promise<Found[][]> {
  checkOptions(detectShape, options);
  checkImages(images);
  checkDetectors(models);
  const templates = models.flatMap(templatesOf);
  const { objectSize, max, overlap = 1, signal } = options;
  if (objectSize)
    for (const { settings } of templates) checkEnlargement(workingSize(settings.sourceSize), objectSize[0]);

  return abortable(signal, async () => {
    const backend = await openBackend(options);
    const extractor = await Extractor.on(backend, signal);
    const prepared = await mapFew(templates, (template) => queriesOf(backend, template, options), signal);
    const byModel = models.map((model) => prepared.splice(0, templatesOf(model).length));

    let done = 0;
    const found = await eachScene(images, range(images.length), signal, async (scene, i) => {
      const groups = byModel.map((own) => own.map((queryFor) => queryFor(scene)));
      if (!groups.flat().some((query) => canShow(scene, query))) {
        warn(
          options,
          `${nameOf(images[i], i)} is ${sizeText(scene)}, too small to show half of the pattern each way. Try a smaller object size.`,
        );
      }
      const findings = await findAll(extractor, scene, groups, overlap);
      options.onProgress?.({ stage: 'detect', done: ++done, total: images.length });
      return findings;
    });
    warnOfRemarks(found, images, options);
    return models.map((model, m) =>
      found.map((findings, i): Found => {
        const { accepted, threshold, rejected } = findings[m];
        const detections = accepted
          .slice(0, max)
          .map(({ x, y, width, height, angle, flipped, score, template }) => {
            const box = { x, y, width, height, angle, flipped, score };
            return 'templates' in model ? { ...box, template } : box;
          });
        return { file: nameOf(images[i], i), detections, threshold, bestRejected: rejected?.score ?? null };
      }),
    );
  });
}
