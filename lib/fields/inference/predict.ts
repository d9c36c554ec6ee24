// The posterior of u at any targets, with exact or with calibrated variances.
import type { Readings, Run } from '../../addon/field.js';
import { clamp, dot } from '../../core/arrays.js';
import { forEach } from '../../core/loops.js';
import { inSlices } from '../../core/tasks.js';
import type { Observations } from '../data/observations.js';
import type { Residual } from '../data/space.js';
import { secondMoments } from '../loops.js';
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

export interface Model extends Loadings {
  residual: Residual;
  refinement?: Refinement;
}

export interface Estimates {
  run: Run;
  targets: Readings;
  /** Less the variables' centres. */
  means: Float64Array;
  variances: Float64Array;
}

export type Inferred = Awaited<ReturnType<Observed['sweep']>> & { logLikelihood: number };

/** The model as the source states it, with W taken as known. */
export const bare = (model: Model): Model => ({
  ...model,
  penalty: new Float64Array(model.width),
  refinement: undefined,
});

/** A step's liveliness is shrunk towards 1 as if by this many ordinary observations. */
const ORDINARY = 20;
const LAST_RUNG = 63;
const rungOf = (count: number): number => clamp(Math.round(3 * Math.log2(1 + count)), 0, LAST_RUNG);

/** How many steps observed each node. A station's measurements tell little about the cells beside it. */
export async function seenOf(
  { space, probes: { starts, members, weights } }: Engine,
  { probes }: Observations,
): Promise<Float64Array> {
  const uses = new Int32Array(starts.length - 1);
  await inSlices(probes.length, (first, end) => {
    for (let at = first; at < end; at++) uses[probes[at]]++;
  });
  const seen = new Float64Array(space.nodes);
  await forEach(uses.length, (probe) => {
    const last = starts[probe + 1] - 1;
    for (let i = members[last] >= space.cellNodes ? last : starts[probe]; i <= last; i++)
      seen[members[i]] += uses[probe] * Math.min(1, Math.abs(weights[i]));
  });
  return seen;
}

/** Works out the three logs that a calibration weighs. */
export class Features {
  /** For each probe: which calibration it takes, and the log of its place's liveliness. */
  readonly kinds: Uint8Array;
  readonly places: Float64Array;
  readonly #rungs: Uint8Array;
  readonly #unknown: Float64Array;

  private constructor(
    private readonly strengths: readonly number[],
    private readonly noise: Float64Array,
  ) {
    const count = noise.length;
    [this.kinds, this.#rungs] = [new Uint8Array(count), new Uint8Array(count)];
    [this.places, this.#unknown] = [new Float64Array(count), new Float64Array(count)];
  }

  /** With `anew`, each station is taken as one that W has never seen. */
  static async of(
    engine: Engine,
    { residual, seen, strengths }: Omit<Refinement, 'calibrations'>,
    anew = false,
  ): Promise<Features> {
    const { space, probes } = engine;
    const [{ variance, station }] = residual.textures;
    const own = new Features(strengths, await engine.noiseOf(residual));
    const describe = (probe: number): void => {
      const last = probes.members[probes.starts[probe + 1] - 1];
      const known = last >= space.cellNodes;
      const elsewhere = space.stations.length > 0 && (anew || !known);
      own.kinds[probe] = elsewhere ? 1 : engine.ownerOf(probe);
      own.#rungs[probe] = elsewhere ? 0 : rungOf(seen[last]);
      own.#unknown[probe] = elsewhere && !known ? variance * station : 0;
      own.places[probe] = Math.log(residual.local[engine.nodeOf(probe)]);
    };
    await forEach(own.kinds.length, describe, 4);
    return own;
  }

  /** Shows `take` each target of a run. `latent` holds the variances that come from z. */
  async each(
    { counts }: Observed,
    { run, moments, evidence, targets }: Required<Visit>,
    latent: Float64Array,
    take: (index: number, probe: number, own: number, step: number) => void,
  ): Promise<void> {
    const { starts, probes, spreads } = targets;
    const square = run.width * run.width;
    for (let i = 0; i < run.count; i++) {
      const z = await secondMoments(moments.subarray(i * square, (i + 1) * square), run.width);
      const misfit = Math.max(0, dot(z, evidence.subarray(i * square)));
      const step = Math.log((misfit + ORDINARY) / (counts[run.first + i] + ORDINARY));
      // W is uncertain in the same way as the residual, and less so where it was often seen.
      const gainAt = (rung: number): number =>
        this.strengths.reduce(
          (sum, strength, k) => sum + z[k * (run.width + 1)] / (2 ** (rung / 3) - 1 + strength),
          1,
        );
      const gains = new Float64Array(LAST_RUNG + 1);
      const slice = (first: number, end: number): void => {
        for (let at = starts[i] + first; at < starts[i] + end; at++) {
          const probe = probes[at];
          const gain = (gains[this.#rungs[probe]] ||= gainAt(this.#rungs[probe]));
          const own = (spreads[at] + this.#unknown[probe]) * gain + latent[at] + this.noise[probe];
          take(at, probe, Math.log(own), step);
        }
      };
      await inSlices(starts[i + 1] - starts[i], slice, { cost: 32 });
    }
  }
}

/** p(z | y) and log p(y), with a visit to each run if there is one. */
export async function infer(
  observed: Observed,
  model: Model,
  options?: Parameters<Observed['sweep']>[1],
): Promise<Inferred> {
  const latents = await observed.sweep(model, options);
  let exact = latents;
  if (model.penalty.some((penalty) => penalty > 0)) {
    exact = {
      ...latents,
      moments: new Float64Array(latents.moments.length),
      lagged: new Float64Array(latents.lagged.length),
      logMasses: new Float64Array(latents.logMasses.length),
    };
    await observed.smooth(bare(model), exact);
  }
  return { ...latents, logLikelihood: await observed.logLikelihood(exact, model.scale) };
}

/** Without a refinement, this is p(u | y) exactly. With one, the variances are those of a new measurement. */
export async function predict(
  engine: Engine,
  model: Model,
  observations: Observations,
  targetsOf: (run: Run) => Readings,
  take: (estimates: Estimates) => Promise<void>,
): Promise<Inferred> {
  const { refinement, loadings } = model;
  const features = refinement && (await Features.of(engine, refinement));
  const visitOf = (observed: Observed) => async (visit: Visit) => {
    const { run, moments, targets } = visit;
    if (!targets) return;
    const { means, variances } = await observed.system.predict(run, loadings, moments, targets);
    if (!features) for (let at = 0; at < variances.length; at++) variances[at] += targets.spreads[at];
    else {
      await features.each(observed, { ...visit, targets }, variances, (at, probe, own, step) => {
        variances[at] = Math.exp(
          logVariance(refinement.calibrations[features.kinds[probe]], own, step, features.places[probe]),
        );
      });
    }
    await take({ run, targets, means, variances });
  };
  const apart = refinement && refinement.residual !== model.residual;
  using observed = await engine.observe(model.residual, observations, !apart);
  if (!apart) return await infer(observed, model, { targetsOf, visit: visitOf(observed) });
  const inferred = await infer(observed, model);
  using refined = await engine.observe(refinement.residual, observations, false);
  await refined.sweep(model, { moments: inferred.moments, targetsOf, visit: visitOf(refined) });
  return inferred;
}
