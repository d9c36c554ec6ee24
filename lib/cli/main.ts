#!/usr/bin/env node
import { createRequire } from 'node:module';
import { Command, CommanderError } from 'commander';
import { messageOf, OptionError, UsageError } from '../core/errors.js';
import { batch } from './commands/batch.js';
import { classify } from './commands/classify.js';
import { cluster } from './commands/cluster.js';
import { codebook } from './commands/codebook.js';
import { demo } from './commands/demo.js';
import { detect } from './commands/detect.js';
import { doctor } from './commands/doctor.js';
import { encode } from './commands/encode.js';
import { fill } from './commands/fill.js';
import { filter } from './commands/filter.js';
import { inspect } from './commands/inspect.js';
import { learn } from './commands/learn.js';
import { restore } from './commands/restore.js';
import { sample } from './commands/sample.js';
import { score } from './commands/score.js';
import { train } from './commands/train.js';
import { worker } from './commands/worker.js';
import { handleSignals, Stopped } from './stopping.js';

const { version, description } = createRequire(import.meta.url)('../../package.json') as Record<
  string,
  string
>;
/** A mistyped command would otherwise be echoed with its queue's password. */
const withoutPasswords = (text: string): string => text.replace(/(rediss?:\/*)\S*@/gi, '$1***@');

const program = new Command('sparse-frame')
  .description(description)
  .version(version)
  .exitOverride()
  .configureOutput({ writeErr: (text) => process.stderr.write(withoutPasswords(text)) });
const patterns = [demo, learn, sample, inspect, filter, encode, score, detect, restore];
for (const command of [...patterns, cluster, codebook, train, classify, fill, batch, worker, doctor]) {
  program.addCommand(command.copyInheritedSettings(program));
}

function explain(error: unknown): string {
  if (!(error instanceof OptionError)) return messageOf(error);
  return `${error.option.length > 1 ? '--' : '-'}${error.option.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`)}: ${error.problem}`;
}

// A reader that has seen enough, such as `head`, is not a failure.
process.stdout.on('error', (error: NodeJS.ErrnoException) => {
  if (error.code !== 'EPIPE') console.error(`error: cannot write the output: ${error.message}`);
  process.exit(error.code === 'EPIPE' ? 0 : 1);
});

handleSignals();

try {
  await program.parseAsync();
} catch (error) {
  if (error instanceof CommanderError) {
    process.exitCode = error.exitCode === 0 ? 0 : 2;
  } else {
    console.error(`error: ${withoutPasswords(explain(error))}`);
    process.exitCode = error instanceof Stopped ? error.status : error instanceof UsageError ? 2 : 1;
  }
}
