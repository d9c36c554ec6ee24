// What is refused for its size, and what a fit does with little memory.
import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import test from 'ava';
import { fitPpca } from 'sparse-frame';
import { gridOver } from '../../dist/fields/data/sites.js';
import { cloudy, counting } from '../support/fields.js';

const onLinux = process.platform === 'linux' ? test : test.skip;

/** Runs a program that has the API and `cloudy`, with a limit in megabytes on its data. */
async function outputOf(program, megabytes) {
  const imports = `import { fitPpca } from '${import.meta.resolve('sparse-frame')}';
    import { cloudy } from '${import.meta.resolve('../support/fields.js')}';`;
  const node = [process.execPath, '--expose-gc', '--input-type=module', '-e', imports + program];
  const limit = megabytes ? `ulimit -d ${1000 * megabytes} && ` : '';
  const { stdout } = await promisify(execFile)('sh', ['-c', `${limit}exec "$@"`, 'sh', ...node]);
  return stdout.trim();
}

test('input past a limit is refused with the figure', async (t) => {
  const corners = { times: [0, 1], lat: [-80, 80], lon: [0, 170] };
  const long = (steps) => ({ grid: { x: [0, 1], y: [0] }, data: Float32Array.from(counting(2 * steps)) });
  for (const [call, message] of [
    [
      async () => gridOver(corners, undefined, { spacing: 1e-4 }),
      /2720003300001 cells to fill, past the limit of 1048576/,
    ],
    [() => fitPpca({ linear: [{ time: 0, cells: [1e12], weights: [1], value: 1 }] }), /1000000000001 cells/],
    [() => fitPpca(long(200_000)), /200000 steps, past the limit of 131072/],
    [() => fitPpca(long(3000), { rank: 255 }), /3000 steps are too many for a rank of 248 or more/],
    [() => fitPpca(Array(2 ** 14).fill(counting(2 ** 14))), /268435456 values, past the limit/],
  ]) {
    await t.throwsAsync(call, { code: 'ERR_LIMIT', message });
  }
});

test.serial('a fit and its posterior leave the event loop idle', async (t) => {
  const { field } = cloudy({ width: 40, height: 40 });
  const before = performance.eventLoopUtilization();
  await (await fitPpca(field)).posterior(field);
  t.true(performance.eventLoopUtilization(before).utilization < 0.25);
});

onLinux('with little memory a fit keeps fewer factors and gives the same bits, or is refused', async (t) => {
  // Its factors take 250 MB, which alone would pass the second limit.
  const program = `const { field } = cloudy({ width: 48, height: 48, steps: 200 });
    try {
      const model = await fitPpca(field, { rank: 2, validate: false, iterations: 2, threads: 2 });
      const { mean, logLikelihood } = await model.posterior(field, { threads: 2 });
      console.log(logLikelihood, mean.reduce((sum, value) => sum + (value || 0), 0));
    } catch (error) {
      console.log(error.message);
    }`;
  const ample = await outputOf(program);
  t.regex(ample, /^[\d. -]+$/);
  t.is(await outputOf(program, 450), ample);
  t.regex(await outputOf(program, 220), /the fit would take \d+ MB of memory, and \d+ MB is free/);
});

onLinux('many calls leave memory flat', async (t) => {
  const program = `const { field } = cloudy({ width: 40, height: 40, steps: 2 });
    const model = await fitPpca(field, { rank: 1 });
    const sizes = [];
    for (let call = 1; call <= 150; call++) {
      await model.posterior(field, { threads: 1 });
      if (call % 10 === 0) sizes.push((gc(), process.memoryUsage.rss()));
    }
    console.log(sizes.at(-1) - sizes[4]);`;
  // One factor that was left behind by each call would make 70 MB.
  const growth = Number(await outputOf(program));
  t.true(growth < 30e6, `${growth}`);
});
