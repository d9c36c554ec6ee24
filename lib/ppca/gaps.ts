// Cuts gaps for validation. Single hidden cells are far too easy to fill, so the gaps are the clouds of
// other steps, or made-up clouds where the data have none.
import { randomKey } from '../backend/types.js';
import { clamp } from '../core/arrays.js';
import { breathe } from '../core/tasks.js';
import type { Engine } from './engine.js';
import { select, type Observations } from './observations.js';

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

/** Hides observations in at most `mostSteps` steps. */
export async function cutGaps(
  engine: Engine,
  observations: Observations,
  mostSteps: number,
  seed: number,
): Promise<Split> {
  const { space, algebra } = engine;
  const { starts, probes, times } = observations;
  const [columns, rows] = [space.grid.x.length, space.grid.y.length];
  const cellOf = Int32Array.from(space.variables.flatMap(({ cells }) => Array.from(cells)));
  const cellAt = (at: number): number => cellOf[engine.nodeOf(probes[at])];
  const gridded = probes.some((probe) => probe < space.nodes);
  const scattered = space.kind !== 'spatial' || space.stations.length > 0;

  const keys = await algebra.normals(randomKey(seed, 0), times.length);
  const order = Array.from(keys.keys()).sort((a, b) => keys[a] - keys[b]);
  // With few steps, each gives a strip, so that the gaps are spread over all of them.
  const strip = space.kind === 'spatial' && gridded ? clamp(times.length / 200, 0.3, 1) : 1;
  const marks = new Uint8Array(probes.length);
  const seenAt = new Int32Array(space.nodes).fill(-1);
  const steps: number[] = [];
  let hidden = 0;
  for (const [turn, step] of order.entries()) {
    if (steps.length >= mostSteps || hidden >= HIDDEN * probes.length) break;
    await breathe(engine.signal);
    const own = Array.from({ length: starts[step + 1] - starts[step] }, (_, i) => starts[step] + i);
    const usable = own.filter((at) => !gridded || probes[at] < space.nodes);
    // The cells come row by row, which is already the order along a tall grid.
    const ranked =
      strip < 1 && columns >= rows
        ? usable.sort((a, b) => (cellAt(a) % columns) - (cellAt(b) % columns))
        : usable;
    const from = Math.floor(((turn * 0.618) % 1) * ranked.length);
    const candidates = [...ranked.slice(from), ...ranked.slice(0, from)].slice(
      0,
      Math.ceil(strip * ranked.length),
    );

    let chosen: number[] = [];
    for (let i = 1; gridded && chosen.length === 0 && i <= Math.min(DONORS, times.length - 1); i++) {
      const donor = order[(turn + i) % times.length];
      for (let at = starts[donor]; at < starts[donor + 1]; at++)
        if (probes[at] < space.nodes) seenAt[probes[at]] = donor;
      const under = candidates.filter((at) => seenAt[probes[at]] !== donor);
      const share = under.length / candidates.length;
      if (share >= STEP_SHARE.least && share <= STEP_SHARE.most) chosen = under;
    }
    if (chosen.length === 0) {
      const draws = await algebra.normals(
        randomKey(seed, 1 + step),
        scattered ? candidates.length : 3 * WAVES,
      );
      const cloud = (cell: number): number => {
        const [x, y] = [cell % columns, Math.floor(cell / columns)].map(
          (index) => (10 * index) / Math.sqrt(columns * rows),
        );
        let total = 0;
        for (let i = 0; i < draws.length; i += 3)
          total += Math.cos(draws[i] * x + draws[i + 1] * y + 10 * draws[i + 2]);
        return total;
      };
      const depths = candidates.map((at, i) => ({ at, depth: scattered ? draws[i] : cloud(cellAt(at)) }));
      const count = Math.round((scattered ? HIDDEN : STEP_SHARE.madeUp) * candidates.length + 0.3);
      chosen = depths
        .sort((a, b) => a.depth - b.depth)
        .slice(0, count)
        .map(({ at }) => at);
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

export async function trialOf(observations: Observations, { marks, steps: cut }: Split): Promise<Trial> {
  const steps = cut.toSorted((a, b) => a - b);
  return {
    steps,
    shown: await select(observations, steps, marks, 0),
    hidden: await select(observations, steps, marks, 1),
  };
}
