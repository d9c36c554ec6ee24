// The joint distribution of u and z at one step, and each given the other.
import { padded } from '../algebra/native.js';
import { dot } from '../../core/arrays.js';
import { describe, UsageError } from '../../core/errors.js';
import { loadMatrices } from '../../core/libraries.js';
import type { RunOptions } from '../../core/options.js';
import { runs } from '../../core/tasks.js';
import { cellCount } from '../data/grid.js';
import { atEveryStep } from '../data/observations.js';
import { checkNumbers } from '../data/source.js';
import { inverse, matrixOf, pad } from '../../core/matrices.js';
import { cellsOf, combine, presenter, spread, type Gaussian, type State } from '../state/state.js';
import { NO_TREND } from '../mean/trend.js';
import { COLUMNS } from './kriging.js';
import type { Observed } from './engine.js';
import { nothingAt, openSession } from './session.js';

/** The joint is the one dense matrix of cells, so it is only given for a few. */
const MOST_CELLS = 2048;

async function withPrior<T>(
  state: State,
  options: RunOptions,
  work: (observed: Observed) => Promise<T>,
): Promise<T> {
  using session = await openSession({ ...state, trend: NO_TREND }, nothingAt(state.space, [0]), options);
  session.engine.plan(session.observations, { width: state.model.width });
  using observed = await session.engine.observe(state.model.residual, session.observations);
  return await work(observed);
}

/** Of u at the cells, followed by z. */
export async function jointOf(
  state: State,
  wanted: ArrayLike<number> | undefined,
  options: RunOptions,
): Promise<Gaussian> {
  const { space, model, basis } = state;
  const { rank, width, loadings } = model;
  const all = cellsOf(space);
  const cells = Array.from(wanted ?? all);
  if (cells.length > MOST_CELLS)
    throw new UsageError(`cells: the joint is dense, so choose at most ${MOST_CELLS} of the ${all.length}`);
  const nodes = cells.map((cell) => {
    const node = all.indexOf(cell);
    if (node < 0) throw new UsageError(`cells: ${describe(cell)} is not one of the model's cells`);
    return node;
  });
  // Each row says how one value depends on the model's own [1, z].
  const rows = [
    ...nodes.map((node) => loadings.subarray(node * width, node * width + rank + 1)),
    ...loadMatrices().inverse(basis).to2DArray().slice(1),
  ];
  const slopes = rows.map((row) => Float64Array.from(row).subarray(1));
  const covariance = slopes.map((row) => slopes.map((other) => dot(row, other)));
  await withPrior(state, options, async (observed) => {
    for (const [first, end] of runs(nodes.length, COLUMNS, options.signal)) {
      const columns = padded(end - first);
      const fields = new Float64Array(space.nodes * columns);
      for (let j = first; j < end; j++) fields[nodes[j] * columns + j - first] = 1;
      await observed.system.divide(observed.prior(fields), false);
      nodes.forEach((node, i) => {
        for (let j = first; j < end; j++) covariance[i][j] += fields[node * columns + j - first];
      });
    }
  });
  return {
    mean: rows.map(
      (row, i) => row[0] + (i < nodes.length ? space.variables[space.owners[nodes[i]]].centre : 0),
    ),
    covariance,
  };
}

export async function fieldGiven(
  state: State,
  z: ArrayLike<number>,
  options: RunOptions,
): Promise<Record<'mean' | 'standardError', Float64Array>> {
  const { space, model, basis } = state;
  checkNumbers('z', z, model.rank);
  const own = basis.mmul(matrixOf(model.rank + 1, 1, (k) => (k === 0 ? 1 : z[k - 1]))).getColumn(0);
  const { spreads } = await withPrior(state, options, (observed) =>
    observed.unobserved(atEveryStep(space.cellNodes, 1).probes),
  );
  return {
    mean: spread(space, (node, centre) => centre + combine(model, node, own)),
    standardError: spread(space, (node) => Math.sqrt(spreads[node])),
  };
}

export async function latentGiven(
  state: State,
  u: ArrayLike<number>,
  options: RunOptions,
): Promise<Gaussian> {
  const { space, model } = state;
  const { rank, width } = model;
  checkNumbers('u', u, space.variables.length * cellCount(space.grid), true);
  // The stations' own nodes are no part of u.
  const columns = model.loadings.slice().fill(0, space.cellNodes * width);
  cellsOf(space).forEach((cell, node) => {
    if (Number.isNaN(u[cell]))
      throw new UsageError(`u: cell ${cell} is NaN. For a field with gaps, use latent()`);
    columns[node * width] = u[cell] - space.variables[space.owners[node]].centre - columns[node * width];
  });
  const { gram } = await withPrior(state, options, ({ system }) => system.pull(columns, width));
  if (rank === 0) return { mean: [], covariance: [] };
  const covariance = inverse(matrixOf(rank, rank, (a, b) => gram[(a + 1) * width + b + 1] + Number(a === b)));
  const entry = (a: number, b: number): number =>
    b === 0 ? 0 : a === 0 ? dot(covariance.getRow(b - 1), gram.subarray(1)) : covariance.get(a - 1, b - 1);
  return presenter(state)(pad(matrixOf(rank + 1, rank + 1, entry), width));
}
