// The algebra of probabilistic PCA. native/core/field.h says what each operation computes.
import type { NativeHandle } from '../../addon/addon.js';
import { Algebra } from '../../addon/field.js';
import { creationsOf, Handle, operationsOf } from '../../addon/handle.js';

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
export interface StepRun {
  first: number;
  count: number;
  width: number;
  fields: Float64Array;
}

type Doubles<Name extends string> = Record<Name, Float64Array>;
type Observing = Readings & Doubles<'precision' | 'noise'> & { variances?: Float64Array; cacheBytes: number };
type Conditioning = Doubles<'values' | 'loadings' | 'pulled' | 'evidence' | 'logDets'>;
type Chain = Record<'count' | 'width' | 'scale', number> &
  Doubles<'evidence' | 'penalty' | 'counts' | 'carries' | 'moments' | 'lagged' | 'logMasses'>;
type OnRun = StepRun & { system: System };

const create = creationsOf<{
  createPattern: Sparsity & Probes & { algebra: Algebra; nodes: number; cost: Float64Array };
  createSystem: Observing & { algebra: Algebra; pattern: FactorPattern };
}>();
const call = operationsOf<{
  pullColumns: { system: System; width: number } & Doubles<'columns' | 'pulled' | 'gram'>;
  condition: OnRun & Conditioning & Partial<Readings & Doubles<'spreads'>>;
  krige: OnRun & Doubles<'values' | 'changes'>;
  divide: OnRun & { half: number };
  predict: OnRun & Readings & Doubles<'loadings' | 'moments' | 'means' | 'variances'>;
  smooth: Chain & { algebra: Algebra };
  accumulate: StepRun & Doubles<'factors' | 'total'> & { algebra: Algebra; rows: number; columns: number };
}>();

export class FactorPattern extends Handle {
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

  condition(run: StepRun, job: Conditioning, targets?: Readings & Doubles<'spreads'>): Promise<void> {
    return call('condition', { system: this, ...run, ...job, ...targets });
  }

  krige(run: StepRun, values: Float64Array, changes: Float64Array): Promise<void> {
    return call('krige', { system: this, ...run, values, changes });
  }

  divide(run: StepRun, half: boolean): Promise<void> {
    return call('divide', { system: this, ...run, half: Number(half) });
  }

  async predict(
    run: StepRun,
    loadings: Float64Array,
    moments: Float64Array,
    { starts, probes }: Readings,
  ): Promise<Doubles<'means' | 'variances'>> {
    const out = { means: new Float64Array(probes.length), variances: new Float64Array(probes.length) };
    await call('predict', { system: this, ...run, loadings, moments, starts, probes, ...out });
    return out;
  }
}

export class SparseAlgebra extends Algebra {
  async createPattern({ rowStarts, columns }: Sparsity, probes: Probes): Promise<FactorPattern> {
    const cost = new Float64Array(2);
    const named = { algebra: this, nodes: rowStarts.length - 1, rowStarts, columns, ...probes, cost };
    return new FactorPattern(await create('createPattern', named), cost[0], cost[1]);
  }

  async createSystem(pattern: FactorPattern, observing: Observing): Promise<System> {
    return System.of(await create('createSystem', { algebra: this, pattern, ...observing }));
  }

  smooth(chain: Chain): Promise<void> {
    return call('smooth', { algebra: this, ...chain });
  }

  /** Adds to `total` each of the run's fields times its factor, which is width x columns. */
  async accumulate(run: StepRun, factors: Float64Array, total: Float64Array): Promise<Float64Array> {
    const columns = factors.length / run.count / run.width;
    const rows = total.length / columns;
    await call('accumulate', { algebra: this, ...run, rows, columns, factors, total });
    return total;
  }
}
