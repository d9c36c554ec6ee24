// Values that are shown to a model beside those that are hidden from it, and choices of their steps.
import { clamp } from '../../core/arrays.js';
import type { Draws } from '../../core/draws.js';
import { hasValues, select, type Observations } from '../data/observations.js';
import type { Engine } from '../inference/engine.js';
import { madeUpGaps } from './gaps.js';

/** What is left of some steps, and what was hidden in them. */
export interface Trial {
  steps: number[];
  shown: Observations;
  hidden: Observations;
}

export function trialOf(observations: Observations, marks: Uint8Array, steps: number[]): Trial {
  const [shown, hidden] = [0, 1].map((mark) => select(observations, steps, (at) => marks[at] === mark));
  return { steps, shown, hidden };
}

/** Some of the steps of a trial that has them all. */
export function partOf({ shown, hidden }: Trial, steps: number[]): Trial {
  return { steps, shown: select(shown, steps), hidden: select(hidden, steps) };
}

/** The steps on which a covariance is chosen: as many as this work allows, between these numbers. */
const TRIAL = { work: 3e9, least: 8, most: 400 };

/** Evenly spaced steps of a trial that has them all, among those that pass. */
export function someSteps(engine: Engine, whole: Trial, passes: (step: number) => boolean): Trial {
  const most = clamp(Math.floor(TRIAL.work / engine.stepWork), TRIAL.least, TRIAL.most);
  const steps = whole.steps.filter(passes);
  const count = Math.min(most, steps.length);
  return partOf(
    whole,
    Array.from({ length: count }, (_, i) => steps[Math.floor((i * steps.length) / count)]),
  );
}

/** Steps that show some values and hide others. Whole steps tell nothing about space, nor lasting gaps about new places. */
export function spatialTrial(engine: Engine, whole: Trial, draws: Draws): Trial {
  const { shown, hidden } = whole;
  const own = someSteps(engine, whole, (step) => hasValues(shown, step) && hasValues(hidden, step));
  if (own.steps.length > 0 && engine.space.stations.length === 0) return own;
  const { steps, shown: some } = someSteps(engine, whole, (step) => hasValues(shown, step));
  const all = [...steps.keys()];
  const order = some.gridded ? draws.some(all, TRIAL.least).sort((a, b) => a - b) : all;
  return {
    ...trialOf(some, madeUpGaps(engine, some, order, draws), order),
    steps: order.map((i) => steps[i]),
  };
}
