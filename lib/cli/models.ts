import { mapFew } from '../core/tasks.js';
import { listFolder } from '../io/files.js';
import type { Model } from '../models/load.js';

/** One model, or those in a folder. Only the latter have names. */
export async function loadModels(path: string): Promise<{ models: Model[]; names: (string | undefined)[] }> {
  const { loadModel } = await import('../models/load.js');
  const names = (await listFolder(path))?.files.filter((file) => /\.npz$/i.test(file));
  if (names?.length === 0) throw new Error(`${path} holds no .npz models. Check the path.`);
  return {
    models: await mapFew(names ?? [path], (name) => loadModel(name)),
    names: names ?? [undefined],
  };
}
