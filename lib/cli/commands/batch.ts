import type { BatchOptions } from '../../index.js';
import { action, printable } from '../context.js';
import { command, concurrency, withLearning } from '../flags.js';
import { stopSignal } from '../stopping.js';

export const batchCommand = withLearning(
  command('batch', 'learn a model for each folder or line; run it again to go on', 'classes/ -o models/')
    .argument('<jobs>', 'a folder of folders of images, or a JSON Lines file')
    .requiredOption('-o, --output <folder>', 'where the models, results.jsonl and report.html go')
    .option('--queue <redis://...>', 'leave the jobs to workers')
    .addOption(concurrency())
    .option('--report <file.html>', 'another place for the report')
    .option('--no-report', 'save the time of its pictures'),
).action(
  action<BatchOptions & { output: string }>(async ({ args, flags: { output, ...flags }, options }) => {
    const { batch } = await import('../../batch/batch.js');
    const json = await batch(args[0], output, { ...flags, ...options, signal: stopSignal() });
    const { done, skipped, failed, seconds } = json;
    for (const { name, error } of failed) console.error(`error: ${printable(name)}: ${printable(error)}`);
    if (failed.length > 0) process.exitCode = 1;
    return {
      json,
      text: `Learned ${done}, skipped ${skipped} and failed ${failed.length} in ${seconds.toFixed(1)} s.\nWrote ${output}`,
    };
  }),
);
