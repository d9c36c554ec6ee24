// The memory that a fit says it needs, against what it takes.
import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import test from 'ava';

const onLinux = process.platform === 'linux' ? test : test.skip;

const PROGRAM = `import { readFileSync } from 'node:fs';
  import { fitPpca } from '${import.meta.resolve('sparse-frame/fields')}';
  import { cloudy } from '${import.meta.resolve('../support/fields.js')}';
  const { field } = cloudy({ width: 150, height: 150, steps: 10, spacing: 0.01 });
  field.grid.y = field.grid.x;
  const options = { threads: 1, iterations: 2, onWarning() {} };
  const error = await fitPpca(field, options)
    .then((model) => model.posterior(field, { threads: 1 }))
    .then(() => null, ({ message }) => message);
  const kibibytes = /VmHWM:\\s*(\\d+)/.exec(readFileSync('/proc/self/status', 'latin1'))[1];
  console.log(JSON.stringify({ error, peak: (1024 * kibibytes) / 1e6 }));`;

/** The error of a fit and its posterior under a limit on the data, if any, and the peak. Both sizes are in megabytes. */
async function fitUnder(limit) {
  const script = `ulimit -d ${Math.round((1e6 * limit) / 1024)} && exec "$@"`;
  const node = [process.execPath, '--input-type=module', '-e', PROGRAM];
  return JSON.parse((await promisify(execFile)('sh', ['-c', script, 'sh', ...node])).stdout);
}

onLinux('a fit that is only just let through finishes, within 30% of its estimate', async (t) => {
  const tight = 340;
  const refused = await fitUnder(tight);
  const figures = /the fit would take (\d+) MB of memory, and (\d+) MB is free/.exec(refused.error);
  t.truthy(figures, refused.error);
  const [estimate, free] = figures.slice(1).map(Number);
  // What is in use before the fit differs a little from run to run.
  const leeway = 40;
  const { error, peak } = await fitUnder(tight + estimate - free + leeway);
  t.is(error, null);
  const taken = peak - refused.peak;
  t.log({ estimate, taken });
  t.true(Math.abs(taken / estimate - 1) < 0.3, `${estimate} MB for ${taken} MB`);
});
