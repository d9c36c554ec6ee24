// A regular time axis: empty steps are added to the data, and the steps off the axis are left out of the result.
import { OptionError } from '../../core/errors.js';
import { concatenate } from '../../core/loops.js';
import { checkMemory } from '../../core/memory.js';
import { usualStep } from '../covariance/timescales.js';
import { cellCount } from '../data/grid.js';
import { checkSteps, checkValues, TAKE_LESS } from '../data/limits.js';
import { clockOfField, timesOf } from '../data/source.js';
import { nearest } from '../data/timeline.js';
import type { Field, Points } from '../data/types.js';
import type { Posterior } from '../inference/posterior.js';
import { daysPerUnit } from '../mean/periods.js';

/** A step stands for a time of the axis that is within this share of a step, the axis's or the data's. */
const NEAR = 0.25;

/** How many steps a record lacks, if most of its steps are of one length. */
export function absentSteps(field: Field): number {
  const times = timesOf(field);
  const usual = usualStep(times);
  const lengths = Array.from(times.subarray(1), (time, step) => (time - times[step]) / usual);
  const regular = lengths.every((length) => Math.abs(length - Math.round(length)) < NEAR && length > 0.5);
  return regular && daysPerUnit(field) ? lengths.reduce((sum, length) => sum + Math.round(length) - 1, 0) : 0;
}

export class RegularAxis {
  /** In the units of the data's own times, as a posterior gives them. */
  readonly times: Float64Array;
  /** Those that no step of the data stands for. */
  readonly #absent: Float64Array;

  constructor(own: Float64Array, days: number, field?: Field) {
    const every = days / (field ? (daysPerUnit(field) ?? 1) : 1);
    const near = NEAR * Math.min(every, usualStep(own));
    const count = Math.floor((own[own.length - 1] - own[0] + near) / every) + 1;
    checkSteps(count);
    if (own[0] + every === own[0])
      throw new OptionError('every', 'it is too short for times as large as these');
    this.times = Float64Array.from({ length: count }, (_, step) => own[0] + step * every);
    this.#absent = this.times.filter((time) => Math.abs(own[nearest(own, time)] - time) > near);
  }

  async addToField(field: Field): Promise<Field> {
    const own = timesOf(field);
    const all = Float64Array.from([...own, ...this.#absent]).sort();
    const size = cellCount(field.grid);
    checkValues(all.length * size);
    const spread = <T extends Float32Array | Float64Array>(values: T, repeats: boolean): Promise<T> => {
      const Type = values.constructor as new (length: number) => T;
      checkMemory('the regular time axis', all.length * size * values.BYTES_PER_ELEMENT, TAKE_LESS);
      const empty = new Type(size).fill(NaN) as T;
      const parts = Array.from(all, (time) => {
        const step = nearest(own, time);
        return repeats || own[step] === time ? (values.subarray(step * size, (step + 1) * size) as T) : empty;
      });
      return concatenate(parts, Type);
    };
    const covariates: NonNullable<Field['covariates']> = {};
    for (const [name, values] of Object.entries(field.covariates ?? {}))
      covariates[name] = values.length === size ? values : await spread(values, true);
    const { origin, unit } = clockOfField(field);
    const times = all.map((time) => (time - origin) / unit);
    const errors = field.errors && (await spread(field.errors, false));
    return {
      ...field,
      times,
      timeBounds: undefined,
      data: await spread(field.data, false),
      errors,
      covariates,
    };
  }

  /** A row without a value gives its time a step. */
  addToPoints(points: Points): Points {
    const absent = this.#absent;
    const longer = (
      values: ArrayLike<number>,
      more: ArrayLike<number> = absent.map(() => NaN),
    ): Float64Array => {
      const all = new Float64Array(values.length + more.length);
      all.set(values);
      all.set(more, values.length);
      return all;
    };
    const [lat, lon] = [points.lat, points.lon].map((values) =>
      longer(
        values,
        absent.map(() => values[0]),
      ),
    );
    return {
      ...points,
      lat,
      lon,
      times: longer(points.times, absent),
      values: longer(points.values),
      errors: points.errors && longer(points.errors),
    };
  }

  /** The step of a result that stands for each time of the axis. */
  stepsIn({ times }: Pick<Posterior, 'times'>): number[] {
    return Array.from(this.times, (time) => nearest(times, time));
  }

  async pick(posterior: Posterior): Promise<Pick<Posterior, 'variables' | 'times'>> {
    const steps = this.stepsIn(posterior);
    if (steps.length === posterior.times.length && steps.every((step, i) => step === i))
      return { ...posterior, times: this.times };
    const size = posterior.mean.length / posterior.times.length;
    const some = <T extends Float32Array | Float64Array | Int8Array>(values: T): Promise<T> =>
      concatenate(
        steps.map((step) => values.subarray(step * size, (step + 1) * size) as T),
        values.constructor as new (length: number) => T,
      );
    const variables: Posterior['variables'] = [];
    for (const { name, mean, standardError, flags } of posterior.variables)
      variables.push({
        name,
        mean: await some(mean),
        standardError: await some(standardError),
        flags: await some(flags),
      });
    return { variables, times: this.times };
  }
}
