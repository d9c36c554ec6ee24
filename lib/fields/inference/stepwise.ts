// The posterior of u at any targets, where only z links the steps.
import { clamp, dot, indicesWhere } from '../../core/arrays.js';
import { secondMoments } from '../algebra/blocks.js';
import type { Readings } from '../algebra/native.js';
import type { Lattice } from '../data/lattice.js';
import { atEveryStep, between, read, type Observations } from '../data/observations.js';
import type { Engine, Latents, Observed, SweepOptions, Visit } from './engine.js';
import type { Stepwise } from './persistence.js';
import { bare, type FieldModel, type Refinement } from './refinement.js';

export interface Inferred {
  moments: Float64Array;
  logLikelihood: number;
}

/** An entry for each target, unless it says otherwise. */
export interface Estimates extends Inferred {
  /** Less the variables' centres and the trend. */
  means: Float64Array;
  /** Of u itself. With a refinement, of a new measurement, before calibration. */
  variances: Float64Array;
  /** The share of each variance that persistence can lower. Afterwards, the share of the variance that it has left. */
  shares: Float32Array;
  /** For each step: the log of how much livelier than usual it is. */
  liveliness: Float64Array;
  /** For each probe: the variance of a measurement, were nothing observed. */
  priors?: Float64Array;
  /** What persistence starts from. */
  stepwise?: Stepwise;
}

export interface StepwiseOptions {
  /** Its sites are estimated too. */
  lattice?: Lattice;
  /** Whether z is to persist with the residual, and so has no memory here. */
  joint?: boolean;
  /** Whether each station is taken as one that W has never seen. */
  anew?: boolean;
  onSteps?: (done: number) => void;
}

/** A step's liveliness is shrunk towards 1 as if by this many ordinary observations. */
const ORDINARY = 20;
/** Counts of views are rounded to three rungs an octave, so that few gains are worked out. */
const LAST_RUNG = 63;
const rungOf = (count: number): number => clamp(Math.round(3 * Math.log2(1 + count)), 0, LAST_RUNG);

/** log p(y) under the bare model. It overwrites all of the latents but their moments. */
async function logLikelihoodOf(observed: Observed, model: FieldModel, latents: Latents): Promise<number> {
  const exact = { ...latents, moments: latents.moments.slice() };
  if (model.penalty.some((penalty) => penalty > 0)) await observed.smooth(bare(model), exact);
  return observed.logLikelihood(exact, model.scale);
}

/** p(z | y) and log p(y), with a visit to each run if there is one. */
export async function infer(
  observed: Observed,
  model: FieldModel,
  options?: SweepOptions,
): Promise<Inferred> {
  const latents = await observed.sweep(model, options);
  return { moments: latents.moments, logLikelihood: await logLikelihoodOf(observed, model, latents) };
}

/** Whether a probe lies where the model has no station, though it has some. */
export function isElsewhere({ space, probes }: Engine, probe: number): boolean {
  return space.stations.length > 0 && !space.isStation(probes.members[probes.starts[probe + 1] - 1]);
}

interface Widener {
  /** Changes the estimates of a run, which start at `offset`. */
  widen: (observed: Observed, visit: Required<Visit>, offset: number) => void;
  priorsOf: (observed: Observed, model: FieldModel) => Promise<Float64Array>;
}

