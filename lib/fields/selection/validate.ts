// Fills the hidden gaps as a posterior would, to choose how the field persists and to calibrate its errors.
import { dot } from '../../core/arrays.js';
import { hasValues, stepsWithValues, type Observations } from '../data/observations.js';
import type { Engine } from '../inference/engine.js';
import { Outcome } from '../inference/outcome.js';
import { fitPersistence, type Persistence } from '../inference/persistence.js';
import { applyPersistence } from '../inference/predict.js';
import type { FieldModel, Refinement } from '../inference/refinement.js';
import type { Session } from '../inference/session.js';
import { estimate, type Estimates } from '../inference/stepwise.js';
import type { Baselines } from './baselines.js';
import { calibrate, logVariance, NORMAL_95, type Calibration } from './calibration.js';
import type { Components } from './components.js';
import type { Trial } from './trial.js';
import { Misses } from './misses.js';
import type { Ranks } from './rank.js';

export interface Validation {
  /** How many values of the first variable were hidden, and the root mean square of their errors. */
  count: number;
  rmse: number;
  /** The share that the model's 95% intervals held before they were calibrated. */
  rawCoverage: number;
  ranks: Ranks;
  /** Some of the hidden values. */
  sample: [value: number, estimate: number, standardError: number][];
  baselines?: Baselines;
  /** For stations: the error at a place that has none. */
  newPlaceRmse?: number;
}

/** The hidden values that a model keeps for its report. */
const SAMPLE = 1500;
/** More errors than this would tell a calibration nothing new. */
const MOST_TRIALS = 2 ** 15;
/** A variance from n clouds is multiplied by 1 + `clouds` / n, up to the `most`. */
const MARGIN = { clouds: 4, most: 1.3 };
/** With up to this many values, every way to persist is tried. */
const QUICK = 1e5;
/** Persistence costs time and memory, so it must lower the squared error by a share: the larger one past so many values. */
const WORTHWHILE = { small: 0.01, large: 0.06, values: 1e7 };

/** The errors that one calibration is fitted to, each with its features. */
export interface ErrorPool {
  errors: number[];
  features: Float64Array[];
}

interface Context extends Pick<Session, 'engine' | 'trend' | 'log' | 'lattice' | 'observations'> {
  /** For each calibration: those of earlier folds, to which this one's are added. */
  pool: ErrorPool[];
  /** Whether persistence may be tried. */
  persists: boolean;
}

/** Sums over all the hidden values of one kind, and a sample of them. */
class Tally {
  count = 0;
  squares = 0;
  held = 0;
  readonly errors: number[] = [];
  readonly features: Float64Array[] = [];
  /** Each value and its estimate. */
  readonly pairs: [number, number][] = [];

  get rmse(): number {
    return Math.sqrt(this.squares / (this.count || 1));
  }
}

/** One way to fill the gaps, and what it made of them. */
class Attempt {
  readonly outcome: Outcome;
  readonly tallies: Tally[];
  /** With their trend. */
  private readonly hidden: Observations;

  /** `errors`, if given, stand in for those of the estimates, at stations that are taken as new. */
  constructor(
    context: Context,
    readonly refinement: Refinement,
    estimates: Estimates,
    hidden: Observations,
    errors?: Float64Array,
  ) {
    const { engine, trend } = context;
    const outcome = (this.outcome = new Outcome(
      context,
      refinement,
      estimates,
      hidden,
      errors !== undefined,
    ));
    const tallies = (this.tallies = refinement.calibrations.map(() => new Tally()));
    const values = hidden.values.slice();
    trend.addTo(values, 1, engine.probes, hidden, hidden.times);
    this.hidden = { ...hidden, values };
    const stride = Math.ceil(values.length / engine.space.variables.length / MOST_TRIALS);
    for (let step = 0; step < hidden.times.length; step++) {
      for (let at = hidden.starts[step]; at < hidden.starts[step + 1]; at++) {
        const tally = tallies[outcome.kindOf(hidden.probes[at])];
        const error = errors ? errors[at] : estimates.means[at] - values[at];
        // The error that a measurement brings is not the model's.
        const alone = error / Math.sqrt(1 + (hidden.variances?.[at] ?? 0) / estimates.variances[at]);
        tally.squares += error ** 2;
        tally.held += Number(alone ** 2 <= NORMAL_95 ** 2 * estimates.variances[at]);
        if (tally.count++ % stride > 0) continue;
        tally.errors.push(alone);
        tally.features.push(outcome.features(at, hidden.probes[at], step).slice());
        tally.pairs.push([values[at], values[at] + error]);
      }
    }
  }

  costGiven(engine: Engine, shown: Observations): number {
    return new Misses(engine, shown, this.hidden).add(this.outcome.estimates.means).cost;
  }

