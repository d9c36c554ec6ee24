// The EM loop.
import type { Observations } from '../data/observations.js';
import type { Residual } from '../data/space.js';
import type { Engine, Latents } from '../inference/engine.js';
import { expect, maximize } from './em.js';
import type { Acceleration, EmSettings, Expectation, Parameters, Stage, Step } from './em.js';
import { Curvature } from './prior.js';

const MOST_MOMENTUM = 0.8;
/** EM has converged after this many iterations in a row that gain less than the tolerance. */
const CALM_ITERATIONS = 2;
/** It has also converged when so many iterations have not lowered the squared error in the hidden gaps by this share. */
const PATIENCE = { iterations: 3, gain: 0.005 };
/** Momentum takes this many iterations to build up, and the error may rise before it falls. */
const WARM_UP = 8;

function hasLevelledOff(costs: readonly number[]): boolean {
  const earlier = costs.slice(0, -PATIENCE.iterations);
  return (
    costs.length >= WARM_UP &&
    Math.min(...costs.slice(-PATIENCE.iterations)) > Math.min(...earlier) - PATIENCE.gain
  );
}

/** Observations whose factors are redone whenever the residual changes. */
export class Training implements Disposable {
  #current?: Stage & { residual: Residual };

  /** With `reused`, the steps' factors are kept from one sweep to the next. */
  constructor(
    readonly engine: Engine,
    readonly observations: Observations,
    private readonly reused = true,
  ) {}

  async under(residual: Residual): Promise<Stage> {
    if (this.#current?.residual !== residual) {
      this[Symbol.dispose]();
      const { engine, observations } = this;
      const observed = await engine.observe(residual, observations, this.reused);
      const curvature =
        engine.space.kind === 'spatial' ? await Curvature.create(engine, residual) : undefined;
      this.#current = { residual, observed, curvature };
    }
    return this.#current;
  }

  [Symbol.dispose](): void {
    this.#current?.observed[Symbol.dispose]();
    this.#current?.curvature?.[Symbol.dispose]();
    this.#current = undefined;
  }
}

export interface EmResult {
  parameters: Parameters;
  /** Of the last E-step, which came before the last M-step. */
  latents: Latents;
  /** After each E-step that was accepted. */
  objectives: number[];
  converged: boolean;
}

/** EM with momentum. A step that would lower the objective is taken again without it. */
export async function runEm(training: Training, start: Parameters, settings: EmSettings): Promise<EmResult> {
  const attempt = async (parameters: Parameters): Promise<Expectation> =>
    expect(await training.under(parameters.residual), parameters, settings);
  const advance = async (acceleration?: Acceleration): Promise<Step> =>
    maximize(await training.under(parameters.residual), parameters, expectation, settings, acceleration);

  let parameters = start;
  let expectation = await attempt(parameters);
  let motion: Float64Array = new Float64Array(start.loadings.length);
  const objectives = [expectation.objective];
  const costs = [expectation.cost];
  // Past the least error in the hidden gaps, W learns the noise.
  let best = { parameters, expectation };
  const enough = settings.tolerance * training.observations.probes.length;
  let streak = 0;
  let calm = 0;
  for (let iteration = 1; ; iteration++) {
    settings.onIteration?.();
    const converged = calm >= CALM_ITERATIONS || (settings.hidden !== undefined && hasLevelledOff(costs));
    if (settings.iterations === 0)
      return { parameters, latents: expectation.latents, objectives, converged: true };
    if (converged || iteration >= settings.iterations) {
      if (settings.hidden) ({ parameters, expectation } = best);
      return {
        parameters: (await advance()).parameters,
        latents: expectation.latents,
        objectives,
        converged,
      };
    }
    const share = Math.min(streak / (streak + 3), MOST_MOMENTUM);
    let step = await advance({ momentum: { share, motion }, rotate: true, prune: settings.prune });
    let next = await attempt(step.parameters);
    streak++;
    if (!(next.objective >= expectation.objective)) {
      step = await advance();
      next = await attempt(step.parameters);
      streak = 0;
    }
    calm = next.objective - expectation.objective < enough ? calm + 1 : 0;
    ({ parameters, motion } = step);
    expectation = next;
    objectives.push(next.objective);
    costs.push(next.cost);
    if (settings.hidden && next.cost <= best.expectation.cost) best = { parameters, expectation };
  }
}
