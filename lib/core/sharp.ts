import { createRequire } from 'node:module';
import type Sharp from 'sharp';

/** Loaded at first use, and as CommonJS, which takes half the time. */
export const loadSharp = (): typeof Sharp => createRequire(import.meta.url)('sharp') as typeof Sharp;
