// Programs that some tests need. Without one they are skipped by name, unless that is forbidden.
import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import test from 'ava';

/** Gives the path of the first that is installed, and a way to declare tests that need it. */
export function needing(...names) {
  const places = names.flatMap((name) =>
    process.env.PATH.split(delimiter).map((folder) => join(folder, name)),
  );
  const program = places.find(existsSync);
  if (!program && process.env.SPARSE_FRAME_NO_SKIPS === '1') throw new Error(`${names[0]} is not installed`);
  return { program, test: program ? test : (title, body) => test.skip(`${title} (needs ${names[0]})`, body) };
}
