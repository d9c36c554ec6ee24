// What the components leave of the observations.
import { select, type Observations } from '../data/observations.js';
import type { Engine, Loadings } from './engine.js';

/** The most values that these are taken from, roughly. */
const SAMPLE = { residuals: 2 ** 19, squares: 2 ** 20 };

/** The blocks of some steps. */
export function blocksOf(moments: Float64Array, width: number, steps: readonly number[]): Float64Array {
  const square = width * width;
  const out = new Float64Array(steps.length * square);
  steps.forEach((step, i) => {
    out.set(moments.subarray(step * square, (step + 1) * square), i * square);
  });
  return out;
}

/** The observations less H W E[z]. */
export function residualsOf(
  { probes: { starts, members, weights } }: Engine,
  { loadings, width, rank }: Loadings,
  from: Observations,
  moments: Float64Array,
): Observations {
  const values = new Float64Array(from.values.length);
  let step = 0;
  for (let at = 0; at < values.length; at++) {
    while (at >= from.starts[step + 1]) step++;
    const z = step * width * width;
    values[at] = from.values[at];
    for (let i = starts[from.probes[at]]; i < starts[from.probes[at] + 1]; i++) {
      let total = 0;
      for (let k = 0, row = members[i] * width; k <= rank; k++) total += loadings[row + k] * moments[z + k];
      values[at] -= weights[i] * total;
    }
  }
  return { ...from, values };
}

/** Evenly spaced steps, and what is left of them. */
export function someResiduals(
  engine: Engine,
  model: Loadings,
  from: Observations,
  moments: Float64Array,
): Record<'some' | 'left', Observations> {
  const steps = [...from.times.keys()].filter(
    (step) => step % (1 + Math.floor(from.probes.length / SAMPLE.residuals)) === 0,
  );
  const some = select(from, steps);
  return { some, left: residualsOf(engine, model, some, blocksOf(moments, model.width, steps)) };
}

/** Of each variable. NaN if it has none. */
export function meanSquares(engine: Engine, { probes, values }: Observations): number[] {
  const sums = engine.space.variables.map(() => ({ squares: 0, count: 0 }));
  const stride = 1 + Math.floor(probes.length / SAMPLE.squares);
  for (let i = 0; i < Math.ceil(probes.length / stride); i++) {
    const sum = sums[engine.ownerOf(probes[i * stride])];
    sum.squares += values[i * stride] ** 2;
    sum.count++;
  }
  return sums.map(({ squares, count }) => squares / count);
}
