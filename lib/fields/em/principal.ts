// The basis in which z is shown: principal components, as users of EOFs know them.
import { dot, mean, sum } from '../../core/arrays.js';
import type { Observations } from '../data/observations.js';
import type { Fit } from '../selection/fit.js';
import type { Engine } from '../inference/engine.js';
import { meanSquares, someResiduals } from '../inference/residuals.js';
import { secondMoments, sumBlocks } from '../algebra/blocks.js';
import { congruent, diagonalOf, unpad, type Matrix } from '../../core/matrices.js';
import { bestBasis } from './basis.js';

/** Stands for a variance of zero. Its reciprocal can still be squared. */
const TINY = Number.MIN_VALUE ** 0.25;

export interface Principal {
  /** The model's own [1, z] is this times the [1, z] that is shown. */
  basis: Matrix;
  /** Each component's share of the variance about the mean. */
  explained: number[];
}

/** Scores with mean 0 and variance 1, and orthogonal components. Each variable counts by its own variance. */
export async function principalOf(
  engine: Engine,
  { model, moments }: Fit,
  observations: Observations,
): Promise<Principal> {
  const { space, precision } = engine;
  const { rank, width, loadings, residual } = model;
  if (rank === 0) return { basis: diagonalOf([1]), explained: [] };
  const { some, left } = someResiduals(engine, model, observations, moments);
  const whole = meanSquares(engine, some);
  const rest = meanSquares(engine, left);
  const shares = space.variables.map((_, v) => {
    const local = residual.local.subarray(space.firsts[v], space.firsts[v + 1]);
    const unexplained =
      space.kind === 'spatial' ? rest[v] || TINY : residual.covariances[v].variance * mean(local);
    return { weight: 1 / (whole[v] || TINY), unexplained: unexplained * local.length };
  });
  const { columns, rowStarts } = precision;
  const weights = new Float64Array(columns.length);
  for (let node = 0; node < space.cellNodes; node++)
    weights[columns.indexOf(node, rowStarts[node])] = shares[space.owners[node]].weight;
  using metric = await engine.matrix(weights);
  const gram = unpad((await metric.pull(loadings, width)).gram, width, rank + 1);

  const products = sumBlocks(secondMoments(moments, width), width * width);
  const basis = bestBasis(unpad(products, width, rank + 1), gram, 0);
  // The sign is free, so each component is turned to be mostly positive.
  const totals = sumBlocks(loadings, width);
  for (let k = 1; k <= rank; k++) if (dot(basis.getColumn(k), totals) < 0) basis.mulColumn(k, -1);
  const variances = congruent(gram, basis).diag().slice(1);
  const total = sum(shares.map(({ weight, unexplained }) => weight * unexplained)) + sum(variances);
  return { basis, explained: variances.map((variance) => Math.max(0, variance / total)) };
}
