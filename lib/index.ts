export { batch, type BatchOptions, type BatchSummary, type JobResult } from './batch/batch.js';
export { learnMany, type LearnJob, type LearnManyOptions, type LearnResult } from './batch/learn-many.js';
export { work, type WorkerOptions } from './batch/worker.js';
export { limits } from './core/limits.js';
export { demo } from './demo.js';
export * from './fields/index.js';
export type { NdArray } from './files/npy.js';
export {
  planesOf,
  type Image,
  type ImageSource,
  type LazyImage,
  type Planes,
  type Size,
} from './images/image.js';
export { readBoxes } from './images/io/boxes.js';
export {
  openClasses,
  openImages,
  readImages,
  type ImageInput,
  type ReadOptions,
} from './images/io/read-images.js';
export { writeArray, writeImages, type PicturedImage } from './images/io/write-images.js';
export { doctor, type DoctorOptions } from './doctor.js';
export type { BackendReport, Verdict } from './images/kernels/doctor.js';
export type { Wavelet } from './images/kernels/types.js';
export type { Labelled, Sample, SampleOptions } from './images/models/base.js';
export { drawCheck, type Checked, type CheckOptions } from './images/models/recognisers/check.js';
export {
  ClassifierModel,
  type Classified,
  type ClassifyOptions,
  type Evidence,
} from './images/models/recognisers/classifier.js';
export { codebook, CodebookModel, type CodebookOptions } from './images/models/recognisers/codebook.js';
export { DenseModel } from './images/models/dense.js';
export {
  detectWith,
  type Detection,
  type DetectOptions,
  type Found,
} from './images/models/recognisers/detect.js';
export { drawDetections } from './images/models/recognisers/draw.js';
export { writeEncodings, type Encoding } from './images/models/encoding.js';
export { filterImages, type FilterOptions, type Responses } from './images/models/filter.js';
export { clusterLabels, type Assignment, type LabelOptions } from './images/models/recognisers/labels.js';
export { learn, type LearnOptions } from './images/models/learn.js';
export { cluster, MixtureModel, type ClusterOptions } from './images/models/recognisers/mixture.js';
export type { Description } from './images/models/model.js';
export type { Pose } from './images/models/pattern.js';
export { learnReport } from './images/models/report.js';
export { writeRestoration, type Restoration, type RestoreOptions } from './images/models/restore.js';
export { evaluateWith, scoreWith, type Evaluation } from './images/models/score.js';
export type { Run, Settings, Summary } from './images/models/settings.js';
export { SparseModel } from './images/models/sparse.js';
export type { Ranked, RankOptions } from './images/models/recognisers/ranked.js';
export { train, type TrainOptions } from './images/models/recognisers/train.js';
export type { Region } from './images/recognition/checks/verdict.js';
export { loadModel, type AnyModel, type Model } from './load.js';
