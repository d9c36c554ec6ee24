// How alike a place's values stay as time passes, and the banded precision that this gives the steps.
import { dot, median, sum, tabulate } from '../../core/arrays.js';
import { Skyline } from '../algebra/skyline.js';
import { usualStep } from './timescales.js';

/** A Matérn correlation of smoothness 1/2 or 3/2. With a period, it is that of a cycle whose amplitude wanders. */
export interface Term {
  weight: number;
  timescale: number;
  smooth: boolean;
  /** 0 for none. */
  period: number;
}

/** The weights sum to less than 1, and the rest does not persist at all. */
export type Kernel = Term[];

/** At least this share does not persist, which keeps the precision finite for steps that nearly coincide. */
const LEAST_WHITE = 1e-5;
/** Multiplicative updates converge slowly, but each is tiny. */
const UPDATES = 600;
const LEAST_WEIGHT = 1e-5;
/** The values that each lag of a variogram looks at. */
const SAMPLE = 2 ** 18;

function termAt({ timescale, smooth, period }: Term, elapsed: number): number {
  const scaled = elapsed / timescale;
  const wave = period > 0 ? Math.cos((2 * Math.PI * elapsed) / period) : 1;
  return wave * (smooth ? 1 + scaled : 1) * Math.exp(-scaled);
}

export const correlationOf = (kernel: Kernel, elapsed: number): number =>
  elapsed === 0 ? 1 : kernel.reduce((total, term) => total + term.weight * termAt(term, elapsed), 0);

/** Values of some sites at some steps. */
export interface Series {
  times: Float64Array;
  sites: number;
  /** Departures from a mean, with NaN in the gaps. */
  at: (site: number, step: number) => number;
}

/** Half the mean squared change over each of a ladder of lags. The last, at an infinite lag, is the variance. */
function variogramOf(
  { times, sites, at }: Series,
  periods: readonly number[],
): { elapsed: number; value: number }[] {
  const steps = times.length;
  const rungs = Array.from({ length: 40 }, (_, i) => Math.round(2 ** (i / 2)));
  const halves = periods.flatMap((period) =>
    [0.5, 1, 1.5, 2].map((share) => (share * period) / usualStep(times)),
  );
  const lags = [...new Set([...rungs, ...halves.map(Math.round)])].filter(
    (lag) => lag >= 1 && lag <= Math.max(1, steps / 4),
  );
  const count = Math.min(sites, Math.ceil(SAMPLE / steps));
  const chosen = Array.from({ length: count }, (_, i) =>
    tabulate(steps, (step) => at(Math.floor(((i + 0.5) * sites) / count), step)),
  );
  const points = [...lags, 0].map((lag) => {
    const spans = Array.from({ length: steps - lag }, (_, step) => times[step + lag] - times[step]);
    const elapsed = median(spans);
    let squares = 0;
    let pairs = 0;
    for (const values of chosen) {
      for (let step = 0; step < spans.length; step++) {
        const square = lag === 0 ? values[step] ** 2 : (values[step + lag] - values[step]) ** 2 / 2;
        // Uneven steps give pairs of other lengths.
        if (Number.isNaN(square) || Math.abs(spans[step] - elapsed) > 0.25 * elapsed) continue;
        squares += square;
        pairs++;
      }
    }
    return { elapsed: lag === 0 ? Infinity : elapsed, value: squares / pairs };
  });
  return points.filter(({ value }) => value > 0);
}

/** Weighs a ladder of terms so that their variogram is near the series' own, in ratio. */
export function fitKernel(series: Series, periods: readonly number[]): Kernel {
  const points = variogramOf(series, periods);
  if (points.length < 2) return [];
  const { times } = series;
  const terms: Term[] = [];
  for (let timescale = usualStep(times) / 2; timescale < times[times.length - 1] - times[0]; timescale *= 2) {
    for (const smooth of [false, true]) terms.push({ weight: 1, timescale, smooth, period: 0 });
    for (const period of periods)
      if (timescale > period / 2) terms.push({ weight: 1, timescale, smooth: false, period });
  }
  const variance = points[points.length - 1].value;
  const shapes = terms.map((term) =>
    points.map(({ elapsed }) => (elapsed === Infinity ? 1 : 1 - termAt(term, elapsed))),
  );
  shapes.push(points.map(() => 1));
  // The updates of Févotte, Bertin and Durrieu (2009), for the Itakura-Saito divergence.
  let weights = shapes.map(() => 1 / shapes.length);
  for (let update = 0; update < UPDATES; update++) {
    const reciprocals = points.map(
      (_, i) => 1 / shapes.reduce((fitted, shape, j) => fitted + weights[j] * shape[i], 0),
    );
    const ratios = points.map(({ value }, i) => (value / variance) * reciprocals[i] ** 2);
    weights = weights.map((weight, j) => (weight * dot(shapes[j], ratios)) / dot(shapes[j], reciprocals));
  }
  const total = sum(weights) / (1 - LEAST_WHITE);
  return terms
    .map((term, j) => ({ ...term, weight: weights[j] / total }))
    .filter(({ weight }) => weight > LEAST_WEIGHT);
}

/**
 * The precision of the steps, if each depends on the `order` steps before it alone (Vecchia, 1988).
 * The entry for steps t and s is at t * (2 * order + 1) + order + s - t.
 */
export function bandOf(kernel: Kernel, times: Float64Array, order: number): Float64Array {
  const band = new Float64Array(times.length * (2 * order + 1));
  // Most records have few distinct spans, once rounding is set aside.
  const tick = usualStep(times) / 1024;
  const ticks = times.map((time) => Math.round((time - times[0]) / tick));
  const correlations = new Map<number, number>();
  const between = (s: number, t: number): number => {
    const apart = s === t ? 0 : Math.max(ticks[t] - ticks[s], Number.EPSILON);
    if (!correlations.has(apart)) correlations.set(apart, correlationOf(kernel, apart * tick));
    return correlations.get(apart) ?? 0;
  };
  const rows = new Map<string, Float64Array>();
  for (let step = 0; step < times.length; step++) {
    const first = Math.max(0, step - order);
    const size = step + 1 - first;
    const key = ticks
      .subarray(first, step)
      .map((own) => ticks[step] - own)
      .join();
    let row = rows.get(key);
    if (!row) {
      // The last column of the inverse is the step's standardised innovation, times a number.
      const factor = new Skyline(new Int32Array(size), (a, b) => between(first + b, first + a));
      const column = factor.solve(new Float64Array(size).fill(1, size - 1));
      row = column.map((entry) => entry / Math.sqrt(column[size - 1]));
      rows.set(key, row);
    }
    for (let a = 0; a < size; a++) {
      const at = (first + a) * (2 * order + 1) + order - a;
      for (let b = 0; b < size; b++) band[at + b] += row[a] * row[b];
    }
  }
  return band;
}
