// The checks that every call's options go through, and the options that all calls share.
import * as z from 'zod/mini';
import { describe, OptionError, UsageError } from './errors.js';

export interface Progress {
  stage: string;
  done: number;
  /** For the fit this is an estimate, since it stops when it has converged. */
  total: number;
  /** Of a batch: jobs learned in a second. */
  rate?: number;
}

export interface MachineOptions {
  /** Default `auto`: a GPU if one is usable, else the CPU. */
  backend?: 'auto' | 'cpu' | 'cuda';
  /** The GPUs that may be used. A batch uses them all, and by default every GPU. One job runs on the first. */
  devices?: readonly number[];
  /** Default: every core. */
  threads?: number;
  /** Default: `process.emitWarning`. */
  onWarning?: (message: string) => void;
}

export interface RunOptions extends MachineOptions {
  /** Default 0. */
  seed?: number;
  signal?: AbortSignal;
  onProgress?: (progress: Progress) => void;
}

/** A check that is described by what it expects. */
function expecting<T>(expected: string, test: (value: unknown) => boolean): z.ZodMiniCustom<T, T> {
  return z.custom<T>(test, { error: expected });
}

export function between(least: number, most: number): z.ZodMiniCustom<number, number> {
  return expecting(
    `a number from ${least} to ${most}`,
    (x) => typeof x === 'number' && x >= least && x <= most,
  );
}

export function whole(least: number, most: number): z.ZodMiniCustom<number, number> {
  return expecting(
    `a whole number from ${least} to ${most}`,
    (x) => Number.isInteger(x) && (x as number) >= least && (x as number) <= most,
  );
}

export function listOf(item: z.ZodMiniType<number>, least: number, most: number): z.ZodMiniType<number[]> {
  const error = `a list of ${least} to ${most} different numbers`;
  return z.array(item, { error }).check(
    z.refine((list) => list.length >= least && list.length <= most && new Set(list).size === list.length, {
      error,
    }),
  );
}

export function interval(least: number, most: number): z.ZodMiniCustom<[number, number], [number, number]> {
  const within = (x: unknown): x is number => typeof x === 'number' && x >= least && x <= most;
  return expecting(
    `two numbers from ${least} to ${most}, the lesser first`,
    (x) => Array.isArray(x) && x.length === 2 && x.every(within) && x[0] <= x[1],
  );
}

export const list = (expected: string): z.ZodMiniCustom<unknown[], unknown[]> =>
  expecting(expected, (x) => Array.isArray(x) && x.length > 0);

/** Array.isArray, without its narrowing to any[]. */
export const isList = (value: unknown): boolean => Array.isArray(value);

export const flag = z.boolean({ error: 'true or false' });

const callback = <T>(): z.ZodMiniCustom<T, T> => expecting<T>('a function', (x) => typeof x === 'function');

export const machineShape = {
  backend: z.enum(['auto', 'cpu', 'cuda'], { error: 'auto, cpu or cuda' }),
  devices: listOf(whole(0, 255), 1, 256),
  threads: whole(1, 1024),
  onWarning: callback<(message: string) => void>(),
};

export const runShape = {
  ...machineShape,
  seed: whole(0, Number.MAX_SAFE_INTEGER),
  signal: expecting<AbortSignal>('an AbortSignal', (x) => x instanceof AbortSignal),
  onProgress: callback<(progress: Progress) => void>(),
};

/** Throws on the first option that is unknown or wrong. Those not `required` may be left out. */
export function checkOptions(
  shape: Record<string, z.ZodMiniType>,
  options: unknown,
  required: readonly string[] = [],
): void {
  if (typeof options !== 'object' || options === null || Array.isArray(options)) {
    throw new UsageError(`options: expected an object, but got ${describe(options)}`);
  }
  const given = options as Record<string, unknown>;
  for (const name of new Set([...required, ...Object.keys(given)])) {
    if (given[name] === undefined && !required.includes(name)) continue;
    if (!Object.hasOwn(shape, name)) {
      throw new OptionError(name, `no such option; there are ${Object.keys(shape).sort().join(', ')}`);
    }
    const issue = shape[name].safeParse(given[name]).error?.issues[0];
    if (issue) throw new OptionError(name, `expected ${issue.message}, but got ${describe(given[name])}`);
  }
}

export function warn({ onWarning }: MachineOptions, message: string): void {
  if (onWarning) onWarning(message);
  else process.emitWarning(message, 'SparseFrameWarning');
}
