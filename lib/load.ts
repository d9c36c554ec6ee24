import { describe, InputError } from './core/errors.js';
import type { PpcaModel } from './fields/model.js';
import { Archive } from './files/archive.js';
import type { Task } from './files/stored-model.js';
import type { ClassifierModel } from './images/models/recognisers/classifier.js';
import type { CodebookModel } from './images/models/recognisers/codebook.js';
import type { DenseModel } from './images/models/dense.js';
import type { MixtureModel } from './images/models/recognisers/mixture.js';
import type { SparseModel } from './images/models/sparse.js';

export type AnyModel = SparseModel | DenseModel | MixtureModel | CodebookModel | ClassifierModel | PpcaModel;
type Signatures = Pick<SparseModel, Exclude<Task, 'classify'>> & Pick<MixtureModel, 'classify'>;

/** `unknown` if a model of type `This` may be of a kind that has the call, and otherwise `never`. */
type MayAnswer<This, Name extends Task> = [Extract<This, Extract<AnyModel, Record<Name, unknown>>>] extends [
  never,
]
  ? never
  : unknown;

/**
 * What a file may hold. Until `kind` has been tested, every call compiles, and one that the model cannot
 * answer rejects with a UsageError.
 */
export type Model = AnyModel & {
  [Name in Task]: <This>(
    this: This & MayAnswer<This, Name>,
    ...given: Parameters<Signatures[Name]>
  ) => ReturnType<Signatures[Name]>;
};

/** Only the code of the kind in hand is loaded. */
const KINDS = new Map<string, () => Promise<{ read(archive: Archive): AnyModel | Promise<AnyModel> }>>([
  ['sparse', async () => (await import('./images/models/sparse.js')).SparseModel],
  ['dense', async () => (await import('./images/models/dense.js')).DenseModel],
  ['mixture', async () => (await import('./images/models/recognisers/mixture.js')).MixtureModel],
  ['codebook', async () => (await import('./images/models/recognisers/codebook.js')).CodebookModel],
  ['classifier', async () => (await import('./images/models/recognisers/classifier.js')).ClassifierModel],
  ['ppca', async () => (await import('./fields/model.js')).PpcaModel],
]);

/** Opens a model from a file, or from the bytes of one. */
export async function loadModel(source: string | Uint8Array): Promise<Model> {
  const archive = await Archive.open(source);
  const kind = archive.text('kind');
  const reader = KINDS.get(kind);
  if (reader) return (await (await reader()).read(archive)).readFrom(archive) as Model;
  throw new InputError(
    `${archive.name} is a model of kind ${describe(kind)}, which this release does not know. Upgrade sparse-frame.`,
  );
}
