// The E-step: exact Gaussian conditioning of z and of the residual field, a run of steps at a time.
import { PAD, type FactorPattern, type SparseAlgebra, type System } from '../algebra/native.js';
import type { Probes, Readings, StepRun } from '../algebra/native.js';
import { clamp, tabulate } from '../../core/arrays.js';
import { collectIfShort } from '../../core/memory.js';
import { runs } from '../../core/tasks.js';
import { Precision } from '../covariance/precision.js';
import { carriesOf } from '../covariance/timescales.js';
import { countAt, type Observations } from '../data/observations.js';
import type { Residual, Space } from '../data/space.js';
import { AMPLE, budgetOf, shortestRun, SLACK, type Job } from './budget.js';

/** The fields of a run stay in the processor's cache if they can. */
const RUN_BYTES = 2 ** 23;
/** Moving an entry of a factor, or a node's row, takes about as long as this many multiplications. */
const OVERHEAD = 100;
/** As shares of the variance. Rounding would swamp the prior of nodes that a nearly exact observation ties together. */
const LEAST_NOISE = { oneNode: 1e-13, several: 1e-7 };

/** W and what is known about z. Column 0 is the mean, and z[0] is 1. */
export interface Loadings {
  rank: number;
  /** The padded length of a row. */
  width: number;
  /** Nodes x width. */
  loadings: Float64Array;
  /** Of each component. At 0, the steps are independent. */
  timescales: number[];
  /** Multiplies the residual's variance and the noise. */
  scale: number;
  /** What each observation adds to each component's precision, because W itself is uncertain. */
  penalty: Float64Array;
}

/** Arrays with a block for each step, as native/core/field.h lays them out. */
export type Latents = Record<'evidence' | 'logDets' | 'moments' | 'lagged' | 'logMasses', Float64Array>;

export interface Visit {
  run: StepRun;
  moments: Float64Array;
  evidence: Float64Array;
  /** With the variance of the residual at each, given z and before `scale`. */
  targets?: Readings & { spreads: Float64Array };
}

/** A space and its probes, ordered for factoring. */
export class Engine implements Disposable {
  budget = AMPLE;
  #fields = new Float64Array();

  private constructor(
    readonly algebra: SparseAlgebra,
    readonly space: Space,
    readonly precision: Precision,
    readonly probes: Probes,
    readonly pattern: FactorPattern,
    readonly signal?: AbortSignal,
  ) {}

  static async create(
    algebra: SparseAlgebra,
    space: Space,
    probes: Probes,
    signal?: AbortSignal,
  ): Promise<Engine> {
    const precision = Precision.of(space);
    const pattern = await algebra.createPattern(precision, probes);
    return new Engine(algebra, space, precision, probes, pattern, signal);
  }

  /** An engine for another space, with the same threads and budget. */
  async on(space: Space, probes: Probes): Promise<Engine> {
    const engine = await Engine.create(this.algebra, space, probes, this.signal);
    engine.budget = this.budget;
    return engine;
  }

  /** Refuses a job that would not fit in memory, and shrinks the caches to what it leaves. */
  plan(observations: Observations, job: Job): void {
    this.budget = budgetOf(this, observations, job);
  }

  [Symbol.dispose](): void {
    this.pattern.dispose();
  }

  /** The first node that a probe reads. */
  nodeOf(probe: number): number {
    return this.probes.members[this.probes.starts[probe]];
  }

  /** The last node that a probe reads, which is its station if it has one. */
  lastNodeOf(probe: number): number {
    return this.probes.members[this.probes.starts[probe + 1] - 1];
  }

  ownerOf(probe: number): number {
    return this.space.owners[this.nodeOf(probe)];
  }

  noiseOf({ covariances, local }: Residual): Float64Array {
    const { starts } = this.probes;
    return tabulate(starts.length - 1, (probe) => {
      const { variance, noise } = covariances[this.ownerOf(probe)];
      const least = LEAST_NOISE[starts[probe + 1] - starts[probe] > 1 ? 'several' : 'oneNode'];
      return (
        variance * Math.max(least, noise) * (this.space.kind === 'spatial' ? local[this.nodeOf(probe)] : 1)
      );
    });
  }

