// The posterior of u at any targets, where only z links the steps.
import { clamp, dot, indicesWhere } from '../../core/arrays.js';
import { secondMoments } from '../algebra/blocks.js';
import type { Readings } from '../algebra/native.js';
import type { Lattice } from '../data/lattice.js';
import { atEveryStep, between, hasValues, read, type Observations } from '../data/observations.js';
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
/** Counts of views are rounded to so many rungs an octave, so that few gains are worked out. */
const OCTAVE = 3;
const LAST_RUNG = 63;
const rungOf = (views: number): number => clamp(Math.round(OCTAVE * Math.log2(1 + views)), 0, LAST_RUNG);
const viewsOf = (rung: number): number => 2 ** (rung / OCTAVE) - 1;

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
export function isElsewhere(engine: Engine, probe: number): boolean {
  return engine.space.stations.length > 0 && !engine.space.isStation(engine.lastNodeOf(probe));
}

/** Turns the variances of u into those of a new measurement, with W uncertain too. */
class Widener {
  /** For each probe: its noise, the variance of a station that the model lacks, and the rung of its views. */
  readonly #noise: Float64Array;
  readonly #unknown: Float64Array;
  readonly #rungs: Float64Array;
  readonly #strengths: readonly number[];
  readonly #joint: boolean;

  constructor(
    private readonly observed: Observed,
    { residual, seen, strengths }: Refinement,
    { anew = false, joint = false }: StepwiseOptions,
  ) {
    const { engine } = observed;
    const [{ variance, station }] = residual.covariances;
    const allNew = anew && engine.space.stations.length > 0;
    this.#noise = engine.noiseOf(residual);
    this.#unknown = this.#noise.map((_, probe) => (isElsewhere(engine, probe) ? variance * station : 0));
    this.#rungs = this.#unknown.map((unknown, probe) =>
      allNew || unknown > 0 ? 0 : rungOf(seen[engine.lastNodeOf(probe)]),
    );
    this.#strengths = strengths;
    this.#joint = joint;
  }

  /** Changes the estimates of a run, which start at `offset`. */
  widen({ run, moments, evidence, targets }: Required<Visit>, out: Estimates, offset: number): void {
    const square = run.width * run.width;
    for (let i = 0; i < run.count; i++) {
      if (!hasValues(targets, i)) continue;
      const step = run.first + i;
      const products = secondMoments(moments.subarray(i * square, (i + 1) * square), run.width);
      const misfit = Math.max(0, dot(products, evidence.subarray(i * square)));
      out.liveliness[step] = Math.log((misfit + ORDINARY) / (this.observed.counts[step] + ORDINARY));
      const gains = new Float64Array(LAST_RUNG + 1);
      for (let at = targets.starts[i]; at < targets.starts[i + 1]; at++) {
        const probe = targets.probes[at];
        const rung = this.#rungs[probe];
        gains[rung] ||= this.#gain(products, run.width, viewsOf(rung));
        const own = (targets.spreads[at] + this.#unknown[probe]) * gains[rung];
        const total = (out.variances[offset + at] += own + this.#noise[probe]);
        out.shares[offset + at] = (this.#joint ? total - this.#noise[probe] : own) / total;
      }
    }
  }

  /** W is uncertain in the same way as the residual, and less so where it has had many `views`. */
  #gain(products: Float64Array, width: number, views: number): number {
    return this.#strengths.reduce(
      (gain, strength, k) => gain + products[k * (width + 1)] / (views + strength),
      1,
    );
  }

  /** As `Estimates` defines them. */
  async priors({ loadings, width, rank }: FieldModel): Promise<Float64Array> {
    const { probes } = this.observed.engine;
    const { spreads } = await this.observed.unobserved(indicesWhere(0, this.#noise.length, () => true));
    for (let probe = 0; probe < spreads.length; probe++) {
      spreads[probe] += this.#unknown[probe] + this.#noise[probe];
      for (let k = 1; k <= rank; k++) spreads[probe] += read(probes, probe, loadings, width, k) ** 2;
    }
    return spreads;
  }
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
    moments: new Float64Array(),
    logLikelihood: NaN,
    liveliness: new Float64Array(steps),
    means: new Float64Array(length),
    variances: new Float64Array(length),
    shares: new Float32Array(length),
  };
  const smooth = new Float32Array(steps * (lattice?.sites ?? 0));

  const apart = kriging.residual !== model.residual;
  if (apart) {
    using first = await engine.observe(model.residual, observations, false);
    Object.assign(out, await infer(first, model));
  }
  using observed = await engine.observe(kriging.residual, observations, !apart && !joint);
  const widener = kriging.refinement && new Widener(observed, kriging.refinement, options);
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
        widener ? variances : variances.map((variance, at) => variance + own.spreads[at]),
        offset,
      );
      widener?.widen({ ...visit, targets: own }, out, offset);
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
  if (model.refinement?.climate) out.priors = await widener?.priors(model);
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
