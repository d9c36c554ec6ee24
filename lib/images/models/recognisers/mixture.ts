import { range } from '../../../core/arrays.js';
import { checkOptions, flag } from '../../../core/options.js';
import { abortable } from '../../../core/tasks.js';
import type { Archive } from '../../../files/archive.js';
import type { NdArray } from '../../../files/npy.js';
import { checkImages, named, nameOf, type ImageSource, type Size } from '../../image.js';
import { openBackend } from '../../kernels/open.js';
import { Extractor } from '../../recognition/extractor.js';
import { cellsOf, workingSize } from '../../recognition/features.js';
import { homesOf } from '../../recognition/groups/deformable.js';
import { FIRST_RECIPE, gridOf, RECIPE } from '../../recognition/groups/descriptors.js';
import { candidatesFor, type Mixture } from '../../recognition/groups/mixture.js';
import { mapFeatures } from '../../recognition/scenes.js';
import { boxAt } from '../../recognition/warp.js';
import { windowSize } from '../../recognition/whitening.js';
import { learnAs, settle, sparseShape, type SparseOptions } from '../learn.js';
import { cutOut } from '../pattern.js';
import type { SparseModel } from '../sparse.js';
import { readTemplates, TemplateSet } from '../templates.js';
import { checkClustering, sort, type Assignment, type LabelOptions } from './labels.js';
import { rankShape, type Ranked, type RankOptions } from './ranked.js';

export interface ClusterOptions extends SparseOptions, LabelOptions {
  /** Align each cluster's images before its template is learned. They are mirrored in any case. */
  align?: boolean;
}

/** With no other cluster, a score counts from the members' own mean, and they stay above this. */
const LEAST_ALONE = -2;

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
    const projection = archive.floats('projection', [-1, -1]);
    const recipe = projection.length === RECIPE.dimensions * windowSize(RECIPE) ? RECIPE : FIRST_RECIPE;
    const homes = homesOf(recipe, gridOf(recipe, cellsOf(sizeFor(templates))));
    return new MixtureModel(templates, images, {
      recipe,
      projection: archive.floats('projection', [recipe.dimensions, windowSize(recipe)]),
      templates: archive.floats('parts', [templates.length, homes.length, recipe.dimensions]),
      offsets: archive.floats('offsets', [templates.length]),
    });
  }

  /**
   * A label is a cluster's number. A score is in deviations above what images of other clusters score, and an
   * image is `known` if some cluster fits it better than those.
   */
  async classify(images: readonly ImageSource[], options: RankOptions = {}): Promise<Ranked[]> {
    checkOptions(rankShape, options);
    checkImages(images);
    return abortable(options.signal, async () => {
      const extractor = await Extractor.on(await openBackend(options), options.signal);
      const candidates = await mapFeatures(extractor, images, sizeFor(this.templates), options, (maps) =>
        candidatesFor(extractor.backend, maps, this.mixture, options.signal),
      );
      const least = this.templates.length > 1 ? 0 : LEAST_ALONE;
      return candidates.map((own, i) => {
        const top = own
          .toSorted((a, b) => b.score - a.score)
          .slice(0, options.top ?? 1)
          .map(({ cluster, score }) => ({ label: String(cluster), score }));
        return { file: nameOf(images[i], i), ...top[0], known: top[0].score > least, top };
      });
    });
  }

  protected override stored(): Record<string, NdArray> {
    const k = this.templates.length;
    const { recipe, projection, templates, offsets } = this.mixture;
    return {
      projection: { data: projection, shape: [recipe.dimensions, windowSize(recipe)] },
      parts: { data: templates, shape: [k, templates.length / k / recipe.dimensions, recipe.dimensions] },
      offsets: { data: offsets, shape: [k] },
    };
  }
}

/** Sorts images into `k` clusters, as `clusterLabels` does, and learns a template of each. */
export async function cluster(
  images: readonly ImageSource[],
  options: ClusterOptions,
): Promise<MixtureModel> {
  checkClustering({ ...sparseShape, align: flag }, images, options);
  const { k, ...learning } = options;
  const { sourceSize, size } = settle(images, learning);

  return abortable(options.signal, async () => {
    const backend = await openBackend(options);
    const { mixture, assignments } = await sort(backend, images, options);
    const facing = images.map(named).map((image, i) => {
      const whole = { width: image.width, height: image.height };
      const { flipped } = assignments[i];
      return flipped ? cutOut(backend, image, i, { ...boxAt(0, 0, whole), flipped }, whole) : image;
    });
    const templates: SparseModel[] = [];
    for (const own of range(k)) {
      const members = facing.filter((_, i) => assignments[i].cluster === own);
      templates.push(await learnAs(members, { ...learning, size }, sourceSize));
    }
    return MixtureModel.of(templates, images.length, mixture, assignments);
  });
}
