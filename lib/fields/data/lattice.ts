// The sites that are observed step after step: the cells of a field, or the fixed stations.
import type { Probes } from '../algebra/native.js';
import type { Observations } from './observations.js';
import type { Space } from './space.js';

export class Lattice {
  readonly sites: number;
  /** The site that each probe reads, or -1. */
  readonly siteOf: Int32Array;
  /** A probe of each site. */
  readonly probes: Int32Array;
  /** The node of the first site. The others follow it. */
  readonly firstNode: number;

  constructor(
    space: Space,
    { starts, members }: Probes,
    readonly gridded: boolean,
  ) {
    this.sites = gridded ? space.cellNodes : space.stations.length / 2;
    this.firstNode = gridded ? 0 : space.cellNodes;
    this.siteOf = new Int32Array(starts.length - 1).fill(-1);
    this.probes = Int32Array.from({ length: this.sites }, (_, site) => this.firstNode + site);
    // A cell's probe is its own node. Those of the stations come after all the nodes.
    const first = gridded ? 0 : space.nodes;
    const end = gridded ? space.cellNodes : this.siteOf.length;
    for (let probe = end - 1; probe >= first; probe--) {
      const site = members[starts[probe + 1] - 1] - this.firstNode;
      if (site < 0 || site >= this.sites) continue;
      this.siteOf[probe] = site;
      this.probes[site] = probe;
    }
  }

  /** Sites x steps, from step `first` up to `end`, with NaN in the gaps. */
  valuesOf({ times, starts, probes, values }: Observations, first = 0, end = times.length): Float64Array {
    const length = end - first;
    const out = new Float64Array(this.sites * length).fill(NaN);
    for (let step = first; step < end; step++) {
      for (let at = starts[step]; at < starts[step + 1]; at++) {
        const site = this.siteOf[probes[at]];
        if (site >= 0) out[site * length + step - first] = values[at];
      }
    }
    return out;
  }
}
