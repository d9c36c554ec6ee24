// The chains of a sparse model, and the Newton step of its fit. native/core/backend.h says what each computes.
import type { NativeHandle } from '../../addon/addon.js';
import { Handle } from '../../addon/handle.js';
import type { RandomKey } from '../../addon/random.js';
import type { Backend } from './backend.js';
import { call } from './operations.js';

/** Of a tally's signs. */
export const CHAINS_IN_WORD = 32;

export interface Chains {
  /** Chain x stage: the probability with which each proposal was accepted. */
  acceptance: Float32Array;
  logWeights: Float64Array;
}

/** What the fit needs of its chains' ends. Calls add to it. */
export interface Tally {
  /** For each weight, of |response| - |offset|. */
  sums: Float64Array;
  squares: Float64Array;
  /** Word x weight, with a bit for each chain whose response is negative. */
  signs: Uint32Array;
}

export interface Annealing extends Chains, Partial<Tally> {
  weights: Float32Array;
  /** Beta, step angle and step count for each stage. */
  schedule: Float32Array;
  key: RandomKey;
  firstChain: number;
  /** Chain x weight: the responses of each chain's reference. */
  offsets?: Float32Array;
  /** Chain x weight, where they end. */
  responses?: Float32Array;
}

/** A sparse model's couplings, where the chains run. */
export class Sampler extends Handle {
  constructor(
    native: NativeHandle,
    readonly backend: Backend,
    readonly size: number,
  ) {
    super(native);
  }

  /** Runs a chain for each of the `logWeights`. */
  anneal(job: Annealing): Promise<void> {
    return call('anneal', { backend: this.backend, sampler: this, ...job });
  }

  /** Solves (G * mean(s s') + diag(damping)) step = gradient, where G = B'B and s is the signs of each of `count` chains. */
  async precondition(
    signs: Uint32Array,
    count: number,
    damping: Float32Array,
    gradient: Float32Array,
  ): Promise<Float32Array> {
    const step = new Float32Array(this.size);
    await call('precondition', {
      backend: this.backend,
      sampler: this,
      signs,
      count,
      damping,
      gradient,
      step,
    });
    return step;
  }
}
