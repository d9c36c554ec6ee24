// Values and times as people really have them: bounded, wrapped, marked, in other units, or stamped at an end.
import test from 'ava';
import { fitPpca, PpcaModel } from 'sparse-frame';
import { cloudy, counting, scored, withWarnings } from '../support/fields.js';
import { close, seeded } from '../support/numbers.js';

const { field, truth } = cloudy({ width: 14, height: 10, steps: 20 });
const SIZE = 140;
const mapped = (valueOf, more) => ({ ...field, units: undefined, data: field.data.map(valueOf), ...more });
const filled = (data, options) =>
  withWarnings(async (run) => (await fitPpca(data, { ...run, ...options })).posterior(data, run));
const extentOf = (values) => [Math.min, Math.max].map((pick) => pick(...values.filter(Number.isFinite)));
const rain = mapped((value) => Math.max(0, value - 17) ** 2);

test('estimates and draws keep to the bounds that a file or its values show', async (t) => {
  const ice = mapped((value) => Math.min(100, Math.max(0, 30 * (value - 15))));
  t.deepEqual(extentOf((await filled(ice)).mean), [0, 100]);
  const [least, most] = extentOf((await filled(ice, { bounds: 'none' })).mean);
  t.true(least < 0 && most > 100);
  t.is(extentOf((await filled(ice, { bounds: [0, Infinity] })).mean)[0], 0);

  const model = await PpcaModel.load(await (await fitPpca(rain)).toBytes());
  const { mean, standardError, flags } = await model.posterior(rain);
  t.true(mean.some((value, i) => value === 0 && flags[i] === 1));
  t.true(
    scored(
      truth.map((value) => Math.max(0, value - 17) ** 2),
      mean,
      standardError,
    ).coverage > 0.85,
  );
  const [{ u }] = await model.draw({ given: rain });
  t.is(extentOf(u.flatMap((values) => [...values]))[0], 0);

  const share = mapped((value) => 1 / (1 + Math.exp(4 * (16 - value))), {
    standardName: 'sea_ice_area_fraction',
  });
  t.deepEqual(extentOf((await filled(share)).mean), [0, 1]);
});

test('the logarithm of rain has finite errors everywhere', async (t) => {
  const { standardError, flags, warnings } = await filled(rain, { log: true });
  t.true(standardError.every((error, i) => Number.isFinite(error) || flags[i] < 0));
  t.regex(warnings.join(), /not above zero/);
});

test('directions are filled across north, on a grid and at places', async (t) => {
  const turned = (value) => (((40 * (value - 16.5)) % 360) + 360) % 360;
  const wind = mapped(turned, { standardName: 'wind_from_direction', units: 'degree' });
  const model = await PpcaModel.load(await (await fitPpca(wind)).toBytes());
  const { mean, standardError } = await model.posterior(wind);
  const [least, most] = extentOf(mean);
  t.true(least >= 0 && most <= 360);
  const misses = truth.map((value, i) => ((mean[i] - turned(value) + 540) % 360) - 180);
  const { rmse, coverage } = scored(
    misses.map((miss) => 0 * miss),
    misses,
    standardError,
  );
  t.true(rmse < 15 && coverage > 0.88, `${rmse} ${coverage}`);
  t.true(wind.data.every((value, i) => Number.isNaN(value) || value === mean[i]));

  const gap = truth.findIndex(Number.isFinite);
  const { estimate } = await model.predict(wind, {
    times: [18262],
    lat: [field.grid.y[Math.floor(gap / 14)]],
    lon: [field.grid.x[gap % 14]],
  });
  close(t, estimate, [mean[gap]], 1e-5);
});

