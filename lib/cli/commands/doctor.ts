import type { BackendReport, Verdict } from '../../index.js';
import { action } from '../context.js';
import { command } from '../flags.js';

function verdictText({ usable, reason, error }: Verdict): string {
  return usable
    ? `usable; largest error in the check ${error?.toExponential(1) ?? ''}`
    : `not usable: ${reason ?? ''}`;
}

function lines(report: BackendReport): string[] {
  const {
    name,
    built,
    instructionSet,
    instructionSets = [],
    threads = 0,
    driver,
    runtime,
    devices = [],
    templatesPerSecond,
  } = report;
  const details =
    name === 'cpu'
      ? `${instructionSet ?? ''} (of ${instructionSets.join(', ')}), ${threads} threads`
      : `built with CUDA ${runtime ?? ''}; ${driver ? `the driver runs CUDA ${driver}` : 'no driver'}`;
  return [
    `${name}: ${verdictText(report)}`,
    `  ${built ? details : 'not built'}`,
    ...(templatesPerSecond ? [`  ${templatesPerSecond.toPrecision(3)} templates a second`] : []),
    ...devices.map(
      (device) =>
        `  ${device.index}: ${device.name}, capability ${device.capability}, ${Math.round(device.memory / 2 ** 30)} GiB: ${verdictText(device)}`,
    ),
  ];
}

export const doctorCommand = command(
  'doctor',
  'show what was built and found, and check each back end',
  '--backend cuda',
)
  .option('--speed', 'also learn templates on each for a few seconds')
  .action(
    action<{ speed?: boolean }>(async ({ flags, options }) => {
      const { doctor } = await import('../../doctor.js');
      const json = await doctor({ ...flags, ...options });
      const needed = options.backend === 'cuda' ? 'cuda' : 'cpu';
      if (!json.backends.some(({ name, usable }) => name === needed && usable)) process.exitCode = 1;
      return {
        json,
        text: [`Node ${json.node} on ${json.platform}`, ...json.backends.flatMap(lines)].join('\n'),
      };
    }),
  );
