// Turning z to another basis, and dropping components.
import { padded } from '../algebra/native.js';
import type { Engine } from '../inference/engine.js';
import { cholesky, congruent, diagonalOf, eigen, matrixOf, pad, type Matrix } from '../../core/matrices.js';
import type { Parameters } from './em.js';

/**
 * The change of basis for z that raises the objective most: it centres and whitens z, and makes W's
 * columns orthogonal. Without it, EM takes hundreds of iterations to do the same.
 */
export function bestBasis(products: Matrix, energy: Matrix, meanStrength: number): Matrix {
  const rank = products.rows - 1;
  const steps = products.get(0, 0);
  const inner = (matrix: Matrix): Matrix => matrix.subMatrix(1, rank, 1, rank);
  const shift = cholesky(
    inner(energy)
      .mul(meanStrength)
      .add(diagonalOf(Array<number>(rank).fill(steps))),
  )
    .solve(matrixOf(rank, 1, (k) => products.get(k + 1, 0) - meanStrength * energy.get(k + 1, 0)))
    .getColumn(0);
  const centred = matrixOf(rank, rank, (a, b) => {
    const mixed = shift[a] * products.get(b + 1, 0) + shift[b] * products.get(a + 1, 0);
    return (products.get(a + 1, b + 1) - mixed) / steps + shift[a] * shift[b];
  });
  const root = cholesky(centred).lowerTriangularMatrix;
  const turn = root.mmul(eigen(congruent(inner(energy), root)).vectors);
  return matrixOf(rank + 1, rank + 1, (a, b) =>
    a === 0 ? Number(b === 0) : b === 0 ? shift[a - 1] : turn.get(a - 1, b - 1),
  );
}

export function changeOf(
  { rank, width }: Parameters,
  kept: number[],
  basis = diagonalOf(Array<number>(rank + 1).fill(1)),
): Float64Array {
  return pad(basis.subMatrixColumn(kept), width, padded(kept.length));
}

/** `kept` starts with the mean's column. */
export async function keepColumns(
  engine: Engine,
  from: Parameters,
  kept: number[],
  change = changeOf(from, kept),
): Promise<Parameters> {
  const width = padded(kept.length);
  return {
    ...from,
    rank: kept.length - 1,
    width,
    loadings: await engine.multiply(from.loadings, change),
    timescales: kept.slice(1).map((k) => from.timescales[k - 1]),
    priors: kept.map((k) => from.priors[k]),
    penalty: Float64Array.from({ length: width }, (_, k) => from.penalty[kept[k]] ?? 0),
  };
}

/** The moments of z, for the same columns. */
export function keepMoments(moments: Float64Array, width: number, kept: readonly number[]): Float64Array {
  const steps = moments.length / width ** 2;
  const narrow = padded(kept.length);
  const out = new Float64Array(steps * narrow ** 2);
  for (let step = 0; step < steps; step++) {
    for (let a = 0; a < kept.length; a++)
      for (let b = 0; b < kept.length; b++)
        out[(step * narrow + a) * narrow + b] = moments[(step * width + kept[a]) * width + kept[b]];
  }
  return out;
}
