// Cuts gaps for validation. Single hidden cells are far too easy to fill, so the gaps are the clouds of
// other steps, or made-up clouds where the data have none.
import { randomKey } from '../../addon/random.js';
import { clamp, indicesWhere, tabulate } from '../../core/arrays.js';
import { select, type Observations } from '../data/observations.js';
import { orderOf } from '../data/order.js';
import type { Grid } from '../data/types.js';
import type { Engine } from '../inference/engine.js';

export interface Split {
  /** 1 for each observation that is hidden. */
  marks: Uint8Array;
  /** The steps that have any, in random order. */
  steps: number[];
}

/** Of all observations, and of one step's. */
const HIDDEN = 0.12;
const STEP_SHARE = { least: 0.08, most: 0.7, madeUp: 0.25 };
const DONORS = 12;
const WAVES = 10;

function sortedBy(items: Int32Array, keyOf: (index: number) => number): Int32Array {
  const order = orderOf(tabulate(items.length, keyOf));
  for (let i = 0; i < order.length; i++) order[i] = items[order[i]];
  return order;
}

/** A sum of waves, each with three of the `draws`. */
function cloudAt({ x, y }: Grid, cell: number, draws: Float32Array): number {
  const side = Math.sqrt(x.length * y.length);
  const across = (10 * (cell % x.length)) / side;
  const down = (10 * Math.floor(cell / x.length)) / side;
  let total = 0;
  for (let i = 0; i < draws.length; i += 3)
    total += Math.cos(draws[i] * across + draws[i + 1] * down + 10 * draws[i + 2]);
  return total;
}

/** Hides observations in at most `mostSteps` steps. */
export async function cutGaps(
  engine: Engine,
  observations: Observations,
  mostSteps: number,
  seed: number,
): Promise<Split> {
  const { space, algebra } = engine;
  const { starts, probes, times, gridded } = observations;
  const columns = space.grid.x.length;
  const rows = space.grid.y.length;
  const cellAt = (at: number): number => {
    const node = engine.nodeOf(probes[at]);
    return space.variables[space.owners[node]].cells[node - space.firsts[space.owners[node]]];
  };
  const scattered = space.kind !== 'spatial' || space.stations.length > 0;

  const keys = await algebra.normals(randomKey(seed, 0), times.length);
  const order = orderOf(new Float64Array(keys));
  // With few steps, each gives a strip, so that the gaps are spread over all of them.
  const strip = space.kind === 'spatial' && gridded ? clamp(times.length / 200, 0.3, 1) : 1;
  const marks = new Uint8Array(probes.length);
  const seenAt = new Int32Array(space.nodes).fill(-1);
  const steps: number[] = [];
  let hidden = 0;
  for (const [turn, step] of order.entries()) {
    if (steps.length >= mostSteps || hidden >= HIDDEN * probes.length) break;
    const usable = indicesWhere(starts[step], starts[step + 1], (at) => !gridded || probes[at] < space.nodes);
    // The cells come row by row, which is already the order along a tall grid.
    const ranked =
      strip < 1 && columns >= rows ? sortedBy(usable, (i) => cellAt(usable[i]) % columns) : usable;
    const from = Math.floor(((turn * 0.618) % 1) * ranked.length);
    const candidates = new Int32Array(Math.ceil(strip * ranked.length));
    for (let i = 0; i < candidates.length; i++) candidates[i] = ranked[(from + i) % ranked.length];

    let chosen: Int32Array = new Int32Array();
    for (let i = 1; gridded && chosen.length === 0 && i <= Math.min(DONORS, times.length - 1); i++) {
      const donor = order[(turn + i) % times.length];
      const seen = probes.subarray(starts[donor], starts[donor + 1]);
      for (let j = 0; j < seen.length; j++) if (seen[j] < space.nodes) seenAt[seen[j]] = donor;
      const under = indicesWhere(0, candidates.length, (j) => seenAt[probes[candidates[j]]] !== donor);
      const share = under.length / candidates.length;
      if (share >= STEP_SHARE.least && share <= STEP_SHARE.most) chosen = under.map((j) => candidates[j]);
    }
    if (chosen.length === 0) {
      const draws = await algebra.normals(
        randomKey(seed, 1 + step),
        scattered ? candidates.length : 3 * WAVES,
      );
      const depthOf = (i: number): number =>
        scattered ? draws[i] : cloudAt(space.grid, cellAt(candidates[i]), draws);
      const count = Math.round((scattered ? HIDDEN : STEP_SHARE.madeUp) * candidates.length + 0.3);
      chosen = sortedBy(candidates, depthOf).subarray(0, count);
    }
    for (const at of chosen) marks[at] = 1;
    hidden += chosen.length;
    if (chosen.length > 0) steps.push(step);
  }
  return { marks, steps };
}

/** What is left of some steps, and what was hidden in them. */
export interface Trial {
  steps: number[];
  shown: Observations;
  hidden: Observations;
}

export function trialOf(observations: Observations, { marks, steps: cut }: Split): Trial {
  const steps = cut.toSorted((a, b) => a - b);
  return {
    steps,
    shown: select(observations, steps, marks, 0),
    hidden: select(observations, steps, marks, 1),
  };
}
