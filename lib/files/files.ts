// Reading and writing whole files, with errors that name the file and the remedy.
import { rmSync, type Stats } from 'node:fs';
import {
  access,
  constants,
  mkdir,
  readdir,
  readFile,
  realpath,
  rename,
  stat,
  unlink,
  writeFile,
} from 'node:fs/promises';
import { dirname, extname, join, resolve } from 'node:path';
import {
  codeOf,
  describe,
  explained,
  FileNotFoundError,
  FileSystemError,
  InputError,
  LimitError,
  messageOf,
  UsageError,
} from '../core/errors.js';
import { checkMemory } from '../core/memory.js';
import { nameAsText, onDisk } from './names.js';

/** Node reads no more in one call. */
const MOST_BYTES = 2 ** 31 - 1;
/** Half of V8's longest string. */
const MOST_TEXT_BYTES = 2 ** 28;

const CAUSES: Partial<Record<string, string>> = {
  ENOENT: 'no such file or folder. Check the path',
  ENOTDIR: 'part of the path is not a folder. Check the path',
  EISDIR: 'it is a folder. Name a file',
  EEXIST: 'it is a file. Name a folder',
  EACCES: 'permission denied. Check its permissions and those of its folder',
  EROFS: 'the file system is read-only. Choose another place',
  ENOSPC: 'the disk is full. Free some space',
  EDQUOT: 'the disk quota is used up. Free some space',
};

export function fileError(action: 'read' | 'write', path: string, cause: unknown): Error {
  const { code = '', syscall } = cause as NodeJS.ErrnoException;
  const message = `cannot ${action} ${path}: ${CAUSES[code] ?? messageOf(cause).replace(/\.$/, '')}.`;
  if (code === 'ENOENT' || code === 'ENOTDIR') return new FileNotFoundError(message, { cause });
  if (code === 'EISDIR') return new UsageError(message, { cause });
  if (syscall) return new FileSystemError(message, { cause });
  return explained(message, cause, action === 'read' ? 'ERR_INPUT' : 'ERR_INTERNAL');
}

/** Whether a parser tripped over a damaged file, as opposed to refusing it with a reason that a user could act on. */
export const isStumble = (cause: unknown): boolean =>
  !(cause instanceof Error) ||
  (/^(Runtime|Range|Type|Syntax)Error$/.test(cause.name) && codeOf(cause) !== 'ERR_MEMORY');

export const isDiskFull = (error: unknown): boolean =>
  error instanceof Error &&
  /^(ENOSPC|EDQUOT)$/.test((error.cause as NodeJS.ErrnoException | undefined)?.code ?? '');

async function reading<T>(path: string, work: (file: string | Buffer) => Promise<T>): Promise<T> {
  try {
    return await work(onDisk(path));
  } catch (cause) {
    throw fileError('read', path, cause);
  }
}

/** Undefined if there is no such file, or it cannot be reached. */
export const statusOf = (path: string): Promise<Stats | undefined> =>
  stat(onDisk(path)).catch(() => undefined);

export function readBytes(path: string, limit = MOST_BYTES): Promise<Buffer> {
  return reading(path, async (file) => {
    const { size } = await stat(file);
    if (size > limit) throw new LimitError(`it has ${size} bytes, past the limit of ${limit}`);
    checkMemory('it', size, 'Free some');
    return readFile(file);
  });
}

/** A text file as people save it: UTF-8 or, with its mark, UTF-16, and any line ending. */
export async function readLines(path: string): Promise<string[]> {
  const { legacyHookDecode } = await import('@exodus/bytes/encoding-lite.js');
  return legacyHookDecode(await readBytes(path, MOST_TEXT_BYTES), 'utf-8').split(/\r\n?|\n/);
}

/** A folder's entries in order of name, without hidden ones. Undefined if the path is a file. */
export function listFolder(path: string): Promise<{ files: string[]; folders: string[] } | undefined> {
  return reading(path, async (folder) => {
    if (!(await stat(folder)).isDirectory()) return undefined;
    const entries = (await readdir(folder, { withFileTypes: true, encoding: 'buffer' }))
      .map((entry) => ({ entry, name: nameAsText(entry.name) }))
      // Archives made on a Mac unpack with the second beside their folders.
      .filter(({ name }) => !name.startsWith('.') && name !== '__MACOSX');
    if (new Set(entries.map(({ name }) => name)).size < entries.length)
      throw new InputError('two of its files have one name, in UTF-8 and in Latin-1. Rename one');
    const kinds = await Promise.all(
      entries.map(async ({ entry, name }) =>
        entry.isSymbolicLink() ? stat(onDisk(join(path, name))).catch(() => entry) : entry,
      ),
    );
    // A link that leads nowhere may have been either, and is in both lists, so that opening it fails by name.
    const paths = (folders: boolean): string[] =>
      entries
        .filter((_, i) => kinds[i].isSymbolicLink() || kinds[i].isDirectory() === folders)
        .map(({ name }) => join(path, name))
        .sort();
    return { files: paths(false), folders: paths(true) };
  });
}

