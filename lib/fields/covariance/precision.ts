// Q, the sparse inverse of Σ_u: a stencil for each smooth variable, and a diagonal for the other nodes.
import type { Sparsity } from '../../addon/field.js';
import { forEach, tabulate } from '../../core/loops.js';
import type { Residual, Space } from '../data/space.js';
import { Stencil } from './stencil.js';

const known = new WeakMap<Space, Precision>();

export class Precision implements Sparsity {
  readonly rowStarts: Int32Array;
  readonly columns: Int32Array;
  /** The first node that no stencil has. */
  readonly #lone: number;

  private constructor(
    private readonly space: Space,
    readonly stencils: readonly Stencil[],
  ) {
    this.#lone = space.firsts[stencils.length];
    this.rowStarts = new Int32Array(space.nodes + 1);
    this.columns = new Int32Array(
      stencils.reduce((sum, { columns }) => sum + columns.length, space.nodes - this.#lone),
    );
  }

  /** It is made once for a space. */
  static async of(space: Space): Promise<Precision> {
    let precision = known.get(space);
    if (precision) return precision;
    const { kind, grid, variables, places, stations, firsts, owners, nodes } = space;
    const stencils: Stencil[] = [];
    for (const [v, { cells }] of kind === 'spatial' ? variables.entries() : [])
      stencils.push(await Stencil.create(grid, cells, places[v], stations.length > 0));
    precision = new Precision(space, stencils);
    const { rowStarts, columns } = precision;
    const lone = precision.#lone;
    const addRow = (node: number): void => {
      let at = rowStarts[node];
      if (node >= lone) columns[at++] = node;
      else {
        const own = stencils[owners[node]];
        const first = firsts[owners[node]];
        for (let i = own.rowStarts[node - first]; i < own.rowStarts[node - first + 1]; i++)
          columns[at++] = first + own.columns[i];
      }
      rowStarts[node + 1] = at;
    };
    await forEach(nodes, addRow, 4);
    known.set(space, precision);
    return precision;
  }

  async entries(
    { textures, local }: Residual,
    out: Float64Array = new Float64Array(this.columns.length),
  ): Promise<Float64Array> {
    const { nodes, cellNodes, owners, firsts } = this.space;
    const variances = await tabulate(nodes, (node) => local[node] * textures[owners[node]].variance);
    for (const [v, stencil] of this.stencils.entries())
      await stencil.fill(textures[v], variances.subarray(firsts[v]), out.subarray(this.rowStarts[firsts[v]]));
    for (let node = this.#lone; node < nodes; node++)
      out[this.rowStarts[node]] = 1 / (variances[node] * (node < cellNodes ? 1 : textures[0].station));
    return out;
  }
}
