// What simple interpolation makes of the hidden gaps, for comparison.
import { interpolating } from '../covariance/residual.js';
import type { Lattice } from '../data/lattice.js';
import { hasValues, select, stepsWithValues } from '../data/observations.js';
import type { Engine } from '../inference/engine.js';
import { krigeSteps } from '../inference/kriging.js';
import type { Trial } from './trial.js';

/** Root mean square errors of the first variable. Null where a method does not apply. */
export interface Baselines {
  /** Linear interpolation of each site's own series. */
  time: number | null;
  /** Harmonic interpolation of each step. An empty step takes each site's mean. */
  space: number | null;
}

/** Without stiffness, kriging is harmonic interpolation. */
const HARMONIC = { stiffness: 0, station: 1e-3, noise: 1e-4 };

/** Fills the gaps of a series linearly, and its ends with the nearest value. Returns the mean of what it had. */
function bridge(series: Float64Array, times: Float64Array): number {
  let last = -1;
  let count = 0;
  let mean = 0;
  series.forEach((value, step) => {
    if (Number.isNaN(value)) return;
    mean += (value - mean) / ++count;
    const slope = last < 0 ? 0 : (value - series[last]) / (times[step] - times[last]);
    for (let gap = last + 1; gap < step; gap++) series[gap] = value - slope * (times[step] - times[gap]);
    last = step;
  });
  series.fill(last < 0 ? 0 : series[last], last + 1);
  return mean;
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
  for (let site = 0; site < lattice.sites; site++)
    means[site] = bridge(series.subarray(site * times.length, (site + 1) * times.length), times);

  const steps = stepsWithValues(hidden);
  const [left, wanted] = [shown, hidden].map((part) => select(part, steps));
  const residual = interpolating(space, HARMONIC);
  const kriged =
    space.kind === 'spatial'
      ? await krigeSteps(engine, residual, { ...left, variances: undefined }, wanted)
      : undefined;
  const squares = { time: 0, space: 0 };
  let count = 0;
  steps.forEach((step, i) => {
    const empty = !hasValues(left, i);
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
