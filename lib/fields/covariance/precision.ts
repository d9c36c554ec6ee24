// Q, the sparse inverse of Σ_u: a stencil for each smooth variable, and a diagonal for the other nodes.
import type { Sparsity } from '../algebra/native.js';
import { tabulate } from '../../core/arrays.js';
import type { Residual, Space } from '../data/space.js';
import { Stencil } from './stencil.js';

const known = new WeakMap<Space, Precision>();

export class Precision implements Sparsity {
  readonly rowStarts: Int32Array;
  readonly columns: Int32Array;
  readonly stencils: readonly Stencil[];
  /** The first node that no stencil has. */
  readonly #lone: number;

  private constructor(private readonly space: Space) {
    const { kind, grid, variables, places, stations, firsts, nodes } = space;
    const smooth = kind === 'spatial' ? variables : [];
    this.stencils = smooth.map(({ cells }, v) => new Stencil(grid, cells, places[v], stations.length > 0));
    this.#lone = firsts[smooth.length];
    const rowStarts = (this.rowStarts = new Int32Array(nodes + 1));
    const entries = this.stencils.reduce((sum, own) => sum + own.columns.length, nodes - this.#lone);
    const columns = (this.columns = new Int32Array(entries));
    let at = 0;
    for (const [v, own] of this.stencils.entries()) {
      for (let i = 1; i < own.rowStarts.length; i++) rowStarts[firsts[v] + i] = at + own.rowStarts[i];
      for (let i = 0; i < own.columns.length; i++) columns[at++] = firsts[v] + own.columns[i];
    }
    for (let node = this.#lone; node < nodes; node++) {
      columns[at] = node;
      rowStarts[node + 1] = ++at;
    }
  }

  /** It is made once for a space. */
  static of(space: Space): Precision {
    const precision = known.get(space) ?? new Precision(space);
    known.set(space, precision);
    return precision;
  }

  entries(
    { covariances, local }: Residual,
    out: Float64Array = new Float64Array(this.columns.length),
  ): Float64Array {
    const { nodes, owners, firsts } = this.space;
    const variances = tabulate(nodes, (node) => local[node] * covariances[owners[node]].variance);
    for (const [v, stencil] of this.stencils.entries())
      stencil.fill(covariances[v], variances.subarray(firsts[v]), out.subarray(this.rowStarts[firsts[v]]));
    for (let node = this.#lone; node < nodes; node++)
      out[this.rowStarts[node]] =
        1 / (variances[node] * (this.space.isStation(node) ? covariances[0].station : 1));
    return out;
  }
}
