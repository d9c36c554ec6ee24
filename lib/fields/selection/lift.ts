// Carries what was learned on a coarse grid to the fine one.
import type { Draws } from '../../core/draws.js';
import { tempered } from '../covariance/residual.js';
import type { Observations } from '../data/observations.js';
import { addDetail } from '../em/detail.js';
import { localOf } from '../em/local.js';
import { addMeans } from '../em/start.js';
import type { Engine } from '../inference/engine.js';
import type { Coarse } from './coarse.js';
import { emSettingsOf, Learner, refineResidual, unscaled, type Components } from './components.js';
import type { FitSettings } from './fit.js';
import { spatialTrial, type Trial } from './trial.js';

/** Interpolates W, adds the detail that the shown values have, and chooses the covariance again. */
export async function lift(
  engine: Engine,
  coarse: Coarse,
  learned: Components,
  whole: Trial,
  settings: FitSettings,
  draws: Draws,
): Promise<Components> {
  const { shown } = whole;
  const { moments } = learned;
  const { stride } = coarse;
  const smooth = coarse.refine(learned.refined ?? learned.parameters.residual);
  const rough = { ...smooth, covariances: tempered(smooth.covariances, stride) };
  let parameters = await coarse.lift(learned.parameters, rough);
  addMeans(engine, parameters, moments, shown);
  parameters.residual.local = localOf(engine, parameters, moments, shown);
  if (shown.times.length > 1) {
    const em = { ...emSettingsOf(engine, shown, settings), learn: 'scale' } as const;
    parameters = unscaled(await addDetail(engine, shown, parameters, moments, em, { first: true }));
  }
  const lifted = { ...learned, parameters };
  if (!learned.refined) return lifted;
  const trial = spatialTrial(engine, whole, draws);
  return { ...lifted, ...(await refineResidual(engine, lifted, shown, trial, smooth, stride)) };
}

async function rescore(
  coarse: Coarse,
  learned: Components,
  all: Observations,
  settings: FitSettings,
): Promise<Components> {
  using engine = await coarse.open();
  const thinned = coarse.restrict(all);
  return await new Learner(engine, thinned, settings).resume(thinned, learned, { onlyScores: true });
}

/** Goes on with all the values: z is inferred again on the coarse grid, and W takes one more sweep on the fine one. */
export async function resumeLifted(
  engine: Engine,
  coarse: Coarse,
  { learned, components }: Record<'learned' | 'components', Components>,
  all: Observations,
  settings: FitSettings,
): Promise<Components> {
  const { moments, parameters } = await rescore(coarse, learned, all, settings);
  const start = { ...components.parameters, timescales: parameters.timescales };
  const em = emSettingsOf(engine, all, settings);
  const detailed = await addDetail(engine, all, start, moments, em, { first: false });
  return { ...components, moments, parameters: unscaled(detailed) };
}
