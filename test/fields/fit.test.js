// Fits with default options, on planted fields and on awkward ones.
import { readFile } from 'node:fs/promises';
import { fileURLToPath } from 'node:url';
import test from 'ava';
import { fitPpca, PpcaModel, UsageError } from 'sparse-frame';
import { decodeNpz, encodeNpz } from '../../dist/files/npz.js';
import {
  cloudy,
  counting,
  hilly,
  scored,
  showers,
  uplandStations,
  veering,
  weather,
} from '../support/fields.js';
import { close, seeded } from '../support/numbers.js';

const filled = async (data, options) => (await fitPpca(data, options)).posterior(data);
const errorIn = (truth, { mean, standardError }) => scored(truth, mean, standardError).rmse;
const quiet = { onWarning: () => undefined };
const fixture = (name) => fileURLToPath(new URL(`../fixtures/${name}`, import.meta.url));

test('gaps are filled better than by textbook PPCA or by kriging alone, with honest errors', async (t) => {
  const { field, truth } = cloudy({ steps: 60 });
  const posterior = await filled(field);
  const { rmse, coverage } = scored(truth, posterior.mean, posterior.standardError);
  t.true(coverage > 0.9 && coverage < 0.98, `${coverage}`);
  for (const options of [{ residual: 'isotropic', rank: 2, prior: false }, { rank: 0 }])
    t.true(rmse < 0.9 * errorIn(truth, await filled(field, options)), JSON.stringify(options));
  // Observed cells keep their values, and land stays missing.
  const wrong = [...field.data.keys()].filter((i) => {
    const flag = Number.isNaN(field.data[i]) ? (Number.isNaN(truth[i]) ? -1 : 1) : 0;
    const kept = flag === 1 || Object.is(posterior.mean[i], field.data[i]);
    return posterior.flags[i] !== flag || !kept || posterior.standardError[i] > 0 !== flag >= 0;
  });
  t.deepEqual(wrong, []);
});

test('one seed gives the same bits on any number of threads, and after saving', async (t) => {
  const { field } = cloudy();
  const [one, three] = await Promise.all([1, 3].map((threads) => fitPpca(field, { threads, seed: 4 })));
  t.deepEqual(await one.toBytes(), await three.toBytes());
  const loaded = await PpcaModel.load(await one.toBytes());
  t.deepEqual(await loaded.posterior(field, { threads: 2 }), await one.posterior(field, { threads: 1 }));
  t.notDeepEqual((await fitPpca(field, { seed: 5 })).mean, one.mean);
});

test('a stored model fills new steps as it always has, and a damaged one is refused', async (t) => {
  const model = await PpcaModel.load(fixture('ppca-v1.npz'));
  const expected = JSON.parse(await readFile(fixture('ppca-v1.json')));
  const { field } = cloudy({ width: 8, height: 6, steps: 2, seed: 2 });
  const { mean, standardError, logLikelihood } = await model.posterior(field);
  t.like(model.describe(), expected.description);
  close(t, mean.filter(Number.isFinite), expected.mean, 1e-6);
  close(t, standardError.filter(Number.isFinite), expected.standardError, 1e-5);
  close(t, [logLikelihood], [expected.logLikelihood], 1e-8);

  await t.throwsAsync(model.posterior(cloudy({ width: 9, height: 6 }).field), {
    message: /not on the model's grid/,
  });
  await t.throwsAsync(model.posterior({ ...field, units: 'degC' }), { message: /units are K/ });
  await t.throwsAsync(PpcaModel.load(fixture('sparse-v1.npz')), { message: /kind 'sparse'/ });
  const arrays = Object.entries(await decodeNpz(await model.toBytes())).map(
    ([key, { shape, dtype, data }]) => [key, { shape, data: dtype.startsWith('U') ? data[0] : data }],
  );
  for (const key of ['cells', 'local', 'x']) {
    const spoiled = arrays.map(([name, array]) => [
      name,
      name === key ? { ...array, data: array.data.with(1, -5) } : array,
    ]);
    await t.throwsAsync(PpcaModel.load(await encodeNpz(Object.fromEntries(spoiled))), { message: /damaged/ });
  }
});

