// Loads the native addon, whose exports are in native/binding/exports.
import { createRequire } from 'node:module';
import { resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { isMainThread } from 'node:worker_threads';
import { InstallError, messageOf } from '../core/errors.js';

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

/** Its operations are typed where they are called, by `operationsOf`. */
export interface Addon {
  /** Those that this processor runs, fastest first. */
  instructionSets: string[];
  cudaStatus(): Promise<CudaStatus>;
  /** Waits for the GPUs' calls in hand, and allows no more. */
  beforeExit(): void;
  dispose(handle: NativeHandle): void;
}

const root = fileURLToPath(new URL('../..', import.meta.url));

/** Unlike `npm rebuild`, this builds under any package manager, and where install scripts are blocked. */
export const BUILD_COMMAND = `node "${resolve(root, 'scripts/build.js')}"`;

let loaded: Addon | undefined;

/** Loaded at first use, so that an install whose scripts were blocked can still say what to do. */
export function addon(): Addon {
  if (loaded) return loaded;
  const path = resolve(root, process.env.SPARSE_FRAME_ADDON ?? 'build/Release/sparse_frame.node');
  try {
    loaded = createRequire(import.meta.url)(path) as Addon;
  } catch (cause) {
    throw new InstallError(
      `the native addon did not load (${messageOf(cause).split('\n')[0]}). ` +
        `Its build was blocked, or made for another kind of machine. Build it with: ${BUILD_COMMAND}`,
      { cause },
    );
  }
  if (isMainThread)
    process.once('exit', () => {
      addon().beforeExit();
    });
  return loaded;
}

export const preferredInstructionSet = (): string =>
  process.env.SPARSE_FRAME_ISA ?? addon().instructionSets[0];
