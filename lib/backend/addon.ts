// Loads the native addon, whose exports are in native/binding/addon.cc.
import { createRequire } from 'node:module';
import { resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { messageOf } from '../core/errors.js';
import type { FieldCreation, FieldOperation } from './field.js';

declare const opaque: unique symbol;
export interface NativeHandle {
  [opaque]: true;
}

export interface CudaStatus {
  built: boolean;
  /** 1000 major + 10 minor, or 0 without a driver. */
  driverVersion: number;
  runtimeVersion: number;
  error: string;
  devices: { name: string; capability: string; memory: number }[];
}

export type Creation =
  FieldCreation | 'open' | 'createArray' | 'createBank' | 'createBasis' | 'createSampler';
export type Operation =
  | FieldOperation
  | 'copy'
  | 'respond'
  | 'superpose'
  | 'pull'
  | 'leapfrog'
  | 'transition'
  | 'randomize'
  | 'measure'
  | 'ascend'
  | 'survey'
  | 'sweep'
  | 'pool'
  | 'gains'
  | 'extract'
  | 'scan'
  | 'correlate'
  | 'warp'
  | 'multiply'
  | 'solve'
  | 'draw'
  | 'project'
  | 'synthesize'
  | 'precondition'
  | 'anneal';

export interface Addon
  extends
    Record<Creation, (named: object) => Promise<NativeHandle>>,
    Record<Operation, (named: object) => Promise<void>> {
  /** Those that this processor runs, fastest first. */
  instructionSets: string[];
  cudaStatus(): Promise<CudaStatus>;
  dispose(handle: NativeHandle): void;
}

const root = fileURLToPath(new URL('../..', import.meta.url));
let loaded: Addon | undefined;

/** Loaded at first use, so that an install whose scripts were blocked can still say what to do. */
export function addon(): Addon {
  if (loaded) return loaded;
  const path = resolve(root, process.env.SPARSE_FRAME_ADDON ?? 'build/Release/sparse_frame.node');
  try {
    return (loaded = createRequire(import.meta.url)(path) as Addon);
  } catch (cause) {
    throw new Error(
      `the native addon did not load (${messageOf(cause).split('\n')[0]}). ` +
        `Build it with: node "${resolve(root, 'scripts/build.js')}"`,
      { cause },
    );
  }
}
