// The algebra of probabilistic PCA. native/core/field.h says what each operation computes.
import { availableParallelism } from 'node:os';
import { preferredInstructionSet, type NativeHandle } from './addon.js';
import { creationsOf, Handle, operationsOf } from './handle.js';
import type { RandomKey } from './random.js';

type FieldCreation = 'createAlgebra' | 'createPattern' | 'createSystem';
type FieldOperation =
  'pullColumns' | 'condition' | 'krige' | 'divide' | 'predict' | 'smooth' | 'accumulate' | 'drawNormals';

const create = creationsOf<Record<FieldCreation, object>>();
const call = operationsOf<Record<FieldOperation, object>>();

/** Rows are padded to a multiple of this. */
export const PAD = 8;
export const padded = (columns: number): number => PAD * Math.ceil(columns / PAD);

/** Q's entries by row. */
export interface Sparsity {
  rowStarts: Int32Array;
  columns: Int32Array;
}

/** Weighted sums of nodes: the rows that an observation operator is made of. */
export interface Probes {
  starts: Int32Array;
  members: Int32Array;
  weights: Float64Array;
}

/** A list of probes for each step. */
export interface Readings {
  starts: Int32Array;
  probes: Int32Array;
}

/** Some steps, each with a matrix of nodes x width. */
export interface Run {
  first: number;
  count: number;
  width: number;
  fields: Float64Array;
}

type Doubles<Name extends string> = Record<Name, Float64Array>;

export class Pattern extends Handle {
  constructor(
    native: NativeHandle,
    /** The size of one step's factor, and the work of computing it. */
    readonly entries: number,
    readonly multiplications: number,
  ) {
    super(native);
  }
}

export class System extends Handle {
  static of(native: NativeHandle): System {
    return new System(native);
  }

  #measured?: { columns: Float64Array; result: Doubles<'pulled' | 'gram'> };

  /** `pull`, remembered for columns that never change: an E-step needs it just after the M-step did. */
  async measure(columns: Float64Array, width: number): Promise<Doubles<'pulled' | 'gram'>> {
    if (this.#measured?.columns !== columns)
      this.#measured = { columns, result: await this.pull(columns, width) };
    return this.#measured.result;
  }

  async pull(columns: Float64Array, width: number): Promise<Doubles<'pulled' | 'gram'>> {
    const out = { pulled: new Float64Array(columns.length), gram: new Float64Array(width * width) };
    await call('pullColumns', { system: this, columns, width, ...out });
    return out;
  }

  condition(
    run: Run,
    job: Doubles<'values' | 'loadings' | 'pulled' | 'evidence' | 'logDets'>,
    targets?: Readings & Doubles<'spreads'>,
  ): Promise<void> {
    return call('condition', { system: this, ...run, ...job, ...targets });
  }

  krige(run: Run, values: Float64Array, changes: Float64Array): Promise<void> {
    return call('krige', { system: this, ...run, values, changes });
  }

  divide(run: Run, half: boolean): Promise<void> {
    return call('divide', { system: this, ...run, half: Number(half) });
  }

  async predict(
    run: Run,
    loadings: Float64Array,
    moments: Float64Array,
    { starts, probes }: Readings,
  ): Promise<Doubles<'means' | 'variances'>> {
    const out = { means: new Float64Array(probes.length), variances: new Float64Array(probes.length) };
    await call('predict', { system: this, ...run, loadings, moments, starts, probes, ...out });
    return out;
  }
}

export class Algebra extends Handle {
  private constructor(
    native: NativeHandle,
    readonly threads: number,
  ) {
    super(native);
  }

  static async open(
    threads = availableParallelism(),
    instructionSet = preferredInstructionSet(),
  ): Promise<Algebra> {
    return new Algebra(await create('createAlgebra', { threads, instructionSet }), threads);
  }

  async createPattern({ rowStarts, columns }: Sparsity, probes: Probes): Promise<Pattern> {
    const cost = new Float64Array(2);
    const named = { algebra: this, nodes: rowStarts.length - 1, rowStarts, columns, ...probes, cost };
    return new Pattern(await create('createPattern', named), cost[0], cost[1]);
  }

  async createSystem(
    pattern: Pattern,
    observing: Readings & Doubles<'precision' | 'noise'> & { variances?: Float64Array; cacheBytes: number },
  ): Promise<System> {
    return System.of(await create('createSystem', { algebra: this, pattern, ...observing }));
  }

  smooth(
    chain: { count: number; width: number; scale: number } & Doubles<
      'evidence' | 'penalty' | 'counts' | 'carries' | 'moments' | 'lagged' | 'logMasses'
    >,
  ): Promise<void> {
    return call('smooth', { algebra: this, ...chain });
  }

  /** Adds to `total` each of the run's fields times its factor, which is width x columns. */
  async accumulate(run: Run, factors: Float64Array, total: Float64Array): Promise<Float64Array> {
    const columns = factors.length / run.count / run.width;
    await call('accumulate', {
      algebra: this,
      ...run,
      rows: total.length / columns,
      columns,
      factors,
      total,
    });
    return total;
  }

  async normals(key: RandomKey, count: number): Promise<Float32Array> {
    const out = new Float32Array(count);
    await call('drawNormals', { algebra: this, key, out });
    return out;
  }
}