  /** About how many multiplications it takes to factor one step and to solve for `PAD` columns. */
  get stepWork(): number {
    const { entries, multiplications } = this.pattern;
    const factoring = multiplications + OVERHEAD * entries;
    return factoring + PAD * (3 * entries + this.space.nodes * (2 * PAD + OVERHEAD));
  }

  #system(observing: Parameters<SparseAlgebra['createSystem']>[1]): Promise<System> {
    if (this.budget !== AMPLE) collectIfShort(SLACK + 8 * this.pattern.entries);
    return this.algebra.createSystem(this.pattern, observing);
  }

  /** A matrix with Q's pattern, to multiply or divide by as step 0. */
  matrix(precision: Float64Array): Promise<System> {
    const noise = new Float64Array(this.probes.starts.length - 1);
    const nothing = { starts: new Int32Array(2), probes: new Int32Array() };
    return this.#system({ precision, noise, ...nothing, cacheBytes: 2 ** 40 });
  }

  /** With `reused`, the factors are kept for later sweeps. */
  async observe(residual: Residual, observations: Observations, reused = true): Promise<Observed> {
    const { starts, probes, variances, times } = observations;
    const precision = this.precision.entries(residual);
    const noise = this.noiseOf(residual);
    // Keeping some of the factors of a record that is too long for all would save little.
    const kept = reused && 8 * this.pattern.entries * times.length <= AMPLE.cacheBytes;
    const system = await this.#system({
      precision,
      noise,
      // One more step, which observes nothing, stands for the prior.
      starts: Int32Array.from([...starts, probes.length]),
      probes,
      variances,
      cacheBytes: kept ? this.budget.cacheBytes : 0,
    });
    return new Observed(this, system, observations);
  }

  /** Cuts the steps into runs, which share one buffer. With `whole`, there is one run if it fits. */
  *runs(steps: number, width: number, whole = false): Generator<StepRun> {
    const size = this.space.nodes * width;
    const { threads } = this.algebra;
    const most = Math.max(shortestRun(threads), Math.floor(this.budget.runBytes / (8 * size)));
    const usual = threads * Math.max(4, Math.floor(RUN_BYTES / (8 * size * threads)));
    const length = whole && steps <= most ? steps : clamp(most - (most % threads) || most, 1, usual);
    for (const [first, end] of runs(steps, length, this.signal)) {
      yield { first, count: end - first, width, fields: this.#buffer((end - first) * size) };
    }
  }

  /** Nodes x width zeros, good until the next call or sweep. Fresh arrays would keep the collector busy. */
  scratch(width: number): Float64Array {
    return this.#buffer(this.space.nodes * width).fill(0);
  }

  #buffer(length: number): Float64Array {
    if (this.#fields.length < length) this.#fields = new Float64Array(length);
    return this.#fields.subarray(0, length);
  }

  /** Nodes x width, times width x columns. */
  multiply(matrix: Float64Array, factor: Float64Array, total?: Float64Array): Promise<Float64Array> {
    const width = matrix.length / this.space.nodes;
    total ??= new Float64Array((this.space.nodes * factor.length) / width);
    return this.algebra.accumulate({ first: 0, count: 1, width, fields: matrix }, factor, total);
  }
}

export interface SweepOptions {
  /** In place of the observations' own. */
  values?: Float64Array;
  /** Known from an earlier sweep, or chosen. */
  moments?: Float64Array;
  targetsOf?: (run: StepRun) => Readings;
  visit?: (visit: Visit) => Promise<void>;
}

/** Observations under one Σ_u and Σ_y. */
export class Observed implements Disposable {
  readonly steps: number;
  readonly counts: Float64Array;
  #logDet?: number;

  constructor(
    readonly engine: Engine,
    readonly system: System,
    readonly observations: Observations,
  ) {
    this.steps = observations.times.length;
    this.counts = tabulate(this.steps, (step) => countAt(observations, step));
  }

  [Symbol.dispose](): void {
    this.system.dispose();
  }

