// Probabilistic PCA as one dense Gaussian over every step, in float64.
import { cholesky, dot, solve, times } from './algebra.js';

const table = (rows, columns, entry) =>
  Array.from({ length: rows }, (_, i) => Array.from({ length: columns }, (_, j) => entry(i, j)));
export const transpose = (a) => table(a[0].length, a.length, (i, j) => a[j][i]);
export const product = (a, b) => a.map((row) => [...times(transpose(b), row)]);
export const identity = (size) => table(size, size, (i, j) => Number(i === j));
export const inverse = (a) => identity(a.length).map((unit) => [...solve(a, unit)]);

/** The covariance of a smooth field on a grid of unit cells. */
export function smoothCovariance(width, height, { range, stiffness, anisotropy }, variance) {
  const size = width * height;
  const link = (a, b) => {
    const [dx, dy] = [
      Math.abs((a % width) - (b % width)),
      Math.abs(Math.floor(a / width) - Math.floor(b / width)),
    ];
    return dx + dy === 1 ? (dx ? anisotropy : 1 / anisotropy) : 0;
  };
  const laplacian = table(size, size, (a, b) =>
    a === b ? table(1, size, (_, c) => link(a, c))[0].reduce((x, y) => x + y) : -link(a, b),
  );
  const square = product(laplacian, laplacian);
  return inverse(
    table(
      size,
      size,
      (a, b) => (Number(a === b) / range ** 2 + laplacian[a][b] + stiffness * square[a][b]) / variance,
    ),
  );
}

/** The joint of [u, z] at each of the times in turn. */
export function jointOver(steps, { components, mean, latentMean, latentCovariance, timescales }, residual) {
  const [cells, rank] = [mean.length, components.length];
  const size = cells + rank;
  const lift = [...transpose(components), ...identity(rank)];
  const slopes = product(lift, cholesky(latentCovariance));
  const centre = lift.map((row, i) => dot(row, latentMean) + (mean[i] ?? 0));
  const covariance = table(size * steps.length, size * steps.length, (i, j) => {
    const [a, b, elapsed] = [
      i % size,
      j % size,
      Math.abs(steps[Math.floor(i / size)] - steps[Math.floor(j / size)]),
    ];
    const carried = slopes[a].map(
      (slope, k) => slope * (elapsed === 0 ? 1 : Math.exp(-elapsed / timescales[k])),
    );
    return dot(carried, slopes[b]) + (elapsed === 0 && a < cells && b < cells ? residual[a][b] : 0);
  });
  return { mean: steps.flatMap(() => centre), covariance };
}

/** Conditions on `rows` times the vector, seen as `values` through noise of the given variances. */
export function condition({ mean, covariance }, rows, values, noise) {
  const cross = product(rows, covariance);
  const total = product(cross, transpose(rows)).map((row, i) => row.with(i, row[i] + noise[i]));
  const misses = values.map((value, i) => value - dot(rows[i], mean));
  const gain = transpose(cross).map((column) => solve(total, column));
  const logDet = cholesky(total).reduce((sum, row, i) => sum + 2 * Math.log(row[i]), 0);
  const taken = product(gain, cross);
  return {
    mean: mean.map((value, i) => value + dot(gain[i], misses)),
    covariance: covariance.map((row, i) => row.map((value, j) => value - taken[i][j])),
    logLikelihood: -(dot(misses, solve(total, misses)) + logDet + values.length * Math.log(2 * Math.PI)) / 2,
  };
}

/** The leading eigenvalues and eigenvectors of a positive matrix, by power iteration. */
export function leading(matrix, count) {
  let rest = matrix;
  return Array.from({ length: count }, () => {
    let [vector, value] = [rest.map((_, i) => Math.cos(i)), 0];
    for (let i = 0; i < 500; i++) {
      const next = [...times(rest, vector)];
      value = Math.hypot(...next);
      vector = next.map((entry) => entry / value);
    }
    rest = rest.map((row, i) => row.map((entry, j) => entry - value * vector[i] * vector[j]));
    return { value, vector };
  });
}
