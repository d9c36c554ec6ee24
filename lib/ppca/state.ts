// A model's numbers, and their translation to the cells, units and components that its users see.
import { Algebra } from '../backend/field.js';
import { OptionError, UsageError } from '../core/errors.js';
import { warn, type RunOptions } from '../core/options.js';
import { breathe } from '../core/tasks.js';
import { observationsOf } from './assemble.js';
import { checkSetUp } from './budget.js';
import { Engine } from './engine.js';
import { cellCount, sameGrid } from './grid.js';
import { Operator, POINT_NODES, type Observations } from './observations.js';
import type { Model } from './predict.js';
import { congruent, matrices, matrixOf, type Matrix } from './small.js';
import type { Source } from './source.js';
import type { Space } from './space.js';
import { Timeline } from './timeline.js';
import type { Places } from './types.js';

export interface State {
  space: Space;
  model: Model;
  /** The model's own [1, z] is this times the [1, z] that is shown. */
  basis: Matrix;
  log: boolean;
  /** The span of time that points are gathered into, or 0. */
  timeStep: number;
}

export interface Gaussian {
  mean: number[];
  covariance: number[][];
}

/** Where each node of a cell is in a list of all cells of all variables. */
export function cellsOf({ variables, grid, firsts }: Space): Int32Array {
  const all = new Int32Array(firsts[variables.length]);
  variables.forEach(({ cells }, v) => {
    for (let i = 0; i < cells.length; i++) all[firsts[v] + i] = v * cellCount(grid) + cells[i];
  });
  return all;
}

/** Values of the nodes, spread over all cells with NaN for those that are not modelled. */
export function spread(space: Space, valueOf: (node: number, centre: number) => number): Float64Array {
  const { variables, grid, firsts } = space;
  const out = new Float64Array(variables.length * cellCount(grid)).fill(NaN);
  variables.forEach(({ cells, centre }, v) => {
    cells.forEach((cell, i) => (out[v * cellCount(grid) + cell] = valueOf(firsts[v] + i, centre)));
  });
  return out;
}

/** The weighted sum of a node's row of the loadings. */
export function combine({ loadings, width }: Model, node: number, weights: ArrayLike<number>): number {
  let total = 0;
  for (let k = 0; k < weights.length; k++) total += loadings[node * width + k] * weights[k];
  return total;
}

/** Turns the model's own z, given by its mean and covariance with the constant first, into the one that is shown. */
export function presenter({
  basis,
}: State): (mean: (k: number) => number, covariance: (a: number, b: number) => number) => Gaussian {
  const size = basis.rows;
  const back = matrices().inverse(basis);
  return (mean, covariance) => ({
    mean: back
      .mmul(matrixOf(size, 1, (k) => (k === 0 ? 1 : mean(k))))
      .getColumn(0)
      .slice(1),
    get covariance() {
      const own = matrixOf(size, size, (a, b) => (a === 0 || b === 0 ? 0 : covariance(a, b)));
      return congruent(own, back.transpose())
        .to2DArray()
        .slice(1)
        .map((row) => row.slice(1));
    },
  });
}

/** Data, ready to be conditioned on. */
export interface Session extends Disposable {
  engine: Engine;
  observations: Observations;
  timeline: Timeline;
  /** The probe of each wanted place, or -1. */
  probes: Float64Array;
}

function checkMatch({ variables, grid }: Space, fields: Source['fields']): void {
  const names = variables.map(({ name }) => name);
  if (
    fields.length !== names.length ||
    fields.some(({ name }, v) => name && names[v] !== 'value' && name !== names[v])
  )
    throw new UsageError(
      `the model is of ${names.join(', ')}, but the data are of ${fields.map(({ name = 'value' }) => name).join(', ')}.`,
    );
  if (!sameGrid(fields[0].grid, grid))
    throw new UsageError(
      "the data are not on the model's grid. Use the region that it was fitted to, or fit it again.",
    );
  fields.forEach(({ units }, v) => {
    const own = variables[v].units;
    if (units && own && units !== own)
      throw new UsageError(`the model's units are ${own}, but the data's are ${units}.`);
  });
}

export async function openSession(
  { space, log, timeStep }: Pick<State, 'space' | 'log' | 'timeStep'>,
  source: Source,
  options: RunOptions,
  places?: Places,
): Promise<Session> {
  if (options.backend === 'cuda')
    throw new OptionError('backend', 'probabilistic PCA runs on the CPU alone. Leave this out');
  const { signal } = options;
  const { fields, points, linear } = source;
  if (fields.length > 0) checkMatch(space, fields);
  const wanted = places?.times.length ?? 0;
  checkSetUp(space, source, wanted);
  await breathe(signal);
  const timeline = await Timeline.of(source, timeStep, places);
  const sited = wanted + (points?.times.length ?? 0);
  const members = linear.reduce((sum, { cells }) => sum + cells.length, POINT_NODES * sited);
  const operator = new Operator(space, sited + linear.length, members);
  const observations = await observationsOf(source, operator, timeline, {
    log,
    signal,
    warn: warn.bind(null, options),
  });
  const probes = places ? await operator.points(places) : new Float64Array();
  const algebra = await Algebra.open(options.threads);
  const engine = await Engine.create(algebra, space, operator.probes, signal);
  return {
    engine,
    observations,
    timeline,
    probes,
    [Symbol.dispose]() {
      engine[Symbol.dispose]();
      algebra.dispose();
    },
  };
}

/** Data that observe nothing at the given times. */
export const nothingAt = (times: ArrayLike<number>): Source => ({
  fields: [],
  linear: [],
  plain: false,
  points: { times, lat: times, lon: times, values: new Float64Array(times.length).fill(NaN) },
});
