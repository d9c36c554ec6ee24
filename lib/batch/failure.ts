// Errors as data, since their classes do not cross between threads.
import { messageOf, OptionError, UsageError } from '../core/errors.js';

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
