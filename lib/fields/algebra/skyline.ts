// The Cholesky factor L of a symmetric matrix whose rows start near the diagonal.

export class Skyline {
  /** Row a's entry in column b is at `#offsets[a] + b`. The diagonal is stored as its reciprocal. */
  readonly #offsets: Int32Array;
  readonly #entries: Float64Array;

  /** `firsts` holds each row's first column that is not zero, and never falls. All zeros make a dense matrix. */
  constructor(
    private readonly firsts: Int32Array,
    entry: (row: number, column: number) => number,
  ) {
    const offsets = (this.#offsets = new Int32Array(firsts.length));
    let count = 0;
    for (let a = 0; a < firsts.length; a++) {
      offsets[a] = count - firsts[a];
      count += a + 1 - firsts[a];
    }
    const entries = (this.#entries = new Float64Array(count));
    for (let a = 0; a < firsts.length; a++) {
      for (let b = firsts[a]; b <= a; b++) {
        let rest = entry(a, b);
        for (let k = firsts[a]; k < b; k++) rest -= entries[offsets[a] + k] * entries[offsets[b] + k];
        entries[offsets[a] + b] = b < a ? rest * entries[offsets[b] + b] : 1 / Math.sqrt(rest);
      }
    }
  }

  /** Multiplies the vector that starts at `x[at]` by the inverse of L, in place. */
  forward(x: Float64Array, at = 0): Float64Array {
    const { firsts } = this;
    const entries = this.#entries;
    for (let a = 0; a < firsts.length; a++) {
      const row = this.#offsets[a];
      let rest = x[at + a];
      for (let b = firsts[a]; b < a; b++) rest -= entries[row + b] * x[at + b];
      x[at + a] = rest * entries[row + a];
    }
    return x;
  }

  /** The same with the inverse of the whole matrix. */
  solve(x: Float64Array, at = 0): Float64Array {
    const { firsts } = this;
    const entries = this.#entries;
    this.forward(x, at);
    for (let a = firsts.length - 1; a >= 0; a--) {
      const row = this.#offsets[a];
      const solved = (x[at + a] *= entries[row + a]);
      for (let b = firsts[a]; b < a; b++) x[at + b] -= entries[row + b] * solved;
    }
    return x;
  }

  /** L times a vector, which turns independent normal numbers into ones with the matrix as their covariance. */
  colour(x: ArrayLike<number>): Float64Array {
    return Float64Array.from(this.firsts, (first, a) => {
      const row = this.#offsets[a];
      let total = x[a] / this.#entries[row + a];
      for (let b = first; b < a; b++) total += this.#entries[row + b] * x[b];
      return total;
    });
  }

  /** The diagonal of the inverse, by the recursion of Takahashi, Fagan and Chen (1973). */
  variances(): Float64Array {
    const { firsts } = this;
    const offsets = this.#offsets;
    const entries = this.#entries;
    const inverse = new Float64Array(entries.length);
    const diagonal = new Float64Array(firsts.length);
    let last = firsts.length - 1;
    for (let b = last; b >= 0; b--) {
      while (firsts[last] > b) last--;
      const reciprocal = entries[offsets[b] + b];
      for (let a = last; a >= b; a--) {
        let rest = a === b ? reciprocal : 0;
        for (let k = b + 1; k <= last; k++)
          rest -= entries[offsets[k] + b] * inverse[k > a ? offsets[k] + a : offsets[a] + k];
        inverse[offsets[a] + b] = rest * reciprocal;
      }
      diagonal[b] = inverse[offsets[b] + b];
    }
    return diagonal;
  }
}
