import { markAsUntransferable } from 'node:worker_threads';
import { addon, type Creation, type NativeHandle, type Operation } from './addon.js';

/** Something that native code holds. Calls in flight finish even if it is disposed. */
export class Handle implements Disposable {
  readonly #native: NativeHandle;

  /** @internal */
  constructor(native: NativeHandle) {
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
          throw new TypeError(`${name}: expected an array of fixed length, but its buffer is resizable`);
        }
        markAsUntransferable(value.buffer);
      }
      return [name, value];
    });
    return Object.fromEntries(entries);
  }
}

export const create = async (name: Creation, named: object): Promise<NativeHandle> =>
  addon()[name](Handle.lower(named));

export async function call(name: Operation, named: object): Promise<void> {
  const filled = (): number =>
    Object.values(named).filter((value) => ArrayBuffer.isView(value) && value.byteLength > 0).length;
  const before = filled();
  await addon()[name](Handle.lower(named));
  if (filled() < before)
    throw new TypeError('an array was transferred during a call. Wait until the call has settled.');
}
