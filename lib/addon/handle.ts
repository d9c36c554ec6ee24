// Calls into the addon, and the handles that they return.
import { markAsUntransferable } from 'node:worker_threads';
import { explained, messageOf, UsageError } from '../core/errors.js';
import { addon, type NativeHandle } from './addon.js';

/** Something that native code holds. Calls in flight finish even if it is disposed. */
export class Handle implements Disposable {
  readonly #native: NativeHandle;

  protected constructor(native: NativeHandle) {
    this.#native = native;
  }

  /** Frees the memory now, not when the garbage collector gets to it. */
  dispose(): void {
    addon().dispose(this.#native);
  }

  [Symbol.dispose](): void {
    this.dispose();
  }

  /** @internal Unwraps handles, and makes sure that each array's memory stays where it is. */
  static lower(named: object): object {
    const entries = Object.entries(named).map(([name, value]: [string, unknown]): [string, unknown] => {
      if (value instanceof Handle) return [name, value.#native];
      if (ArrayBuffer.isView(value)) {
        if ((value.buffer as { resizable?: boolean }).resizable) {
          throw new UsageError(`${name}: expected an array of fixed length, but its buffer is resizable`);
        }
        markAsUntransferable(value.buffer);
      }
      return [name, value];
    });
    return Object.fromEntries(entries);
  }
}

const countFilled = (named: object): number =>
  Object.values(named).filter((value) => ArrayBuffer.isView(value) && value.byteLength > 0).length;

async function invoke(name: string, named: object): Promise<unknown> {
  const operations = addon() as unknown as Record<string, (named: object) => Promise<unknown>>;
  const filled = countFilled(named);
  let result: unknown;
  try {
    result = await operations[name](Handle.lower(named));
  } catch (error) {
    // The binding refuses a wrong argument with a TypeError.
    throw explained(messageOf(error), error, error instanceof TypeError ? 'ERR_USAGE' : 'ERR_INTERNAL');
  }
  if (countFilled(named) < filled)
    throw new UsageError('an array was transferred during a call. Wait until the call has settled.');
  return result;
}

type Caller<Table, Result> = <Name extends keyof Table & string>(
  name: Name,
  named: Table[Name] & object,
) => Promise<Result>;

/** Calls the operations of a table, which gives each one's named arguments. A misspelt one does not compile. */
export const operationsOf = <Table>(): Caller<Table, void> => invoke as Caller<Table, void>;

/** The same, for operations that return a handle. */
export const creationsOf = <Table>(): Caller<Table, NativeHandle> => invoke as Caller<Table, NativeHandle>;
