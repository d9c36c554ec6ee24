// The steps of a model, and the step that a measurement's time belongs to.
import { tabulate } from '../../core/arrays.js';
import { usualStep } from '../covariance/timescales.js';
import { clockOf, inCalendar } from './calendar.js';
import { checkSteps } from './limits.js';
import { distinct } from './order.js';
import { clockOfField, timesOf, type Source } from './source.js';
import type { Field, Places } from './types.js';

export type Times = Pick<Places, 'times' | 'inFieldCalendar'>;

/** In days: rounding may put a time this far before the start of its step. */
const SLACK = 1e-7;

/** The nearest of some rising times. A tie goes to the later, so that a bare date finds its own noon. */
export function nearest(times: Float64Array, time: number): number {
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

/** A step spans its bounds. Without any, a step of daily data spans its day. */
function spansOf(
  field: Field | undefined,
  times: Float64Array,
  dated: boolean,
): Record<'starts' | 'ends', Float64Array> | undefined {
  if (field?.timeBounds) {
    const { origin, unit } = clockOfField(field);
    const bounds = Float64Array.from(field.timeBounds, (time) => origin + unit * time);
    const starts = times.map((_, step) => Math.min(bounds[2 * step], bounds[2 * step + 1]));
    const ends = times.map((_, step) => Math.max(bounds[2 * step], bounds[2 * step + 1]));
    if (starts.every((start, step) => start < ends[step] && !(start <= starts[step - 1])))
      return { starts, ends };
  }
  const days = times.map((time) => Math.floor(time + SLACK));
  const daily =
    dated && Math.abs(usualStep(times) - 1) < 0.01 && days.every((day, step) => day !== days[step - 1]);
  return daily ? { starts: days, ends: days.map((day) => day + 1) } : undefined;
}

export class Timeline {
  readonly times: Float64Array;
  /** The times of the steps that have data. */
  readonly #own: Float64Array;
  readonly #reach: number;
  /** Where each of those steps begins and ends, if that is known. */
  readonly #spans?: Record<'starts' | 'ends', Float64Array>;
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
    this.#spans = spansOf(field, own, field ? clockOf(field.timeUnits) !== undefined : timeStep === 0);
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

  nearestOwnStep(time: number): number {
    return nearest(this.#own, time);
  }

  /** The time of the data's step that covers a time, or else that is near it. */
  #snap(time: number): number | undefined {
    if (this.#spans) {
      const { starts, ends } = this.#spans;
      const near = nearest(starts, time);
      const step = starts[near] > time + SLACK ? near - 1 : near;
      if (time + SLACK < ends[step]) return this.#own[step];
      // Bounds such as 23:59:59 leave slivers between the steps. Only a time that is in neither gets a step of its own.
      if (!(starts[step + 1] - ends[step] < this.#reach / 10))
        return this.#own[nearest(this.#own, time)] === time ? time : undefined;
      return this.#own[step];
    }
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
