// The handle on the float64 algebra. Both products draw normal numbers from it; lib/fields/algebra has the rest.
import { availableParallelism } from 'node:os';
import { threadsThatFit } from '../core/memory.js';
import { preferredInstructionSet, type NativeHandle } from './addon.js';
import { creationsOf, Handle, operationsOf } from './handle.js';
import type { RandomKey } from './random.js';

const create = creationsOf<{ createAlgebra: { threads: number; instructionSet: string } }>();
const call = operationsOf<{ drawNormals: { algebra: Algebra; key: RandomKey; out: Float32Array } }>();

export class Algebra extends Handle {
  constructor(
    native: NativeHandle,
    readonly threads: number,
  ) {
    super(native);
  }

  static async open<Kind extends Algebra>(
    this: new (native: NativeHandle, threads: number) => Kind,
    wanted = availableParallelism(),
    instructionSet = preferredInstructionSet(),
  ): Promise<Kind> {
    const threads = threadsThatFit(wanted);
    return new this(await create('createAlgebra', { threads, instructionSet }), threads);
  }

  async normals(key: RandomKey, count: number): Promise<Float32Array> {
    const out = new Float32Array(count);
    await call('drawNormals', { algebra: this, key, out });
    return out;
  }
}
