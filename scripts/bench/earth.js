// How well and how quickly gaps are filled.
import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { percent } from '../../dist/core/text.js';
import { fitPpca, readField, readPoints } from '../../dist/index.js';
import { writeMadeUp, writeSmooth } from './fields.js';
import { duration, memory, runCommand } from './measure.js';

/**
 * The RMSE and the coverage of 95% intervals, over the values that were hidden.
 * @param {ArrayLike<number>} truth @param {ArrayLike<number>} estimate @param {ArrayLike<number>} error
 */
function score(truth, estimate, error) {
  let [count, squares, held] = [0, 0, 0];
  for (let i = 0; i < truth.length; i++) {
    if (Number.isNaN(truth[i])) continue;
    count++;
    squares += (estimate[i] - truth[i]) ** 2;
    held += Number(Math.abs(estimate[i] - truth[i]) <= 1.96 * error[i]);
  }
  return [Math.sqrt(squares / count).toPrecision(4), percent(held / count)];
}

/** @param {string} path @param {string} variable @param {ArrayLike<number>} truth */
async function scoreFile(path, variable, truth) {
  const read = async (/** @type {string} */ name) => (await readField(path, { variable: name })).data;
  return score(truth, await read(variable), await read(`${variable}_standard_error`));
}

/** @param {string} data @param {string} scratch */
export async function* holdout(data, scratch) {
  yield ['Set', 'RMSE', 'Coverage', 'Rank', 'Fit and posterior', 'Command', 'Memory'];
  for (const name of ['alboran', 'chl', 'ostia', 'stations']) {
    const format = name === 'stations' ? 'csv' : 'nc';
    const [train, truth] = ['train', 'truth'].map((part) =>
      join(data, 'earth/holdout', `${name}.${part}.${format}`),
    );
    const output = join(scratch, `${name}.${format}`);
    const args = ['fill', train, '-o', output, ...(format === 'csv' ? ['--at', truth] : [])];
    const [{ json, seconds, megabytes }] = [0, 1, 2]
      .map(() => runCommand(args))
      .sort((a, b) => a.seconds - b.seconds);
    const column = async (/** @type {string} */ variable) => (await readPoints(output, { variable })).values;
    const variable = format === 'nc' ? (await readField(train)).name : '';
    const scores =
      format === 'csv'
        ? score((await readPoints(truth)).values, await column('estimate'), await column('standard_error'))
        : await scoreFile(output, variable, (await readField(truth, { variable })).data);
    yield [name, ...scores, json.rank, duration(json.seconds), duration(seconds), memory(megabytes)];
  }
}

/**
 * Gaps that last. The peer cuts the cases, runs the simple methods and scores the results.
 * @param {string} scratch @param {{python: string, folder: string}} peers
 */
export function* lasting(scratch, { python, folder }) {
  const peer = (/** @type {string[]} */ ...args) =>
    JSON.parse(execFileSync(python, [join(folder, 'field_peer.py'), ...args], { encoding: 'utf8' }));
  /** @type {Record<string, string[]>} */
  const cases = peer('cases', join(scratch, 'lasting'));
  /** @type {Record<string, Record<string, number>>} */
  const simple = peer('simple');
  yield [
    'Case',
    'RMSE',
    'Best simple method',
    'Its RMSE',
    'Ratio',
    'Coverage',
    'Width',
    'Impossible',
    'Command',
  ];
  let product = 1;
  for (const [name, args] of Object.entries(cases)) {
    const { seconds } = runCommand(['fill', ...args]);
    const { rmse, coverage, width, impossible } = peer('score', name, args[args.length - 1]);
    const [[method, least]] = Object.entries(simple[name]).sort((a, b) => a[1] - b[1]);
    product *= rmse / least;
    yield [
      name,
      rmse.toPrecision(3),
      method,
      least.toPrecision(3),
      (rmse / least).toFixed(2),
      percent(coverage),
      width.toFixed(2),
      percent(impossible),
      duration(seconds),
    ];
  }
  yield [
    'Geometric mean',
    '',
    '',
    '',
    (product ** (1 / Object.keys(cases).length)).toFixed(2),
    '',
    '',
    '',
    '',
  ];
}

/**
 * The share of the steps at which the middle 95% of the draws holds the true mean over the gaps.
 * @param {import('../../dist/index.js').Draw[]} draws @param {Float32Array} truth
 */
function areaCoverage(draws, truth) {
  const steps = draws[0].u.map((field, step) => {
    const own = truth.subarray(step * field.length, (step + 1) * field.length);
    const misses = draws
      .map(({ u }) => own.reduce((sum, value, i) => sum + (u[step][i] - value || 0), 0))
      .sort((a, b) => a - b);
    const tail = Math.floor(0.025 * misses.length);
    return misses[tail] <= 0 && misses[misses.length - 1 - tail] >= 0;
  });
  return steps.filter(Boolean).length / steps.length;
}

/** One smooth field under one set of clouds, on two grids. @param {string} scratch */
export async function* finer(scratch) {
  yield ['Cells', 'RMSE', 'Coverage', 'Means over the gaps that draws cover'];
  const input = join(scratch, 'smooth.nc');
  for (const side of [100, 300]) {
    const truth = await writeSmooth(input, side, 20);
    const field = await readField(input, { variable: 'sst' });
    const model = await fitPpca(field);
    const { mean, standardError } = await model.posterior(field);
    const draws = await model.draw({ given: field, count: 56 });
    yield [`${side}x${side}`, ...score(truth, mean, standardError), percent(areaCoverage(draws, truth))];
  }
}

/** @param {string} scratch */
export async function* largest(scratch) {
  yield ['Cells', 'Steps', 'RMSE', 'Coverage', 'Command', 'Memory'];
  const [input, output] = ['field.nc', 'filled.nc'].map((name) => join(scratch, name));
  for (const steps of [37, 365]) {
    const truth = await writeMadeUp(input, 300, steps);
    const { seconds, megabytes } = runCommand(['fill', input, '-o', output]);
    yield [
      '300x300',
      `${steps}`,
      ...(await scoreFile(output, 'sst', truth)),
      duration(seconds),
      memory(megabytes),
    ];
  }
}
