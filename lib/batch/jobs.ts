// What a job is, and the two ways to list them: a folder of folders, and JSON Lines.
import { basename, dirname, resolve } from 'node:path';
import * as z from 'zod/mini';
import { codeOf, describe, InputError, messageOf, UsageError, type ErrorCode } from '../core/errors.js';
import { checkOptions, isList, runShape, type RunOptions } from '../core/options.js';
import { listFolder, readLines } from '../files/files.js';
import { parseSize } from '../images/image.js';
import { learnShape, type LearnOptions } from '../images/models/learn.js';

/** Those of `learn` that decide the model. */
export type JobOptions = Omit<LearnOptions, Exclude<keyof RunOptions, 'seed'> | 'negatives'>;

/** Absolute paths, of files or folders. */
export interface Inputs {
  images: string[];
  negatives?: string[];
  boxes?: string;
}

export interface Job {
  name: string;
  inputs: Inputs;
  options: JobOptions;
}

/** A job, or why it cannot be one. */
export type Listed = Job | ({ name: string } & JobFailure);

export interface JobFailure {
  error: string;
  code: ErrorCode;
}

export const jobFailureOf = (error: unknown): JobFailure => ({
  error: messageOf(error),
  code: codeOf(error),
});

/** Some file systems do not tell names apart by case. */
export const keyOf = (name: string): string => name.normalize().toLowerCase();

export const jobShape = Object.fromEntries(
  Object.entries(learnShape).filter(
    ([name]) => name === 'seed' || !(name in runShape || name === 'negatives'),
  ),
);

/** The job's options among others, in one order, so that they can be compared. */
export const jobOptionsOf = (options: object): JobOptions =>
  Object.fromEntries(
    Object.entries(options)
      .filter(([name, value]) => Object.hasOwn(jobShape, name) && value !== undefined)
      .sort(([a], [b]) => (a < b ? -1 : 1)),
  );

const path = z.string().check(z.minLength(1));
const paths = z.union([path, z.array(path).check(z.minLength(1))], { error: 'a path, or a list of paths' });
export const inputShape = { images: paths, negatives: paths, boxes: z.string({ error: 'a path' }) };

/** A job's name becomes that of a file, which may have 255 bytes with its extension. */
const MOST_NAME_BYTES = 240;

export function checkName(name: unknown): asserts name is string {
  if (
    typeof name !== 'string' ||
    !/^[^./\\\p{Cc}][^/\\\p{Cc}]*$/u.test(name) ||
    Buffer.byteLength(name) > MOST_NAME_BYTES
  )
    throw new UsageError(
      `name: expected up to ${MOST_NAME_BYTES} bytes with no slash and no leading dot, but got ${describe(name)}`,
    );
}

type Common = Omit<Inputs, 'images'> & JobOptions;

/** No option is text, so text stands for a size, a number, or true or false, in a list too. */
function valueOf(typed: unknown): unknown {
  if (Array.isArray(typed)) return typed.map(valueOf);
  if (typeof typed !== 'string') return typed;
  const plain = typed.trim().toLowerCase();
  if (/^(-?(0|[1-9]\d*)(\.\d+)?|true|false)$/.test(plain)) return JSON.parse(plain);
  // A list, as the command line writes it.
  return /^[-\d. ]+([,:][-\d. ]+)+$/.test(plain)
    ? plain.split(/[,:]/).map(valueOf)
    : (parseSize(plain) ?? typed);
}

function jobOf(typed: unknown, folder: string, { negatives, boxes, ...common }: Common): Job {
  if (typeof typed !== 'object' || typed === null || isList(typed))
    throw new InputError(`expected an object, but got ${describe(typed)}`);
  const { options: nested, ...flat } = typed as Record<string, unknown>;
  // Options may be spelled as on the command line. A table's empty cell comes as null.
  const entries = Object.entries({ ...flat, ...(nested as object) })
    .filter(([, value]) => value !== null)
    .map(([written, value]): [string, unknown] => {
      const key = written.replace(/-(.)/g, (_, letter: string) => letter.toUpperCase());
      return [key, Object.hasOwn(jobShape, key) ? valueOf(value) : value];
    });
  const { name: given, ...own } = Object.fromEntries(entries);
  checkOptions({ ...jobShape, ...inputShape }, own, ['images']);
  const within = (key: string): string[] | undefined =>
    own[key] === undefined
      ? undefined
      : [own[key] as string].flat().map((file) => resolve(folder, file.replaceAll('\\', '/')));
  const images = within('images') ?? [];
  const name = typeof given === 'number' ? String(given) : (given ?? basename(images[0]));
  checkName(name);
  const inputs = {
    images,
    negatives: within('negatives') ?? negatives,
    boxes: within('boxes')?.[0] ?? boxes,
  };
  return { name, inputs, options: jobOptionsOf({ ...common, ...own }) };
}

async function readList(file: string, common: Common): Promise<Listed[]> {
  const lines = await readLines(file);
  if (/^\s*[[{]\s*$/.test(lines[0]) || lines[0].startsWith('['))
    throw new UsageError(`${file} is one JSON value. Give one job a line, for example with: jq -c '.[]'`);
  return lines.flatMap((line, i): Listed[] => {
    if (/^[\s,;]*$/.test(line)) return [];
    // A spreadsheet quotes a cell that holds quotes.
    const text = /^"(\{.*\})"[\s,;]*$/.exec(line)?.[1].replaceAll('""', '"') ?? line;
    let typed: unknown;
    try {
      if (text.includes('\uFFFD')) throw new InputError('the text is not UTF-8. Save the file as UTF-8');
      return [jobOf((typed = JSON.parse(text)), dirname(file), common)];
    } catch (error) {
      const { name } = Object(typed) as { name?: unknown };
      return [
        {
          name: typeof name === 'string' ? name : `line ${i + 1}`,
          error: `${file}, line ${i + 1}: ${messageOf(error)}`,
          code: codeOf(error, 'ERR_INPUT'),
        },
      ];
    }
  });
}

/** `output` is not a job, even if it lies among them. */
export async function listJobs(source: string, output: string, common: Common): Promise<Listed[]> {
  const folders = (await listFolder(source))?.folders.filter((folder) => resolve(folder) !== resolve(output));
  const { negatives, boxes, ...options } = common;
  const listed: Listed[] =
    folders?.map((folder) => ({
      name: basename(folder),
      inputs: { images: [resolve(folder)], negatives, boxes },
      options,
    })) ?? (await readList(source, common));
  if (listed.length === 0)
    throw new UsageError(
      `${source} holds no jobs. Give a folder of folders of images, or a JSON Lines file.`,
    );

  const taken = new Set<string>();
  return listed.map((job): Listed => {
    if ('error' in job) return job;
    const key = keyOf(job.name);
    if (taken.has(key))
      return {
        name: job.name,
        error: 'an earlier job has the same name. Give each its own.',
        code: 'ERR_USAGE',
      };
    taken.add(key);
    return job;
  });
}