test('marks and spikes are left out, and a storm stays', async (t) => {
  const clean = await filled(field);
  const gaps = [...truth.keys()].filter((i) => Number.isFinite(truth[i]));
  for (const [mark, count] of [
    [-999, gaps.length],
    [99.9, 5],
    [60, 1],
    [1e30, 1],
  ]) {
    const data = field.data.slice();
    for (const i of gaps.slice(0, count)) data[i] = mark;
    const { mean, flags, warnings } = await filled({ ...field, data });
    t.deepEqual([mean, flags], [clean.mean, clean.flags]);
    t.regex(warnings[0], new RegExp(`^${count} values of sst are left out`));
    t.is(data[gaps[0]], Math.fround(mark));
  }
  const random = seeded(1);
  const storm = mapped((value) => Math.max(0, value - 16) * Math.exp(1.5 * random.normal()));
  t.deepEqual((await filled(storm)).warnings, []);
});

test('a mark among integers is left out too, and shared memory is not written to', async (t) => {
  const whole = field.data.map((value) => Math.round(100 * (value || 15)));
  whole[150] = -9999;
  const shared = new Float32Array(new SharedArrayBuffer(whole.byteLength));
  shared.set(whole);
  const quiet = { onWarning: () => undefined };
  const model = await fitPpca({ ...field, data: whole }, quiet);
  const { mean } = await model.posterior({ ...field, data: whole }, quiet);
  for (const data of [Int16Array.from(whole), shared]) {
    const own = await model.posterior({ ...field, data }, quiet);
    close(t, own.mean, mean, 1e-3);
    t.is(data[150], -9999);
  }
});

test('a constant is filled with itself, and values past float32 are refused', async (t) => {
  const times = counting(40).map((i) => i >> 2);
  for (const constant of [0, 3.7, 1e-30, 273.15]) {
    const flat = mapped((value) => 0 * value + constant);
    t.deepEqual(extentOf((await filled(flat)).mean), extentOf(flat.data));
    const points = {
      times,
      lat: times.map((_, i) => i % 4),
      lon: times.map((_, i) => i % 2),
      values: times.map(() => constant),
    };
    close(
      t,
      (await (await fitPpca(points, { onWarning() {} })).predict(points, points)).estimate,
      points.values,
      1e-12,
    );
  }
  const huge = { ...field, data: Float64Array.from(field.data, (value) => 1e60 * value) };
  await t.throwsAsync(fitPpca(huge), {
    code: 'ERR_INPUT',
    message: /e\+61, and the most that can be filled/,
  });
});

test("points are converted to the field's units, or refused if theirs are not given", async (t) => {
  const kelvin = mapped((value) => value + 273.15, { units: 'K' });
  const model = await fitPpca(kelvin);
  const buoy = { times: [18263, 18264], lat: [42, 42], lon: [13, 13] };
  const [converted, plain] = await Promise.all(
    [{ values: [59, 60.8], units: 'degF' }, { values: [288.15, 289.15] }].map((own) =>
      model.posterior({ fields: [kelvin], points: { ...buoy, ...own } }),
    ),
  );
  close(t, converted.mean.filter(Number.isFinite), plain.mean.filter(Number.isFinite), 1e-6);
  await t.throwsAsync(model.posterior({ fields: [kelvin], points: { ...buoy, values: [15, 16] } }), {
    message: /points are about 15.5, and the field is about 289 K/,
  });
});

test('a place takes the step that covers its time', async (t) => {
  const levels = mapped((value, i) => Math.floor(i / SIZE) + value / 1000);
  const stepAt = async (data, time) => {
    const { estimate } = await (
      await fitPpca(data)
    ).predict(data, { times: [18262 + time], lat: [42], lon: [13] });
    return Math.round(estimate[0]);
  };
  t.is(await stepAt(levels, 3.75), 3);
  const timeBounds = counting(20).flatMap((step) => [30 * step, 30 * step + 30]);
  for (const stamp of [0, 30])
    t.is(await stepAt({ ...levels, timeBounds, times: counting(20, stamp, 30) }, 60 + (stamp ? 5 : 25)), 2);
});
