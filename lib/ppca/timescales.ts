// Each component of z forgets its past as exp(-elapsed / timescale), so uneven steps need no special care.
import { median } from '../core/arrays.js';

/** Keeps the prior proper for steps that nearly coincide. */
const CLOSEST = 1 - 1e-6;

export const carryOf = (elapsed: number, timescale: number): number =>
  timescale > 0 ? Math.min(Math.exp(-elapsed / timescale), CLOSEST) : 0;

/** Steps x width: each component's correlation with the step before. */
export function carriesOf(times: Float64Array, timescales: readonly number[], width: number): Float64Array {
  const carries = new Float64Array(times.length * width);
  for (let step = 1; step < times.length; step++) {
    for (let k = 0; k < timescales.length; k++)
      carries[step * width + 1 + k] = carryOf(times[step] - times[step - 1], timescales[k]);
  }
  return carries;
}

/** The median time from one step to the next. */
export function usualStep(times: ArrayLike<number>): number {
  return times.length < 2 ? 1 : median(Array.from({ length: times.length - 1 }, (_, i) => times[i + 1] - times[i]));
}

/** The M-step of the timescales: for each, the best of a ladder of values and the one that it has. */
export function fitTimescales(
  times: Float64Array,
  timescales: readonly number[],
  width: number,
  { moments, lagged }: Record<'moments' | 'lagged', Float64Array>,
): number[] {
  const usual = usualStep(times);
  const ladder = Array.from({ length: 24 }, (_, i) => usual * 0.3 * 1.35 ** i);
  return timescales.map((current, component) => {
    const k = component + 1;
    const mean = (step: number): number => moments[step * width * width + k];
    const square = (step: number): number => moments[(step * width + k) * width + k] + mean(step) ** 2;
    // Steps of one length are summed, since most records have only a few lengths.
    const sums = new Map<number, number[]>();
    for (let step = 1; step < times.length; step++) {
      const elapsed = times[step] - times[step - 1];
      const [count, now, before, product] = sums.get(elapsed) ?? [0, 0, 0, 0];
      const joint = lagged[step * width + k] + mean(step) * mean(step - 1);
      sums.set(elapsed, [count + 1, now + square(step), before + square(step - 1), product + joint]);
    }
    const cost = (timescale: number): number => {
      let total = 0;
      for (const [elapsed, [count, now, before, product]] of sums) {
        const carry = carryOf(elapsed, timescale);
        const variance = 1 - carry * carry;
        total += count * Math.log(variance) + (now - 2 * carry * product + carry * carry * before) / variance;
      }
      return total;
    };
    const candidates = [current, 0, ...ladder];
    const costs = candidates.map(cost);
    return candidates[costs.indexOf(Math.min(...costs))];
  });
}
