// Several sparse models in one file: the parts of a codebook, or the members of a mixture.
import * as z from 'zod/mini';
import { argmax, range } from '../../core/arrays.js';
import { limits } from '../../core/limits.js';
import { mapFew } from '../../core/map-few.js';
import { checkOptions, whole } from '../../core/options.js';
import { encodeArchive, type Archive } from '../../files/archive.js';
import type { NdArray } from '../../files/npy.js';
import { drawSketches } from '../render/sketch.js';
import { GenerativeModel, type Sample, type SampleOptions } from './base.js';
import { sampleShape } from './model.js';
import { SparseModel } from './sparse.js';

export interface SetDescription {
  kind: string;
  formatVersion: number;
  templates: number;
  images: number;
  /** How many images, or windows of them, each template was learned from. */
  members: number[];
}

/** Template i's entries are in the folder "i/". */
const inFolders = (all: readonly Record<string, NdArray>[]): Record<string, NdArray> =>
  Object.fromEntries(
    all.flatMap((arrays, i) => Object.entries(arrays).map(([name, array]) => [`${i}/${name}`, array])),
  );

export async function readTemplates(archive: Archive): Promise<[templates: SparseModel[], images: number]> {
  const { templates } = archive.json('settings', z.object({ templates: whole(1, limits.parts) }));
  const { images } = archive.json('summary', z.object({ images: z.number() }));
  return [await mapFew(range(templates), (i) => SparseModel.read(archive.within(`${i}/`))), images];
}

export abstract class TemplateSet extends GenerativeModel {
  protected constructor(
    readonly templates: readonly SparseModel[],
    private readonly images: number,
  ) {
    super();
  }

  describe(): SetDescription {
    const members = this.templates.map(({ summary }) => summary.images);
    return {
      kind: this.kind,
      formatVersion: this.formatVersion,
      templates: members.length,
      images: this.images,
      members,
    };
  }

  /** The templates take turns, in proportion to their members. */
  async sample(options: SampleOptions = {}): Promise<Sample[]> {
    checkOptions(sampleShape, options);
    const { members } = this.describe();
    const counts = members.map(() => 0);
    const turns = range(options.count ?? 16).map(() => {
      const next = argmax(members.map((size, t) => size / (2 * counts[t] + 1)));
      return [next, counts[next]++];
    });
    const drawn: Sample[][] = [];
    for (const [t, template] of this.templates.entries())
      drawn.push(counts[t] > 0 ? await template.sample({ ...options, count: counts[t] }) : []);
    return turns.map(([t, i]) => ({ ...drawn[t][i], name: `sample ${i} of template ${t}` }));
  }

  async sketch(): Promise<Uint8Array> {
    return drawSketches(
      await mapFew(this.templates, (template) => template.strokes()),
      this.templates[0].settings.size,
    );
  }

  async arrays(): Promise<Record<string, NdArray>> {
    const all: Record<string, NdArray>[] = [];
    for (const template of this.templates) all.push(await template.arrays());
    return inFolders(all);
  }

  toBytes(): Promise<Uint8Array> {
    const arrays = { ...inFolders(this.templates.map((template) => template.entries())), ...this.stored() };
    return encodeArchive(this.kind, { templates: this.templates.length }, { images: this.images }, arrays);
  }

  protected stored(): Record<string, NdArray> {
    return {};
  }
}
