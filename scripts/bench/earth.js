// How well and how quickly gaps are filled.
import { join } from 'node:path';
import { percent } from '../../dist/core/text.js';
import { readField, readPoints } from '../../dist/index.js';
import { writeMadeUp } from './fields.js';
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
