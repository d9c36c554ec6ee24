// The container that every kind of model is stored in. docs/model-files.md describes it.
import * as z from 'zod/mini';
import { describe, InputError, MemoryError, messageOf, UsageError } from '../core/errors.js';
import { limits } from '../core/limits.js';
import { isAllFinite } from '../core/stats.js';
import { readBytes } from './files.js';
import { LONGEST_TEXT, type NdArray, type ParsedArray } from './npy.js';
import { decodeNpz, encodeNpz } from './npz.js';

export const FORMAT_VERSION = 2;

/** Room for a .npy header and a short value. */
const SMALL_BYTES = 2 ** 12;
/** Whole numbers are given out as a plain list, which the heap must hold. */
const MOST_INTEGERS = 2 ** 24;

/** Text takes four bytes a character. */
function limitOf(entry: string): number {
  if (/^(kind|formatVersion)$/.test(entry)) return SMALL_BYTES;
  return /(^|\/)(settings|summary)$/.test(entry) ? SMALL_BYTES + 4 * LONGEST_TEXT : limits.modelBytes;
}

const asciiJson = (value: object): string =>
  JSON.stringify(value).replace(
    /[^ -~]/g,
    (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`,
  );

export function entriesOf(
  settings: object,
  summary: object,
  arrays: Record<string, NdArray>,
): Record<string, NdArray> {
  return {
    settings: { data: asciiJson(settings), shape: [] },
    summary: { data: asciiJson(summary), shape: [] },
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

const damaged = (name: string, reason: string): Error =>
  new InputError(
    `${name} is damaged, or is not a sparse-frame model (${reason}). Restore it, or learn it again.`,
  );

/** A model file that is being read. Every value is checked before it is given out. */
export class Archive {
  private constructor(
    readonly name: string,
    private readonly arrays: Partial<Record<string, ParsedArray>>,
    private readonly folder = '',
  ) {}

  /** From a file, or from the bytes of one. */
  static async open(source: string | Uint8Array): Promise<Archive> {
    if (typeof source !== 'string' && !(source instanceof Uint8Array))
      throw new UsageError(`model: expected a path or bytes, but got ${describe(source)}`);
    const name = typeof source === 'string' ? source : 'the model';
    const bytes = typeof source === 'string' ? await readBytes(source, limits.modelBytes) : source;
    const arrays = await decodeNpz(bytes, limitOf).catch((error: unknown) => {
      throw error instanceof MemoryError ? error : damaged(name, messageOf(error));
    });
    const archive = new Archive(name, arrays);
    const [version] = archive.integers('formatVersion', []);
    if (version > FORMAT_VERSION) {
      throw new InputError(
        `${name} has format version ${version}, and this release reads up to ${FORMAT_VERSION}. Upgrade sparse-frame.`,
      );
    }
    if (version < 1) throw damaged(name, `its format version is ${version}`);
    for (const [key, array] of Object.entries(arrays)) {
      if (array?.dtype.startsWith('f') && !(await isAllFinite(array.data as Float32Array)))
        throw damaged(name, `${key} holds NaN or infinite values`);
    }
    return archive;
  }

  /** The entries whose names start with `folder`. */
  within(folder: string): Archive {
    return new Archive(this.name, this.arrays, folder);
  }

  damaged(reason: string): Error {
    return damaged(this.name, reason);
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
    return this.#array(key, /^f4/, shape) as Float32Array;
  }

  integers(key: string, shape: readonly number[]): number[] {
    const values = this.#array(key, /^[iu]/, shape);
    if (values.length > MOST_INTEGERS) throw this.damaged(`${key} has ${values.length} values`);
    return Array.from(values, Number);
  }

  doubles(key: string, shape: readonly number[]): Float64Array {
    return this.#array(key, /^f8/, shape) as Float64Array;
  }

  has(key: string): boolean {
    return this.folder + key in this.arrays;
  }

  #array(key: string, type: RegExp, shape: readonly number[]): ParsedArray['data'] {
    const array = this.arrays[this.folder + key];
    if (!array) throw this.damaged(`it has no ${this.folder}${key}`);
    const fits = (side: number, axis: number): boolean =>
      side === shape[axis] || (shape[axis] < 0 && side > 0);
    if (!type.test(array.dtype) || array.shape.length !== shape.length || !array.shape.every(fits)) {
      throw this.damaged(`${key} is ${array.dtype} of shape (${array.shape.join(', ')})`);
    }
    return array.data;
  }
}
