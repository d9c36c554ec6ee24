export { doctor, type BackendReport, type Verdict } from './backend/doctor.js';
export type { Wavelet } from './backend/types.js';
export { batch, type BatchOptions, type BatchSummary, type JobResult } from './batch/batch.js';
export { learnMany, type LearnJob, type LearnManyOptions, type LearnResult } from './batch/learn-many.js';
export { work, type WorkerOptions } from './batch/worker.js';
export { OptionError, UsageError } from './core/errors.js';
export type { Image, ImageSource, LazyImage, Size } from './core/image.js';
export { limits } from './core/limits.js';
export type { MachineOptions, Progress, RunOptions } from './core/options.js';
export { readBoxes } from './io/boxes.js';
export { readField, readFields, writeField, type FieldOptions } from './io/fields.js';
export type { NetcdfField } from './io/netcdf/types.js';
export type { NdArray } from './io/npy.js';
export { readPoints, type PointOptions } from './io/points.js';
export { openClasses, openImages, readImages, type ImageInput, type ReadOptions } from './io/read-images.js';
export { writeArray, writeImages, type PicturedImage } from './io/write-images.js';
export type { Labelled, Sample, SampleOptions } from './models/base.js';
export {
  ClassifierModel,
  type Classified,
  type ClassifyOptions,
  type Evidence,
} from './models/classifier.js';
export { codebook, CodebookModel, type CodebookOptions } from './models/codebook.js';
export { demo } from './models/demo.js';
export { DenseModel } from './models/dense.js';
export { detectWith, type Detection, type DetectOptions, type Found } from './models/detect.js';
export { drawDetections } from './models/draw.js';
export { writeEncodings, type Encoding } from './models/encoding.js';
export { fill, type FillOptions, type FillResult } from './models/fill.js';
export { filterImages, type FilterOptions, type Responses } from './models/filter.js';
export { fitPpca, type PpcaOptions } from './models/fit-ppca.js';
export { learn, type LearnOptions } from './models/learn.js';
export { loadModel, type Model } from './models/load.js';
export { cluster, MixtureModel, type Assignment, type ClusterOptions } from './models/mixture.js';
export type { Description } from './models/model.js';
export type { Pose } from './models/pattern.js';
export type { PpcaSummary } from './models/ppca-file.js';
export { PpcaModel, type Draw, type DrawOptions, type PpcaDescription } from './models/ppca.js';
export { learnReport } from './models/report.js';
export { writeRestoration, type Restoration, type RestoreOptions } from './models/restore.js';
export { scoreWith } from './models/score.js';
export type { Run, Settings, Summary } from './models/settings.js';
export { SparseModel } from './models/sparse.js';
export { train, type TrainOptions } from './models/train.js';
export type { Region } from './ppca/grid.js';
export { fieldLimits } from './ppca/limits.js';
export type { PpcaParameters } from './ppca/parameters.js';
export type {
  Filled,
  InferOptions,
  LatentPosterior,
  Posterior,
  PosteriorOptions,
  Prediction,
} from './ppca/posterior.js';
export type { Gaussian } from './ppca/state.js';
export type * from './ppca/types.js';
