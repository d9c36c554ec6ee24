// What a fit adds to the bare model, to fill gaps well and to say how well.
import type { Observations } from '../data/observations.js';
import type { Lattice } from '../data/lattice.js';
import type { Residual } from '../data/space.js';
import type { Calibration } from '../selection/calibration.js';
import type { Engine, Loadings } from './engine.js';
import type { Persistence } from './persistence.js';

export interface Refinement {
  /** For kriging what W z leaves. */
  residual: Residual;
  /** How many steps observed each node. */
  seen: Float64Array;
  /** For each column of W, how many steps its prior is worth. */
  strengths: number[];
  /** One for each variable. With stations, one more for places that have none. */
  calibrations: Calibration[];
  persistence?: Persistence;
  /** Each node's variance about its mean and cycles, or 0 if that is not known. Files of format 1 have none. */
  climate?: Float64Array;
  /** The mean square, over the steps, of a step's total error in its gaps over its total standard error. */
  coherence?: number;
}

export interface FieldModel extends Loadings {
  residual: Residual;
  refinement?: Refinement;
}

/** The model as its equations state it, with W taken as known. */
export const bare = (model: FieldModel): FieldModel => ({
  ...model,
  penalty: new Float64Array(model.width),
  refinement: undefined,
});

/** How many steps observed each node. A station's measurements tell little about the cells beside it. */
export function seenOf(
  { space, probes: { starts, members, weights } }: Engine,
  { probes }: Observations,
): Float64Array {
  const uses = new Int32Array(starts.length - 1);
  for (let at = 0; at < probes.length; at++) uses[probes[at]]++;
  const seen = new Float64Array(space.nodes);
  for (let probe = 0; probe < uses.length; probe++) {
    const last = starts[probe + 1] - 1;
    for (let i = space.isStation(members[last]) ? last : starts[probe]; i <= last; i++)
      seen[members[i]] += uses[probe] * Math.min(1, Math.abs(weights[i]));
  }
  return seen;
}

/** A site that is seen less often has no variance of its own. */
const FEWEST_VIEWS = 4;
/** A site's variance is shrunk to its variable's as if by this many more values. */
const POOLED_VIEWS = 1;

export function climateOf(
  { space }: Engine,
  { sites, siteOf, firstNode }: Lattice,
  { probes, values }: Observations,
): Float64Array {
  const counts = new Float64Array(sites);
  const means = new Float64Array(sites);
  const squares = new Float64Array(sites);
  for (let at = 0; at < probes.length; at++) {
    const site = siteOf[probes[at]];
    if (site < 0) continue;
    const change = values[at] - means[site];
    means[site] += change / ++counts[site];
    squares[site] += change * (values[at] - means[site]);
  }
  const pools = space.variables.map(() => ({ squares: 0, count: 0 }));
  counts.forEach((count, site) => {
    const pool = pools[space.owners[firstNode + site]];
    pool.squares += squares[site];
    pool.count += Math.max(0, count - 1);
  });
  const climate = new Float64Array(space.nodes);
  counts.forEach((count, site) => {
    const pool = pools[space.owners[firstNode + site]];
    const pooled = pool.count >= FEWEST_VIEWS ? pool.squares / pool.count : 0;
    const own = (squares[site] + POOLED_VIEWS * pooled) / (count - 1 + POOLED_VIEWS);
    climate[firstNode + site] = count >= FEWEST_VIEWS ? own : pooled;
  });
  return climate;
}
