// Each component of z forgets its past as exp(-elapsed / timescale), so uneven steps need no special care.
import { median } from '../../core/arrays.js';

/** Keeps the prior proper for steps that nearly coincide. */
const CLOSEST = 1 - 1e-6;
/** The timescales that are tried, in usual steps: from 0.3 to about 300. */
const LADDER = { count: 24, first: 0.3, ratio: 1.35 };

export const carryOf = (elapsed: number, timescale: number): number =>
  timescale > 0 ? Math.min(Math.exp(-elapsed / timescale), CLOSEST) : 0;

/** Steps x width: each component's correlation with the step before. */
export function carriesOf(times: Float64Array, timescales: readonly number[], width: number): Float64Array {
  const carries = new Float64Array(times.length * width);
  for (let step = 1; step < times.length; step++) {
    const elapsed = times[step] - times[step - 1];
    if (elapsed === times[step - 1] - times[step - 2])
      carries.copyWithin(step * width, (step - 1) * width, step * width);
    else
      for (let k = 0; k < timescales.length; k++)
        carries[step * width + 1 + k] = carryOf(elapsed, timescales[k]);
  }
  return carries;
}

/** The median time from one step to the next. */
export function usualStep(times: ArrayLike<number>): number {
  return times.length < 2
    ? 1
    : median(Array.from({ length: times.length - 1 }, (_, i) => times[i + 1] - times[i]));
}

/** The M-step of the timescales: for each, the best of a ladder of values and the one that it has. */
export function fitTimescales(
  times: Float64Array,
  timescales: readonly number[],
  width: number,
  { moments, lagged }: Record<'moments' | 'lagged', Float64Array>,
): number[] {
  const usual = usualStep(times);
  const ladder = Array.from({ length: LADDER.count }, (_, i) => usual * LADDER.first * LADDER.ratio ** i);
  // Steps of one length are summed, since most records have only a few lengths.
  const spans = new Map<number, number>();
  const spanOf = Array.from(times.subarray(1), (time, i) => {
    const elapsed = time - times[i];
    return spans.get(elapsed) ?? spans.set(elapsed, spans.size).size - 1;
  });
  const lengths = [...spans.keys()];
  const fitted = [...timescales];
  for (let component = 0; component < timescales.length; component++) {
    const k = component + 1;
    const sums = new Float64Array(4 * lengths.length);
    for (let step = 1; step < times.length; step++) {
      const now = step * width * width;
      const before = (step - 1) * width * width;
      const at = 4 * spanOf[step - 1];
      sums[at]++;
      sums[at + 1] += moments[now + k * width + k] + moments[now + k] ** 2;
      sums[at + 2] += moments[before + k * width + k] + moments[before + k] ** 2;
      sums[at + 3] += lagged[step * width + k] + moments[now + k] * moments[before + k];
    }
    const cost = (timescale: number): number => {
      let total = 0;
      for (let at = 0; at < sums.length; at += 4) {
        const carry = carryOf(lengths[at / 4], timescale);
        const variance = 1 - carry * carry;
        total +=
          sums[at] * Math.log(variance) +
          (sums[at + 1] + carry * (carry * sums[at + 2] - 2 * sums[at + 3])) / variance;
      }
      return total;
    };
    const candidates = [timescales[component], 0, ...ladder];
    const costs = candidates.map(cost);
    fitted[component] = candidates[costs.indexOf(Math.min(...costs))];
  }
  return fitted;
}