/** Turns the variances of u into those of a new measurement, with W uncertain too. */
function widener(
  engine: Engine,
  { residual, seen, strengths }: Refinement,
  { anew, joint }: StepwiseOptions,
  out: Estimates,
): Widener {
  const { space, probes } = engine;
  const [{ variance, station }] = residual.covariances;
  const noise = engine.noiseOf(residual);
  const unknown = noise.map((_, probe) => (isElsewhere(engine, probe) ? variance * station : 0));
  const rungs = noise.map((_, probe) =>
    (anew && space.stations.length > 0) || unknown[probe] > 0
      ? 0
      : rungOf(seen[probes.members[probes.starts[probe + 1] - 1]]),
  );
  const gains = new Float64Array(LAST_RUNG + 1);
  const widen = (
    { counts }: Observed,
    { run, moments, evidence, targets }: Required<Visit>,
    offset: number,
  ): void => {
    const square = run.width * run.width;
    for (let i = 0; i < run.count; i++) {
      if (targets.starts[i] === targets.starts[i + 1]) continue;
      const z = secondMoments(moments.subarray(i * square, (i + 1) * square), run.width);
      const misfit = Math.max(0, dot(z, evidence.subarray(i * square)));
      out.liveliness[run.first + i] = Math.log((misfit + ORDINARY) / (counts[run.first + i] + ORDINARY));
      // W is uncertain in the same way as the residual, and less so where it was often seen.
      const gainAt = (rung: number): number =>
        strengths.reduce(
          (sum, strength, k) => sum + z[k * (run.width + 1)] / (2 ** (rung / 3) - 1 + strength),
          1,
        );
      gains.fill(0);
      for (let at = targets.starts[i]; at < targets.starts[i + 1]; at++) {
        const probe = targets.probes[at];
        const own = (targets.spreads[at] + unknown[probe]) * (gains[rungs[probe]] ||= gainAt(rungs[probe]));
        const total = (out.variances[offset + at] += own + noise[probe]);
        out.shares[offset + at] = (joint ? total - noise[probe] : own) / total;
      }
    }
  };
  const priorsOf = async (
    observed: Observed,
    { loadings, width, rank }: FieldModel,
  ): Promise<Float64Array> => {
    const { spreads } = await observed.unobserved(indicesWhere(0, noise.length, () => true));
    for (let probe = 0; probe < spreads.length; probe++) {
      spreads[probe] += unknown[probe] + noise[probe];
      for (let k = 1; k <= rank; k++) spreads[probe] += read(probes, probe, loadings, width, k) ** 2;
    }
    return spreads;
  };
  return { widen, priorsOf };
}

/** The model under which the gaps are kriged. If its residual is another, z is first inferred under the model's own. */
export function krigingModel(model: FieldModel, joint = false): FieldModel {
  const { refinement } = model;
  if (!refinement) return model;
  if (!joint) return { ...model, residual: refinement.residual };
  return {
    ...model,
    timescales: model.timescales.map(() => 0),
    refinement: { ...refinement, residual: model.residual },
  };
}

/** Without a refinement, this is p(u | y) exactly. */
export async function estimate(
  engine: Engine,
  model: FieldModel,
  observations: Observations,
  targets: Readings,
  options: StepwiseOptions = {},
): Promise<Estimates> {
  const { lattice, joint } = options;
  const { length } = targets.probes;
  const steps = observations.times.length;
  const kriging = krigingModel(model, joint);
  const out: Estimates = {
    ...{ moments: new Float64Array(), logLikelihood: NaN, liveliness: new Float64Array(steps) },
    ...{
      means: new Float64Array(length),
      variances: new Float64Array(length),
      shares: new Float32Array(length),
    },
  };
  const smooth = new Float32Array(steps * (lattice?.sites ?? 0));
  const refined = kriging.refinement && widener(engine, kriging.refinement, options, out);

  const apart = kriging.residual !== model.residual;
  if (apart) {
    using first = await engine.observe(model.residual, observations, false);
    Object.assign(out, await infer(first, model));
  }
  using observed = await engine.observe(kriging.residual, observations, !apart && !joint);
  const latents = await observed.sweep(kriging, {
    moments: apart ? out.moments : undefined,
    targetsOf: ({ first, count }) => between(targets, first, first + count),
    async visit(visit) {
      const { run, moments, targets: own } = visit;
      if (!own) return;
      const offset = targets.starts[run.first];
      const { means, variances } = await observed.system.predict(run, model.loadings, moments, own);
      out.means.set(means, offset);
      out.variances.set(
        refined ? variances : variances.map((variance, at) => variance + own.spreads[at]),
        offset,
      );
      refined?.widen(observed, { ...visit, targets: own }, offset);
      if (lattice) {
        const all = await observed.system.predict(
          run,
          model.loadings,
          moments,
          atEveryStep(lattice.probes, run.count),
        );
        smooth.set(all.means, run.first * lattice.sites);
      }
      options.onSteps?.(run.first + run.count);
    },
  });
  if (joint) await observed.smooth(model, latents);
  if (!apart)
    Object.assign(out, {
      moments: latents.moments,
      logLikelihood: await logLikelihoodOf(observed, model, latents),
    });
  if (model.refinement?.climate) out.priors = await refined?.priorsOf(observed, model);
  if (lattice)
    out.stepwise = {
      model: kriging,
      lattice,
      observations,
      means: smooth,
      moments: joint ? undefined : out.moments,
    };
  return out;
}
