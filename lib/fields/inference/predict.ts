// The posterior of u at any targets, with exact or with calibrated variances.
import type { Readings, StepRun } from '../algebra/native.js';
import { clamp, dot } from '../../core/arrays.js';
import type { Observations } from '../data/observations.js';
import type { Residual } from '../data/space.js';
import { secondMoments } from '../algebra/blocks.js';
import { logVariance, type Calibration } from '../selection/calibration.js';
import type { Engine, Loadings, Observed, Visit } from './engine.js';

/** What a fit adds to the bare model, to fill gaps well and to say how well. */
export interface Refinement {
  /** For kriging what W z leaves. */
  residual: Residual;
  /** How many steps observed each node. */
  seen: Float64Array;
  /** For each column of W, how many steps its prior is worth. */
  strengths: number[];
  /** One for each variable. With stations, one more for places that have none. */
  calibrations: Calibration[];
}

export interface FieldModel extends Loadings {
  residual: Residual;
  refinement?: Refinement;
}

export interface Estimates {
  run: StepRun;
  targets: Readings;
  /** Less the variables' centres. */
  means: Float64Array;
  variances: Float64Array;
}

export type Inferred = { moments: Float64Array; logLikelihood: number };

/** The model as the source states it, with W taken as known. */
export const bare = (model: FieldModel): FieldModel => ({
  ...model,
  penalty: new Float64Array(model.width),
  refinement: undefined,
});

/** A step's liveliness is shrunk towards 1 as if by this many ordinary observations. */
const ORDINARY = 20;
const LAST_RUNG = 63;
const rungOf = (count: number): number => clamp(Math.round(3 * Math.log2(1 + count)), 0, LAST_RUNG);

/** How many steps observed each node. A station's measurements tell little about the cells beside it. */
export function seenOf(
  { space, probes: { starts, members, weights } }: Engine,
  { probes }: Observations,
): Float64Array {
  const uses = new Int32Array(starts.length - 1);
  for (let at = 0; at < probes.length; at++) uses[probes[at]]++;
  const seen = new Float64Array(space.nodes);
  for (let probe = 0; probe < uses.length; probe++) {
    const last = starts[probe + 1] - 1;
    for (let i = members[last] >= space.cellNodes ? last : starts[probe]; i <= last; i++)
      seen[members[i]] += uses[probe] * Math.min(1, Math.abs(weights[i]));
  }
  return seen;
}

/** Works out the three logs that a calibration weighs. */
export class Features {
  /** For each probe: which calibration it takes, and the log of its place's liveliness. */
  readonly kinds: Float64Array;
  readonly places: Float64Array;
  readonly #rungs: Float64Array;
  readonly #unknown: Float64Array;

  readonly #strengths: readonly number[];
  readonly #noise: Float64Array;

  /** With `anew`, each station is taken as one that W has never seen. */
  constructor(engine: Engine, { residual, seen, strengths }: Omit<Refinement, 'calibrations'>, anew = false) {
    const { space, probes } = engine;
    const [{ variance, station }] = residual.covariances;
    const noise = (this.#noise = engine.noiseOf(residual));
    const lastOf = (probe: number): number => probes.members[probes.starts[probe + 1] - 1];
    const known = (probe: number): boolean => lastOf(probe) >= space.cellNodes;
    const elsewhere = (probe: number): boolean => space.stations.length > 0 && (anew || !known(probe));
    this.#strengths = strengths;
    this.kinds = noise.map((_, probe) => (elsewhere(probe) ? 1 : engine.ownerOf(probe)));
    this.places = noise.map((_, probe) => Math.log(residual.local[engine.nodeOf(probe)]));
    this.#rungs = noise.map((_, probe) => (elsewhere(probe) ? 0 : rungOf(seen[lastOf(probe)])));
    this.#unknown = noise.map((_, probe) => (elsewhere(probe) && !known(probe) ? variance * station : 0));
  }

  /** Shows `take` each target of a run. `latent` holds the variances that come from z. */
  each(
    { counts }: Observed,
    { run, moments, evidence, targets }: Required<Visit>,
    latent: Float64Array,
    take: (index: number, probe: number, own: number, step: number) => void,
  ): void {
    const { starts, probes, spreads } = targets;
    const square = run.width * run.width;
    for (let i = 0; i < run.count; i++) {
      const z = secondMoments(moments.subarray(i * square, (i + 1) * square), run.width);
      const misfit = Math.max(0, dot(z, evidence.subarray(i * square)));
      const step = Math.log((misfit + ORDINARY) / (counts[run.first + i] + ORDINARY));
      // W is uncertain in the same way as the residual, and less so where it was often seen.
      const gainAt = (rung: number): number =>
        this.#strengths.reduce(
          (sum, strength, k) => sum + z[k * (run.width + 1)] / (2 ** (rung / 3) - 1 + strength),
          1,
        );
      const gains = new Float64Array(LAST_RUNG + 1);
      for (let at = starts[i]; at < starts[i + 1]; at++) {
        const probe = probes[at];
        const gain = (gains[this.#rungs[probe]] ||= gainAt(this.#rungs[probe]));
        const own = (spreads[at] + this.#unknown[probe]) * gain + latent[at] + this.#noise[probe];
        take(at, probe, Math.log(own), step);
      }
    }
  }
}

/** p(z | y) and log p(y), with a visit to each run if there is one. */
export async function infer(
  observed: Observed,
  model: FieldModel,
  options?: Parameters<Observed['sweep']>[1],
): Promise<Inferred> {
  const latents = await observed.sweep(model, options);
  const exact = { ...latents, moments: latents.moments.slice() };
  if (model.penalty.some((penalty) => penalty > 0)) await observed.smooth(bare(model), exact);
  return { moments: latents.moments, logLikelihood: await observed.logLikelihood(exact, model.scale) };
}

/** Without a refinement, this is p(u | y) exactly. With one, the variances are those of a new measurement. */
export async function predict(
  engine: Engine,
  model: FieldModel,
  observations: Observations,
  targetsOf: (run: StepRun) => Readings,
  take: (estimates: Estimates) => void,
): Promise<Inferred> {
  const { refinement, loadings } = model;
  const features = refinement && new Features(engine, refinement);
  const visitOf = (observed: Observed) => async (visit: Visit) => {
    const { run, moments, targets } = visit;
    if (!targets) return;
    const { means, variances } = await observed.system.predict(run, loadings, moments, targets);
    if (!features) for (let at = 0; at < variances.length; at++) variances[at] += targets.spreads[at];
    else {
      features.each(observed, { ...visit, targets }, variances, (at, probe, own, step) => {
        variances[at] = Math.exp(
          logVariance(refinement.calibrations[features.kinds[probe]], own, step, features.places[probe]),
        );
      });
    }
    take({ run, targets, means, variances });
  };
  const apart = refinement && refinement.residual !== model.residual;
  using observed = await engine.observe(model.residual, observations, !apart);
  if (!apart) return await infer(observed, model, { targetsOf, visit: visitOf(observed) });
  const inferred = await infer(observed, model);
  using refined = await engine.observe(refinement.residual, observations, false);
  await refined.sweep(model, { moments: inferred.moments, targetsOf, visit: visitOf(refined) });
  return inferred;
}
