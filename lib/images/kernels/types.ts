// What the kernels take, and how it crosses to them.
import type { Size } from '../image.js';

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
  taps(): Promise<Float32Array>;
  readonly count: number;
  readonly channels: number;
  /** 2 for a pair, 1 for a round filter. */
  partsOf(filter: number): number;
}

export function packWavelets(wavelets: readonly Wavelet[]): Int32Array {
  const packed = new Int32Array(3 * wavelets.length);
  wavelets.forEach(({ filter, y, x }, i) => {
    packed[3 * i] = filter;
    packed[3 * i + 1] = y;
    packed[3 * i + 2] = x;
  });
  return packed;
}

export interface PackedFilters extends Size {
  taps: Float32Array;
  /** Band x (half, filters, margin). */
  bands: Int32Array;
}

export async function packFilters(filters: Filters, { width, height }: Size): Promise<PackedFilters> {
  return {
    width,
    height,
    taps: await filters.taps(),
    bands: new Int32Array(filters.bands.flatMap((band) => [band.half, band.filters, band.margin])),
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
export interface Maps<Data = Float32Array> extends Cells {
  channels: number;
  data: Data;
}

/** Gabors folded onto one quadrant, as native/core/features.h lays them out. */
export interface CellFilters<Data = Float32Array> {
  /** For each band: its sample points along a cell's side, its rows, and the taps in each of them. */
  bands: Int32Array;
  taps: Data;
  floors: Float32Array;
  /** Pixels all round the cells. */
  inset: number;
  /** Of the square over which contrast is measured, in cells. */
  radius: number;
}

/** Dense templates on feature maps. */
export interface Windows<Data = Float32Array> {
  windowRows: number;
  windowColumns: number;
  /** Template x row x column x channel. */
  weights: Data;
  /** Template x (rows down, columns across): each one's top left cell, from an anchor. */
  origins: Int32Array;
}

/** Sparse templates on feature maps. Each is a run of weighted terms. */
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
