import { inspect } from 'node:util';

/** A wrong call, as opposed to a bad file or a failure of the machine. */
export class UsageError extends Error {
  override name = 'UsageError';
}

export class OptionError extends UsageError {
  override name = 'OptionError';

  constructor(
    readonly option: string,
    readonly problem: string,
  ) {
    super(`${option}: ${problem}`);
  }
}

export function describe(value: unknown): string {
  return inspect(value, { depth: 1, maxArrayLength: 8, maxStringLength: 60, breakLength: Infinity });
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** An error as data, since its class does not cross between threads. */
export interface Failure {
  failure: string;
  usage?: boolean;
  option?: string;
}

export function failureOf(error: unknown): Failure {
  if (error instanceof OptionError) return { failure: error.problem, option: error.option };
  return { failure: messageOf(error), usage: error instanceof UsageError };
}

export function errorOf({ failure, usage, option }: Failure): Error {
  if (option !== undefined) return new OptionError(option, failure);
  return usage ? new UsageError(failure) : new Error(failure);
}
