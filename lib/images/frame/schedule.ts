// The path from white noise to a model: the share of the weights (beta) at each HMC transition,
// and that transition's leapfrog steps. Signs freeze on the way, so the path is part of what a
// model's samples are. The fit and `sample` take the same one.
import { clamp } from '../../core/arrays.js';
import { OptionError } from '../../core/errors.js';
import { limits } from '../../core/limits.js';
import { between, whole } from '../../core/options.js';

export interface LeapfrogOptions {
  stepSize?: number;
  leapfrogSteps?: number;
  /** Default 0.1. Only stepSize / sqrt(mass) matters, so it counts only beside a step size. */
  mass?: number;
}

export const leapfrogShape = {
  stepSize: between(1e-6, 1e3),
  leapfrogSteps: whole(1, limits.leapfrogSteps),
  mass: between(1e-6, 1e6),
};

/** Stage x (beta, step angle, steps). A step's angle is its size over the root of the mass. */
export type Schedule = Float32Array;

/** A quarter of the Gaussian's period forgets the starting point. */
const QUARTER_TURN = Math.PI / 2;
const AIMED_REJECTION = 0.2;
/** Stages at the full weights, where chains that lagged catch up. */
const HELD = 3;

export function angleOf({ stepSize, mass = 0.1 }: LeapfrogOptions): number | undefined {
  if (stepSize === undefined) return undefined;
  const most = QUARTER_TURN * Math.sqrt(mass);
  if (stepSize > most) {
    throw new OptionError(
      'stepSize',
      `expected at most ${most.toPrecision(3)} at a mass of ${mass}, but got ${stepSize}`,
    );
  }
  return stepSize / Math.sqrt(mass);
}

/** Finds each stage's step size from its acceptance, unless the user has fixed it. */
export class ScheduleTuner {
  readonly #stepsPerTurn: number[];
  readonly #angle?: number;
  readonly #steps?: number;

  constructor(
    stages: number,
    options: LeapfrogOptions,
    private readonly mostSteps: number,
  ) {
    this.#stepsPerTurn = new Array<number>(stages).fill(8);
    this.#angle = angleOf(options);
    this.#steps = options.leapfrogSteps;
  }

  /** Beta rises geometrically from where responses of about `amplitude` first feel their weights. */
  schedule(amplitude: number): Schedule {
    const first = Math.min(0.5, 2 / amplitude);
    const rising = this.#stepsPerTurn.length - HELD;
    const stages = this.#stepsPerTurn.flatMap((steps, t) => {
      const angle = this.#angle ?? QUARTER_TURN / Math.round(steps);
      const count = this.#steps ?? clamp(Math.round(QUARTER_TURN / angle), 1, limits.leapfrogSteps);
      return [first ** Math.max(0, 1 - t / rising), angle, count];
    });
    return new Float32Array(stages);
  }

  /** Rejections grow about in proportion to the step size. */
  tune(acceptance: Float32Array): void {
    this.#stepsPerTurn.forEach((steps, t, all) => {
      all[t] = clamp(steps * clamp((1 - acceptance[t]) / AIMED_REJECTION, 0.75, 2), 3, this.mostSteps);
    });
  }
}

/** A slower path to the same weights, with the leapfrog steps that were tuned for each beta. */
export function stretch(schedule: Schedule, stages: number): Schedule {
  const slow = new Float32Array(3 * stages);
  for (let t = 0, tuned = 0; t < stages; t++) {
    const beta = ((t + 1) / stages) ** 2;
    while (schedule[tuned] < beta && tuned + 3 < schedule.length) tuned += 3;
    slow.set([beta, schedule[tuned + 1], schedule[tuned + 2]], 3 * t);
  }
  return slow;
}
