// `sparse-frame/fields`: gap filling, without the image side.
export * from '../core/public.js';
export type { Region } from './data/grid.js';
export { fieldLimits } from './data/limits.js';
export type * from './data/types.js';
export { fill, type FillResult, type LevelResult } from './fill.js';
export type { FillOptions } from './filling/options.js';
export type { Draw, DrawOptions } from './inference/draw.js';
export type {
  Filled,
  InferOptions,
  LatentPosterior,
  Posterior,
  PosteriorOptions,
  Prediction,
} from './inference/posterior.js';
export { listLevels, readField, readFields, type FieldOptions } from './io/fields.js';
export { writeField } from './io/outputs.js';
export type { NetcdfField } from './io/netcdf/types.js';
export { readPoints, type PointOptions } from './io/points.js';
export type { PpcaSummary } from './state/model-file.js';
export { fitPpca, PpcaModel, type PpcaDescription } from './model.js';
export type { PpcaOptions } from './options.js';
export type { PpcaParameters } from './state/parameters.js';
export type { Gaussian } from './state/state.js';
