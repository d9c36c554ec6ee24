import { describe } from '../core/errors.js';
import { Archive } from './archive.js';
import type { ClassifierModel } from './classifier.js';
import type { CodebookModel } from './codebook.js';
import type { DenseModel } from './dense.js';
import type { MixtureModel } from './mixture.js';
import type { PpcaModel } from './ppca.js';
import type { SparseModel } from './sparse.js';

export type Model = SparseModel | DenseModel | MixtureModel | CodebookModel | ClassifierModel | PpcaModel;

/** Only the code of the kind in hand is loaded. */
const KINDS = new Map<string, () => Promise<{ read(archive: Archive): Model | Promise<Model> }>>([
  ['sparse', async () => (await import('./sparse.js')).SparseModel],
  ['dense', async () => (await import('./dense.js')).DenseModel],
  ['mixture', async () => (await import('./mixture.js')).MixtureModel],
  ['codebook', async () => (await import('./codebook.js')).CodebookModel],
  ['classifier', async () => (await import('./classifier.js')).ClassifierModel],
  ['ppca', async () => (await import('./ppca.js')).PpcaModel],
]);

/** Opens a model from a file, or from the bytes of one. */
export async function loadModel(source: string | Uint8Array): Promise<Model> {
  const archive = await Archive.open(source);
  const kind = archive.text('kind');
  const reader = KINDS.get(kind);
  if (reader) return (await reader()).read(archive);
  throw new Error(
    `${archive.name} is a model of kind ${describe(kind)}, which this release does not know. Upgrade sparse-frame.`,
  );
}
