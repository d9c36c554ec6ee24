// The steps of a model, and the step that a measurement's time belongs to.
import { tabulate } from '../../core/arrays.js';
import { usualStep } from '../covariance/timescales.js';
import { clockOf, inCalendar } from './calendar.js';
import { checkSteps } from './limits.js';
import { distinct } from './order.js';
import { timesOf, type Source } from './source.js';
import type { Places } from './types.js';

export type Times = Pick<Places, 'times' | 'inFieldCalendar'>;

/** The nearest of some rising times. A tie goes to the later, so that a bare date finds its own noon. */
function nearest(times: Float64Array, time: number): number {
  let low = 0;
  let high = times.length - 1;
  while (low < high) {
    const middle = (low + high) >> 1;
    if (time - times[middle] >= (times[middle + 1] - time) * (1 - 1e-9)) low = middle + 1;
    else high = middle;
  }
  return low;
}

const merged = (a: Float64Array, b: Float64Array): Float64Array =>
  distinct(a.length + b.length, (i) => (i < a.length ? a[i] : b[i - a.length]));

export class Timeline {
  readonly times: Float64Array;
  /** The times of the steps that have data. */
  readonly #own: Float64Array;
  readonly #reach: number;
  private readonly timeStep: number;
  private readonly calendar?: string;

  /**
   * The steps are the fields', or else the distinct times of the other observations, cut into spans of
   * `timeStep` if that is above 0. Each of the `wanted` times that is in no step gets one of its own.
   */
  constructor({ fields, points, linear }: Source, timeStep: number, wanted?: Times) {
    const field = fields.at(0);
    this.timeStep = field ? 0 : timeStep;
    this.calendar = clockOf(field?.timeUnits) && field?.calendar;
    const own = field
      ? timesOf(field)
      : merged(this.#place(points), this.#place({ times: linear.map(({ time }) => time) }));
    checkSteps(own.length);
    this.#own = own;
    // Half a step, and a little more for months of unequal length.
    this.#reach = 0.52 * usualStep(own);
    const apart = this.#place(wanted).filter((time) => this.#snap(time) === undefined);
    this.times = merged(own, apart);
    checkSteps(this.times.length);
  }

  /** Where the data's own steps are among `times`. */
  get ownSteps(): Int32Array {
    return new Int32Array(this.#own.length).map((_, step) => nearest(this.times, this.#own[step]));
  }

  /** The step of each time, and whether the data have that step. */
  locate(times?: Times): { steps: Float64Array; covered: Uint8Array } {
    const steps = this.#place(times);
    const covered = new Uint8Array(steps.length);
    for (let i = 0; i < steps.length; i++) {
      const own = this.#snap(steps[i]);
      covered[i] = Number(own !== undefined);
      steps[i] = nearest(this.times, own ?? steps[i]);
    }
    return { steps, covered };
  }

  #snap(time: number): number | undefined {
    const own = this.#own[nearest(this.#own, time)];
    return Math.abs(own - time) <= this.#reach ? own : undefined;
  }

  #place({ times, inFieldCalendar }: Times = { times: [] }): Float64Array {
    const { calendar, timeStep } = this;
    if (calendar && !inFieldCalendar) return tabulate(times.length, (i) => inCalendar(times[i], calendar));
    return tabulate(times.length, (i) =>
      timeStep > 0 ? timeStep * (Math.floor(times[i] / timeStep + 1e-9) + 0.5) : times[i],
    );
  }
}
