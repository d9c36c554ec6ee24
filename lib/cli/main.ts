#!/usr/bin/env node
import { createRequire } from 'node:module';
import { Command, CommanderError } from 'commander';
import { messageOf, OptionError, UsageError } from '../core/errors.js';
import { flagOf } from '../core/text.js';
import { batchCommand } from './commands/batch.js';
import { checkCommand } from './commands/check.js';
import { classifyCommand } from './commands/classify.js';
import { clusterCommand } from './commands/cluster.js';
import { codebookCommand } from './commands/codebook.js';
import { demoCommand } from './commands/demo.js';
import { detectCommand } from './commands/detect.js';
import { doctorCommand } from './commands/doctor.js';
import { encodeCommand } from './commands/encode.js';
import { fillCommand } from './commands/fill.js';
import { filterCommand } from './commands/filter.js';
import { inspectCommand } from './commands/inspect.js';
import { learnCommand } from './commands/learn.js';
import { restoreCommand } from './commands/restore.js';
import { sampleCommand } from './commands/sample.js';
import { scoreCommand } from './commands/score.js';
import { trainCommand } from './commands/train.js';
import { workerCommand } from './commands/worker.js';
import { printable } from './context.js';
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
const commands = [
  demoCommand,
  learnCommand,
  sampleCommand,
  inspectCommand,
  filterCommand,
  encodeCommand,
  scoreCommand,
  detectCommand,
  checkCommand,
  restoreCommand,
  clusterCommand,
  codebookCommand,
  trainCommand,
  classifyCommand,
  fillCommand,
  batchCommand,
  workerCommand,
  doctorCommand,
];
for (const command of commands) {
  program.addCommand(command.copyInheritedSettings(program));
}

function explain(error: unknown): string {
  const message =
    error instanceof OptionError ? `${flagOf(error.option)}: ${error.problem}` : messageOf(error);
  return withoutPasswords(message).split('\n').map(printable).join('\n');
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
    console.error(`error: ${explain(error)}`);
    process.exitCode = error instanceof Stopped ? error.status : error instanceof UsageError ? 2 : 1;
  }
}
