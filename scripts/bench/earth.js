// node scripts/bench/earth.js --data DIR [--only holdout,growth,large] [--threads N]
// Every figure of docs/gap-filling.md. Only `holdout` needs the data.
import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { fitPpca, readField, readPoints, writeField } from '../../dist/index.js';
import { best, duration, markdown, percent, runCommand } from './measure.js';

const text = /** @type {const} */ ({ type: 'string' });
const { values: flags } = parseArgs({ options: { data: text, only: text, threads: text } });
const { data = '', only = 'holdout,growth,large' } = flags;
if (!data && only.includes('holdout')) {
  console.error('usage: node scripts/bench/earth.js --data DIR [--only holdout,growth,large] [--threads N]');
  process.exit(2);
}
const threads = flags.threads ? Number(flags.threads) : undefined;
const scratch = join('build', 'bench');
mkdirSync(scratch, { recursive: true });

/** @param {string[]} args */
const fill = (args) => runCommand(['fill', ...args, ...(threads ? ['--threads', String(threads)] : [])]);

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

async function holdout() {
  const table = [['Set', 'RMSE', 'Coverage', 'Rank', 'API', 'Command', 'Memory']];
  for (const name of ['alboran', 'chl', 'ostia', 'stations']) {
    const format = name === 'stations' ? 'csv' : 'nc';
    const [train, truth] = ['train', 'truth'].map((part) =>
      join(data, 'earth/holdout', `${name}.${part}.${format}`),
    );
    const output = join(scratch, `${name}.${format}`);
    const args = [train, '-o', output, ...(format === 'csv' ? ['--at', truth] : [])];
    const [run] = [fill(args), fill(args), fill(args)].sort((a, b) => a.seconds - b.seconds);
    let [scores, seconds] = [[''], 0];
    if (format === 'csv') {
      const [points, places] = [await readPoints(train), await readPoints(truth)];
      const [estimate, error] = await Promise.all(
        ['estimate', 'standard_error'].map((variable) => readPoints(output, { variable })),
      );
      scores = score(places.values, estimate.values, error.values);
      const onWarning = () => undefined;
      seconds = await best(
        async () => (await fitPpca(points, { threads })).predict(points, places, { threads, onWarning }),
        3,
      );
    } else {
      const field = await readField(train);
      scores = await scoreFile(output, field.name, (await readField(truth, { variable: field.name })).data);
      seconds = await best(async () => (await fitPpca(field, { threads })).posterior(field, { threads }), 3);
    }
    table.push([
      name,
      ...scores,
      run.json.rank,
      duration(seconds),
      duration(run.seconds),
      `${run.megabytes.toFixed(0)} MB`,
    ]);
  }
  return table;
}

let state = 1;
const random = () => (state = (state * 48271) % 2147483647) / 2147483647 - 0.5;

/**
 * Noise at each size from `largest` cells down to `smallest`, weaker as it gets finer.
 * @param {number} side @param {number} largest @param {number} smallest
 */
function pattern(side, largest, smallest) {
  const out = new Float32Array(side * side);
  for (let size = largest; size >= smallest; size /= 2) {
    const knots = Math.ceil(side / size) + 2;
    const values = Float32Array.from({ length: knots * knots }, () => (random() * size) / largest);
    const [left, top] = [random() + 0.5, random() + 0.5];
    for (let i = 0; i < out.length; i++) {
      const [x, y] = [(i % side) / size + left, Math.floor(i / side) / size + top];
      const [at, across, down] = [Math.floor(y) * knots + Math.floor(x), x % 1, y % 1];
      const row = (/** @type {number} */ from) => values[from] + across * (values[from + 1] - values[from]);
      out[i] += row(at) + down * (row(at + knots) - row(at));
    }
  }
  return out;
}

/**
 * Twelve drifting patterns, weather of every size and noise. Clouds hide half of each step.
 * @param {number} side @param {number} steps
 */
async function madeUp(side, steps) {
  state = 1;
  const size = side * side;
  const modes = Array.from({ length: 12 }, () => ({ shape: pattern(side, 96, 3), score: 3 * random() }));
  const [seen, truth] = [new Float32Array(steps * size), new Float32Array(steps * size)];
  for (let step = 0; step < steps; step++) {
    const values = pattern(side, 32, 2).map((value) => 15 + value + 0.1 * random());
    modes.forEach((mode, k) => {
      mode.score = 0.9 * mode.score + 1.5 * random();
      for (let i = 0; i < size; i++) values[i] += (3 * mode.score * mode.shape[i]) / (k + 1);
    });
    const clouds = pattern(side, 48, 3);
    const level = clouds.slice().sort()[size >> 1];
    values.forEach((value, i) => {
      [seen[step * size + i], truth[step * size + i]] = clouds[i] < level ? [value, NaN] : [NaN, value];
    });
  }
  const centres = Array.from({ length: side }, (_, i) => 30 + 0.05 * i);
  const times = Float64Array.from({ length: steps }, (_, step) => step);
  const sst = { name: 'sst', mean: seen, standardError: seen, flags: new Int8Array(seen.length) };
  const path = join(scratch, `made-up-${side}-${steps}.nc`);
  const posterior = { ...sst, variables: [sst], times, latent: [], scores: [], logLikelihood: 0 };
  await writeField(posterior, { grid: { x: centres, y: centres, geographic: true }, times }, path);
  return { path, truth };
}

/** @param {number[][]} sizes */
async function scaling(sizes) {
  const table = [['Cells', 'Steps', 'RMSE', 'Coverage', 'Rank', 'Command', 'Memory', 'µs a value']];
  for (const [side, steps] of sizes) {
    const { path, truth } = await madeUp(side, steps);
    const output = join(scratch, 'filled.nc');
    const { seconds, megabytes, json } = fill([path, '-o', output]);
    const each = ((1e6 * seconds) / truth.length).toFixed(1);
    table.push([
      `${side}x${side}`,
      String(steps),
      ...(await scoreFile(output, 'sst', truth)),
      json.rank,
      duration(seconds),
      `${megabytes.toFixed(0)} MB`,
      each,
    ]);
  }
  return table;
}

/** @type {Record<string, () => Promise<string[][]>>} */
const parts = {
  holdout,
  growth: () =>
    scaling([
      [30, 365],
      [95, 365],
      [300, 37],
    ]),
  large: () => scaling([[300, 365]]),
};
for (const part of only.split(',')) console.log(`${markdown(await parts[part]())}\n`);
