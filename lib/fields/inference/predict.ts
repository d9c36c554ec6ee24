// The posterior of u at any targets: step by step, then through time, then within bounds and calibrated.
import { mean } from '../../core/arrays.js';
import type { Readings } from '../algebra/native.js';
import { atEveryStep, hasValues, read, type Observations } from '../data/observations.js';
import { logVariance } from '../selection/calibration.js';
import type { Engine } from './engine.js';
import { krigeSteps } from './kriging.js';
import { Outcome } from './outcome.js';
import { persist, type Corrections, type Persistence, type Stepwise } from './persistence.js';
import type { FieldModel } from './refinement.js';
import type { Session } from './session.js';
import { estimate, type Estimates, type StepwiseOptions } from './stepwise.js';

/** Shares are float32, so one that is smaller is rounding. */
const LEAST_LEFT = 1e-6;

/** Away from the stations, their corrections are kriged. What all of them together would leave cannot be lowered. */
async function betweenStations(
  engine: Engine,
  { model, lattice, observations }: Stepwise,
  { moves }: Corrections,
  targets: Readings,
): ReturnType<typeof krigeSteps> {
  const { times } = observations;
  const corrections: Observations = {
    ...atEveryStep(lattice.probes, times.length),
    times,
    values: Float64Array.from(moves),
    gridded: false,
  };
  return krigeSteps(engine, model.residual, corrections, targets, true);
}

/** Changes the estimates, which must have come with a lattice. */
export async function applyPersistence(
  engine: Engine,
  estimates: Estimates,
  targets: Readings,
  persistence: Persistence,
): Promise<void> {
  const { means, variances, shares, stepwise } = estimates;
  if (!stepwise) return;
  const { lattice, observations, model } = stepwise;
  const { sites, siteOf, gridded } = lattice;
  const corrections = await persist(engine, stepwise, persistence);
  const [{ variance, station }] = model.residual.covariances;
  const noise = engine.noiseOf(model.residual);
  const elsewhere =
    !gridded && targets.probes.some((probe) => siteOf[probe] < 0)
      ? await betweenStations(engine, stepwise, corrections, targets)
      : undefined;
  for (let step = 0; step < observations.times.length; step++) {
    const offset = step * sites;
    const empty = !hasValues(observations, step);
    const usual = empty && elsewhere ? mean(corrections.shares.subarray(offset, offset + sites)) : 1;
    for (let at = targets.starts[step]; at < targets.starts[step + 1]; at++) {
      const probe = targets.probes[at];
      const site = siteOf[probe];
      let lowered: number;
      if (elsewhere && site < 0) {
        means[at] += elsewhere.means[at];
        lowered =
          Math.max(0, shares[at] - (elsewhere.variances[at] + variance * station) / variances[at]) *
          (1 - usual);
      } else {
        const pick = (values: Float32Array): number =>
          site < 0 ? read(engine.probes, probe, values, 1, offset) : values[offset + site];
        means[at] += pick(corrections.moves);
        // A station's noise is too small to matter, and goes with the rest.
        const noiseLeft = pick(gridded ? corrections.noiseShares : corrections.shares);
        lowered =
          shares[at] * (1 - pick(corrections.shares)) + (noise[probe] / variances[at]) * (1 - noiseLeft);
      }
      shares[at] = Math.max(1 - lowered, LEAST_LEFT);
      variances[at] *= shares[at];
    }
  }
}

/** Means less the variables' centres, and their variances. Without a refinement, they are those of p(u | y) exactly. */
export async function predict(
  session: Session,
  model: FieldModel,
  targets: Readings,
  onSteps?: StepwiseOptions['onSteps'],
): Promise<Estimates> {
  const { engine, observations, trend } = session;
  const { times } = observations;
  const { refinement } = model;
  // A model of stations has no lattice for a field, nor the other way round.
  const persistence = session.lattice.sites > 0 ? refinement?.persistence : undefined;
  const lattice = persistence && session.lattice;
  const estimates = await estimate(engine, model, observations, targets, {
    lattice,
    joint: persistence?.joint,
    onSteps,
  });
  if (!refinement) {
    trend.addTo(estimates.means, 1, engine.probes, targets, times);
    return estimates;
  }
  if (persistence) await applyPersistence(engine, estimates, targets, persistence);
  const outcome = new Outcome(session, { ...refinement, persistence }, estimates, { ...targets, times });
  for (let step = 0; step < times.length; step++) {
    for (let at = targets.starts[step]; at < targets.starts[step + 1]; at++) {
      const probe = targets.probes[at];
      estimates.variances[at] = Math.exp(
        logVariance(refinement.calibrations[outcome.kindOf(probe)], outcome.features(at, probe, step)),
      );
    }
  }
  return estimates;
}
