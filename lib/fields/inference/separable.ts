// Gaussian conditioning on a lattice of sites x steps whose precision is P ⊗ T: P in space, and T in time.
//
// Only the gaps are unknown. Conjugate gradients solve for them, with each site's own time series as the
// preconditioner. The work of an iteration grows with the number of gaps, not with that of the values.
import { conjugateGradients } from '../../core/conjugate-gradients.js';
import { breathe } from '../../core/tasks.js';
import type { Sparsity } from '../algebra/native.js';
import { Skyline } from '../algebra/skyline.js';

/** P = Q - G G', where Q is sparse and G is sites x rank. */
export interface SitePrecision extends Sparsity {
  entries: Float64Array;
  rank: number;
  factors: Float64Array;
}

export interface Accuracy {
  /** The residual's root mean square at which to stop, in standard deviations of a value given all others. */
  tolerance: number;
  iterations: number;
}

export class Separable {
  /** The steps of the gaps, site by site, and where each site's begin. */
  readonly steps: Int32Array;
  readonly starts: Int32Array;
  /** The factor of T in each site's gaps. Sites with the same gaps share one. */
  readonly #lines: Skyline[] = [];

  /** `band` is T, as `bandOf` gives it. `known` is sites x steps, and 0 in the gaps. */
  constructor(
    private readonly band: Float64Array,
    private readonly order: number,
    known: Uint8Array,
  ) {
    const { length } = this;
    const starts = (this.starts = new Int32Array(known.length / length + 1));
    const steps = (this.steps = new Int32Array(known.reduce((count, flag) => count + Number(flag === 0), 0)));
    let last: Int32Array | undefined;
    for (let site = 0, count = 0; site + 1 < starts.length; site++) {
      for (let step = 0; step < length; step++) if (known[site * length + step] === 0) steps[count++] = step;
      starts[site + 1] = count;
      const own = steps.subarray(starts[site], count);
      const same = last?.length === own.length && last.every((step, i) => step === own[i]);
      this.#lines.push(same ? this.#lines[site - 1] : this.#factor(own));
      last = own;
    }
  }

  /** The number of steps. */
  get length(): number {
    return this.band.length / (2 * this.order + 1);
  }

  #factor(gaps: Int32Array): Skyline {
    const { band, order } = this;
    let first = 0;
    const firsts = gaps.map((step) => {
      while (gaps[first] < step - order) first++;
      return first;
    });
    return new Skyline(firsts, (a, b) => band[gaps[a] * 2 * order + order + gaps[b]]);
  }

  /** For each gap, the share of its variance that its site's own series leaves. */
  shares(): Float64Array {
    const shares = new Float64Array(this.steps.length);
    const { starts } = this;
    this.#lines.forEach((line, site) => {
      if (line === this.#lines[site - 1]) shares.copyWithin(starts[site], starts[site - 1], starts[site]);
      else shares.set(line.variances(), starts[site]);
    });
    return shares;
  }

  /** Replaces the gaps of `values`, which is sites x steps, by what each site's own series says of them. */
  interpolate(values: Float64Array): void {
    const { band, order, length, steps, starts } = this;
    const moves = new Float64Array(steps.length);
    this.#lines.forEach((line, site) => {
      for (let gap = starts[site]; gap < starts[site + 1]; gap++) {
        const row = steps[gap] * 2 * order + order;
        const end = Math.min(length, steps[gap] + order + 1);
        for (let s = Math.max(0, steps[gap] - order); s < end; s++)
          moves[gap] -= band[row + s] * values[site * length + s];
      }
      line.solve(moves, starts[site]);
    });
    this.#move(values, moves);
  }

  /** Replaces the gaps of `values` by their conditional means. What they hold is where the search starts. */
  async condition(
    space: SitePrecision,
    values: Float64Array,
    { tolerance, iterations }: Accuracy,
    signal?: AbortSignal,
  ): Promise<void> {
    const { length, steps, starts } = this;
    const { rowStarts, columns, entries, rank, factors } = space;
    const sites = starts.length - 1;
    const diagonal = Float64Array.from({ length: sites }, (_, site) => {
      const row = factors.subarray(site * rank, (site + 1) * rank);
      return row.reduce(
        (rest, factor) => rest - factor ** 2,
        entries[columns.indexOf(site, rowStarts[site])],
      );
    });
    const inTime = new Float64Array(values.length);
    const scores = new Float64Array(length * rank);
    const add = this.#adder(space, inTime, scores);

    for (let site = 0; site < sites; site++)
      for (let step = 0; step < length; step++) add(site, step, -values[site * length + step]);
    const residual = new Float64Array(steps.length);
    this.#gather(space, inTime, scores, residual);
    const multiply = async (vector: Float64Array, out: Float64Array): Promise<void> => {
      await breathe(signal);
      inTime.fill(0);
      scores.fill(0);
      for (let site = 0; site < sites; site++)
        for (let gap = starts[site]; gap < starts[site + 1]; gap++) add(site, steps[gap], vector[gap]);
      this.#gather(space, inTime, scores, out);
    };
    const precondition = (vector: Float64Array, out: Float64Array): void => {
      this.#lines.forEach((line, site) => {
        for (let gap = starts[site]; gap < starts[site + 1]; gap++) out[gap] = vector[gap] / diagonal[site];
        line.solve(out, starts[site]);
      });
    };
    const negligible = tolerance ** 2 * steps.length;
    this.#move(
      values,
      await conjugateGradients({ multiply, precondition, tolerance: 0, negligible, iterations }, residual),
    );
  }

  /** Adds one value of x to `inTime`, which is x T, and to `scores`, which is G'x. */
  #adder({ rank, factors }: SitePrecision, inTime: Float64Array, scores: Float64Array) {
    const { band, order, length } = this;
    return (site: number, step: number, value: number): void => {
      const row = step * 2 * order + order;
      const end = Math.min(length, step + order + 1);
      for (let s = Math.max(0, step - order); s < end; s++)
        inTime[site * length + s] += value * band[row + s];
      for (let k = 0; k < rank; k++) scores[step * rank + k] += value * factors[site * rank + k];
    };
  }

  /** Writes P x T in the gaps. */
  #gather(
    { rowStarts, columns, entries, rank, factors }: SitePrecision,
    inTime: Float64Array,
    scores: Float64Array,
    out: Float64Array,
  ): void {
    const { band, order, length, steps, starts } = this;
    const linked = new Float64Array(scores.length);
    for (let step = 0; step < length; step++) {
      for (let s = Math.max(0, step - order); s < Math.min(length, step + order + 1); s++) {
        const entry = band[step * 2 * order + order + s];
        for (let k = 0; k < rank; k++) linked[step * rank + k] += entry * scores[s * rank + k];
      }
    }
    for (let site = 0; site + 1 < starts.length; site++) {
      for (let gap = starts[site]; gap < starts[site + 1]; gap++) {
        const step = steps[gap];
        let total = 0;
        for (let i = rowStarts[site]; i < rowStarts[site + 1]; i++)
          total += entries[i] * inTime[columns[i] * length + step];
        for (let k = 0; k < rank; k++) total -= factors[site * rank + k] * linked[step * rank + k];
        out[gap] = total;
      }
    }
  }

  #move(values: Float64Array, moves: Float64Array): void {
    const { length, steps, starts } = this;
    for (let site = 0; site + 1 < starts.length; site++)
      for (let gap = starts[site]; gap < starts[site + 1]; gap++)
        values[site * length + steps[gap]] += moves[gap];
  }
}
