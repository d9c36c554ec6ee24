// The calls of a model, where it may be one of directions: they are made for the cosines and for the sines.
import type { RunOptions } from '../../core/options.js';
import { directionError, directionOf, projected, type Angle } from '../data/angles.js';
import { cellCount } from '../data/grid.js';
import type { Source } from '../data/source.js';
import type { Places, PpcaData } from '../data/types.js';
import type { State } from '../state/state.js';
import { drawMany, type Draw, type DrawOptions } from './draw.js';
import { Flag, inferGrid, inferLatent, inferPlaces } from './posterior.js';
import type { InferOptions, PosteriorOptions } from './posterior.js';
import { cleanSource } from './session.js';

/** The sines have the gaps of the cosines, so there is nothing more to say of them. Another seed keeps their draws apart. */
export function forSines<Options extends RunOptions>(options: Options): Options {
  return { ...options, onWarning: () => undefined, seed: ((options.seed ?? 0) + 2 ** 40) % 2 ** 53 };
}

async function forBoth<Options extends RunOptions, Result>(
  state: State,
  data: PpcaData,
  options: Options,
  call: (state: State, data: PpcaData, options: Options) => Promise<Result>,
  combine: (angle: Angle, cosines: Result, sines: Result, source: Source) => void,
): Promise<Result> {
  if (!state.directions) return call(state, data, options);
  const { angles, sine } = state.directions;
  const source = cleanSource(data, true, options);
  const cosines = await call(state, projected(source, angles, Math.cos), options);

  const sines = await call(sine, projected(source, angles, Math.sin), forSines(options));
  for (const angle of angles) combine(angle, cosines, sines, source);
  return cosines;
}

type Values = Float32Array | Float64Array;

function combineEstimates(
  angle: Angle,
  cosines: Values,
  cosineErrors: Values,
  sines: Values,
  sineErrors: Values,
): void {
  for (let at = 0; at < cosines.length; at++) {
    cosineErrors[at] = Number.isNaN(cosineErrors[at])
      ? NaN
      : directionError(angle, cosines[at], sines[at], cosineErrors[at], sineErrors[at]);
    cosines[at] = directionOf(angle, cosines[at], sines[at]);
  }
}

/** z and the likelihood are those of the cosines. */
export function latentOf(
  state: State,
  data: PpcaData,
  options: InferOptions,
): ReturnType<typeof inferLatent> {
  const { directions } = state;
  return inferLatent(
    state,
    directions ? projected(cleanSource(data, true, options), directions.angles, Math.cos) : data,
    options,
  );
}

export function gridOf(
  state: State,
  data: PpcaData,
  options: PosteriorOptions,
): ReturnType<typeof inferGrid> {
  return forBoth(state, data, options, inferGrid, (angle, cosines, sines, { fields }) => {
    const { mean, standardError, flags } = cosines.variables[angle.variable];
    const other = sines.variables[angle.variable];
    combineEstimates(angle, mean, standardError, other.mean, other.standardError);
    const field = options.denoise || options.exact ? undefined : fields.at(angle.variable);
    for (let at = 0; field && at < mean.length; at++)
      if (flags[at] === Flag.observed) mean[at] = field.data[at];
  });
}

export function placesOf(
  state: State,
  data: PpcaData,
  places: Places,
  options: InferOptions,
): ReturnType<typeof inferPlaces> {
  const call = (own: State, some: PpcaData, run: InferOptions): ReturnType<typeof inferPlaces> =>
    inferPlaces(own, some, places, run);
  return forBoth(state, data, options, call, (angle, cosines, sines) => {
    if (angle.variable === 0)
      combineEstimates(angle, cosines.estimate, cosines.standardError, sines.estimate, sines.standardError);
  });
}

export async function drawsOf(
  state: State,
  given: PpcaData | undefined,
  options: DrawOptions,
): Promise<Draw[]> {
  const size = cellCount(state.space.grid);
  const combine = (angle: Angle, cosines: Draw[], sines: Draw[]): void => {
    cosines.forEach(({ u }, draw) => {
      u.forEach((field, step) => {
        for (let at = angle.variable * size; at < (angle.variable + 1) * size; at++)
          field[at] = directionOf(angle, field[at], sines[draw].u[step][at]);
      });
    });
  };
  if (given) return forBoth(state, given, options, drawMany, combine);
  const draws = await drawMany(state, undefined, options);
  if (!state.directions) return draws;
  const sines = await drawMany(state.directions.sine, undefined, forSines(options));
  for (const angle of state.directions.angles) combine(angle, draws, sines);
  return draws;
}
