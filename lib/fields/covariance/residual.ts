// The forms of Σ_u that are set, and not fitted: where a search starts, plain interpolation, and a tempered one.
import type { CovarianceParameters, Residual, Space } from '../data/space.js';

const USUAL_COVARIANCE: CovarianceParameters = {
  variance: 1,
  range: 30,
  stiffness: 0.5,
  anisotropy: 1,
  skew: 1,
  station: 0.02,
  noise: 0.02,
};

/** In cells: far beyond any gap. */
const ENDLESS_RANGE = 3000;
const SLIGHT_NOISE = 1e-6;

/** A range far beyond the grid would change no estimate, and give an empty step a variance without end. */
export const longestRange = ({ grid }: Space): number => 2 * Math.max(grid.x.length, grid.y.length);

/** Where a search starts. At a station, the noise is the station's own, so that W and the mean have it too. */
export function usualCovariance(space: Space): CovarianceParameters {
  if (space.kind !== 'spatial') return { ...USUAL_COVARIANCE, noise: 0 };
  const usual = { ...USUAL_COVARIANCE, range: Math.min(USUAL_COVARIANCE.range, longestRange(space)) };
  return space.stations.length > 0 ? { ...usual, stiffness: 3, station: 0.03, noise: 3e-4 } : usual;
}

/** A residual that is the same at every node. */
export const uniformResidual = (space: Space, covariances: CovarianceParameters[]): Residual => ({
  covariances,
  local: new Float64Array(space.nodes).fill(1),
});

/** Kriging under this passes almost through the values, and has no pull towards the mean. */
export function interpolating(space: Space, changes: Partial<CovarianceParameters> = {}): Residual {
  const covariance = { ...usualCovariance(space), range: ENDLESS_RANGE, noise: SLIGHT_NOISE, ...changes };
  return uniformResidual(
    space,
    space.variables.map(() => covariance),
  );
}

/**
 * The covariance under which W and z are inferred. Where the residual is very smooth, z would be read from
 * the finest scales, which W knows least well, and then carried far into the gaps. A grid that is `stride` times
 * finer than the one that W was learned on has a range of as many more cells.
 */
export function tempered(covariances: readonly CovarianceParameters[], stride = 1): CovarianceParameters[] {
  const { range, stiffness, noise } = USUAL_COVARIANCE;
  return covariances.map((own) => ({
    ...own,
    range: Math.min(own.range, stride * range),
    stiffness: Math.min(own.stiffness, stiffness),
    noise: Math.max(own.noise, noise),
  }));
}

export const rescaled = (residual: Residual, scale: number): Residual => ({
  ...residual,
  covariances: residual.covariances.map((covariance) => ({
    ...covariance,
    variance: covariance.variance * scale,
  })),
});
