import { mapFew } from '../core/tasks.js';
import type * as Api from '../index.js';
import { listFolder } from '../io/files.js';

/** One model, or those in a folder. Only the latter have names. */
export async function loadModels(
  api: typeof Api,
  path: string,
): Promise<{ models: Api.Model[]; names: (string | undefined)[] }> {
  const names = (await listFolder(path))?.files.filter((file) => /\.npz$/i.test(file));
  if (names?.length === 0) throw new Error(`${path} holds no .npz models. Check the path.`);
  return {
    models: await mapFew(names ?? [path], (name) => api.loadModel(name)),
    names: names ?? [undefined],
  };
}
