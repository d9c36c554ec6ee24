// The kernels of dense correspondence. native/core/morph.h says what each computes.
import { operationsOf } from '../../addon/handle.js';
import type { Size } from '../image.js';
import type { Backend, DeviceArray } from './backend.js';
import type { Cells } from './types.js';

export const MAP_ORIENTATIONS = 6;
export const MAP_CHANNELS = 16;
/** Pixels that a filter reads each way. */
export const MAP_REACH = 8;
/** Of a match, for each control point. */
export const SUMS = 4;

/** A dense matrix for each axis, with a row for each cell or pixel that it gives. */
export interface Separable {
  down: Float32Array;
  across: Float32Array;
}

type OnMaps = Cells & Separable & { backend: Backend };

interface Operations {
  describe: OnMaps & {
    images: Float32Array;
    visible?: Float32Array;
    taps: Float32Array;
    views: number;
    maps: DeviceArray;
  };
  smoothMaps: OnMaps & { from: DeviceArray; to: DeviceArray };
  match: OnMaps & {
    maps: DeviceArray;
    /** Trial x (map, member). */
    trials: Int32Array;
    warps: Float32Array;
    mean: DeviceArray;
    sums: Float32Array;
  };
  deform: Size &
    Separable &
    Record<'from' | 'warps' | 'to', Float32Array> & {
      backend: Backend;
      flips: Int32Array;
      inverse: number;
    };
}

export const callMorph = operationsOf<Operations>();
