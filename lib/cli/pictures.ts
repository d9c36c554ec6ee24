import { basename, join } from 'node:path';
import { checkOutputs, makeFolder } from '../files/files.js';

/** Makes the folder, and names a PNG in it for each image. Images that share a name are numbered. */
export async function picturePaths(
  folder: string,
  images: readonly { name: string }[],
  inputs: readonly string[],
): Promise<string[]> {
  await makeFolder(folder);
  const taken = new Set<string>();
  const paths = images.map(({ name }) => {
    const stem = basename(name).replace(/\.\w+$/, '');
    let unique = stem;
    for (let n = 2; taken.has(unique.toLowerCase()); n++) unique = `${stem}-${n}`;
    taken.add(unique.toLowerCase());
    return join(folder, `${unique}.png`);
  });
  await checkOutputs(paths, [...inputs, ...images.map(({ name }) => name)]);
  return paths;
}