for (const [kind, stem, data] of [
  ['cycles, persistence and bounds', 'ppca-v2', showers(8, 2)],
  ['directions', 'directions-v2', veering(3, 2)],
  ['a covariate', 'covariate-v2', hilly(3, 2)],
]) {
  test(`a stored model with ${kind} goes on giving its results`, async (t) => {
    const model = await PpcaModel.load(fixture(`${stem}.npz`));
    const expected = JSON.parse(await readFile(fixture(`${stem}.json`)));
    const { mean, standardError, flags } = await model.posterior(data);
    for (const [name, values] of Object.entries({ mean, standardError })) {
      const inGaps = values.filter((_, i) => flags[i] === 1);
      close(t, inGaps, expected[name], 1e-4, name);
    }
  });
}

test('a stored model of stations goes on giving its results', async (t) => {
  const model = await PpcaModel.load(fixture('stations-v2.npz'));
  const { places, ...expected } = JSON.parse(await readFile(fixture('stations-v2.json')));
  const prediction = await model.predict(uplandStations(3, 2), places);
  for (const name of ['estimate', 'standardError']) close(t, prediction[name], expected[name], 1e-4, name);
});

test('an empty step is filled from its neighbours, and gaps in time count', async (t) => {
  const { field } = cloudy({ steps: 40 });
  const size = 20 * 14;
  const truth = field.data.map((value, i) => (Math.floor(i / size) === 24 ? value : NaN));
  const data = field.data.slice().fill(NaN, 24 * size, 25 * size);
  const times = field.times.map((time) => 731582.02 + time);
  const model = await fitPpca({ ...field, data, times });
  const near = await model.posterior({ ...field, data, times });
  const far = await model.posterior({
    ...field,
    data,
    times: times.map((time, step) => time + 100 * Math.sign(step - 24)),
  });
  t.true(errorIn(truth, near) < 0.7 * errorIn(truth, far));
  t.true(near.standardError[24 * size + 100] < far.standardError[24 * size + 100]);
});

test('awkward fields get a finite fit', async (t) => {
  const { field } = cloudy({ width: 8, height: 6, steps: 5 });
  const withData = (valueOf) => ({ ...field, data: field.data.map(valueOf) });
  for (const [name, data, options] of [
    ['no cell is complete', withData((value, i) => ((i % 48) % 5 === Math.floor(i / 48) ? NaN : value))],
    ['a rank above the number of steps', field, { rank: 9 }],
    ['the same, by maximum likelihood', field, { rank: 5, prior: false }],
    ['a constant', withData((value) => 0 * value + 3)],
    ['zeros', withData((value) => 0 * value)],
    ['tiny values', withData((value) => 1e-20 * value)],
    ['huge values', withData((value) => 1e20 * value)],
    ['one value', withData((_, i) => (i === 9 ? 1 : NaN))],
    ['one row', { grid: { x: counting(48), y: [0] }, data: field.data }],
    ['the poles', { ...field, grid: { x: counting(8, 0, 45), y: counting(6, -90, 36), geographic: true } }],
    [
      'constant rows',
      [
        [1, 2],
        [1, NaN],
        [1, 2],
      ],
    ],
  ]) {
    const { mean, standardError, flags, logLikelihood } = await filled(data, { ...options, ...quiet });
    t.true(Number.isFinite(logLikelihood), name);
    t.true(
      mean.every((value, i) => Number.isFinite(value + standardError[i]) === flags[i] >= 0),
      name,
    );
  }
});

