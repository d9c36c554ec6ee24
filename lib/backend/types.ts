// What the kernels take, and how it crosses to them.
import type { Size } from '../core/image.js';

/** A filter centred on a pixel. */
export interface Wavelet {
  filter: number;
  y: number;
  x: number;
}

export interface Filters {
  /** Each band is 16 cos/sin pairs or one round filter, on a square of side 2 half + 1. */
  readonly bands: readonly { half: number; filters: number; margin: number }[];
  /** Channel x side x side. */
  readonly taps: Float32Array;
  readonly count: number;
  readonly channels: number;
  /** 2 for a pair, 1 for a round filter. */
  partsOf(filter: number): number;
}

export type RandomKey = Uint32Array;

/** Runs that share a seed get different random numbers by taking different rounds. */
export function randomKey(seed: number, round: number): RandomKey {
  return Uint32Array.of(seed % 2 ** 32, Math.floor(seed / 2 ** 32), round);
}

export function packWavelets(wavelets: readonly Wavelet[]): Int32Array {
  return new Int32Array(wavelets.flatMap(({ filter, y, x }) => [filter, y, x]));
}

export function packFilters({ bands, taps }: Filters, { width, height }: Size): object {
  return {
    width,
    height,
    taps,
    bands: new Int32Array(bands.flatMap(({ half, filters, margin }) => [half, filters, margin])),
  };
}

export function weightCount(filters: Filters, wavelets: readonly Wavelet[]): number {
  return wavelets.reduce((total, { filter }) => total + filters.partsOf(filter), 0);
}

/** A feature stands for a square of pixels of this side. */
export const STRIDE = 4;

export interface Cells {
  rows: number;
  columns: number;
}

/** Features, as image x row x column x channel. */
export interface Maps extends Cells {
  channels: number;
  data: Float32Array;
}

/** Templates on feature maps. Each is a run of weighted terms. */
export interface Matchers {
  /** Term x (channel, rows down, columns across), from an anchor. */
  terms: Int32Array;
  weights: Float32Array;
  /** Where each template's terms start, and where the last one's end. */
  starts: Int32Array;
}

/** A rectangle of cells, which may overhang the maps. */
export interface Anchors extends Size {
  top: number;
  left: number;
}
