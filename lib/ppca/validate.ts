// What is chosen on the hidden gaps: the rank, the residual's texture and the calibration.
import { calibrate, logVariance, type Trials } from './calibration.js';
import type { Parameters } from './em.js';
import type { Engine, Latents, Loadings, Observed } from './engine.js';
import type { Trial } from './gaps.js';
import { between, type Observations } from './observations.js';
import { Features, type Refinement } from './predict.js';

export interface Validation {
  /** How many values of the first variable were hidden, and the root mean square of their errors. */
  count: number;
  rmse: number;
  /** The share that the model's 95% intervals held before they were calibrated. */
  rawCoverage: number;
  /** The error at each rank that was tried. */
  ranks: [rank: number, rmse: number][];
  /** Some of the hidden values. */
  sample: [value: number, estimate: number, standardError: number][];
}

const SAMPLE = 1500;
/** Components are dropped unless they lower the squared error by more than this share. */
const WORTHWHILE = 0.002;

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
  { probes }: Engine,
  { loadings, width, rank }: Loadings,
  from: Observations,
  moments: Float64Array,
): Observations {
  const values = from.values.slice();
  for (let step = 0; step < from.times.length; step++) {
    const z = moments.subarray(step * width * width);
    for (let at = from.starts[step]; at < from.starts[step + 1]; at++) {
      for (let i = probes.starts[from.probes[at]]; i < probes.starts[from.probes[at] + 1]; i++) {
        let total = 0;
        for (let k = 0, row = probes.members[i] * width; k <= rank; k++) total += loadings[row + k] * z[k];
        values[at] -= probes.weights[i] * total;
      }
    }
  }
  return { ...from, values };
}

/** Tries the strongest components alone, in several numbers. Returns the columns to keep, and z without the rest. */
export async function chooseRank(
  trained: Observed,
  parameters: Parameters,
  latents: Latents,
  { steps, shown, hidden }: Trial,
): Promise<{ kept: number[]; moments: Float64Array; ranks: Validation['ranks'] }> {
  const { engine } = trained;
  const { rank, width, penalty, priors, loadings, residual } = parameters;
  const weight = (k: number): number => penalty[k] * priors[k].support;
  const order = Array.from({ length: rank }, (_, k) => k + 1).sort((a, b) => weight(b) - weight(a));
  const all: { kept: number[]; moments: Float64Array; squares: number[] }[] = [];
  for (const size of new Set([0, 0.125, 0.25, 0.5, 0.75, 1].map((share) => Math.round(share * rank)))) {
    const kept = [0, ...order.slice(0, size)].sort((a, b) => a - b);
    const own = { ...latents, moments: new Float64Array(latents.moments.length) };
    await trained.smooth(
      { ...parameters, penalty: penalty.map((value, k) => (kept.includes(k) ? value : 1e12)) },
      own,
    );
    all.push({
      kept,
      moments: blocksOf(own.moments, width, steps),
      squares: residual.textures.map(() => 0),
    });
  }
  using observed = await engine.observe(residual, shown, false);
  await observed.sweep(parameters, {
    moments: all[0].moments,
    async visit({ run }) {
      const [first, end] = [run.first, run.first + run.count];
      const targets = between(hidden, first, end);
      for (const { moments, squares } of all) {
        const { means } = await observed.system.predict(
          run,
          loadings,
          moments.subarray(first * width * width, end * width * width),
          targets,
        );
        means.forEach(
          (mean, i) =>
            (squares[engine.ownerOf(targets.probes[i])] +=
              (mean - hidden.values[hidden.starts[first] + i]) ** 2),
        );
      }
    },
  });
  const costs = all.map(({ squares }) => squares.reduce((sum, square) => sum + Math.log(square || 1), 0));
  const { kept, moments } = all[costs.findIndex((cost) => cost <= Math.min(...costs) + WORTHWHILE)] ?? all[0];
  const count = hidden.probes.filter((probe) => engine.ownerOf(probe) === 0).length;
  return {
    kept,
    moments,
    ranks: all.map((one) => [one.kept.length - 1, Math.sqrt(one.squares[0] / (count || 1))]),
  };
}

/**
 * Fills the trial's gaps as `predict` would, and calibrates the variances on the errors.
 * `elsewhere` holds the errors that kriging makes at stations that it has never seen.
 */
export async function validate(
  engine: Engine,
  model: Loadings,
  refinement: Omit<Refinement, 'calibrations'>,
  { shown, hidden }: Trial,
  moments: Float64Array,
  elsewhere?: Float64Array,
): Promise<{ calibrations: Refinement['calibrations']; validation: Omit<Validation, 'ranks'> }> {
  const { variables } = engine.space;
  const trials = [...variables, ...(elsewhere ? [0] : [])].map((): Trials & { values: number[] } => ({
    errors: [],
    features: [],
    values: [],
  }));
  const views = [
    new Features(engine, refinement),
    ...(elsewhere ? [new Features(engine, refinement, true)] : []),
  ];
  using observed = await engine.observe(refinement.residual, shown, false);
  await observed.sweep(model, {
    moments,
    targetsOf: ({ first, count }) => between(hidden, first, first + count),
    async visit(visit) {
      const { run, targets } = visit;
      if (!targets) return;
      const { means, variances } = await observed.system.predict(run, model.loadings, visit.moments, targets);
      const offset = hidden.starts[run.first];
      for (const view of views) {
        await view.each(observed, { ...visit, targets }, variances, (at, probe, own, step) => {
          const [value, kind] = [hidden.values[offset + at], view.kinds[probe]];
          const brought = hidden.variances?.[offset + at] ?? 0;
          const error = elsewhere && kind === 1 ? elsewhere[offset + at] : means[at] - value;
          // The error that a measurement brings is not the model's.
          trials[kind].errors.push(error / Math.sqrt(1 + brought / Math.exp(own)));
          trials[kind].features.push(own, step, view.places[probe]);
          trials[kind].values.push(value, value + error);
        });
      }
    },
  });
  const calibrations = trials.map(calibrate);
  const kind = elsewhere ? 1 : 0;
  const { errors, features, values } = trials[kind];
  const count = errors.length;
  const sample = Array.from({ length: Math.min(SAMPLE, count) }, (_, j): Validation['sample'][0] => {
    const i = Math.floor((j * count) / Math.min(SAMPLE, count));
    const spread = Math.exp(
      logVariance(calibrations[kind], features[3 * i], features[3 * i + 1], features[3 * i + 2]) / 2,
    );
    return [variables[0].centre + values[2 * i], variables[0].centre + values[2 * i + 1], spread];
  });
  const squares = errors.reduce((sum, _, i) => sum + (values[2 * i + 1] - values[2 * i]) ** 2, 0);
  const held = errors.filter((error, i) => error ** 2 <= 1.96 ** 2 * Math.exp(features[3 * i])).length;
  return {
    calibrations,
    validation: { count, rmse: Math.sqrt(squares / (count || 1)), rawCoverage: held / (count || 1), sample },
  };
}