test('longitudes wrap without a seam, and distances shrink with latitude', async (t) => {
  const correlations = async (x, y, cells) => {
    const grid = { x, y, geographic: true };
    const mean = Array(x.length * y.length).fill(0);
    const model = PpcaModel.create({
      grid,
      mean,
      components: [],
      variance: 1,
      shape: { range: 3, stiffness: 1, anisotropy: 1 },
    });
    const { covariance } = await model.joint({ cells });
    return counting(cells.length / 2, 0, 2).map(
      (i) => covariance[i][i + 1] / Math.sqrt(covariance[i][i] * covariance[i + 1][i + 1]),
    );
  };
  for (const x of [
    counting(36, 0, 10),
    counting(36, -180, 10),
    counting(36, 90, 10).map((lon) => ((lon + 180) % 360) - 180),
  ]) {
    const [across, inside, polar] = await correlations(x, counting(8, 0, 10), [
      35,
      0,
      17,
      18,
      7 * 36,
      7 * 36 + 1,
    ]);
    close(t, [across], [inside], 1e-10);
    t.true(1 - polar < 0.3 * (1 - inside));
  }
  const [ends] = await correlations(counting(36, 0, 5), counting(8, 0, 5), [35, 0]);
  t.true(ends < 0.01);
});

test('a cloud over the seam is filled alike from 0 to 360 and from -180 to 180', async (t) => {
  const fillFrom = async (west) => {
    const grid = { x: counting(24, west, 15), y: counting(4, 0, 15), geographic: true };
    const lonAt = (cell) => (grid.x[cell % 24] + 360) % 360;
    const valueAt = (lon) => (lon < 40 || lon > 320 ? NaN : Math.sin((lon * Math.PI) / 180 + 1));
    const shape = { range: 5, stiffness: 1, anisotropy: 1 };
    const model = PpcaModel.create({ grid, shape, mean: Array(96).fill(0), components: [], variance: 1 });
    const { mean } = await model.posterior({
      grid,
      data: new Float64Array(96).map((_, i) => valueAt(lonAt(i))),
    });
    return [330, 345, 0, 15].map((lon) => mean[counting(24).findIndex((cell) => lonAt(cell) === lon)]);
  };
  close(t, await fillFrom(0), await fillFrom(-180), 1e-9);
});

test('stations are still stations when most of their rows are blank', async (t) => {
  const [random, valueAt] = [seeded(3), weather(30)];
  const places = counting(12).map(() => [random.uniform(), random.uniform()]);
  const rows = counting(30).flatMap((step) =>
    places.map(([x, y], i) => [step, x, y, (i + step) % 3 ? NaN : valueAt(step, x, y)]),
  );
  const [times, lon, lat, values] = counting(4).map((i) => rows.map((row) => row[i]));
  t.is((await fitPpca({ times, lat, lon, values }, { rank: 1, ...quiet })).describe().stations, 12);
});

test('a second variable and buoys each inform the first', async (t) => {
  const { field, truth } = cloudy({ steps: 40 });
  const size = 20 * 14;
  const whole = field.data.map((value, i) => (Number.isNaN(value) ? truth[i] : value));
  const overcast = (i) => Math.floor(i / size) % 5 === 2;
  const first = { ...field, data: field.data.map((value, i) => (overcast(i) ? NaN : value)) };
  const hidden = whole.map((value, i) => (overcast(i) ? value : NaN));
  const alone = errorIn(hidden, await filled(first));

  const second = { ...field, name: 'other', units: 'm', data: whole.map((value) => -1000 * value) };
  const both = await filled([first, second]);
  t.true(errorIn(hidden, both) < 0.5 * alone);
  t.deepEqual(both.variables[1].mean, second.data);

  const cells = [...whole.keys()].filter((i) => [45, 58, 150, 225, 236].includes(i % size));
  const points = {
    times: cells.map((i) => 18262 + Math.floor(i / size)),
    lat: cells.map((i) => field.grid.y[Math.floor((i % size) / 20)]),
    lon: cells.map((i) => field.grid.x[i % 20] - 360),
    values: cells.map((i) => whole[i]),
  };
  t.true(errorIn(hidden, await filled({ fields: [first], points })) < 0.5 * alone);
});