/** Which of the allowed extensions a path has. */
export function formatOf<T extends string>(path: string, allowed: readonly T[]): T {
  const format =
    typeof path === 'string' && allowed.find((extension) => extension === extname(path).toLowerCase());
  if (!format)
    throw new UsageError(
      `expected an output name that ends in ${allowed.join(' or ')}, but got ${describe(path)}`,
    );
  return format;
}

/** Classic or BigTIFF, in either byte order. It is here so that telling a TIFF loads no library. */
export const isTiff = (bytes: Buffer): boolean => /^(II[*+]\0|MM\0[*+])/.test(bytes.toString('latin1', 0, 4));

export const asBuffer = (bytes: ArrayBufferView): Buffer =>
  Buffer.from(bytes.buffer, bytes.byteOffset, bytes.byteLength);

/** Temporary files that must not outlast the process. */
const unfinished = new Set<string>();
process.on('exit', () => {
  for (const path of unfinished) rmSync(path, { force: true });
});

/**
 * The file appears whole or not at all. write-file-atomic is not used for this, because it takes
 * the short write of a full disk for success. Until it is whole, it lies in `staging`, by default its own folder.
 */
export async function writeBytes(
  path: string,
  bytes: Uint8Array | Uint8Array[] | AsyncIterable<Uint8Array | string>,
  staging?: string,
): Promise<void> {
  const target = await realpath(path).catch(() => path);
  const temporary = join(staging ?? dirname(target), `.${crypto.randomUUID()}.tmp`);
  unfinished.add(temporary);
  try {
    const replaced = await statusOf(target);
    if (replaced && !replaced.isFile()) throw new UsageError('it is a folder or a device. Name a file');
    await writeFile(temporary, bytes, { flag: 'wx', flush: true, mode: replaced?.mode });
    await rename(temporary, target);
  } catch (cause) {
    await unlink(temporary).catch(() => undefined);
    throw fileError('write', path, cause);
  } finally {
    unfinished.delete(temporary);
  }
}

/** Removes the temporary files that a killed process left in a folder before `time`. */
export async function removeUnfinished(folder: string, time: number): Promise<void> {
  for (const name of await readdir(folder)) {
    const file = /^\.[\da-f-]{36}\.tmp$/.test(name) && (await statusOf(join(folder, name)));
    if (file && file.mtimeMs < time) rmSync(join(folder, name), { force: true });
  }
}

export async function makeFolder(path: string): Promise<void> {
  await mkdir(path, { recursive: true }).catch((cause: unknown) => {
    throw fileError('write', path, cause);
  });
}

/** The same for every name of a file, links included. */
async function identity(path: string): Promise<string> {
  const file = await stat(onDisk(path), { bigint: true }).catch(() => undefined);
  return file ? `${file.dev} ${file.ino}` : resolve(path);
}

type Paths = readonly (string | undefined)[];
const given = (paths: Paths): string[] => paths.filter((path) => path !== undefined);

/** An output that ends in a slash is a folder to put files in. */
export const namesFolder = (path: string): boolean => typeof path === 'string' && path.endsWith('/');

/** Refuses, before any work is done, an output that cannot be written or that would replace something needed. */
export async function checkOutputs(outputs: Paths, inputs: Paths): Promise<void> {
  if (given(outputs).length === 0) return;
  const taken = new Set(await Promise.all(given(inputs).map(identity)));
  for (const output of given(outputs)) {
    const id = await identity(output);
    if (taken.has(id))
      throw new UsageError(`${output} is also an input or another output. Choose another name.`);
    taken.add(id);
    const existing = await statusOf(output);
    if (namesFolder(output)) {
      if (existing ? !existing.isDirectory() : await statusOf(resolve(output)))
        throw new UsageError(`${output} is a file. Name a folder.`);
      const folders = new Set(given(inputs).map((input) => dirname(input)));
      if ((await Promise.all([...folders].map(identity))).includes(id))
        throw new UsageError(`${output} holds an input. Choose another folder.`);
    } else if (existing && !existing.isFile())
      throw new UsageError(`${output} is a folder or a device. Name a file.`);
    await access(existing?.isDirectory() ? output : dirname(output), constants.W_OK).catch(
      (cause: unknown) => {
        throw fileError('write', output, cause);
      },
    );
  }
}
