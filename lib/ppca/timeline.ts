// The steps of a model, and the step that a measurement's time belongs to.
import { clockOf, inCalendar } from './calendar.js';
import { stepsOf, type Source } from './source.js';
import { usualStep } from './timescales.js';
import type { Field } from './types.js';

/** In days since 1970 if the field's units say how to count them. */
export function timesOf(field: Field): Float64Array {
  const { origin, unit } = clockOf(field.timeUnits, field.calendar) ?? { origin: 0, unit: 1 };
  return Float64Array.from(
    { length: stepsOf(field) },
    (_, step) => origin + unit * (field.times?.[step] ?? step),
  );
}

/** The nearest of some rising times. A tie goes to the later, so that a bare date finds its own noon. */
function nearest(times: Float64Array, time: number): number {
  let [low, high] = [0, times.length - 1];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (time - times[middle] >= (times[middle + 1] - time) * (1 - 1e-9)) low = middle + 1;
    else high = middle;
  }
  return low;
}

const distinct = (times: Iterable<number>): Float64Array => Float64Array.from(new Set(times)).sort();

export class Timeline {
  readonly times: Float64Array;
  readonly #own: Float64Array;
  readonly #reach: number;
  readonly #field?: Field;

  /**
   * The steps are the fields', or else the distinct times of the other observations, cut into spans of
   * `timeStep` if that is above 0. Each of the `wanted` times that is in no step gets one of its own.
   */
  constructor(
    { fields, points, linear }: Source,
    private readonly timeStep: number,
    wanted: ArrayLike<number> = [],
  ) {
    this.#field = fields.at(0);
    const measured = [...Array.from(points?.times ?? []), ...linear.map(({ time }) => time)];
    this.#own = this.#field ? timesOf(this.#field) : distinct(measured.map((time) => this.#place(time)));
    // Half a step, and a little more for months of unequal length.
    this.#reach = 0.52 * usualStep(this.#own);
    const outside = Array.from(distinct(Array.from(wanted))).filter((time) => !this.covers(time));
    this.times = distinct([...this.#own, ...outside.map((time) => this.#place(time))]);
  }

  /** Where the data's own steps are among `times`. */
  get ownSteps(): number[] {
    return Array.from(this.#own, (time) => nearest(this.times, time));
  }

  covers(time: number): boolean {
    const placed = this.#place(time);
    return Math.abs(this.#own[nearest(this.#own, placed)] - placed) <= this.#reach;
  }

  stepOf(time: number): number {
    const placed = this.#place(time);
    return nearest(this.times, this.covers(time) ? this.#own[nearest(this.#own, placed)] : placed);
  }

  #place(time: number): number {
    if (this.#field)
      return this.#field.calendar && this.#field.timeUnits ? inCalendar(time, this.#field.calendar) : time;
    return this.timeStep > 0 ? this.timeStep * (Math.floor(time / this.timeStep + 1e-9) + 0.5) : time;
  }
}
