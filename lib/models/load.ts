import { describe } from '../core/errors.js';
import { Archive } from './archive.js';
import { ClassifierModel } from './classifier.js';
import { CodebookModel } from './codebook.js';
import { DenseModel } from './dense.js';
import { MixtureModel } from './mixture.js';
import { PpcaModel } from './ppca.js';
import { SparseModel } from './sparse.js';

export type Model = SparseModel | DenseModel | MixtureModel | CodebookModel | ClassifierModel | PpcaModel;

const KINDS = new Map<string, { read(archive: Archive): Model }>([
  ['sparse', SparseModel],
  ['dense', DenseModel],
  ['mixture', MixtureModel],
  ['codebook', CodebookModel],
  ['classifier', ClassifierModel],
  ['ppca', PpcaModel],
]);

/** Opens a model from a file, or from the bytes of one. */
export async function loadModel(source: string | Uint8Array): Promise<Model> {
  const archive = await Archive.open(source);
  const kind = archive.text('kind');
  const reader = KINDS.get(kind);
  if (reader) return reader.read(archive);
  throw new Error(
    `${archive.name} is a model of kind ${describe(kind)}, which this release does not know. Upgrade sparse-frame.`,
  );
}
