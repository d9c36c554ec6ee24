// Every error that the package throws. docs/api.md lists their codes.
import { inspect } from 'node:util';

export type ErrorCode =
  | 'ERR_USAGE'
  | 'ERR_INPUT'
  | 'ERR_LIMIT'
  | 'ERR_FILE_NOT_FOUND'
  | 'ERR_FILE_SYSTEM'
  | 'ERR_MEMORY'
  | 'ERR_DEVICE'
  | 'ERR_QUEUE'
  | 'ERR_INSTALL'
  | 'ERR_INTERNAL';

export abstract class SparseFrameError extends Error {
  abstract readonly code: ErrorCode;
  override readonly name = this.constructor.name;
}

/** A wrong call, as opposed to a bad file or a failure of the machine. */
export class UsageError extends SparseFrameError {
  readonly code = 'ERR_USAGE';
}

export class OptionError extends UsageError {
  constructor(
    readonly option: string,
    readonly problem: string,
  ) {
    super(`${option}: ${problem}`);
  }
}

/** A file or an array that is damaged or ambiguous, or holds nothing to learn from. */
export class InputError extends SparseFrameError {
  readonly code = 'ERR_INPUT';
}

/** Input past a stated limit. No machine would take it. */
export class LimitError extends SparseFrameError {
  readonly code = 'ERR_LIMIT';
}

export class FileNotFoundError extends SparseFrameError {
  readonly code = 'ERR_FILE_NOT_FOUND';
}

/** The system refused a read or a write: a full disk, say, or no permission. */
export class FileSystemError extends SparseFrameError {
  readonly code = 'ERR_FILE_SYSTEM';
}

/** Too little memory is free, on the host or on a GPU. */
export class MemoryError extends SparseFrameError {
  readonly code = 'ERR_MEMORY';
}

/** A GPU is missing, computes wrongly or was lost. */
export class DeviceError extends SparseFrameError {
  readonly code = 'ERR_DEVICE';
}

/** The queue's server cannot be reached or used. */
export class QueueError extends SparseFrameError {
  readonly code = 'ERR_QUEUE';
}

/** The addon or a library did not load. */
export class InstallError extends SparseFrameError {
  readonly code = 'ERR_INSTALL';
}

/** A fault of the package itself. */
export class InternalError extends SparseFrameError {
  readonly code = 'ERR_INTERNAL';
}

const CLASSES: Record<ErrorCode, new (message: string, options?: ErrorOptions) => SparseFrameError> = {
  ERR_USAGE: UsageError,
  ERR_INPUT: InputError,
  ERR_LIMIT: LimitError,
  ERR_FILE_NOT_FOUND: FileNotFoundError,
  ERR_FILE_SYSTEM: FileSystemError,
  ERR_MEMORY: MemoryError,
  ERR_DEVICE: DeviceError,
  ERR_QUEUE: QueueError,
  ERR_INSTALL: InstallError,
  ERR_INTERNAL: InternalError,
};

export function describe(value: unknown): string {
  return inspect(value, {
    depth: 1,
    maxArrayLength: 8,
    maxStringLength: 60,
    breakLength: Infinity,
    compact: true,
  });
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** The code of one of these errors, or of a native one. Any other error has the `fallback`. */
export function codeOf(error: unknown, fallback: ErrorCode = 'ERR_INTERNAL'): ErrorCode {
  const code = error instanceof Error && 'code' in error ? String(error.code) : '';
  if (Object.hasOwn(CLASSES, code)) return code as ErrorCode;
  return messageOf(error) === 'Array buffer allocation failed' ? 'ERR_MEMORY' : fallback;
}

/** An error of the same kind as its cause, with a fuller message. */
export function explained(message: string, cause: unknown, fallback?: ErrorCode): SparseFrameError {
  return new CLASSES[codeOf(cause, fallback)](message, { cause });
}

/** An error as data, since its class does not cross between threads. */
export interface Failure {
  failure: string;
  code: ErrorCode;
  option?: string;
}

export function failureOf(error: unknown): Failure {
  if (error instanceof OptionError) return { failure: error.problem, code: error.code, option: error.option };
  return { failure: messageOf(error), code: codeOf(error) };
}

export function errorOf({ failure, code, option }: Failure): SparseFrameError {
  return option === undefined ? new CLASSES[code](failure) : new OptionError(option, failure);
}