test('fixed stations and moving ones predict new places, with honest errors', async (t) => {
  const [random, valueAt] = [seeded(2), weather(40)];
  const somewhere = () => [random.uniform(), random.uniform()];
  const survey = (placesOf) => {
    const rows = counting(40).flatMap((step) =>
      placesOf().map(([x, y]) => [step, 175 + 10 * x, 10 * y, valueAt(step, x, y)]),
    );
    const [times, lon, lat, values] = counting(4).map((i) => rows.map((row) => row[i]));
    return { times, lat, values, lon: lon.map((degrees) => (degrees > 180 ? degrees - 360 : degrees)) };
  };
  const fixed = counting(70).map(somewhere);
  const wanted = survey(() => counting(30).map(() => somewhere().map((share) => 0.1 + 0.8 * share)));
  for (const points of [survey(() => fixed), survey(() => fixed.map(somewhere))]) {
    const model = await fitPpca(points);
    const { estimate, standardError } = await model.predict(points, wanted);
    const { rmse, coverage } = scored(wanted.values, estimate, standardError);
    t.true(rmse < 0.2 && coverage > 0.9 && coverage < 0.995, `${rmse} ${coverage}`);
    t.true(Math.abs(model.grid.x.at(-1) - model.grid.x[0] - 10) < 1);
  }
});

test('the logarithm, a mask, a least coverage and denoising do what they say', async (t) => {
  const { field, truth } = cloudy();
  const plain = await filled(field);
  const logged = await filled({ ...field, data: Float64Array.from(field.data, Math.exp) }, { log: true });
  close(t, logged.mean.map(Math.log).filter(Number.isFinite), plain.mean.filter(Number.isFinite), 1e-6);

  const masked = await filled({ ...field, mask: counting(280).map((cell) => Number(cell < 140)) });
  t.true(
    masked.mean.every((value, i) =>
      i % 280 < 140 ? Number.isFinite(value) : Object.is(value, field.data[i]),
    ),
  );
  t.true(masked.standardError[0] > plain.standardError[truth.findIndex(Number.isFinite)] / 2);
  t.true((await fitPpca(field, { minCoverage: 0.7 })).describe().cells < 200);
  const denoised = await (await fitPpca(field)).posterior(field, { denoise: true });
  t.not(denoised.mean[field.data.findIndex(Number.isFinite)], field.data.find(Number.isFinite));
});

test('wrong calls are refused by name, and an abort rejects', async (t) => {
  const { field } = cloudy({ width: 8, height: 6, steps: 5 });
  for (const [data, options, message] of [
    [null, {}, /data: expected a field/],
    [[[1, 2], [1]], {}, /row 1/],
    [[[1, Infinity]], {}, /row 0/],
    [{ ...field, data: field.data.subarray(1) }, {}, /multiple of 48/],
    [{ ...field, times: [0, 1, 1, 2, 3] }, {}, /rising times/],
    [{ ...field, grid: { ...field.grid, y: [0, 2, 1, 3, 4, 5] } }, {}, /rise or fall/],
    [[field, cloudy({ width: 8, height: 6 }).field], {}, /differ in their grids or times/],
    [{ fields: [field], linear: [{ time: 0, cells: [0], weights: [1], value: 1 }] }, {}, /cell 0 is not one/],
    [[field, { ...field, timeUnits: 'days since 2021-01-01' }], {}, /differ in their grids or times/],
    [field, { rank: -1 }, /rank: expected/],
    [field, { prior: false }, /cannot choose a rank/],
    [field, { backend: 'cuda' }, /CPU alone/],
  ]) {
    await t.throwsAsync(fitPpca(data, options), { instanceOf: UsageError, message });
  }
  await t.throwsAsync(fitPpca({ ...field, data: field.data.map(() => NaN) }), {
    message: /sst has no value/,
  });
  await t.throwsAsync(fitPpca({ grid: field.grid, data: field.data.subarray(0, 48) }, { rank: 1 }), {
    message: /single time step/,
  });
  const controller = new AbortController();
  const onProgress = () => controller.abort(new Error('enough'));
  await t.throwsAsync(fitPpca(cloudy().field, { signal: controller.signal, onProgress }), {
    message: 'enough',
  });
});
