import { access, constants, mkdir, stat } from 'node:fs/promises';
import { basename, dirname, join, resolve } from 'node:path';
import { UsageError } from '../core/errors.js';
import { fileError } from '../io/files.js';

/** The same for every name of a file, links included. */
async function identity(path: string): Promise<string> {
  const file = await stat(path, { bigint: true }).catch(() => undefined);
  return file ? `${file.dev} ${file.ino}` : resolve(path);
}

/** Refuses, before any work is done, an output that cannot be written or that would replace something needed. */
export async function checkOutputs(outputs: readonly string[], inputs: readonly string[]): Promise<void> {
  if (outputs.length === 0) return;
  const taken = new Set(await Promise.all(inputs.map(identity)));
  for (const output of outputs) {
    const id = await identity(output);
    if (taken.has(id))
      throw new UsageError(`${output} is also an input or another output. Choose another name.`);
    taken.add(id);
    const existing = await stat(output).catch(() => undefined);
    if (existing && !existing.isFile())
      throw new UsageError(`${output} is a folder or a device. Name a file.`);
    await access(dirname(output), constants.W_OK).catch((cause: unknown) => {
      throw fileError('write', output, cause);
    });
  }
}

/** Makes the folder, and names a PNG in it for each image. Images that share a name are numbered. */
export async function picturePaths(
  folder: string,
  images: readonly { name: string }[],
  inputs: readonly string[],
): Promise<string[]> {
  await mkdir(folder, { recursive: true }).catch((cause: unknown) => {
    throw fileError('write', folder, cause);
  });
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
