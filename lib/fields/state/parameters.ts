// A model from parameters that the caller chose.
import * as z from 'zod/mini';
import { padded } from '../algebra/native.js';
import { OptionError } from '../../core/errors.js';
import { loadMatrices } from '../../core/libraries.js';
import { between, checkOptions, isList } from '../../core/options.js';
import type { Shape } from '../covariance/stencil.js';
import { cellCount } from '../data/grid.js';
import { checkCells, fieldLimits } from '../data/limits.js';
import { checkGrid, checkNumbers, rowGrid } from '../data/source.js';
import { Space } from '../data/space.js';
import type { Grid, Rows } from '../data/types.js';
import { cholesky, diagonalOf, matrixOf } from '../../core/matrices.js';
import { NO_TREND } from '../mean/trend.js';
import type { State } from './state.js';

/** y = h(u) + ε_y, u = W z + μ + ε_u, z ~ N(μ_z, Σ_z). */
export interface PpcaParameters {
  /** The columns of W, each with a value for every cell. */
  components: Rows;
  /** μ. */
  mean: ArrayLike<number>;
  /** Of ε_u: one number, or one for each cell. With a `shape`, it scales the field's roughness. */
  variance: number | ArrayLike<number>;
  /** Makes ε_u a smooth field on the `grid`. */
  shape?: Omit<Shape, 'skew'>;
  grid?: Grid;
  /** Of ε_y, beyond the errors that observations bring. Default 0. */
  measurementVariance?: number;
  /** Default 0. */
  latentMean?: ArrayLike<number>;
  /** Default: the identity. */
  latentCovariance?: Rows;
  /** Of each component of z, once that is whitened by the Cholesky factor of its covariance. Default 0. */
  timescales?: ArrayLike<number>;
}

const anything = z.any();
const positive = between(1e-12, 1e12);
const shapeOfParameters = {
  mean: anything,
  variance: anything,
  grid: anything,
  latentMean: anything,
  timescales: anything,
  components: z.array(anything, { error: 'a list of lists' }),
  latentCovariance: z.array(anything, { error: 'a list of lists' }),
  measurementVariance: between(0, Number.MAX_VALUE),
  shape: z.object(
    { range: positive, stiffness: between(0, 1e6), anisotropy: positive },
    { error: 'a range, a stiffness and an anisotropy' },
  ),
};

export function stateOf(parameters: PpcaParameters): State {
  checkOptions(shapeOfParameters, parameters, ['components']);
  const { components, mean, variance, shape, measurementVariance = 0 } = parameters;
  const rank = components.length;
  if (rank > fieldLimits.rank)
    throw new OptionError('components', `expected at most ${fieldLimits.rank}, but got ${rank}`);
  checkNumbers('mean', mean);
  const {
    grid = rowGrid(mean.length),
    latentMean = new Float64Array(rank),
    timescales = new Float64Array(rank),
  } = parameters;
  checkGrid(grid);
  const nodes = cellCount(grid);
  checkCells(nodes);
  const variances = typeof variance === 'number' ? new Float64Array(nodes).fill(variance) : variance;
  for (const [name, values] of Object.entries({ mean, variance: variances }))
    checkNumbers(name, values, nodes);
  for (const [name, values] of Object.entries({ latentMean, timescales })) checkNumbers(name, values, rank);
  for (const component of components) checkNumbers('components', component, nodes);
  const local = Float64Array.from(variances, (value) => value / variances[0]);
  if (!(variances[0] > 0 && local.every((share) => share > 0)))
    throw new OptionError('variance', 'expected numbers above 0');

  const covariance = parameters.latentCovariance ?? diagonalOf(Array<number>(rank).fill(1)).to2DArray();
  if (!isList(covariance) || covariance.length !== rank)
    throw new OptionError('latentCovariance', `expected ${rank} rows`);
  for (const row of covariance) checkNumbers('latentCovariance', row, rank);
  const factor = cholesky(
    matrixOf(rank + 1, rank + 1, (a, b) => (a === 0 || b === 0 ? Number(a === b) : covariance[a - 1][b - 1])),
  );
  if (!factor.isPositiveDefinite())
    throw new OptionError('latentCovariance', 'expected a positive definite matrix');
  const colouring = factor.lowerTriangularMatrix.setColumn(0, [1, ...Array.from(latentMean)]);

  const width = padded(rank + 1);
  const loadings = new Float64Array(nodes * width);
  [mean, ...components].forEach((column, a) => {
    for (let node = 0; node < nodes; node++)
      for (let b = 0; b <= a; b++) loadings[node * width + b] += column[node] * colouring.get(a, b);
  });
  const cells = Int32Array.from({ length: nodes }, (_, cell) => cell);
  const kind = shape ? 'spatial' : typeof variance === 'number' ? 'isotropic' : 'diagonal';
  const residual = {
    range: 1,
    stiffness: 0,
    anisotropy: 1,
    ...shape,
    skew: 1,
    variance: variances[0],
    station: 1,
    noise: measurementVariance / variances[0],
  };
  return {
    space: new Space(kind, grid, [{ name: 'value', centre: 0, cells }], new Float64Array()),
    model: {
      rank,
      width,
      loadings,
      timescales: Array.from(timescales),
      scale: 1,
      penalty: new Float64Array(width),
      residual: { covariances: [residual], local },
    },
    basis: loadMatrices().inverse(colouring),
    log: false,
    timeStep: 0,
    trend: NO_TREND,
    screens: false,
  };
}
