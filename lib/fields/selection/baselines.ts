// What simple interpolation makes of the hidden gaps, for comparison.
import type { Lattice } from '../data/lattice.js';
import { select } from '../data/observations.js';
import type { Engine } from '../inference/engine.js';
import { krigeSteps } from '../inference/kriging.js';
import { ENDLESS_RANGE, usualCovariance } from './covariance.js';
import type { Trial } from './gaps.js';

/** Root mean square errors of the first variable. Null where a method does not apply. */
export interface Baselines {
  /** Linear interpolation of each site's own series. */
  time: number | null;
  /** Harmonic interpolation of each step. An empty step takes each site's mean. */
  space: number | null;
}

/** The trial holds the values as they were measured, with their trend. */
export async function baselinesOf(
  engine: Engine,
  lattice: Lattice,
  { shown, hidden }: Trial,
): Promise<Baselines> {
  const { space } = engine;
  const { times } = shown;
  const series = lattice.valuesOf(shown);
  const means = new Float64Array(lattice.sites);
  for (let site = 0; site < lattice.sites; site++) {
    const own = series.subarray(site * times.length, (site + 1) * times.length);
    let last = -1;
    let count = 0;
    own.forEach((value, step) => {
      if (Number.isNaN(value)) return;
      means[site] += (value - means[site]) / ++count;
      for (let gap = last + 1; gap < step; gap++)
        own[gap] =
          last < 0
            ? value
            : own[last] + ((value - own[last]) * (times[gap] - times[last])) / (times[step] - times[last]);
      last = step;
    });
    own.fill(last < 0 ? 0 : own[last], last + 1);
  }

  const steps = [...times.keys()].filter((step) => hidden.starts[step + 1] > hidden.starts[step]);
  const [left, wanted] = [shown, hidden].map((part) => select(part, steps));
  const covariances = space.variables.map(() => ({
    ...usualCovariance(space),
    range: ENDLESS_RANGE,
    stiffness: 0,
    station: 1e-3,
    noise: 1e-4,
  }));
  const residual = { covariances, local: new Float64Array(space.nodes).fill(1) };
  const kriged =
    space.kind === 'spatial'
      ? await krigeSteps(engine, residual, { ...left, variances: undefined }, wanted)
      : undefined;
  const squares = { time: 0, space: 0 };
  let count = 0;
  steps.forEach((step, i) => {
    const empty = left.starts[i] === left.starts[i + 1];
    for (let at = wanted.starts[i]; at < wanted.starts[i + 1]; at++) {
      if (engine.ownerOf(wanted.probes[at]) > 0) continue;
      const site = lattice.siteOf[wanted.probes[at]];
      squares.time += ((site < 0 ? 0 : series[site * times.length + step]) - wanted.values[at]) ** 2;
      squares.space +=
        ((empty ? (site < 0 ? 0 : means[site]) : (kriged?.means[at] ?? 0)) - wanted.values[at]) ** 2;
      count++;
    }
  });
  const rootMean = (total: number): number => Math.sqrt(total / (count || 1));
  return {
    time: lattice.sites > 0 && times.length > 1 ? rootMean(squares.time) : null,
    space: kriged ? rootMean(squares.space) : null,
  };
}
