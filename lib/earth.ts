export { readField, readFields, writeField, type FieldOptions } from './io/fields.js';
export type { NetcdfField } from './io/netcdf/types.js';
export { readPoints, type PointOptions } from './io/points.js';
export { fill, type FillOptions, type FillResult } from './models/fill.js';
export { fitPpca, type PpcaOptions } from './models/fit-ppca.js';
export type { PpcaSummary } from './models/ppca-file.js';
export { PpcaModel, type Draw, type DrawOptions, type PpcaDescription } from './models/ppca.js';
export type { Region } from './ppca/grid.js';
export type { PpcaParameters } from './ppca/parameters.js';
export type {
  Filled,
  InferOptions,
  LatentPosterior,
  Posterior,
  PosteriorOptions,
  Prediction,
} from './ppca/posterior.js';
export { fieldLimits } from './ppca/source.js';
export type { Gaussian } from './ppca/state.js';
export type * from './ppca/types.js';
