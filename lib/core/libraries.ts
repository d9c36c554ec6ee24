// Libraries that are loaded at first use, and as CommonJS, which is quicker.
import { createRequire } from 'node:module';
import type * as Matrices from 'ml-matrix';
import type Papa from 'papaparse';
import type Sharp from 'sharp';

const require: (name: string) => unknown = createRequire(import.meta.url);

function lazily(name: string): () => unknown {
  let library: unknown;
  return () => (library ??= require(name));
}

export const loadSharp = lazily('sharp') as () => typeof Sharp;
export const loadPapa = lazily('papaparse') as () => typeof Papa;
export const loadMatrices = lazily('ml-matrix') as () => typeof Matrices;
