import { range } from '../../core/arrays.js';
import { Draws } from '../../core/draws.js';
import { OptionError } from '../../core/errors.js';
import { limits } from '../../core/limits.js';
import { checkOptions, flag, runShape, whole, type RunOptions } from '../../core/options.js';
import { abortable } from '../../core/tasks.js';
import type { Archive } from '../../files/archive.js';
import type { NdArray } from '../../files/npy.js';
import { checkImages, named, nameOf, type ImageSource, type Size } from '../image.js';
import { openBackend } from '../kernels/open.js';
import { Extractor } from '../recognition/extractor.js';
import { cellsOf, workingSize } from '../recognition/features.js';
import { homesOf } from '../recognition/groups/deformable.js';
import { DIMENSIONS, WINDOW_SIZE } from '../recognition/groups/descriptors.js';
import { assign, learnMixture, type Membership, type Mixture } from '../recognition/groups/mixture.js';
import { featuresOf, mapFeatures } from '../recognition/scenes.js';
import { boxAt } from '../recognition/warp.js';
import type { Labelled } from './base.js';
import { learnAs, settle, sparseShape, type SparseOptions } from './learn.js';
import { cutOut } from './pattern.js';
import type { SparseModel } from './sparse.js';
import { readTemplates, TemplateSet } from './templates.js';

export interface ClusterOptions extends SparseOptions {
  /** The number of clusters. */
  k: number;
  /** Align each cluster's images before its template is learned. They are mirrored in any case. */
  align?: boolean;
}

export interface Assignment extends Membership {
  file: string;
}

/** Images that EM runs on. Any others are then assigned once. */
const SAMPLE = 300;

const sizeFor = ([first]: readonly SparseModel[]): Size => workingSize(first.settings.sourceSize);

export class MixtureModel extends TemplateSet {
  readonly kind = 'mixture';

  private constructor(
    templates: readonly SparseModel[],
    images: number,
    private readonly mixture: Mixture,
    /** The training images' clusters, on a model that was just learned. */
    readonly assignments: readonly Assignment[] = [],
  ) {
    super(templates, images);
  }

  /** @internal */
  static of(
    templates: readonly SparseModel[],
    images: number,
    mixture: Mixture,
    assignments: readonly Assignment[],
  ): MixtureModel {
    return new MixtureModel(templates, images, mixture, assignments);
  }

  /** @internal */
  static async read(archive: Archive): Promise<MixtureModel> {
    const [templates, images] = await readTemplates(archive);
    return new MixtureModel(templates, images, {
      projection: archive.floats('projection', [DIMENSIONS, WINDOW_SIZE]),
      templates: archive.floats('parts', [
        templates.length,
        homesOf(cellsOf(sizeFor(templates))).length,
        DIMENSIONS,
      ]),
      offsets: archive.floats('offsets', [templates.length]),
    });
  }

  /** A label is a cluster's number. A score is in deviations above what images of other clusters score. */
  async classify(images: readonly ImageSource[], options: RunOptions = {}): Promise<Labelled[]> {
    checkOptions(runShape, options);
    checkImages(images);
    return abortable(options.signal, async () => {
      const extractor = await Extractor.on(await openBackend(options), options.signal);
      const members = await mapFeatures(extractor, images, sizeFor(this.templates), options, (maps) =>
        assign(extractor.backend, maps, this.mixture, options.signal),
      );
      return members.map(({ cluster, score }, i) => ({
        file: nameOf(images[i], i),
        label: String(cluster),
        score,
      }));
    });
  }

  protected override stored(): Record<string, NdArray> {
    const [k, { projection, templates, offsets }] = [this.templates.length, this.mixture];
    return {
      projection: { data: projection, shape: [DIMENSIONS, WINDOW_SIZE] },
      parts: { data: templates, shape: [k, templates.length / k / DIMENSIONS, DIMENSIONS] },
      offsets: { data: offsets, shape: [k] },
    };
  }
}

/** Sorts images into `k` clusters, and learns a template of each. */
export async function cluster(
  images: readonly ImageSource[],
  options: ClusterOptions,
): Promise<MixtureModel> {
  checkOptions({ ...sparseShape, k: whole(1, limits.clusters), align: flag }, options, ['k']);
  checkImages(images);
  const { k, ...learning } = options;
  if (k > images.length)
    throw new OptionError('k', `expected at most the number of images, ${images.length}, but got ${k}`);
  const { sourceSize, size: templateSize } = settle(images, learning);
  const sources = images.map(named);

  return abortable(options.signal, async () => {
    const extractor = await Extractor.on(await openBackend(options), options.signal);
    const [{ backend }, size, draws] = [extractor, workingSize(sourceSize), new Draws(options.seed)];
    const order = draws.some(range(images.length));
    const [sample, rest] = [order.slice(0, SAMPLE), order.slice(SAMPLE)].map((some) =>
      some.map((i) => sources[i]),
    );
    const { mixture, members } = await learnMixture(
      backend,
      await featuresOf(extractor, sample, size),
      k,
      draws,
      options,
    );
    members.push(
      ...(await mapFeatures(extractor, rest, size, options, (maps) =>
        assign(backend, maps, mixture, options.signal),
      )),
    );
    const assignments = new Array<Assignment>(images.length);
    order.forEach((i, j) => (assignments[i] = { file: sources[i].name, ...members[j] }));

    const templates: SparseModel[] = [];
    for (const c of range(k)) {
      const own = sources.flatMap((image, i) => {
        const { cluster: found, flipped } = assignments[i];
        return found !== c
          ? []
          : flipped
            ? [
                cutOut(
                  backend,
                  image,
                  i,
                  { ...boxAt(0, 0, image), flipped },
                  { width: image.width, height: image.height },
                ),
              ]
            : [image];
      });
      templates.push(await learnAs(own, { ...learning, size: templateSize }, sourceSize));
    }
    return MixtureModel.of(templates, images.length, mixture, assignments);
  });
}
