// From the ends of chains, which lie in the template's frame, to samples and their pictures.
import { joined, rows } from '../../core/arrays.js';
import { mapFew } from '../../core/map-few.js';
import { polarityOf } from '../frame/polarity.js';
import type { Size } from '../image.js';
import type { Backend } from '../kernels/backend.js';
import { Blender, type MorphDraws } from '../morph/blend.js';
import { rebuild } from '../morph/components.js';
import { bend } from '../morph/deform.js';
import { planesFrom, type Morph } from '../morph/morph.js';
import { exposureAt, exposureOf, picturesOf, type Exposure } from '../render/grey.js';
import type { Sample, SampleOptions } from './base.js';

export interface DrawnMorphs extends MorphDraws {
  /** Each sample's reference: the grey plane that its chain starts about, and its two planes of chroma. */
  means?: Float32Array;
  chroma?: Float32Array;
}

/** Some samples, each as a row. `structure` is what is left without white noise. */
export interface Drawn {
  images: Float32Array;
  structure?: Float32Array;
  acceptance: number[];
  /** Of a morphable template: what was drawn for each sample before its chain ran. */
  morphs?: DrawnMorphs;
}

/** Among the options of `sample`, it leaves the noise out of `data` too, which saves the host from factoring G. */
export const PICTURES_ONLY = Symbol('pictures only');

export interface Drawing extends SampleOptions {
  [PICTURES_ONLY]?: boolean;
  count: number;
  /** Gives the next samples' warps and references. */
  next?: (count: number) => Promise<DrawnMorphs>;
}

export function morphDrawer(backend: Backend, morph: Morph, size: Size, seed: number): Drawing['next'] {
  const blender = new Blender(morph, seed);
  const pixels = size.width * size.height;
  return async (count) => {
    const draws = await blender.next(backend, morph, size, count);
    if (!morph.appearance || !draws.latents) return draws;
    const references = await rebuild(backend, morph.appearance, draws.latents);
    const planes = references.length / count / pixels;
    const chroma = planes === 3 ? planesFrom(references, pixels, planes, 1, 3) : undefined;
    return { ...draws, means: planesFrom(references, pixels, planes, 0, 1), chroma };
  };
}

export async function finishSamples(
  backend: Backend,
  { images, structure, acceptance, morphs }: Drawn,
  { size, thumbnail, warp = true }: { size: Size; thumbnail: Float32Array; warp?: boolean },
): Promise<Omit<Sample, 'name' | keyof Size>[]> {
  const count = acceptance.length;
  const pixels = size.width * size.height;
  const partOf = (layer: Float32Array, i: number): Float32Array =>
    layer.subarray((i * layer.length) / count, ((i + 1) * layer.length) / count);
  // A sample's layers share its warp, whose inverse costs more than they do.
  const layers = [images, morphs?.chroma, structure].filter((layer) => layer !== undefined);
  const planes = joined(acceptance.flatMap((_, i) => layers.map((layer) => partOf(layer, i))));
  const bent = morphs && warp ? await bend(backend, planes, size, morphs) : planes;

  const exposure = (shown: Float32Array, inFrame: Float32Array, i: number): Exposure => {
    if (morphs?.means) return exposureAt(shown, morphs.exposures[2 * i], morphs.exposures[2 * i + 1]);
    const { centre, gain } = exposureOf(shown);
    return { centre, gain: gain * polarityOf(inFrame, size, thumbnail) };
  };
  return mapFew(rows(bent, bent.length / count), async (own, i) => {
    const colour = morphs?.chroma && { chroma: own.slice(pixels, 3 * pixels) };
    const shown = own.subarray(-pixels);
    const pictures =
      structure && (await picturesOf({ data: shown, ...colour }, exposure(shown, partOf(structure, i), i)));
    return { data: own.slice(0, pixels), ...colour, acceptance: acceptance[i], ...pictures };
  });
}
