// What is chosen on the hidden gaps: the rank, the residual's covariance and the calibration.

import { between } from '../data/observations.js';
import type { Parameters } from '../em/em.js';
import type { Engine, Latents, Loadings, Observed } from '../inference/engine.js';
import { Features, type Refinement } from '../inference/predict.js';
import { blocksOf } from '../inference/residuals.js';
import { calibrate, logVariance, type Trials } from './calibration.js';
import type { Trial } from './gaps.js';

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
/** More errors than this would tell a calibration nothing new. */
const MOST_TRIALS = 2 ** 16;
/** Components are dropped unless they lower the squared error by more than this share. */
const WORTHWHILE = 0.002;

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
      squares: residual.covariances.map(() => 0),
    });
  }
  using observed = await engine.observe(residual, shown, false);
  await observed.sweep(parameters, {
    moments: all[0].moments,
    async visit({ run }) {
      const first = run.first;
      const end = run.first + run.count;
      const targets = between(hidden, first, end);
      for (const { moments, squares } of all) {
        const own = moments.subarray(first * width * width, end * width * width);
        const { means } = await observed.system.predict(run, loadings, own, targets);
        const truth = hidden.values.subarray(hidden.starts[first]);
        for (let i = 0; i < means.length; i++)
          squares[engine.ownerOf(targets.probes[i])] += (means[i] - truth[i]) ** 2;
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

/** Sums over all the hidden values of one kind, and a sample of them. */
interface Tally extends Trials {
  /** Each value, then its estimate. */
  values: number[];
  count: number;
  squares: number;
  held: number;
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
  const trials = [...variables, ...(elsewhere ? [0] : [])].map((): Tally => ({
    ...{ errors: [], features: [], values: [] },
    ...{ count: 0, squares: 0, held: 0 },
  }));
  const views = [
    new Features(engine, refinement),
    ...(elsewhere ? [new Features(engine, refinement, true)] : []),
  ];
  const stride = Math.ceil(hidden.values.length / variables.length / MOST_TRIALS);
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
        view.each(observed, { ...visit, targets }, variances, (at, probe, own, step) => {
          const value = hidden.values[offset + at];
          const kind = view.kinds[probe];
          const brought = hidden.variances?.[offset + at] ?? 0;
          const error = elsewhere && kind === 1 ? elsewhere[offset + at] : means[at] - value;
          // The error that a measurement brings is not the model's.
          const alone = error / Math.sqrt(1 + brought / Math.exp(own));
          const tally = trials[kind];
          tally.squares += error ** 2;
          tally.held += Number(alone ** 2 <= 1.96 ** 2 * Math.exp(own));
          if (tally.count++ % stride > 0) return;
          tally.errors.push(alone);
          tally.features.push(own, step, view.places[probe]);
          tally.values.push(value, value + error);
        });
      }
    },
  });
  const calibrations: Refinement['calibrations'] = [];
  for (const tally of trials) calibrations.push(calibrate(tally));
  const kind = elsewhere ? 1 : 0;
  const { errors, features, values, count, squares, held } = trials[kind];
  const length = Math.min(SAMPLE, errors.length);
  const sample = Array.from({ length }, (_, j): Validation['sample'][0] => {
    const i = Math.floor((j * errors.length) / length);
    const spread = Math.exp(
      logVariance(calibrations[kind], features[3 * i], features[3 * i + 1], features[3 * i + 2]) / 2,
    );
    return [variables[0].centre + values[2 * i], variables[0].centre + values[2 * i + 1], spread];
  });
  return {
    calibrations,
    validation: { count, rmse: Math.sqrt(squares / (count || 1)), rawCoverage: held / (count || 1), sample },
  };
}
