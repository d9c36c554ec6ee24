import { InputError } from '../core/errors.js';
import { listFolder } from '../files/files.js';
import type { Model } from '../load.js';

/** One model, or those in a folder. Only the latter have names. */
export async function loadModels(path: string): Promise<{ models: Model[]; names: (string | undefined)[] }> {
  const { mapFew } = await import('../core/map-few.js');
  const { loadModel } = await import('../load.js');
  const names = (await listFolder(path))?.files.filter((file) => /\.npz$/i.test(file));
  if (names?.length === 0) throw new InputError(`${path} holds no .npz models. Check the path.`);
  return {
    models: await mapFew(names ?? [path], (name) => loadModel(name)),
    names: names ?? [undefined],
  };
}
