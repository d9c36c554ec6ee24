// The container that every kind of model is stored in. docs/model-files.md describes it.
import * as z from 'zod/mini';
import { allFinite } from '../core/arrays.js';
import { describe, messageOf, UsageError } from '../core/errors.js';
import { limits } from '../core/limits.js';
import { readBytes } from '../io/files.js';
import type { NdArray, ParsedArray } from '../io/npy.js';
import { decodeNpz, encodeNpz } from '../io/npz.js';

export const FORMAT_VERSION = 1;

export function entriesOf(
  settings: object,
  summary: object,
  arrays: Record<string, NdArray>,
): Record<string, NdArray> {
  return {
    settings: { data: JSON.stringify(settings), shape: [] },
    summary: { data: JSON.stringify(summary), shape: [] },
    ...arrays,
  };
}

export function encodeArchive(
  kind: string,
  settings: object,
  summary: object,
  arrays: Record<string, NdArray>,
): Promise<Uint8Array> {
  return encodeNpz({
    kind: { data: kind, shape: [] },
    formatVersion: { data: Int32Array.of(FORMAT_VERSION), shape: [] },
    ...entriesOf(settings, summary, arrays),
  });
}

/** A model file that is being read. Every value is checked before it is given out. */
export class Archive {
  readonly #arrays: Partial<Record<string, ParsedArray>>;

  constructor(
    readonly name: string,
    source: Uint8Array | Archive,
    private readonly folder = '',
  ) {
    if (source instanceof Archive) {
      this.#arrays = source.#arrays;
      return;
    }
    try {
      this.#arrays = decodeNpz(source);
    } catch (error) {
      throw this.damaged(messageOf(error).replace(/^ADM-ZIP: /, ''));
    }
    const [version] = this.integers('formatVersion', []);
    if (version > FORMAT_VERSION) {
      throw new Error(
        `${name} has format version ${version}, and this release reads up to ${FORMAT_VERSION}. Upgrade sparse-frame.`,
      );
    }
    if (version < 1) throw this.damaged(`its format version is ${version}`);
  }

  /** From a file, or from the bytes of one. */
  static async open(source: string | Uint8Array): Promise<Archive> {
    if (typeof source === 'string') return new Archive(source, await readBytes(source, limits.modelBytes));
    if (source instanceof Uint8Array) return new Archive('the model', source);
    throw new UsageError(`model: expected a path or bytes, but got ${describe(source)}`);
  }

  /** The entries whose names start with `folder`. */
  within(folder: string): Archive {
    return new Archive(this.name, this, folder);
  }

  damaged(reason: string): Error {
    return new Error(
      `${this.name} is damaged, or is not a sparse-frame model (${reason}). Restore it, or learn it again.`,
    );
  }

  text(key: string): string {
    return String(this.#array(key, /^U/, [])[0]);
  }

  json<T>(key: string, schema: z.ZodMiniType<T>): T {
    const text = this.text(key);
    try {
      return z.parse(schema, JSON.parse(text));
    } catch (error) {
      const place = error instanceof z.core.$ZodError ? error.issues[0].path : [];
      throw this.damaged(`${[key, ...place].join('.')} is not valid`);
    }
  }

  /** A side of -1 may have any length above zero. */
  floats(key: string, shape: readonly number[]): Float32Array {
    return this.#finite(key, new Float32Array(this.#array(key, /^f/, shape) as ArrayLike<number>));
  }

  integers(key: string, shape: readonly number[]): number[] {
    return Array.from(this.#array(key, /^[iu]/, shape), Number);
  }

  doubles(key: string, shape: readonly number[]): Float64Array {
    return this.#finite(key, new Float64Array(this.#array(key, /^f/, shape) as ArrayLike<number>));
  }

  has(key: string): boolean {
    return this.folder + key in this.#arrays;
  }

  #finite<T extends ArrayLike<number>>(key: string, values: T): T {
    if (!allFinite(values)) throw this.damaged(`${key} holds NaN or infinite values`);
    return values;
  }

  #array(key: string, type: RegExp, shape: readonly number[]): ParsedArray['data'] {
    const array = this.#arrays[this.folder + key];
    if (!array) throw this.damaged(`it has no ${this.folder}${key}`);
    const fits = (side: number, axis: number): boolean =>
      side === shape[axis] || (shape[axis] < 0 && side > 0);
    if (!type.test(array.dtype) || array.shape.length !== shape.length || !array.shape.every(fits)) {
      throw this.damaged(`${key} is ${array.dtype} of shape (${array.shape.join(', ')})`);
    }
    return array.data;
  }
}