  /** As `Refinement` defines it, for the first variable. */
  coherence(calibration: Calibration): number {
    const { hidden, outcome } = this;
    const ratios: number[] = [];
    for (let step = 0; step < hidden.times.length; step++) {
      let errors = 0;
      let claimed = 0;
      for (let at = hidden.starts[step]; at < hidden.starts[step + 1]; at++) {
        if (outcome.kindOf(hidden.probes[at]) > 0) continue;
        errors += outcome.estimates.means[at] - hidden.values[at];
        claimed += Math.exp(logVariance(calibration, outcome.features(at, hidden.probes[at], step)) / 2);
      }
      if (claimed > 0) ratios.push(errors / claimed);
    }
    return Math.min(1, dot(ratios, ratios) / (ratios.length || 1));
  }
}

/** The best of: only z remembers; the residual persists too; W z and the residual persist as one. */
async function bestAttempt(
  context: Context,
  model: FieldModel & { refinement: Refinement },
  { shown, hidden }: Trial,
  persists: boolean,
): Promise<Attempt> {
  const { engine, trend } = context;
  const lattice = persists ? context.lattice : undefined;
  const attempt = (estimates: Estimates, persistence?: Persistence): Attempt =>
    new Attempt(context, { ...model.refinement, persistence }, estimates, hidden);
  const separate = await estimate(engine, model, shown, hidden, { lattice });
  const { means, variances, shares } = separate;
  let best = attempt({
    ...separate,
    means: means.slice(),
    variances: variances.slice(),
    shares: shares.slice(),
  });
  const large = context.observations.times.length * engine.space.nodes > WORTHWHILE.values;
  let needed = best.costGiven(engine, shown) - WORTHWHILE[large ? 'large' : 'small'];
  const hidesWholeSteps = stepsWithValues(hidden).some((step) => !hasValues(shown, step));
  for (const joint of lattice ? [false, true] : []) {
    // Where the residual's memory is of no use, z's own does nearly as well, unless whole steps are missing.
    if (joint && !best.refinement.persistence && !hidesWholeSteps && shown.probes.length > QUICK) break;
    const estimates = joint ? await estimate(engine, model, shown, hidden, { lattice, joint }) : separate;
    const persistence =
      estimates.stepwise &&
      fitPersistence(engine, estimates.stepwise, trend.parameters.cycles?.periods ?? []);
    if (!persistence) continue;
    await applyPersistence(engine, estimates, hidden, persistence);
    const next = attempt(estimates, persistence);
    const cost = next.costGiven(engine, shown);
    if (!(cost < needed)) continue;
    best = next;
    needed = cost;
  }
  return best;
}

/** The errors under one cloud count as about one, so a variance from few clouds is widened, as Student's t would be. */
function marginOf({ shown, hidden }: Trial): number {
  const clouds = stepsWithValues(hidden).filter((step) => hasValues(shown, step)).length;
  return clouds > 0 ? Math.min(MARGIN.most, 1 + MARGIN.clouds / clouds) : 1;
}

/** The trial's values are less the trend. Returns the refinement with its persistence and calibrations. */
export async function validate(
  context: Context,
  model: FieldModel & { refinement: Refinement },
  trial: Trial,
  { elsewhere, ranks }: Components,
): Promise<{ refinement: Refinement; validation: Validation }> {
  const { engine, lattice, pool } = context;
  const persists =
    context.persists && engine.space.kind === 'spatial' && lattice.sites > 0 && trial.steps.length > 2;
  const best = await bestAttempt(context, model, trial, persists);
  const { tallies } = best;
  if (elsewhere) {
    const { shown, hidden } = elsewhere.trial;
    const estimates = await estimate(engine, model, shown, hidden, { anew: true });
    [, tallies[1]] = new Attempt(context, model.refinement, estimates, hidden, elsewhere.errors).tallies;
  }
  tallies.forEach(({ errors, features }, kind) => {
    const earlier = pool.at(kind) ?? { errors: [], features: [] };
    pool[kind] = { errors: earlier.errors.concat(errors), features: earlier.features.concat(features) };
  });
  const margin = lattice.gridded ? marginOf(trial) : 1;
  const calibrations = pool.map(({ errors, features }) => calibrate(errors, features, margin));

  const [{ count, held, pairs, features, rmse }] = tallies;
  const [{ centre }] = engine.space.variables;
  const length = Math.min(SAMPLE, pairs.length);
  const sample = Array.from({ length }, (_, j): Validation['sample'][0] => {
    const i = Math.floor((j * pairs.length) / length);
    return [
      centre + pairs[i][0],
      centre + pairs[i][1],
      Math.exp(logVariance(calibrations[0], features[i]) / 2),
    ];
  });
  return {
    refinement: { ...best.refinement, calibrations, coherence: best.coherence(calibrations[0]) },
    validation: {
      count,
      rmse,
      rawCoverage: held / (count || 1),
      ranks,
      sample,
      ...(elsewhere && { newPlaceRmse: tallies[1].rmse }),
    },
  };
}
