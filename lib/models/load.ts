import { describe } from '../core/errors.js';
import { Archive } from './archive.js';
import { DenseModel } from './dense.js';
import { SparseModel } from './sparse.js';

export type Model = SparseModel | DenseModel;

/** Opens a model from a file, or from the bytes of one. */
export async function loadModel(source: string | Uint8Array): Promise<Model> {
  const archive = await Archive.open(source);
  const kind = archive.text('kind');
  if (kind === 'sparse') return SparseModel.read(archive);
  if (kind === 'dense') return DenseModel.read(archive);
  throw new Error(
    `${archive.name} is a model of kind ${describe(kind)}, which this release does not know. Upgrade sparse-frame.`,
  );
}
