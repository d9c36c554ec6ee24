// The filters that a model may use: Gabor pairs at several scales, then differences of Gaussians (DoGs).
import { clamp } from '../../core/arrays.js';
import { OptionError } from '../../core/errors.js';
import { limits } from '../../core/limits.js';
import { between, listOf } from '../../core/options.js';
import type { Size } from '../image.js';
import type { Filters } from '../kernels/types.js';
import { dogHalf, gaborHalf, ORIENTATIONS, writeDog, writeGabors } from './taps.js';

export interface DictionarySpec {
  /** Gabor scales. A filter is about 24 scales wide, and its wavelength is 2 pi scales. */
  scales: readonly number[];
  /** DoG widths in pixels. */
  dog: readonly number[];
}

export const dictionaryShape = {
  scales: listOf(between(0.25, limits.scale), 0, limits.bands),
  dog: listOf(between(3, limits.dog), 0, limits.bands),
};

export interface Band {
  /** The Gabor scale, or the DoG's width. */
  size: number;
  half: number;
  filters: number;
  channels: number;
  /** How far from the border the pursuit keeps a wavelet's centre. */
  margin: number;
}

/** The paper's scales. */
const PUBLISHED_SCALES = [0.7, 1, 1.4];
/** For a template 100 pixels long. Its reference has the shading, so only fine texture is left. Chosen on animal faces. */
const FINE_SCALES = [0.4, 0.65];

/** The side, in pixels, of the narrowest DoG that a default dictionary has. */
const SMALLEST_DOG = 5;

/** What a dictionary is for, which decides its default. */
export type Purpose = 'morphable' | 'published' | 'dense' | 'filtering';

function defaultSpec({ width, height }: Size, purpose: Purpose): DictionarySpec {
  const side = Math.max(width, height);
  if (purpose === 'published' || purpose === 'morphable') {
    const zoom = clamp(2 ** Math.round(Math.log2(side / 100)), 1, limits.scale / 2);
    const scales = purpose === 'published' ? PUBLISHED_SCALES : FINE_SCALES.map((scale) => zoom * scale);
    // A DoG needs no margin, so it serves a template that is too thin for any Gabor.
    const fits = 2 * gaborBand(scales[0]).margin < Math.min(width, height);
    return { scales, dog: fits ? [] : [SMALLEST_DOG] };
  }
  // Five octaves of Gabors for edges and texture, and four of DoGs for shading, up to twice the image.
  // A dense model pays for every filter at every step, and does nearly as well without the widest Gabors.
  const top = clamp(2 ** Math.floor(Math.log2(side / (purpose === 'dense' ? 24 : 12))), 0.5, limits.scale);
  const widest = Math.min(2 * side, limits.dog);
  return {
    scales: [top / 16, top / 8, top / 4, top / 2, top].filter((scale) => scale >= 0.5),
    dog: [8, 4, 2, 1]
      .map((part) => 2 * Math.floor(widest / part / 2 - 0.5) + 1)
      .filter((size) => size >= SMALLEST_DOG),
  };
}

/** Scales that are given replace the whole default; DoGs that are given replace only its DoGs. */
export function chooseSpec(
  { scales, dog }: Partial<DictionarySpec>,
  size: Size,
  purpose: Purpose = 'filtering',
): DictionarySpec {
  const usual = defaultSpec(size, purpose);
  const spec = { scales: [...(scales ?? usual.scales)], dog: [...(dog ?? (scales ? [] : usual.dog))] };
  if (spec.scales.length + spec.dog.length === 0)
    throw new OptionError('scales', 'expected a scale, or else a DoG');
  return spec;
}

/** Pixels. Wide Gabors would otherwise have little room left. */
const WIDEST_MARGIN = 12;

function gaborBand(size: number): Band {
  const half = gaborHalf(size);
  // Cut close to its centre, a Gabor would answer to the border itself and draw a frame.
  return {
    size,
    half,
    filters: ORIENTATIONS,
    channels: 2 * ORIENTATIONS,
    margin: Math.min(half >> 1, WIDEST_MARGIN),
  };
}

const tapsOf = ({ channels, half }: Band): number => channels * (2 * half + 1) ** 2;

async function writeTaps(bands: readonly Band[]): Promise<Float32Array> {
  const taps = new Float32Array(bands.reduce((total, band) => total + tapsOf(band), 0));
  let rest = taps;
  for (const band of bands) {
    await (band.filters === 1 ? writeDog : writeGabors)(band.size, rest);
    rest = rest.subarray(tapsOf(band));
  }
  return taps;
}

/** One dictionary usually serves many calls and models in a row. */
let latest: { key: string; taps: Promise<Float32Array> } | undefined;

export class Dictionary implements Filters {
  readonly bands: readonly Band[];
  readonly count: number;
  readonly channels: number;
  readonly #pairs: number;

  constructor(spec: DictionarySpec) {
    this.bands = [
      ...spec.scales.map(gaborBand),
      ...spec.dog.map((size) => ({ size, half: dogHalf(size), filters: 1, channels: 1, margin: 0 })),
    ];
    this.#pairs = ORIENTATIONS * spec.scales.length;
    this.count = this.#pairs + spec.dog.length;
    this.channels = this.count + this.#pairs;
  }

  partsOf(filter: number): number {
    return filter < this.#pairs ? 2 : 1;
  }

  bandOf(filter: number): Band {
    const pairs = Math.min(filter, this.#pairs);
    return this.bands[Math.floor(pairs / ORIENTATIONS) + filter - pairs];
  }

  /** They are shared, so they must not be changed. */
  taps(): Promise<Float32Array> {
    const key = JSON.stringify(this.bands);
    if (latest?.key !== key) latest = { key, taps: writeTaps(this.bands) };
    return latest.taps;
  }
}
