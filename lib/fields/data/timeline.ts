// The steps of a model, and the step that a measurement's time belongs to.
import { forEach, indicesWhere, tabulate } from '../../core/loops.js';
import { usualStep } from '../covariance/timescales.js';
import { clockOf, inCalendar } from './calendar.js';
import { checkSteps } from './limits.js';
import { distinct } from './order.js';
import { timesOf, type Source } from './source.js';
import type { Places } from './types.js';

export type Times = Pick<Places, 'times' | 'inFieldCalendar'>;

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

const merged = (a: Float64Array, b: Float64Array): Promise<Float64Array> =>
  distinct(a.length + b.length, (i) => (i < a.length ? a[i] : b[i - a.length]));

export class Timeline {
  times: Float64Array = new Float64Array();
  /** The times of the steps that have data. */
  #own = this.times;
  #reach = 0;

  private constructor(
    private readonly timeStep: number,
    private readonly calendar?: string,
  ) {}

  /**
   * The steps are the fields', or else the distinct times of the other observations, cut into spans of
   * `timeStep` if that is above 0. Each of the `wanted` times that is in no step gets one of its own.
   */
  static async of({ fields, points, linear }: Source, timeStep: number, wanted?: Times): Promise<Timeline> {
    const field = fields.at(0);
    const line = field ? new Timeline(0, clockOf(field.timeUnits) && field.calendar) : new Timeline(timeStep);
    const own = field
      ? timesOf(field)
      : await merged(await line.#place(points), await line.#place({ times: linear.map(({ time }) => time) }));
    checkSteps(own.length);
    line.#own = own;
    // Half a step, and a little more for months of unequal length.
    line.#reach = 0.52 * usualStep(own);
    const placed = await line.#place(wanted);
    const apart = await indicesWhere(0, placed.length, (i) => line.#snap(placed[i]) === undefined);
    line.times = await merged(own, await tabulate(apart.length, (i) => placed[apart[i]]));
    checkSteps(line.times.length);
    return line;
  }

  /** Where the data's own steps are among `times`. */
  get ownSteps(): Int32Array {
    return new Int32Array(this.#own.length).map((_, step) => nearest(this.times, this.#own[step]));
  }

  /** The step of each time, and whether the data have that step. */
  async locate(times?: Times): Promise<{ steps: Float64Array; covered: Uint8Array }> {
    const steps = await this.#place(times);
    const covered = new Uint8Array(steps.length);
    const visit = (i: number): void => {
      const own = this.#snap(steps[i]);
      covered[i] = Number(own !== undefined);
      steps[i] = nearest(this.times, own ?? steps[i]);
    };
    await forEach(steps.length, visit, 4);
    return { steps, covered };
  }

  #snap(time: number): number | undefined {
    const own = this.#own[nearest(this.#own, time)];
    return Math.abs(own - time) <= this.#reach ? own : undefined;
  }

  #place({ times, inFieldCalendar }: Times = { times: [] }): Promise<Float64Array> {
    const { calendar, timeStep } = this;
    if (calendar && !inFieldCalendar)
      return tabulate(times.length, (i) => inCalendar(times[i], calendar), 30);
    return tabulate(times.length, (i) =>
      timeStep > 0 ? timeStep * (Math.floor(times[i] / timeStep + 1e-9) + 0.5) : times[i],
    );
  }
}
