// The one measure by which every choice is made on the hidden gaps.
import type { Readings } from '../algebra/native.js';
import { hasValues, type Observations } from '../data/observations.js';
import type { Engine } from '../inference/engine.js';

/** Squared errors, summed apart for each variable, and for steps that show nothing, whose errors would swamp the rest. */
export class Misses {
  readonly #squares: Float64Array;
  readonly #counts: Float64Array;

  constructor(
    private readonly engine: Engine,
    private readonly shown: Readings,
    private readonly hidden: Observations,
  ) {
    this.#squares = new Float64Array(2 * engine.space.variables.length);
    this.#counts = this.#squares.slice();
  }

  /** The estimates are of the hidden values of `count` steps from `first`. */
  add(estimates: Float64Array, first = 0, count = this.hidden.times.length): this {
    const { starts, probes, values } = this.hidden;
    for (let step = first; step < first + count; step++) {
      const empty = Number(!hasValues(this.shown, step));
      for (let at = starts[step]; at < starts[step + 1]; at++) {
        const sum = 2 * this.engine.ownerOf(probes[at]) + empty;
        this.#squares[sum] += (estimates[at - starts[first]] - values[at]) ** 2;
        this.#counts[sum]++;
      }
    }
    return this;
  }

  /** A fall of 0.01 is one of 1% in a variable's squared error. */
  get cost(): number {
    const counts = this.#counts;
    return this.#squares.reduce(
      (cost, squares, i) =>
        cost + (squares > 0 ? (Math.log(squares) * counts[i]) / (counts[i] + counts[i ^ 1]) : 0),
      0,
    );
  }

  /** Of the first variable. */
  get rmse(): number {
    return Math.sqrt((this.#squares[0] + this.#squares[1]) / (this.#counts[0] + this.#counts[1] || 1));
  }
}
