// The named arguments of each native operation on images. native/core/backend.h says what each computes.
import { creationsOf, operationsOf, type Handle } from '../../addon/handle.js';
import type { RandomKey } from '../../addon/random.js';
import type { Size } from '../image.js';
import type { Backend, DeviceArray, Floats } from './backend.js';
import type { Bank, Leapfrog } from './bank.js';
import type { Basis } from './basis.js';
import type { Annealing, Sampler } from './sampler.js';
import type { Anchors, CellFilters, Cells, Matchers, PackedFilters, Windows } from './types.js';

type Numbers<Name extends string> = Record<Name, number>;
type HostFloats<Name extends string> = Record<Name, Float32Array>;
type AnyFloats<Name extends string> = Record<Name, Floats>;
type Resident<Name extends string> = Record<Name, DeviceArray>;

interface OnBackend {
  backend: Backend;
}

export interface OnBank extends OnBackend {
  bank: Bank;
}

interface OnBasis {
  basis: Basis;
}

interface OnSampler extends OnBackend {
  sampler: Sampler;
}

/** Where each chain's random numbers come from. */
interface Streams {
  key: RandomKey;
  firstChain: number;
}

interface Posed {
  images: DeviceArray;
  shift: number;
  wavelets: Int32Array;
}

type Scanning = OnBackend &
  Cells &
  Anchors &
  Numbers<'channels' | 'pool'> &
  AnyFloats<'maps'> &
  HostFloats<'scores'>;

interface Creations {
  open: { instructionSet: string; threads: number; lane: number } | { device: number };
  createArray: OnBackend & Numbers<'length'> & { values?: Float32Array };
  createBank: OnBackend & PackedFilters;
  createBasis: PackedFilters & { backend: Handle; wavelets: Int32Array };
  createSampler: OnBackend & OnBasis;
}

interface Operations {
  copy: OnBackend & AnyFloats<'from' | 'to'>;
  sumRows: OnBackend & AnyFloats<'values'> & Numbers<'width' | 'absolute'> & HostFloats<'sums'>;
  sumSquares: OnBackend & Resident<'values'> & { total: Float64Array };

  respond: OnBank & AnyFloats<'images' | 'responses'>;
  superpose: OnBank & AnyFloats<'coefficients' | 'images'>;
  pull: OnBank & AnyFloats<'images' | 'weights' | 'pulls'> & { potentials: Float64Array };
  leapfrog: OnBank & Leapfrog & AnyFloats<'positions' | 'momenta' | 'weights'>;
  randomize: OnBank & Streams & Resident<'positions'>;
  transition: OnBank &
    Leapfrog &
    Streams &
    Resident<'positions' | 'weights'> &
    Numbers<'beta' | 'step'> & {
      acceptance: Float32Array;
      potentials: Float64Array;
    };
  measure: OnBank & Resident<'images' | 'moments'> & Numbers<'keep' | 'share'>;
  ascend: OnBank &
    Resident<'weights' | 'observed' | 'modelled'> & {
      floors: Float32Array;
      rate: number;
      squaredGaps: Float64Array;
    };

  survey: OnBank & Resident<'images'> & Numbers<'shift' | 'step' | 'first'> & { peaks: Uint32Array };
  sweep: OnBank & Posed & Numbers<'threshold' | 'limit'> & HostFloats<'scores'>;
  pool: OnBank & Posed & HostFloats<'pooled'>;
  gains: { bank: Bank; wavelets: Int32Array; gains: Float32Array };

  draw: OnBasis & HostFloats<'images'>;
  analyze: OnBasis & HostFloats<'images' | 'responses'>;
  combine: OnBasis & HostFloats<'coefficients' | 'images'>;
  project: OnBasis & HostFloats<'images' | 'coefficients' | 'rebuilt'>;
  synthesize: OnBasis & Partial<Streams> & HostFloats<'responses' | 'images'>;
  anneal: OnSampler & Annealing;
  precondition: OnSampler &
    HostFloats<'damping' | 'gradient' | 'step'> & { signs: Uint32Array; count: number };

  extract: OnBackend & CellFilters<DeviceArray> & Cells & AnyFloats<'images' | 'maps'>;
  scan: Scanning & Matchers;
  correlate: Scanning & Windows<Floats>;
  warp: OnBackend &
    Size &
    HostFloats<'image' | 'windows'> &
    Numbers<'imageWidth' | 'imageHeight'> & {
      views: Float64Array;
    };

  multiply: OnBackend & HostFloats<'a' | 'b' | 'product'> & Numbers<'depth' | 'transposeA' | 'transposeB'>;
  solve: OnBackend & HostFloats<'matrices' | 'values'> & Numbers<'size' | 'half'>;
}

export const create = creationsOf<Creations>();
export const call = operationsOf<Operations>();
