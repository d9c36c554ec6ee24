// The prior on W. Column k has the precision strength * Q + smoothing * P, where P measures curvature,
// so each component learns how large it is and how much smoother it is than the residual.
//
// Integrating W out costs an Occam factor, half the log determinant of its posterior over its prior.
// That is summed over the Fourier modes of a uniform grid that has as many observed cells.
import { padded, type System } from '../algebra/native.js';
import type { Residual, Space } from '../data/space.js';
import { blendsOf } from '../inference/budget.js';
import type { Engine } from '../inference/engine.js';
import { addTo } from '../../core/arrays.js';
import { matrixOf, pad } from '../../core/matrices.js';

export interface ColumnPrior {
  strength: number;
  smoothing: number;
  /** The sum of z² over the steps, each counted by the share of the cells that it observes. */
  support: number;
}

/** A band of wavelengths. The variances are multiples of the residual's. */
interface Mode {
  count: number;
  q: number;
  p: number;
  station: number;
  /** The variance with which one step sees it. */
  noise: number;
}

/** Curvature alone would leave the level of each separate sea without a prior. */
export const WEAKEST = 0.01;
/** For each unit of support. A flat column would take a smoothing without end, and the M-step's matrix would be singular. */
const SMOOTHEST = 1e6;
/** For each unit of strength, in a column that has none yet. */
const FIRST_SMOOTHING = 0.1;
const STRENGTHS = { least: 1e-12, most: 1e12 };

/** Each band of wavenumbers starts at this ratio of the one before. */
const BANDS = { count: 14, ratio: 0.66 };
/** Wavenumbers along one axis, from the shortest waves to long ones, with the share that each stands for. */
const WAVES = Array.from({ length: BANDS.count }, (_, i) => {
  const from = i === BANDS.count - 1 ? 0 : BANDS.ratio ** (i + 1);
  const to = BANDS.ratio ** i;
  return { angle: (Math.PI * (from + to)) / 2, share: to - from };
});

/** The search for a prior multiplies its strength by stride^a and its smoothing by stride^b, from coarse to fine. */
const STRIDES = [8, 8, 2.5, 1.5, 1.15, 1.05];
const AXES = [
  { a: 1, b: 1 },
  { a: 1, b: 0 },
  { a: 0, b: 1 },
];

export class Spectrum {
  readonly #modes: Mode[] = [];

  /** `observedSites` is how many places are observed. */
  constructor(
    space: Space,
    { covariances }: Residual,
    private readonly observedSites: number,
  ) {
    if (space.kind !== 'spatial') {
      this.#modes.push({ count: observedSites, q: 1, p: 0, station: 0, noise: 1 });
      return;
    }
    // Each observed place stands for this many cells.
    const area = Math.max(1, space.cellNodes / observedSites);
    covariances.forEach(({ range, stiffness, anisotropy, noise, station: own }, v) => {
      const bands = new Map<number, number>();
      for (const x of WAVES) {
        for (const y of WAVES) {
          const eigenvalue =
            (2 * anisotropy * (1 - Math.cos(x.angle)) + (2 * (1 - Math.cos(y.angle))) / anisotropy) / area;
          const band = Math.round(Math.log2(eigenvalue));
          bands.set(band, (bands.get(band) ?? 0) + x.share * y.share);
        }
      }
      const station = space.stations.length > 0 ? own : 0;
      for (const [band, share] of bands) {
        const count = (share * observedSites * space.variables[v].cells.length) / space.cellNodes;
        const p = area * 4 ** band;
        const q = area * (range ** -2 + 2 ** band) + stiffness * p;
        this.#modes.push({ count, q, p, station, noise: 1 / q + station + noise });
      }
    });
  }

  /** Twice the Occam factor. */
  occam(prior: ColumnPrior): number {
    return this.#sum(prior, (ratio) => Math.log1p(prior.support * ratio));
  }

  /** Its derivative by the support, for each observation. */
  penalty(prior: ColumnPrior): number {
    return this.#sum(prior, (ratio) => ratio / (1 + prior.support * ratio)) / this.observedSites;
  }

