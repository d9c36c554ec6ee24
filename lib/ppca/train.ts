// The EM loop, and where it starts.
import { padded } from '../backend/field.js';
import { randomKey } from '../backend/types.js';
import {
  expect,
  maximize,
  type EmSettings,
  type Expectation,
  type Parameters,
  type Stage,
  type Step,
} from './em.js';
import type { Engine, Latents } from './engine.js';
import type { Observations } from './observations.js';
import { Curvature, WEAKEST } from './prior.js';
import type { Residual } from './space.js';

const MOST_MOMENTUM = 0.8;

/** Observations whose factors are redone whenever the residual changes. */
export class Training implements Disposable {
  #current?: Stage & { residual: Residual };

  constructor(
    readonly engine: Engine,
    readonly observations: Observations,
  ) {}

  async under(residual: Residual): Promise<Stage> {
    if (this.#current?.residual !== residual) {
      this[Symbol.dispose]();
      const { engine, observations } = this;
      const observed = await engine.observe(residual, observations);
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

export interface Fitted {
  parameters: Parameters;
  /** Of the last E-step, which came before the last M-step. */
  latents: Latents;
  /** After each E-step that was accepted. */
  objectives: number[];
  converged: boolean;
}

/** EM with momentum. A step that would lower the objective is taken again without it. */
export async function runEm(training: Training, start: Parameters, settings: EmSettings): Promise<Fitted> {
  const attempt = async (parameters: Parameters): Promise<Expectation> =>
    expect(await training.under(parameters.residual), parameters, settings);
  const advance = async (push?: { share: number; motion: Float64Array }): Promise<Step> =>
    maximize(await training.under(parameters.residual), parameters, expectation, settings, push);

  let parameters = start;
  let expectation = await attempt(parameters);
  let motion: Float64Array = new Float64Array(start.loadings.length);
  const objectives = [expectation.objective];
  const enough = settings.tolerance * training.observations.probes.length;
  let [streak, calm] = [0, 0];
  for (let iteration = 1; ; iteration++) {
    settings.onIteration?.();
    const converged = calm >= 2;
    if (converged || iteration >= settings.iterations)
      return {
        parameters: (await advance()).parameters,
        latents: expectation.latents,
        objectives,
        converged,
      };
    const share = Math.min(streak / (streak + 3), MOST_MOMENTUM);
    let step = await advance({ share, motion });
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
  }
}

/** A model whose W is zero. */
export function blank(
  nodes: number,
  rank: number,
  residual: Residual,
  steps: number,
  prior: boolean,
): Parameters {
  const width = padded(rank + 1);
  return {
    rank,
    width,
    residual,
    loadings: new Float64Array(nodes * width),
    timescales: Array<number>(rank).fill(0),
    scale: 1,
    penalty: new Float64Array(width),
    priors: Array.from({ length: rank + 1 }, () => ({
      strength: prior ? WEAKEST : 0,
      smoothing: 0,
      support: steps,
    })),
  };
}

/** Random scores. Regressing on them is the first step of a power iteration. */
export async function randomMoments(
  { algebra }: Engine,
  { rank, width }: Parameters,
  steps: number,
  seed: number,
): Promise<Float64Array> {
  const draws = await algebra.normals(randomKey(seed, 2 ** 31), steps * width);
  const moments = new Float64Array(steps * width * width);
  for (let step = 0; step < steps; step++) {
    const block = moments.subarray(step * width * width);
    for (let k = 1; k <= rank; k++) {
      block[k] = block[k * width] = draws[step * width + k];
      block[k * width + k] = 1e-3;
    }
    block[0] = 1;
  }
  return moments;
}

/** One M-step, with z taken as known. */
export async function regress(
  training: Training,
  from: Parameters,
  moments: Float64Array,
  settings: EmSettings,
): Promise<Parameters> {
  const stage = await training.under(from.residual);
  return (await maximize(stage, from, await expect(stage, from, settings, moments), settings)).parameters;
}

/** Only each cell's own mean. EM would take long to find it where a cell is rarely seen. */
export function meanLoadings(nodes: number, width: number, { probes, values }: Observations): Float64Array {
  const [sums, counts] = [new Float64Array(nodes), new Int32Array(nodes)];
  for (let at = 0; at < probes.length; at++) {
    if (probes[at] >= nodes) continue;
    sums[probes[at]] += values[at];
    counts[probes[at]]++;
  }
  const loadings = new Float64Array(nodes * width);
  sums.forEach((sum, node) => (loadings[node * width] = sum / (counts[node] || 1)));
  return loadings;
}
