// Adds to W the detail of a fine grid, with z known from a coarse one.
import { addTo, clamp } from '../../core/arrays.js';
import { sumBlocks } from '../algebra/blocks.js';
import type { Observations } from '../data/observations.js';
import type { Engine } from '../inference/engine.js';
import { expect, maximize, refitPriors, type EmSettings, type Parameters } from './em.js';
import { Training } from './train.js';

/** A sweep costs far more than an M-step, which moves each column on its own and so falls short. */
const M_STEPS = 4;
/** The gaps are filled without the missing detail, so the first move is lengthened by the share observed, up to this. */
const MOST_BOLDNESS = 1.7;

/** The first time, there are as many sweeps as hold this many values, between these numbers. Cells that are seldom seen need the second. */
const SWEEPS = { values: 3e6, least: 1, most: 2 };

/** `first` says that W has none of the detail yet. */
export async function addDetail(
  engine: Engine,
  observations: Observations,
  from: Parameters,
  moments: Float64Array,
  settings: EmSettings,
  { first }: { first: boolean },
): Promise<Parameters> {
  // Over so few sweeps, kept factors would save little time, and take most of the fit's memory.
  using training = new Training(engine, observations, false);
  const stage = await training.under(from.residual);
  const { width } = from;
  const coverage = observations.probes.length / (engine.space.nodes * observations.times.length);
  const sweeps = first
    ? clamp(Math.floor(SWEEPS.values / observations.probes.length), SWEEPS.least, SWEEPS.most)
    : 1;
  let parameters = await refitPriors(stage, from, settings);
  for (let sweep = 0; sweep < sweeps; sweep++) {
    settings.onIteration?.();
    const expectation = await expect(stage, parameters, settings, moments);
    const boldness = first && sweep === 0 ? Math.min(1 / coverage, MOST_BOLDNESS) : 1;
    addTo(expectation.cross, expectation.cross, boldness - 1);
    const products = sumBlocks(expectation.seconds, width * width).map((product) => -product);
    for (let round = 0; round < M_STEPS; round++) {
      const step = await maximize(stage, parameters, expectation, { ...settings, timescales: false });
      ({ parameters } = step);
      await engine.multiply(step.motion, products, expectation.cross);
      expectation.curved = (await stage.curvature?.system.measure(parameters.loadings, width))?.pulled;
    }
  }
  return parameters;
}
