// Chooses the rank that fills the hidden gaps best.
import { between } from '../data/observations.js';
import type { EmResult, Training } from '../em/train.js';
import { blocksOf } from '../inference/residuals.js';
import type { Trial } from './trial.js';
import { Misses } from './misses.js';

/** The first variable's error at each rank that was tried. */
export type Ranks = [rank: number, rmse: number][];

/** Components are dropped unless they lower the squared error by more than this share. */
const WORTHWHILE = 0.002;
/**
 * In a record of fewer steps, the hidden values are a loss that the weak components feel, and their error is unsure.
 * There the components are kept unless they raise it by more than this share. Their priors keep them small.
 */
const SHORT_RECORD = { steps: 100, harmless: 0.05 };
/** Of the components that EM has kept. */
const SHARES = [0, 0.125, 0.25, 0.5, 0.75, 1];
/** A precision that holds a component at zero. */
const HELD = 1e12;

/** Tries the strongest components alone, in several numbers, unless the rank is `given`. Returns the columns to keep, and z without the rest. */
export async function chooseRank(
  training: Training,
  { parameters, latents }: EmResult,
  { steps, shown, hidden }: Trial,
  given?: number,
): Promise<{ kept: number[]; moments: Float64Array; ranks: Ranks }> {
  const { rank, width, penalty, priors, loadings, residual } = parameters;
  if (given !== undefined || rank === 0)
    return { kept: [...priors.keys()], moments: latents.moments, ranks: [] };
  const { observed: trained } = await training.under(residual);
  const { engine } = trained;
  const own = { ...latents, moments: new Float64Array(latents.moments.length) };
  const momentsWith = async (kept: number[]): Promise<Float64Array> => {
    await trained.smooth(
      { ...parameters, penalty: penalty.map((value, k) => (kept.includes(k) ? value : HELD)) },
      own,
    );
    return own.moments;
  };
  const weight = (k: number): number => penalty[k] * priors[k].support;
  const order = Array.from({ length: rank }, (_, k) => k + 1).sort((a, b) => weight(b) - weight(a));
  const all: { kept: number[]; moments: Float64Array; misses: Misses }[] = [];
  for (const size of new Set(SHARES.map((share) => Math.round(share * rank)))) {
    const kept = [0, ...order.slice(0, size)].sort((a, b) => a - b);
    all.push({
      kept,
      moments: blocksOf(await momentsWith(kept), width, steps),
      misses: new Misses(engine, shown, hidden),
    });
  }
  using observed = await engine.observe(residual, shown, false);
  await observed.sweep(parameters, {
    moments: all[0].moments,
    async visit({ run }) {
      const end = run.first + run.count;
      const targets = between(hidden, run.first, end);
      for (const { moments, misses } of all) {
        const some = moments.subarray(run.first * width * width, end * width * width);
        misses.add((await observed.system.predict(run, loadings, some, targets)).means, run.first, run.count);
      }
    },
  });
  const costs = all.map(({ misses }) => misses.cost);
  const least = Math.min(...costs);
  const chosen =
    trained.steps < SHORT_RECORD.steps
      ? costs.findLastIndex((cost) => cost <= least + SHORT_RECORD.harmless)
      : costs.findIndex((cost) => cost <= least + WORTHWHILE);
  const { kept } = all[Math.max(0, chosen)];
  const ranks = all.map((one): Ranks[0] => [one.kept.length - 1, one.misses.rmse]);
  return { kept, moments: await momentsWith(kept), ranks };
}
