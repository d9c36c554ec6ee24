// The last of a prediction: the trend is added back, bounds are kept, and each estimate is described to a calibration.
import { clamp, mean } from '../../core/arrays.js';
import type { Readings } from '../algebra/native.js';
import type { Space } from '../data/space.js';
import { Feature, FEATURES } from '../selection/calibration.js';
import type { Engine } from './engine.js';
import type { Refinement } from './refinement.js';
import type { Session } from './session.js';
import { isElsewhere, type Estimates } from './stepwise.js';

/** Each variable's bounds, as its nodes hold values. */
export function nodeBounds({ variables }: Space, log: boolean): { low: number; high: number }[] {
  return variables.map(({ bounds = [-Infinity, Infinity], centre }) => {
    const [low, high] = bounds.map((bound) => (log ? Math.log(Math.max(bound, 0)) : bound) - centre);
    return { low, high };
  });
}

/** The log of a ratio of variances is not believed beyond this, either way. */
const LONGEST_LOG = 6;
/** In standard deviations of the climate: errors shrink with the distance from a bound, between these. */
const ROOM = { least: 0.03, most: 10 };

/** It changes the estimates' means. */
export class Outcome {
  readonly #bounds: ReturnType<typeof nodeBounds>;
  readonly #deviations: number[];
  readonly #row = new Float64Array(FEATURES);
  private readonly engine: Engine;

  /** With `anew`, each station is taken as one that the model has never seen. */
  constructor(
    { engine, trend, log }: Pick<Session, 'engine' | 'trend' | 'log'>,
    private readonly refinement: Refinement,
    readonly estimates: Estimates,
    targets: Readings & { times: Float64Array },
    private readonly anew = false,
  ) {
    const { space } = engine;
    this.engine = engine;
    this.#bounds = nodeBounds(space, log);
    trend.addTo(estimates.means, 1, engine.probes, targets, targets.times);
    this.#bound(targets);
    this.#deviations = space.variables.map((_, v) => {
      const own =
        refinement.climate?.filter((variance, node) => variance > 0 && space.owners[node] === v) ?? [];
      return Math.sqrt(mean(own) || refinement.residual.covariances[v].variance);
    });
  }

  /** The mean of a censored Gaussian would never reach a bound. Its median, which this is, does. */
  #bound({ probes }: Readings): void {
    const { means } = this.estimates;
    for (let at = 0; at < means.length; at++) {
      const { low, high } = this.#bounds[this.engine.ownerOf(probes[at])];
      means[at] = clamp(means[at], low, high);
    }
  }

  /** Which calibration a probe takes. */
  kindOf(probe: number): number {
    return this.anew || isElsewhere(this.engine, probe) ? 1 : this.engine.ownerOf(probe);
  }

  /** The features that calibration.ts lists, good until the next call. */
  features(at: number, probe: number, step: number): Float64Array {
    const { engine, estimates, refinement, anew } = this;
    const row = this.#row;
    const variance = estimates.variances[at];
    const prior = estimates.priors?.[probe];
    const unexplained = prior ? Math.min(1, variance / prior) : 0;
    const node = engine.nodeOf(probe);
    row[Feature.explained] = 1 - unexplained;
    row[Feature.variance] = Math.log(variance);
    row[Feature.livelyStep] = estimates.liveliness[step];
    row[Feature.livelyPlace] = (1 - unexplained) * Math.log(refinement.residual.local[node]);
    if (!prior) return row;
    const last = engine.lastNodeOf(probe);
    const climate = anew ? 0 : (refinement.climate?.[engine.space.isStation(last) ? last : node] ?? 0);
    const excess = climate > 0 ? clamp(Math.log(climate / prior), -LONGEST_LOG, LONGEST_LOG) : 0;
    const owner = engine.space.owners[node];
    const { low, high } = this.#bounds[owner];
    const room = Math.min(estimates.means[at] - low, high - estimates.means[at]) / this.#deviations[owner];
    row[Feature.unexplained] = unexplained;
    row[Feature.logUnexplained] = Math.log(unexplained);
    row[Feature.climateUnexplained] = unexplained * excess;
    row[Feature.climateExplained] = (1 - unexplained) * excess;
    row[Feature.persistence] = refinement.persistence && !anew ? Math.log(estimates.shares[at]) : 0;
    row[Feature.nearBound] = room < Infinity ? Math.log(ROOM.least + Math.min(room, 1)) : 0;
    row[Feature.farBound] = room < Infinity ? Math.log(clamp(room, 1, ROOM.most)) : 0;
    return row;
  }
}