  /** A run of the step that observes nothing. */
  prior(fields: Float64Array): StepRun {
    return { first: this.steps, count: 1, width: fields.length / this.engine.space.nodes, fields };
  }

  /** log |Q|, and the prior variance of the residual at any targets. */
  async unobserved(
    probes: Int32Array = new Int32Array(),
  ): Promise<{ logDet: number; spreads: Float64Array }> {
    const zeros = new Float64Array(PAD * this.engine.space.nodes);
    const logDets = new Float64Array(1);
    const spreads = new Float64Array(probes.length);
    const { values } = this.observations;
    const job = { values, loadings: zeros, pulled: zeros, evidence: new Float64Array(PAD * PAD), logDets };
    const targets = { starts: Int32Array.of(0, probes.length), probes, spreads };
    await this.system.condition(this.prior(zeros.slice()), job, targets);
    return { logDet: logDets[0], spreads };
  }

  /** log p(y), less the penalty's expected share if there is one. */
  async logLikelihood({ logDets, logMasses }: Latents, scale: number): Promise<number> {
    const logDet = (this.#logDet ??= (await this.unobserved()).logDet);
    const constant = this.observations.probes.length * Math.log(2 * Math.PI * scale);
    return logMasses.reduce((sum, mass, step) => sum + mass - (logDets[step] - logDet) / 2, -constant / 2);
  }

  /** Turns the evidence of steps `first` up to `end` into the posterior of z. */
  smooth(
    { width, timescales, scale, penalty }: Loadings,
    latents: Latents,
    first = 0,
    end = this.steps,
  ): Promise<void> {
    const part = (array: Float64Array, size: number): Float64Array =>
      array.subarray(first * size, end * size);
    return this.engine.algebra.smooth({
      count: end - first,
      width,
      scale,
      penalty,
      counts: part(this.counts, 1),
      carries: carriesOf(part(this.observations.times, 1), timescales, width),
      evidence: part(latents.evidence, width * width),
      moments: part(latents.moments, width * width),
      lagged: part(latents.lagged, width),
      logMasses: part(latents.logMasses, 1),
    });
  }

  /** Infers z, and shows `visit` each run with the fields X for which E[residual | y, z] = X z. */
  async sweep(model: Loadings, options: SweepOptions = {}): Promise<Latents & { gram: Float64Array }> {
    const { engine, system, steps } = this;
    const { width, loadings } = model;
    const { values = this.observations.values, visit, targetsOf } = options;
    const square = width * width;
    const blocks = (size: number): Float64Array => new Float64Array(steps * size);
    const { pulled, gram } = await system.measure(loadings, width);
    const latents = {
      gram,
      evidence: blocks(square),
      logDets: blocks(1),
      moments: options.moments ?? blocks(square),
      lagged: blocks(width),
      logMasses: blocks(1),
    };
    const condition = (run: StepRun, targets?: Visit['targets']): Promise<void> => {
      const first = run.first;
      const end = run.first + run.count;
      const evidence = latents.evidence.subarray(first * square, end * square);
      const logDets = latents.logDets.subarray(first, end);
      return system.condition(run, { values, loadings, pulled, evidence, logDets }, targets);
    };

    // Where steps are linked, no z is known until all of them have been weighed.
    let known = options.moments !== undefined;
    const linked = !known && model.timescales.some((timescale) => timescale > 0);
    const cuts = [...engine.runs(steps, width, linked && visit !== undefined)];
    if (linked && cuts.length > 1) {
      for (const run of engine.runs(steps, width)) await condition(run);
      await this.smooth(model, latents);
      if (!visit) return latents;
      known = true;
    }
    for (const run of cuts) {
      engine.signal?.throwIfAborted();
      const first = run.first;
      const end = run.first + run.count;
      const readings = targetsOf?.(run);
      const targets = readings && { ...readings, spreads: new Float64Array(readings.probes.length) };
      await condition(run, targets);
      if (!known) await this.smooth(model, latents, first, end);
      const [moments, evidence] = [latents.moments, latents.evidence].map((all) =>
        all.subarray(first * square, end * square),
      );
      await visit?.({ run, targets, moments, evidence });
    }
    return latents;
  }
}
