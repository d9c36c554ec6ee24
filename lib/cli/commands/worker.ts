import type { WorkerOptions } from '../../index.js';
import { action, printable } from '../context.js';
import { command, concurrency } from '../flags.js';
import { stopSignal } from '../stopping.js';

export const workerCommand = command(
  'worker',
  'take jobs from a queue, until stopped',
  '--queue redis://head:6379 --root /data',
)
  .requiredOption('--queue <redis://...>', 'the server that batch was given')
  .option('--root <folders...>', 'jobs may read and write only under these (default: the current folder)')
  .addOption(concurrency())
  .action(
    action<WorkerOptions & { root?: string[] }>(async ({ flags: { root, ...flags }, options }) => {
      const { work } = await import('../../batch/worker.js');
      const { backend, devices, threads, onWarning } = options;
      const json = { done: 0, failed: 0 };
      await work({
        ...{ ...flags, backend, devices, threads, onWarning, roots: root, signal: stopSignal() },
        onReady() {
          console.error('Waiting for jobs.');
        },
        onJob({ name, error }) {
          json[error === undefined ? 'done' : 'failed']++;
          console.error(printable(error === undefined ? `done: ${name}` : `failed: ${name}: ${error}`));
        },
      });
      return { json, text: `Stopped after ${json.done} jobs, and ${json.failed} attempts that failed.` };
    }),
  );
