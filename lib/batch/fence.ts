// Keeps a worker's jobs under the folders that it was given.
import { realpath, stat } from 'node:fs/promises';
import { basename, dirname, join, sep } from 'node:path';
import { UsageError } from '../core/errors.js';
import { fileError } from '../files/files.js';
import { onDisk } from '../files/names.js';

/** Rejects unless the path may be used. */
export type Fence = (path: string) => Promise<void>;

/** Through every link, as far as the path exists. */
const followed = (path: string): Promise<string> =>
  realpath(onDisk(path)).catch(async () => join(await followed(dirname(path)), basename(path)));

export const realRoots = (roots: readonly string[]): Promise<string[]> =>
  Promise.all(
    roots.map((root) =>
      realpath(root).catch((cause: unknown) => {
        throw fileError('read', root, cause);
      }),
    ),
  );

export function fenceOf(folders: readonly string[]): Fence {
  return async (path) => {
    const real = await followed(path);
    if (!folders.some((folder) => join(real, sep).startsWith(join(folder, sep))))
      throw new UsageError(
        `${path} is outside the folders of the worker that took the job. Start it with --root.`,
      );
    const kind = await stat(onDisk(path)).catch(() => undefined);
    if (kind && !kind.isFile() && !kind.isDirectory())
      throw new UsageError(`${path} is not a file or a folder.`);
  };
}