  /** Raises the evidence for a column whose w'Q w and w'P w are given, by a search along each axis. */
  fit(start: ColumnPrior, energy: number, curvature: number): ColumnPrior {
    const cost = (prior: ColumnPrior): number =>
      prior.strength * energy + prior.smoothing * curvature + this.occam(prior);
    const smooth = this.#modes[0].p > 0;
    const weakest = smooth ? Math.min(start.strength, WEAKEST) : STRENGTHS.least;
    const smoothest = SMOOTHEST * Math.max(1, start.support);
    let best = {
      ...start,
      smoothing: smooth ? Math.min(start.smoothing || FIRST_SMOOTHING * start.strength, smoothest) : 0,
    };
    let least = cost(best);
    for (const factor of STRIDES) {
      for (const { a, b } of smooth ? AXES : [AXES[1]]) {
        for (const sign of [1, -1]) {
          const next = {
            ...best,
            strength: best.strength * factor ** (sign * a),
            smoothing: best.smoothing * factor ** (sign * b),
          };
          const tried = cost(next);
          const allowed =
            next.strength >= weakest && next.strength < STRENGTHS.most && next.smoothing <= smoothest;
          if (!(allowed && tried < least)) continue;
          best = next;
          least = tried;
        }
      }
    }
    return least <= cost(start) || start.smoothing > smoothest ? best : start;
  }

  #sum({ strength, smoothing }: ColumnPrior, term: (ratio: number) => number): number {
    let total = 0;
    for (const { count, q, p, station, noise } of this.#modes)
      total += count * term((1 / (strength * q + smoothing * p) + station / strength) / noise);
    return total;
  }
}

/** Smaller ratios of P to Q are rounded up to this. */
const LEAST_RATIO = 0.1;
/** A factor that is not needed now is kept if its ratio is within this multiple of one that is. */
const NEAR_RATIO = 3;

/** P, and the matrices Q + ratio * P that the M-step divides by. */
export class Curvature implements Disposable {
  readonly #blends = new Map<number, System>();

  private constructor(
    private readonly engine: Engine,
    private readonly q: Float64Array,
    private readonly p: Float64Array,
    readonly system: System,
  ) {}

  static async create(engine: Engine, residual: Residual): Promise<Curvature> {
    const q = engine.precision.entries(residual);
    const covariances = residual.covariances.map((covariance) => ({
      ...covariance,
      stiffness: covariance.stiffness + 1,
    }));
    const p = engine.precision.entries({ ...residual, covariances });
    addTo(p, q, -1);
    return new Curvature(engine, q, p, await engine.matrix(p));
  }

  [Symbol.dispose](): void {
    for (const system of [this.system, ...this.#blends.values()]) system.dispose();
  }

  #forget(rung: number): void {
    this.#blends.get(rung)?.dispose();
    this.#blends.delete(rung);
  }

  /** Divides each column by a matrix that is no smaller than Q + ratios[column] * P. */
  async divide(columns: Float64Array, ratios: readonly number[]): Promise<Float64Array> {
    const { engine } = this;
    const stride = columns.length / engine.space.nodes;
    const out = new Float64Array(columns.length);
    const { base } = blendsOf(engine.pattern);
    const rungs = ratios.map((ratio) => Math.ceil(Math.log(Math.max(ratio, LEAST_RATIO)) / Math.log(base)));
    for (const rung of this.#blends.keys())
      if (rungs.every((other) => base ** Math.abs(other - rung) > NEAR_RATIO)) this.#forget(rung);
    for (const rung of new Set(rungs)) {
      const kept = [...this.#blends.keys()];
      if (!kept.includes(rung) && kept.length >= engine.budget.blends)
        this.#forget(kept.find((other) => !rungs.includes(other)) ?? kept[kept.length - 1]);
      const system =
        this.#blends.get(rung) ?? (await engine.matrix(addTo(this.q.slice(), this.p, base ** rung)));
      this.#blends.set(rung, system);
      const own = rungs.flatMap((other, column) => (other === rung ? [column] : []));
      const width = padded(own.length);
      const choice = matrixOf(stride, width, (column, j) => Number(own[j] === column));
      const fields = await engine.multiply(columns, pad(choice, stride, width), engine.scratch(width));
      await system.divide({ first: 0, count: 1, width, fields }, false);
      await engine.multiply(fields, pad(choice.transpose(), width, stride), out);
    }
    return out;
  }
}
